//! Approvals and questions. One is answered by a whole line that was begun after it appeared.

use std::collections::BTreeMap;
use std::time::Instant;

use turnkeep_domain::routing::{Routed, route};

use super::{Repl, slash};
use crate::cli::problem::Problem;
use crate::cli::terminal::approvals::{exact, read_answer, read_choice};
use crate::{Approval, ApprovalKind, Choice, Decision, Question};

pub(super) struct Asking {
    pub approval: Approval,
    pub shown_at: Option<Instant>,
    answers: BTreeMap<String, Vec<String>>,
}

impl Asking {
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

    /// Enough to tell which it is.
    pub fn subject(&self) -> String {
        let text = self.question().map_or(&self.approval.detail, |question| &question.text);
        exact(&text.split_whitespace().take(40).collect::<Vec<&str>>().join(" "))
    }

    fn question(&self) -> Option<&Question> {
        self.approval.questions.iter().find(|question| !self.answers.contains_key(&question.id))
    }

    pub fn choice(&self, typed: &str) -> Option<Choice> {
        read_choice(typed).filter(|_| self.question().is_none())
    }
}

impl Repl {
    /// Says whether something new was put to the person.
    pub(super) fn show_next_approval(&mut self) -> bool {
        let next = self.state().and_then(|state| state.approvals.first());
        if let Some(approval) =
            next.filter(|_| self.asking.is_none() && self.screen.is_interactive()).cloned()
        {
            self.view.approval(&approval);
            self.asking = Some(Asking { approval, shown_at: None, answers: BTreeMap::new() });
        }
        let Some(asking) = self.asking.as_ref().filter(|asking| asking.shown_at.is_none()) else {
            return false;
        };
        if let Some(question) = asking.question() {
            self.view.question(question);
        }
        true
    }

    /// Says whether the draft was meant as an answer. Any other line is sent as usual.
    pub(super) async fn answer_approval(&mut self) -> Result<bool, Problem> {
        let (Some(asking), Some(session)) = (&mut self.asking, &self.session) else {
            return Ok(false);
        };
        let typed = self.editor.text().trim().to_owned();
        let is_in_time =
            asking.shown_at.zip(self.editor.begun_at).is_some_and(|(shown, begun)| shown <= begun);
        let is_plain = slash::parse(&typed).is_none()
            && matches!(route(&typed), Routed::Prompt(text) if !text.is_empty());
        let decision = match (asking.choice(&typed), asking.question()) {
            (Some(_), _) if !is_in_time => {
                self.editor.take();
                self.tip = Some("That was typed before the question appeared".to_owned());
                return Ok(true);
            }
            (Some(choice), _) => Decision::Choice(choice),
            (None, Some(question))
                if is_in_time && is_plain && asking.approval.kind == ApprovalKind::Question =>
            {
                asking.answers.insert(question.id.clone(), vec![read_answer(question, typed)]);
                if asking.question().is_some() {
                    self.editor.take();
                    asking.shown_at = None;
                    return Ok(true);
                }
                Decision::Answers(asking.answers.clone())
            }
            _ => return Ok(false),
        };
        self.editor.take();
        self.plan
            .client
            .respond(&session.state.session_id, &asking.approval.approval_id, decision)
            .await?;
        Ok(true)
    }
}
