//! One WebSocket, from its first frame to its close.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt, stream};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Bytes, Error, Message};

use super::control::ControlFrames;
use super::writer::{FrameWriter, Gone};
use crate::gateway::rpc::{Ending, OnLag, RpcConnection};
use crate::protocol::{Fault, MESSAGE_BYTES};
use crate::service::ServiceConnection;

/// A message somewhat over the limit is still taken in, since a client that is cut off in the
/// middle of a write may never read why.
const TAKEN_IN_BYTES: usize = 2 * MESSAGE_BYTES;

/// Every connection keeps this, so it is small.
const READ_BUFFER_BYTES: usize = 4 << 10;

const CLOSE_WAIT: Duration = Duration::from_secs(1);

pub(super) async fn serve(
    connection: ServiceConnection,
    socket: impl AsyncRead + AsyncWrite,
    mut is_closing: watch::Receiver<bool>,
) {
    let ((reader, writer), control) = (tokio::io::split(socket), ControlFrames::default());
    let config = WebSocketConfig::default()
        .read_buffer_size(READ_BUFFER_BYTES)
        .max_frame_size(Some(TAKEN_IN_BYTES))
        .max_message_size(Some(TAKEN_IN_BYTES));
    let reader = tokio::io::join(reader, control.clone());
    let mut frames = WebSocketStream::from_raw_socket(reader, Role::Server, Some(config)).await;
    let mut writer = FrameWriter::new(writer, control);
    let (mut broken, paced) = (None, connection.clone());
    let messages = stream::unfold((&mut frames, &mut broken), |(frames, broken)| async {
        let message = loop {
            if broken.is_some() {
                return None;
            }
            let frame = frames.next().await?;
            paced.pace(frame.as_ref().map_or(0, Message::len)).await;
            match frame {
                Ok(Message::Text(text)) if text.len() <= MESSAGE_BYTES => {
                    break Ok(Bytes::from(text));
                }
                Ok(Message::Binary(_)) => break Err(Fault::invalid_request("frames must be text")),
                Ok(Message::Close(_)) => return None,
                Ok(Message::Ping(_) | Message::Pong(_) | Message::Frame(_)) => {}
                Ok(Message::Text(_)) | Err(Error::Capacity(_)) => {
                    *broken = Some((CloseCode::Size, "too_large"));
                    break Err(Fault::over(MESSAGE_BYTES));
                }
                Err(Error::Utf8(_)) => *broken = Some((CloseCode::Invalid, "not_utf8")),
                Err(_) => *broken = Some((CloseCode::Protocol, "protocol")),
            }
        };
        Some((message, (frames, broken)))
    });
    let connection = RpcConnection::new(connection, OnLag::Close);
    let (code, reason) = match connection.serve(messages, &mut writer, &mut is_closing).await {
        Ok(Ending::InputEnded) => broken.unwrap_or((CloseCode::Normal, "")),
        Ok(Ending::Lagged) => (CloseCode::Again, "lagged"),
        Ok(Ending::Shutdown | Ending::Moved) => (CloseCode::Away, "shutdown"),
        Ok(Ending::TokenExpired) => (CloseCode::Policy, "token_expired"),
        // No frame can follow one that was cut short.
        Err(Gone) => return,
    };
    let close = async {
        // This fails if the client closed first, and the flush then gives the reply to that.
        let _ = frames.close(Some(CloseFrame { code, reason: reason.into() })).await;
        let _ = frames.flush().await;
        let _ = writer.write_control_frames().await;
        // Leaving input unread would reset the connection, and could cost the client its last events.
        while let Some(Ok(_)) = frames.next().await {}
    };
    let _ = timeout(CLOSE_WAIT, close).await;
}
