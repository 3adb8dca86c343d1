use turnkeep_ports::terminal::{Job, JobEvent, PTY_SIZE, TerminalError};

use super::{Fixture, finish};
use crate::contract::run::{Broken, Checked, ensure, same, within};

pub async fn both_streams_arrive_raw_and_in_the_order_written(
    fixture: impl AsyncFn() -> Fixture,
) -> Checked {
    let shell = fixture().await;
    let text = r"for n in 1 2 3; do printf 'out語'; printf 'err\377\r\n' >&2; done";
    let (output, _) = finish(shell.terminal.spawn(shell.command(text)).await?).await?;
    same("the output", output, ["out語".as_bytes(), b"err\xff\r\n"].concat().repeat(3))
}

pub async fn the_exit_has_the_status_or_the_signal(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let shell = fixture().await;
    for (text, code) in [("true", 0), ("exit 7", 7), ("kill -9 $$", 137)] {
        same(text, shell.run(shell.command(text)).await?.1.code, Some(code))?;
    }
    Ok(())
}

pub async fn a_command_starts_in_its_folder(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let shell = fixture().await;
    let (_, exit) = shell.run(shell.command("mkdir 'a b' && cd 'a b' && : >mark")).await?;
    let ended_in = exit.cwd.filter(|folder| !folder.ends_with("a b"));
    same("a wrong folder in the exit", ended_in, None)?;
    let mut command = shell.command("ls");
    command.cwd.push("a b");
    same("the folder's entries", shell.run(command).await?.0.trim(), "mark")
}

pub async fn a_missing_folder_is_named(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let shell = fixture().await;
    let mut command = shell.command("true");
    command.cwd.push("missing");
    let wanted = TerminalError::NoSuchFolder(command.cwd.clone());
    same("the error", shell.terminal.spawn(command).await.err(), Some(wanted))
}

pub async fn a_command_gets_no_input_and_no_terminal(
    fixture: impl AsyncFn() -> Fixture,
) -> Checked {
    let shell = fixture().await;
    let text = "cat; if (: </dev/tty) 2>/dev/null; then echo terminal; else echo none; fi";
    same("the output", shell.run(shell.command(text)).await?.0.trim(), "none")
}

pub async fn a_hidden_variable_is_not_passed_on(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let shell = fixture().await;
    // Only the name is printed, since a value may be a secret.
    let names = r#"awk 'BEGIN { for (name in ENVIRON) print name }'"#;
    let (before, _) = shell.run(shell.command(names)).await?;
    let inherited = ["CARGO_PKG_NAME", "HOME", "USER", "LANG", "HOSTNAME"];
    let name = inherited.into_iter().find(|name| before.lines().any(|line| line == *name));
    let name =
        name.ok_or_else(|| Broken(format!("a command has none of {inherited:?} to hide")))?;
    let mut command = shell.command(names);
    command.hidden_variables = vec![name.to_owned()];
    let (after, exit) = shell.run(command).await?;
    same("the exit status", exit.code, Some(0))?;
    ensure(after.lines().all(|line| line != name), format!("the command got {name}"))
}

pub async fn a_dropped_wait_loses_nothing(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let shell = fixture().await;
    let text = "n=0; while [ $n -lt 20000 ]; do echo $n; n=$((n + 1)); done";
    let mut job = shell.terminal.spawn(shell.command(text)).await?;
    let mut output = Vec::new();
    loop {
        tokio::select! {
            biased;
            event = job.next() => match event {
                JobEvent::Output(bytes) => output.extend(bytes),
                JobEvent::Exited(_) => break,
                _ => {}
            },
            () = tokio::time::sleep(std::time::Duration::from_millis(1)) => {}
        }
    }
    let wanted: String = (0..20_000).map(|number| format!("{number}\n")).collect();
    same("the output", String::from_utf8_lossy(&output), wanted)
}

pub async fn the_exit_ends_what_the_shell_left_behind(
    fixture: impl AsyncFn() -> Fixture,
) -> Checked {
    let shell = fixture().await;
    let (mut job, watcher) = shell.watched("sleep 120 & echo ready").await?;
    exits(&mut *job).await?;
    all_ended(watcher).await
}

pub async fn ending_a_job_ends_even_a_stubborn_command(
    fixture: impl AsyncFn() -> Fixture,
) -> Checked {
    let shell = fixture().await;
    let (mut job, watcher) =
        shell.watched("trap '' HUP INT TERM; sleep 120 & echo ready; wait").await?;
    job.end();
    exits(&mut *job).await?;
    all_ended(watcher).await
}

pub async fn dropping_a_job_ends_all_of_its_processes(
    fixture: impl AsyncFn() -> Fixture,
) -> Checked {
    let shell = fixture().await;
    let (job, watcher) = shell.watched("sleep 120 & echo ready; sleep 120").await?;
    drop(job);
    all_ended(watcher).await
}

pub async fn a_pty_has_the_stated_size(fixture: impl AsyncFn() -> Fixture) -> Checked {
    let shell = fixture().await;
    let mut command = shell.command("stty size <&1");
    command.pty = true;
    same("the size", shell.run(command).await?.0.trim(), format!("{} {}", PTY_SIZE.0, PTY_SIZE.1))
}

/// Leaves the job alive, so that it is the exit which ends the processes and not the drop.
async fn exits(job: &mut dyn Job) -> Checked {
    while !matches!(within("the exit", job.next()).await?, JobEvent::Exited(_)) {}
    Ok(())
}

async fn all_ended(watcher: Box<dyn Job>) -> Checked {
    finish(watcher).await.map(drop).map_err(|_| Broken("a process is still running".to_owned()))
}
