mod endings;
mod running;
mod shells;

use turnkeep_ports::terminal::{Exit, JobEvent};

use super::*;

fn command(text: &str, pty: bool) -> ShellCommand {
    let mut command = ShellCommand::new(text, "/");
    command.pty = pty;
    command
}

fn sh() -> LocalTerminal {
    LocalTerminal::new().shell("/bin/sh")
}

async fn start(text: &str, pty: bool) -> Box<dyn Job> {
    sh().spawn(command(text, pty)).await.unwrap()
}

async fn run(text: &str, pty: bool) -> (String, Exit) {
    finish(start(text, pty).await).await
}

async fn finish(job: Box<dyn Job>) -> (String, Exit) {
    let (output, exit) = finish_raw(job).await;
    (String::from_utf8(output).unwrap().replace("\r\n", "\n"), exit)
}

async fn finish_raw(mut job: Box<dyn Job>) -> (Vec<u8>, Exit) {
    let mut output = Vec::new();
    loop {
        match job.next().await {
            JobEvent::Output(bytes) => output.extend(bytes),
            JobEvent::Exited(exit) => return (output, exit),
            other => panic!("{other:?}"),
        }
    }
}

/// Reads up to the first output that ends a line.
async fn line(job: &mut Box<dyn Job>) -> String {
    let mut line = String::new();
    while !line.ends_with('\n') {
        let JobEvent::Output(bytes) = job.next().await else { panic!("exited after {line:?}") };
        line += str::from_utf8(&bytes).unwrap();
    }
    line.trim_end().to_owned()
}
