//! The fake as a program: a bridge from its standard streams to the fake in a test.
//!
//! Both directions carry packets of a tag, a length and that many bytes. So the socket outlives
//! the program's input, and its end proves the program's own.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::process::ExitCode;

use camino::Utf8Path;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixListener;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::mpsc;

use super::FakeCodex;
use super::wire::{Exit, Output};

/// Bytes of the standard input or output.
const DATA: u8 = b'd';
/// From the program, the end of its input. To it, an exit status followed by its stderr.
const END: u8 = b'e';

/// The whole of the program `turnkeep-fake-codex SOCKET [app-server]`.
///
/// It exits when the fake tells it to, or when the test is gone.
#[doc(hidden)]
pub fn bridge() -> ExitCode {
    let Some(socket) = std::env::args_os().nth(1) else {
        eprintln!("usage: turnkeep-fake-codex SOCKET [app-server]");
        return ExitCode::from(2);
    };
    UnixStream::connect(&socket).and_then(relay).unwrap_or_else(|error| {
        eprintln!("no fake Codex answers at {}: {error}", socket.display());
        ExitCode::FAILURE
    })
}

impl FakeCodex {
    /// Serves every `turnkeep-fake-codex SOCKET`, this crate's stand-in for the `codex` program,
    /// for as long as the runtime lasts.
    ///
    /// It needs a Tokio runtime whose clock is running. A socket's path has at most 103 bytes.
    #[doc(hidden)]
    pub fn listen(&self, socket: &Utf8Path) -> io::Result<()> {
        let (listener, codex) = (UnixListener::bind(socket)?, self.clone());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let ((reader, writer), (process, output)) =
                    (stream.into_split(), codex.start_process());
                tokio::spawn(write_packets(output, writer));
                tokio::spawn(read_packets(codex.clone(), process, reader));
            }
        });
        Ok(())
    }
}

fn relay(mut socket: UnixStream) -> io::Result<ExitCode> {
    let upstream = socket.try_clone()?;
    std::thread::spawn(move || relay_input(upstream));
    loop {
        let mut head = [0; 9];
        socket.read_exact(&mut head)?;
        let ([tag, length @ ..], mut body) = (head, Vec::new());
        (&socket).take(u64::from_be_bytes(length)).read_to_end(&mut body)?;
        if let (END, [status, stderr @ ..]) = (tag, body.as_slice()) {
            io::stderr().write_all(stderr)?;
            return Ok(ExitCode::from(*status));
        }
        // A closed output is no reason to exit: the test decides that.
        let _ = io::stdout().write_all(&body).and_then(|()| io::stdout().flush());
    }
}

fn relay_input(mut socket: UnixStream) -> io::Result<()> {
    let mut chunk = [0; 8192];
    while let Ok(length @ 1..) = io::stdin().read(&mut chunk) {
        socket.write_all(&packet(DATA, &chunk[..length]))?;
    }
    socket.write_all(&packet(END, &[]))
}

async fn read_packets(codex: FakeCodex, process: usize, mut socket: OwnedReadHalf) {
    while let Ok((tag, body)) = read_packet(&mut socket).await {
        codex.change(|world| match tag {
            DATA => world.read_input(process, &body),
            _ => world.end_input(process),
        });
    }
    codex.change(|world| world.end(process, Exit::KILLED));
}

async fn read_packet(socket: &mut OwnedReadHalf) -> io::Result<(u8, Vec<u8>)> {
    let (tag, length, mut body) = (socket.read_u8().await?, socket.read_u64().await?, Vec::new());
    socket.take(length).read_to_end(&mut body).await?;
    Ok((tag, body))
}

async fn write_packets(
    mut output: mpsc::UnboundedReceiver<Output>,
    mut socket: OwnedWriteHalf,
) -> io::Result<()> {
    while let Some(output) = output.recv().await {
        match output {
            Output::Stdout(bytes) => socket.write_all(&packet(DATA, &bytes)).await?,
            Output::Exit(Exit { status, stderr }) => {
                let body = [&[status], stderr.as_bytes()].concat();
                return socket.write_all(&packet(END, &body)).await;
            }
        }
    }
    Ok(())
}

fn packet(tag: u8, body: &[u8]) -> Vec<u8> {
    [&[tag], &(body.len() as u64).to_be_bytes()[..], body].concat()
}
