//! Instructions for an agent that takes no system prompt, which go before a message instead.

use serde_json::Value;

use crate::shared::rpc::text;

/// An agent may drop a turn that failed, so they are due until a turn with them has completed, or
/// a replay has shown them.
#[derive(Default)]
pub(super) struct Instructions {
    due: Option<String>,
    /// The end of the user's text so far in a replay, whose chunks may split them.
    replayed: String,
}

impl Instructions {
    pub fn new(text: Option<String>) -> Self {
        Self { due: text, replayed: String::new() }
    }

    pub fn due(&self) -> Option<&str> {
        self.due.as_deref()
    }

    pub fn settle(&mut self) {
        *self = Self::default();
    }

    pub fn look_in_replay(&mut self, update: &Value) {
        let Some(due) = &self.due else { return };
        if update["sessionUpdate"] != "user_message_chunk" {
            return;
        }
        self.replayed += text(&update["content"]["text"]);
        if self.replayed.contains(due.trim()) {
            return self.settle();
        }
        let spent = self.replayed.len().saturating_sub(due.len());
        self.replayed.drain(..self.replayed.floor_char_boundary(spent));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn they_are_found_across_the_users_chunks_and_in_no_others() {
        for (kind, due) in
            [("user_message_chunk", None), ("agent_message_chunk", Some("Sé bref\n"))]
        {
            let mut instructions = Instructions::new(Some("Sé bref\n".to_owned()));
            for piece in ["éééééé S", "é b", "ref, et"] {
                let update = json!({"sessionUpdate": kind, "content": {"text": piece}});
                instructions.look_in_replay(&update);
            }
            assert_eq!(instructions.due(), due);
        }
    }
}
