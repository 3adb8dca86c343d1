//! A client that is slow to take its answers.

use std::convert::Infallible;
use std::time::Duration;

use futures_util::stream;
use serde_json::json;
use tokio::sync::watch;

use super::connection::Ending;
use super::{MessageWriter, OnLag, Outbound, RpcConnection};
use crate::service::tests::Rig;

/// Counts what it is given.
struct SlowWriter(usize);

impl MessageWriter for SlowWriter {
    type Error = Infallible;

    async fn write(&mut self, messages: Vec<Outbound>) -> Result<(), Infallible> {
        tokio::time::sleep(Duration::from_secs(1)).await;
        self.0 += messages.len();
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn receipts_wait_up_to_their_limit_and_past_it_the_connection_ends() {
    // The first receipt is being written, and the send's own is the one more.
    for (cancels, ending, written) in [(63, Ending::InputEnded, 64), (64, Ending::Lagged, 1)] {
        let Rig { connection, session, .. } = Rig::new().await;
        let request = |method: &str, mut params: serde_json::Value| {
            (params["session_id"], params["input_id"]) = (json!(session), json!("a"));
            Ok(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string())
        };
        let mut requests = vec![request("prompt.submit", json!({"text": "x".repeat(1 << 20)}))];
        requests.extend((0..cancels).map(|_| request("prompt.cancel", json!({}))));

        let (mut writer, (_open, mut is_closing)) = (SlowWriter(0), watch::channel(false));
        let connection = RpcConnection::new(connection, OnLag::Close);
        let Ok(ended) =
            connection.serve(stream::iter(requests), &mut writer, &mut is_closing).await;
        assert_eq!((ended, writer.0), (ending, written));
    }
}
