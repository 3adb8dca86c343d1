//! One JSON message per line, over any pair of byte streams.

use std::io;

use futures_util::{FutureExt, stream};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use super::Gateway;
use super::connection::{Connection, OnLag};
use super::fault::{Fault, MESSAGE_BYTES};
use super::outbox::{Batches, Outbox};

pub(super) async fn serve(
    gateway: &Gateway,
    reader: impl AsyncRead + Unpin,
    writer: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let mut is_closing = gateway.0.is_closing.subscribe();
    let mut read = Ok(());
    let reader = Lines { reader: BufReader::new(reader), is_skipping: false };
    let lines = stream::unfold((reader, &mut read), |(mut reader, read)| async {
        let line = reader.next().await.unwrap_or_else(|error| {
            *read = Err(error);
            None
        });
        Some((line?, (reader, read)))
    });
    let (outbox, batches) = Outbox::new();
    // Such a client cannot connect again, so lagging costs it only the subscription.
    let connection = Connection::new(gateway.clone(), outbox, OnLag::Detach);
    let served = connection.serve(lines, is_closing.wait_for(|is_closing| *is_closing).map(drop));
    tokio::try_join!(served.map(Ok), write(writer, batches))?;
    read
}

struct Lines<R> {
    reader: BufReader<R>,
    /// Inside a line that was refused as too long.
    is_skipping: bool,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    /// The next line that is not blank. One that is too long is refused before it has ended.
    async fn next(&mut self) -> io::Result<Option<Result<Vec<u8>, Fault>>> {
        loop {
            let mut line = Vec::new();
            let mut bounded = (&mut self.reader).take(MESSAGE_BYTES as u64 + 1);
            let length = bounded.read_until(b'\n', &mut line).await?;
            let is_cut = length > MESSAGE_BYTES && !line.ends_with(b"\n");
            match std::mem::replace(&mut self.is_skipping, is_cut) {
                _ if length == 0 => return Ok(None),
                false if is_cut => return Ok(Some(Err(Fault::oversized()))),
                false if !line.trim_ascii().is_empty() => return Ok(Some(Ok(line))),
                _ => {}
            }
        }
    }
}

async fn write(mut writer: impl AsyncWrite + Unpin, mut batches: Batches) -> io::Result<()> {
    while let Some(batch) = batches.recv().await {
        let lines: String = batch.iter().flat_map(|message| [message, "\n"]).collect();
        writer.write_all(lines.as_bytes()).await?;
        writer.flush().await?;
    }
    Ok(())
}
