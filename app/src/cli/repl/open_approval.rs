//! The approval or question that is waiting for the person.

use std::collections::BTreeMap;
use std::time::Instant;

use crate::cli::terminal::approvals::{beginning, read_choice};
use crate::cli::terminal::exact::exact_line;
use crate::{Approval, Choice, Question};

pub(super) struct OpenApproval {
    pub approval: Approval,
    pub shown_at: Option<Instant>,
    pub answers: BTreeMap<String, Vec<String>>,
    /// Whether `a` switches to the policy `auto`.
    pub offers_auto: bool,
}

impl OpenApproval {
    pub fn instruction(&self) -> &'static str {
        match self.question() {
            Some(question) if question.options.is_empty() => "Type your answer, then Enter",
            Some(_) => "Type a number or an answer, then Enter",
            None if self.approval.choices.contains(&Choice::Session) => {
                "Allow? Type y(es), s(ession) or n(o)"
            }
            None => "Allow? Type y(es) or n(o)",
        }
    }

    /// What the keys do that the instruction has no room for.
    pub fn explanations(&self) -> impl Iterator<Item = String> {
        let tool = self
            .approval
            .tool
            .iter()
            .map(|it| format!("s allows every `{}` in this session", exact_line(it)));
        tool.chain(self.offers_auto.then(|| {
            "a(uto) stops asking: edits stay in this folder, and commands run in a sandbox"
                .to_owned()
        }))
    }

    pub fn means_auto(&self, typed: &str) -> bool {
        self.offers_auto && ["a", "auto"].iter().any(|word| typed.eq_ignore_ascii_case(word))
    }

    /// Enough to tell which it is.
    pub fn subject(&self) -> String {
        beginning(self.question().map_or(&self.approval.detail, |question| &question.text))
    }

    pub fn question(&self) -> Option<&Question> {
        self.approval.questions.iter().find(|question| !self.answers.contains_key(&question.id))
    }

    pub fn choice(&self, typed: &str) -> Option<Choice> {
        read_choice(typed)
            .or(self.means_auto(typed).then_some(Choice::Once))
            .filter(|_| self.question().is_none())
    }
}
