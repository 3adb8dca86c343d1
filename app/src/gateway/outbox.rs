//! Messages that wait for a connection's writer. Those that are ready together share one write.

use tokio::sync::mpsc;

/// With this much waiting, answers and events are left where they are.
const BATCH_BYTES: usize = 128 << 10;

/// With this much waiting, no more requests are read, since each could add its refusal.
const OVERFLOW_BYTES: usize = 16 << 20;

pub(super) type Batches = mpsc::Receiver<Vec<String>>;

pub(super) struct Outbox {
    messages: Vec<String>,
    bytes: usize,
    writer: mpsc::Sender<Vec<String>>,
}

impl Outbox {
    pub fn new() -> (Self, Batches) {
        let (writer, batches) = mpsc::channel(1);
        (Self { messages: Vec::new(), bytes: 0, writer }, batches)
    }

    pub fn push(&mut self, message: String) {
        self.bytes += message.len();
        self.messages.push(message);
    }

    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    pub fn has_room(&self) -> bool {
        self.bytes < BATCH_BYTES
    }

    pub fn is_overflowing(&self) -> bool {
        self.bytes >= OVERFLOW_BYTES
    }

    /// Hands all to the writer, once that has room. Dropping the future loses nothing.
    pub async fn flush(&mut self) {
        let permit = self.writer.reserve().await;
        let batch = std::mem::take(&mut self.messages);
        self.bytes = 0;
        // Without a writer the connection is ending.
        if let Ok(permit) = permit {
            permit.send(batch);
        }
    }
}
