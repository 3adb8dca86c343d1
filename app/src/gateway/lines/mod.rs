//! One JSON message per line, over any pair of byte streams.

use std::io;

use futures_util::stream;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::watch;

use super::rpc::{MessageWriter, OnLag, Outbound, RpcConnection};
use crate::protocol::{Fault, MESSAGE_BYTES};
use crate::service::{Service, ServiceConnection};

pub(super) async fn serve(
    service: Service,
    mut is_closing: watch::Receiver<bool>,
    reader: impl AsyncRead + Unpin,
    writer: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let mut read = Ok(());
    let reader = LineReader::new(reader, MESSAGE_BYTES);
    let lines = stream::unfold((reader, &mut read), |(mut reader, read)| async {
        let line = reader.next().await.unwrap_or_else(|error| {
            *read = Err(error);
            None
        });
        Some((line?, (reader, read)))
    });
    // Such a client cannot connect again, so lagging costs it only the subscription.
    let connection = RpcConnection::new(ServiceConnection::local(service), OnLag::Detach);
    connection.serve(lines, &mut LineWriter(writer), &mut is_closing).await?;
    read
}

pub(crate) struct LineReader<R> {
    reader: BufReader<R>,
    limit: usize,
    /// Inside a line that was refused as too long.
    is_skipping: bool,
}

impl<R: AsyncRead + Unpin> LineReader<R> {
    pub fn new(reader: R, limit: usize) -> Self {
        Self { reader: BufReader::new(reader), limit, is_skipping: false }
    }

    /// The next line that is not blank. One that is too long is refused before it has ended.
    pub async fn next(&mut self) -> io::Result<Option<Result<Vec<u8>, Fault>>> {
        loop {
            let mut line = Vec::new();
            let mut bounded = (&mut self.reader).take(self.limit as u64 + 1);
            let length = bounded.read_until(b'\n', &mut line).await?;
            let is_cut = length > self.limit && !line.ends_with(b"\n");
            match std::mem::replace(&mut self.is_skipping, is_cut) {
                _ if length == 0 => return Ok(None),
                false if is_cut => return Ok(Some(Err(Fault::over(self.limit)))),
                false if !line.trim_ascii().is_empty() => return Ok(Some(Ok(line))),
                _ => {}
            }
        }
    }
}

struct LineWriter<W>(W);

impl<W: AsyncWrite + Unpin> MessageWriter for LineWriter<W> {
    type Error = io::Error;

    async fn write(&mut self, messages: Vec<Outbound>) -> io::Result<()> {
        let lines: String = messages.iter().flat_map(|message| [message.text(), "\n"]).collect();
        self.0.write_all(lines.as_bytes()).await?;
        self.0.flush().await
    }
}
