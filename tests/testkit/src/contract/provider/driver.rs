//! Plays the host's part on one connection, and holds every report to the rules of order.

use std::sync::Arc;

use turnkeep_ports::provider::{
    Answer, Capabilities, Connected, Conversation, Handle, Outcome, Outgoing, Report, Reporter,
    Reports, Setup, TextKind,
};
use turnkeep_ports::{InputId, Message, ProviderError};

use super::Fixture;
use super::tool::Guarded;
use crate::contract::run::{Broken, Checked, ensure, fresh_session, within};

pub(super) struct Driver {
    pub(super) connected: Connected,
    pub(super) reports: Reports,
    pub(super) can: Capabilities,
    pub(super) setup: Setup,
    pub(super) tool: Arc<Guarded>,
    pub(super) answers: Vec<(InputId, Answer)>,
    pub(super) echoes: Vec<InputId>,
    pub(super) turn: Turn,
    earlier_turns: Vec<Vec<Message>>,
    prompt: String,
    sent: Vec<InputId>,
}

/// What was reported since the latest start or compaction.
#[derive(Default)]
pub(super) struct Turn {
    pub(super) handle: Option<Handle>,
    pub(super) asked: Option<Handle>,
    /// Whether each compaction came with a summary.
    pub(super) compactions: Vec<bool>,
    /// Any other way of not running counts as a failure.
    pub(super) outcome: Option<Outcome>,
    opener: Option<InputId>,
    replies: Vec<(Handle, String)>,
}

impl Turn {
    pub(super) fn text(&self) -> String {
        self.replies.iter().map(|(_, text)| text.as_str()).collect()
    }

    fn reply(&mut self, item: Handle) -> &mut String {
        let index =
            self.replies.iter().position(|(known, _)| *known == item).unwrap_or_else(|| {
                self.replies.push((item, String::new()));
                self.replies.len() - 1
            });
        &mut self.replies[index].1
    }
}

impl Driver {
    pub(super) async fn new(fixture: &Fixture) -> Checked<Self> {
        Self::connect(fixture, Setup::new(fresh_session(), fixture.cwd.clone())).await
    }

    pub(super) async fn connect(fixture: &Fixture, mut setup: Setup) -> Checked<Self> {
        let ((reporter, reports), tool) = (Reporter::channel(), Arc::<Guarded>::default());
        setup.tools = vec![tool.clone()];
        setup.model.clone_from(&fixture.model);
        let connecting = fixture.provider.connect(setup.clone(), reporter);
        Ok(Self {
            connected: within("`connect`", connecting).await??,
            reports,
            can: fixture.provider.capabilities(),
            setup,
            tool,
            answers: Vec::new(),
            echoes: Vec::new(),
            turn: Turn::default(),
            earlier_turns: Vec::new(),
            prompt: fixture.prompt.clone(),
            sent: Vec::new(),
        })
    }

    /// Closes the connection, and gives the setup that resumes it.
    pub(super) async fn close(self) -> Checked<Setup> {
        within("`close`", self.connected.connection.close()).await??;
        let mut setup = self.setup;
        (setup.thread, setup.has_history) = (self.connected.thread, true);
        Ok(setup)
    }

    pub(super) fn message(&mut self, id: &str) -> Checked<Outgoing> {
        self.sent.push(id.parse()?);
        let mut message = Outgoing::new(id.parse()?, self.prompt.as_str());
        message.model.clone_from(&self.setup.model);
        Ok(message)
    }

    /// The finished turns, as a stateless provider is given them.
    pub(super) fn conversation(&self) -> Conversation {
        let mut conversation = Conversation::default();
        conversation.model.clone_from(&self.setup.model);
        conversation.earlier_turns.clone_from(&self.earlier_turns);
        conversation
    }

    pub(super) async fn start(&mut self, id: &str) -> Checked {
        if self.can.stateless {
            return self.respond(&[id]).await;
        }
        let message = self.message(id)?;
        self.turn = Turn { opener: Some(message.input_id.clone()), ..Turn::default() };
        within("`start` to return", self.connected.connection.start(message)).await
    }

    pub(super) async fn respond(&mut self, ids: &[&str]) -> Checked {
        let mut conversation = self.conversation();
        for id in ids {
            let message = self.message(id)?;
            conversation.sending.push(message.input_id);
            conversation.current_turn.push(Message::user(message.content));
        }
        self.turn = Turn::default();
        within("`respond` to return", self.connected.connection.respond(conversation)).await
    }

