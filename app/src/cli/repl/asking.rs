//! Approvals and questions. One is answered by a key or a line that was begun after it appeared.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use turnkeep_domain::routing::{Routed, route};

use super::open_approval::OpenApproval;
use super::slash;
use super::state::Repl;
use crate::cli::error::CliError;
use crate::cli::terminal::approvals::{is_refusal_with_words, read_answer};
use crate::{ApprovalKind, ApprovalPolicy, Choice, Decision, Mode};

/// A letter that no other follows within this is an answer, and not the start of a message.
const ALONE: Duration = Duration::from_millis(400);

impl Repl {
    /// When the draft, if it is one key, answers the approval.
    pub(super) fn key_answers_at(&self) -> Option<Instant> {
        let (asking, (_, pressed)) = (self.asking.as_ref()?, self.last_key?);
        asking.choice(self.editor.text()).filter(|_| self.picker.is_none())?;
        (asking.shown_at? <= pressed).then_some(pressed + ALONE)
    }

    /// Says whether something new was put to the person.
    pub(super) fn show_next_approval(&mut self) -> bool {
        let next = self.state().and_then(|state| state.approvals.first());
        if let Some(approval) =
            next.filter(|_| self.asking.is_none() && self.screen.is_interactive()).cloned()
        {
            self.view.approval(&approval);
            let offers_auto =
                matches!(approval.kind, ApprovalKind::Command | ApprovalKind::FileChange)
                    && self.target.could_be_auto()
                    && !std::mem::replace(&mut self.has_offered_auto, true);
            let (shown_at, answers) = (None, BTreeMap::new());
            self.asking = Some(OpenApproval { approval, shown_at, answers, offers_auto });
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
    pub(super) async fn answer_approval(&mut self) -> Result<bool, CliError> {
        let (Some(asking), Some(session)) = (&mut self.asking, &self.session) else {
            return Ok(false);
        };
        let typed = self.editor.text().trim().to_owned();
        let is_in_time =
            asking.shown_at.zip(self.editor.begun_at).is_some_and(|(shown, begun)| shown <= begun);
        let is_plain = slash::parse(&typed).is_none()
            && matches!(route(&typed), Routed::Prompt(text) if !text.is_empty());
        let (session, approval) =
            (session.state.session_id.clone(), asking.approval.approval_id.clone());
        let decision = match (asking.choice(&typed), asking.question()) {
            (Some(_), _) if !is_in_time => {
                self.editor.take();
                self.tip = Some("That was typed before the question appeared".to_owned());
                return Ok(true);
            }
            (Some(choice), _) if asking.means_auto(&typed) => {
                self.editor.take();
                // First, so that this command has the sandbox too, and does not run if there is none.
                self.set_policy(ApprovalPolicy::Auto).await?;
                Decision::Choice(choice)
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
            (None, None) if is_in_time && is_refusal_with_words(&typed) => {
                // The words go first, so that the model has them when it hears the answer.
                match asking.approval.task_id {
                    None => self.submit_draft(Mode::Steer).await?,
                    Some(_) => {
                        self.recall.add(&typed);
                        self.tip =
                            Some("A side agent takes no messages; ↑ brings yours back".into());
                    }
                }
                Decision::Choice(Choice::Deny)
            }
            _ => return Ok(false),
        };
        self.editor.take();
        self.target.client.respond(&session, &approval, decision).await?;
        Ok(true)
    }
}
