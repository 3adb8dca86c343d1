//! `/rewind`, `/retry`, `/fork` and `/switch`. Each goes on in a fork, and leaves the original whole.

use std::collections::HashMap;

use super::outgoing::Returned;
use super::picker::{Pick, Subject};
use super::state::Repl;
use super::text::DIM;
use crate::cli::args::Options;
use crate::cli::error::CliError;
use crate::cli::fork::fork;
use crate::cli::sessions::age;
use crate::host::{Need, unix_ms};
use crate::{Attachment, Delivery, Mode, Receipt, RowId, RowKind, Snapshot, TurnId};

/// A message of the user's that opened a turn.
struct Opener {
    turn: TurnId,
    receipt: Receipt,
    created_ms: u64,
}

impl Repl {
    pub(super) async fn offer_messages(&mut self) -> Result<(), CliError> {
        let picks =
            self.openers().await?.into_iter().map(|Opener { turn, receipt, created_ms }| Pick {
                label: receipt.text,
                remark: age(created_ms),
                value: turn.to_string(),
            });
        self.offer(Subject::Message, picks.collect());
        Ok(())
    }

    pub(super) async fn rewind(&mut self, turn: &str) -> Result<(), CliError> {
        let opener = self.openers().await?.into_iter().find(|it| it.turn.as_str() == turn);
        let unknown = || CliError::usage("there is no such turn").with_hint("/rewind lists them");
        let text = self.go_back(opener.ok_or_else(unknown)?).await?;
        self.submitted.returned.push(Returned::message(text));
        Ok(())
    }

    pub(super) async fn retry(&mut self) -> Result<(), CliError> {
        let text = match self.take_back_rejected().await? {
            Some(text) => text,
            None => self.go_back(self.openers().await?.swap_remove(0)).await?,
        };
        let sent = self.send(&text, Mode::Steer).await;
        sent.inspect_err(|_| self.submitted.returned.push(Returned::message(text)))
    }

    pub(super) async fn fork(&mut self) -> Result<(), CliError> {
        self.enter_fork(None, "This is a fork, and works on the same files.").await
    }

    pub(super) async fn switch(&mut self, profile: &str) -> Result<(), CliError> {
        let options =
            Options { profile: Some(profile.to_owned()), ..self.options.for_any_session() };
        let Some(original) = self.target.existing.clone() else {
            return self.begin_with(&options).await;
        };
        let (rejected, began_ms) = (self.take_back_rejected().await?, unix_ms());
        let files = self.submitted.attachments.clone();
        let id = fork(&self.storage, &original, None, &options, self.target.own_policy).await?;
        self.go_to(&id, Some(began_ms)).await?;
        self.submitted.attachments = files;
        self.submitted.returned.extend(rejected.map(Returned::message));
        self.view.say(DIM, &format!("This is a fork. /resume {original} goes back."));
        Ok(())
    }

    /// Gives the message's text, and attaches its files again.
    async fn go_back(&mut self, Opener { turn, receipt, .. }: Opener) -> Result<String, CliError> {
        let files = self.files_of(&receipt).await?;
        let said = "The conversation is back before that message. Files are not rewound.";
        self.enter_fork(Some(turn), said).await?;
        self.submitted.attachments = files;
        Ok(receipt.text)
    }

    /// The same for the latest message, if that never arrived and so has no turn to go back before.
    async fn take_back_rejected(&mut self) -> Result<Option<String>, CliError> {
        let Some(session) = self.target.existing.clone() else { return Ok(None) };
        let latest =
            self.storage.archive().snapshot(&session, Some(&Need::RECENT)).await?.submissions.pop();
        let Some(receipt) =
            latest.filter(|it| matches!(it.state, Delivery::Rejected { failure: Some(_), .. }))
        else {
            return Ok(None);
        };
        self.submitted.attachments = self.files_of(&receipt).await?;
        Ok(Some(receipt.text))
    }

    async fn files_of(&self, receipt: &Receipt) -> Result<Vec<Attachment>, CliError> {
        let (archive, mut files) = (self.storage.archive(), Vec::new());
        for listed in &receipt.attachments {
            let file = archive.attachment(&self.begun()?.session_id, listed.digest()).await?;
            files.push(file.named(listed.name().unwrap_or_default()));
        }
        Ok(files)
    }

    async fn enter_fork(&mut self, before: Option<TurnId>, said: &str) -> Result<(), CliError> {
        let Snapshot { session_id: original, model, .. } = self.begun()?.clone();
        let began_ms = unix_ms();
        let opened = self.target.client.fork(&original, before, model).await?;
        self.step_out().await;
        // A fork has no policy of its own, but this person has not changed their mind.
        if let Some(policy) = self.target.own_policy {
            let mut changes = crate::SessionChanges::default();
            changes.approve = Some(policy);
            self.target.client.update(&opened.0.session_id, changes).await?;
        }
        self.drawn_up_to = last_inherited(&opened.0, began_ms);
        self.view.say(DIM, &format!("{said} /resume {original} has the original."));
        self.enter(opened);
        Ok(())
    }

    /// At least one, the latest first.
    async fn openers(&self) -> Result<Vec<Opener>, CliError> {
        let session = self.target.client.transcript(&self.begun()?.session_id).await?;
        let mut receipts: HashMap<_, _> =
            session.submissions.into_iter().map(|it| (it.input_id.clone(), it)).collect();
        let turns = session.messages.chunk_by(|a, b| a.turn_id == b.turn_id).rev();
        let openers = turns.filter_map(|rows| {
            let row = rows.iter().find(|row| row.input_id.is_some())?;
            let receipt =
                receipts.remove(row.input_id.as_ref()?).filter(|it| it.continues.is_none())?;
            Some(Opener { turn: row.turn_id.clone(), receipt, created_ms: row.created_ms })
        });
        match openers.collect::<Vec<Opener>>() {
            none if none.is_empty() => Err(CliError::usage("this session has no message yet")),
            openers => Ok(openers),
        }
    }
}

/// What a new fork has up to here is on the screen already.
pub(super) fn last_inherited(fork: &Snapshot, made_ms: u64) -> Option<RowId> {
    fork.messages
        .iter()
        .rfind(|row| row.kind != RowKind::Notice || row.created_ms < made_ms)
        .map(|row| row.id)
}
