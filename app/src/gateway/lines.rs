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
    let lines = stream::unfold((BufReader::new(reader), &mut read), |(mut reader, read)| async {
        let line = next_line(&mut reader).await.unwrap_or_else(|error| {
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

/// The next line that is not blank. One that is too long is skipped without being kept.
async fn next_line(
    reader: &mut BufReader<impl AsyncRead + Unpin>,
) -> io::Result<Option<Result<Vec<u8>, Fault>>> {
    let mut is_too_long = false;
    loop {
        let mut line = Vec::new();
        let length = reader.take(MESSAGE_BYTES as u64 + 1).read_until(b'\n', &mut line).await?;
        if length > MESSAGE_BYTES && !line.ends_with(b"\n") {
            is_too_long = true;
        } else if is_too_long {
            return Ok(Some(Err(Fault::oversized())));
        } else if length == 0 {
            return Ok(None);
        } else if !line.trim_ascii().is_empty() {
            return Ok(Some(Ok(line)));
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
