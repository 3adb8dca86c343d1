//! Messages that wait for a connection's writer. Those that are ready together share one write.

/// With this much waiting, answers and events are left where they are.
const BATCH_BYTES: usize = 128 << 10;

/// With this much waiting, no more requests are read, since each could add its refusal.
const OVERFLOW_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct WriteBuffer {
    messages: Vec<String>,
    bytes: usize,
}

impl WriteBuffer {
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

    pub fn take(&mut self) -> Vec<String> {
        std::mem::take(self).messages
    }
}