    /// A whole turn, which must complete.
    pub(super) async fn exchange(&mut self, id: &str) -> Checked<String> {
        self.start(id).await?;
        self.completes().await?;
        let (said, reply) = (Message::user(self.prompt.as_str()), self.turn.text());
        self.earlier_turns.push(vec![said, Message::assistant(reply.as_str())]);
        Ok(reply)
    }

    /// Starts a turn, and waits for its first text.
    pub(super) async fn busy(&mut self, id: &str) -> Checked<Handle> {
        self.start(id).await?;
        self.until("the first text", |it| {
            it.turn.handle.clone().filter(|_| !it.turn.text().is_empty())
        })
        .await
    }

    pub(super) async fn interrupt(&mut self) -> Checked {
        let turn = self.until("a turn to open", |it| it.turn.handle.clone()).await?;
        within("`interrupt` to return", self.connected.connection.interrupt(turn)).await?;
        let outcome = self.outcome().await?;
        ensure(matches!(outcome, Outcome::Interrupted), format!("the turn ended as {outcome:?}"))
    }

    pub(super) async fn completes(&mut self) -> Checked {
        let outcome = self.outcome().await?;
        ensure(matches!(outcome, Outcome::Completed), format!("the turn ended as {outcome:?}"))
    }

    pub(super) async fn outcome(&mut self) -> Checked<Outcome> {
        self.until("the end of the turn", |it| it.turn.outcome.clone()).await
    }

    pub(super) fn answer(&self, id: &str) -> Option<Answer> {
        self.answers.iter().find(|(input, _)| input.as_str() == id).map(|(_, it)| it.clone())
    }

    /// Reads reports until `find` finds something. The running turn must not end before that.
    pub(super) async fn until<T>(
        &mut self,
        what: &str,
        find: impl Fn(&Self) -> Option<T>,
    ) -> Checked<T> {
        loop {
            if let Some(found) = find(self) {
                return Ok(found);
            }
            if let Some(outcome) = &self.turn.outcome {
                return Err(Broken(format!("the turn ended as {outcome:?} before {what}")));
            }
            let report = within(what, self.reports.next()).await?;
            let gone = || ProviderError::internal("exit", "no reporter is left");
            self.on_report(report.unwrap_or_else(|| Report::Exited(gone())))?;
        }
    }

    fn on_report(&mut self, report: Report) -> Checked {
        let is_output = matches!(
            report,
            Report::Delta(..) | Report::Text(..) | Report::ToolStarted(..) | Report::Asked(..)
        );
        ensure(!is_output || self.turn.handle.is_some(), "output came while no turn was open")?;
        match report {
            Report::Answered(id, answer) => self.answered(id, answer)?,
            Report::Echoed(id) => {
                ensure(self.can.echo, "it echoes, and does not declare that")?;
                ensure(self.sent.contains(&id), format!("{id} was echoed, and never sent"))?;
                ensure(!self.echoes.contains(&id), format!("message {id} was echoed twice"))?;
                self.echoes.push(id);
            }
            Report::Opened(turn) => {
                ensure(self.turn.handle.replace(turn).is_none(), "a second turn was opened")?;
            }
            Report::Delta(item, TextKind::Reply, text) => *self.turn.reply(item) += &text,
            Report::Text(item, TextKind::Reply, text) => *self.turn.reply(item) = text,
            Report::Asked(request, _) => {
                ensure(self.can.approvals, "it asks for approval, and does not declare that")?;
                self.turn.asked = Some(request);
            }
            Report::Compacted(summary) => self.turn.compactions.push(summary.is_some()),
            Report::InterruptFailed(_) => return Err(Broken("the interrupt failed".to_owned())),
            Report::Ended(turn, outcome) => {
                ensure(self.turn.handle == Some(turn), "a turn ended that was not open")?;
                let is_answered = |id: &InputId| self.answer(id.as_str()).is_some();
                ensure(self.turn.opener.iter().all(is_answered), "the start got no answer")?;
                self.turn.outcome = Some(outcome);
            }
            Report::FailedBeforeOpening(error) | Report::Exited(error) => {
                self.turn.outcome = Some(Outcome::Failed(error));
            }
            _ => {}
        }
        Ok(())
    }

    fn answered(&mut self, id: InputId, answer: Answer) -> Checked {
        ensure(self.sent.contains(&id), format!("{id} was answered, and never sent"))?;
        ensure(self.answer(id.as_str()).is_none(), format!("message {id} was answered twice"))?;
        if let Answer::Busy(error) | Answer::Refused(error) | Answer::Lost(error) = &answer
            && self.turn.opener.as_ref() == Some(&id)
        {
            self.turn.outcome = Some(Outcome::Failed(error.clone()));
        }
        self.answers.push((id, answer));
        Ok(())
    }
}
