//! The parts of a request that concern reasoning. Only its refusal tells that a model lacks one.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use turnkeep_ports::FailureReason;
use turnkeep_ports::model::ModelRequest;

use crate::shared::http::Refusal;

#[derive(Clone, Copy)]
pub(super) struct Extras {
    pub(super) asks_for_encrypted: bool,
    pub(super) asks_for_summary: bool,
    pub(super) replays_reasoning: bool,
}

impl Extras {
    pub(super) const ALL: Self =
        Self { asks_for_encrypted: true, asks_for_summary: true, replays_reasoning: true };

    /// These extras less the one that `refusal` is about, if it is about one.
    pub(super) fn without_refused(mut self, refusal: &Refusal) -> Option<Self> {
        if refusal.error.error.reason() != FailureReason::BadRequest {
            return None;
        }
        let mentions = |signs: &[&str]| signs.iter().any(|sign| refusal.mentions(sign));
        let refused = if mentions(&["invalid_encrypted_content", "decrypt", "'rs_"]) {
            // Reasoning is sealed for one account, so a changed key would end the conversation.
            &mut self.replays_reasoning
        } else if mentions(&["encrypted content", "encrypted_content", "'include'", "`include`"]) {
            &mut self.asks_for_encrypted
        } else if mentions(&["reasoning.", "reasoning summar", "'reasoning'", "`reasoning`"]) {
            &mut self.asks_for_summary
        } else {
            return None;
        };
        std::mem::take(refused).then_some(self)
    }
}

/// The extras of each model's last request that was accepted.
#[derive(Default)]
pub(super) struct Accepted(Mutex<HashMap<Option<String>, Extras>>);

impl Accepted {
    pub(super) fn by(&self, request: &ModelRequest) -> Extras {
        self.lock().get(&request.model).copied().unwrap_or(Extras::ALL)
    }

    /// Reasoning that was refused belongs to one conversation, and says nothing about the model.
    pub(super) fn on_accepted(&self, request: &ModelRequest, extras: Extras) {
        if !(extras.asks_for_encrypted && extras.asks_for_summary) {
            self.lock().insert(request.model.clone(), Extras { replays_reasoning: true, ..extras });
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Option<String>, Extras>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
