//! The fake in process, behind a pair of in-memory pipes.

use async_trait::async_trait;
use camino::Utf8Path;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use tokio::sync::mpsc;
use turnkeep_ports::ProviderError;
use turnkeep_ports::process::{Launched, Launcher, Process};

use super::FakeCodex;
use super::wire::{Exit, Output};

/// As much as a Linux pipe holds.
const PIPE_BYTES: usize = 64 << 10;

#[async_trait]
impl Launcher for FakeCodex {
    async fn launch(&self, _cwd: &Utf8Path) -> Result<Launched, ProviderError> {
        let (process, output) = self.start_process();
        let ((stdin, reader), (writer, stdout)) = (duplex(PIPE_BYTES), duplex(PIPE_BYTES));
        tokio::spawn(read_input(self.clone(), process, reader));
        tokio::spawn(write_output(output, writer));
        Ok(Launched::new(stdin, stdout, Child { codex: self.clone(), process }))
    }
}

struct Child {
    codex: FakeCodex,
    process: usize,
}

#[async_trait]
impl Process for Child {
    fn kill(&self) {
        self.codex.change(|world| {
            if !world.refuses_to_die {
                world.end(self.process, Exit::KILLED);
            }
        });
    }

    async fn exited(&self) -> String {
        let mut changes = self.codex.0.subscribe();
        let ended = changes.wait_for(|world| world.processes[self.process].exit.is_some()).await;
        let exit = ended.ok().and_then(|world| world.processes[self.process].exit.clone());
        match exit.unwrap_or_default() {
            Exit { status, stderr } if stderr.is_empty() => format!("exit status {status}"),
            Exit { status, stderr } => format!("exit status {status}: {stderr}"),
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}

async fn read_input(codex: FakeCodex, process: usize, mut stdin: DuplexStream) {
    let mut chunk = vec![0; PIPE_BYTES];
    while let Ok(length @ 1..) = stdin.read(&mut chunk).await {
        codex.change(|world| world.read_input(process, &chunk[..length]));
    }
    codex.change(|world| world.end_input(process));
}

async fn write_output(mut output: mpsc::UnboundedReceiver<Output>, mut stdout: DuplexStream) {
    while let Some(Output::Stdout(bytes)) = output.recv().await {
        if stdout.write_all(&bytes).await.is_err() {
            return;
        }
    }
}
