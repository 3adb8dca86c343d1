//! What clients ask about messages and settings.

use super::Machine;
use super::output::is_shallow;
use super::parts::StopCause;
use super::retry::Sequel;
use crate::client::{
    Delivery, Error, ErrorKind, Mode, Prompt, Receipt, Resolution, SessionChanges,
};
use crate::conversation::Content;
use crate::ids::{Fence, InputId};
use crate::journal::{Entry, Origin};
use crate::limits;
use crate::params::Params;
use crate::provider::ToolDescription;
use crate::rejection::Rejection;
use crate::state::Submission;

const DERIVED_TITLE_CHARS: usize = 60;

/// Refuses a title or a model name that could not be shown on one line.
pub fn check_changes(changes: &SessionChanges) -> Result<(), Error> {
    check_label("title", changes.title.as_deref())?;
    check_label("model", changes.model.as_deref())
}

pub fn check_origin(origin: &Origin) -> Result<(), Error> {
    let too_large = |what: String| Err(Error::new(ErrorKind::TooLarge, what));
    if let Some(metadata) = &origin.metadata {
        if !is_shallow(metadata, limits::JSON_LEVELS) {
            return too_large(format!("`metadata` has over {} levels", limits::JSON_LEVELS));
        } else if metadata.to_string().len() > limits::METADATA_BYTES {
            return too_large(format!("`metadata` is over {} KiB", limits::METADATA_BYTES >> 10));
        }
    }
    if origin.instructions.as_ref().is_some_and(|it| it.len() > limits::INSTRUCTIONS_BYTES) {
        return too_large(format!(
            "`instructions` are over {} KiB",
            limits::INSTRUCTIONS_BYTES >> 10
        ));
    }
    check_client_tools(&origin.client_tools)?;
    check_label("source", Some(&origin.source))
}

pub(super) fn check_client_tools(tools: &[ToolDescription]) -> Result<(), Error> {
    let bytes = tools.iter().map(|it| it.name.len() + it.description.len() + it.parameters.len());
    if tools.len() > limits::CLIENT_TOOLS || bytes.sum::<usize>() > limits::CLIENT_TOOL_BYTES {
        let (count, size) = (limits::CLIENT_TOOLS, limits::CLIENT_TOOL_BYTES >> 10);
        let detail = format!("`client_tools` is over the limit of {count} tools or {size} KiB");
        return Err(Error::new(ErrorKind::TooLarge, detail));
    }
    for (place, ToolDescription { name, .. }) in tools.iter().enumerate() {
        let is_plain =
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        let detail = if !is_plain || !(1..=limits::TOOL_NAME_CHARS).contains(&name.len()) {
            let most = limits::TOOL_NAME_CHARS;
            format!(
                "the name of client tool {place} must be 1 to {most} letters, digits, `_` and `-`"
            )
        } else if tools[..place].iter().any(|earlier| earlier.name == *name) {
            format!("two client tools are named `{name}`")
        } else {
            continue;
        };
        return Err(Error::new(ErrorKind::InvalidParams, detail));
    }
    Ok(())
}

pub fn check_label(name: &str, value: Option<&str>) -> Result<(), Error> {
    let Some(value) = value else { return Ok(()) };
    if value.trim().is_empty() || value.contains(char::is_control) {
        let detail = format!("the {name} must be one line, and not blank");
        return Err(Error::new(ErrorKind::InvalidParams, detail));
    }
    if value.chars().count() > limits::TITLE_CHARS {
        let detail = format!("the {name} is over {} characters", limits::TITLE_CHARS);
        return Err(Error::new(ErrorKind::TooLarge, detail));
    }
    Ok(())
}

impl Machine {
    /// Stores a message under `input`, which stands in for the prompt's own optional id.
    pub fn submit(&mut self, input: InputId, mut prompt: Prompt) -> Result<Receipt, Error> {
        // A running turn was not asked to fit the schema, and may be another client's.
        if prompt.schema.is_some() && prompt.mode == Mode::Steer {
            prompt.mode = Mode::Queue;
        }
        if let Some(known) = self.state.submissions.get(&input) {
            if (&known.content, known.mode, &known.schema)
                != (&prompt.content, prompt.mode, &prompt.schema)
            {
                let detail = format!("input id `{input}` was already used for another message");
                return Err(Error::new(ErrorKind::OperationConflict, detail)
                    .with_hint("give each message an id of its own"));
            }
        } else {
            prompt.check()?;
            self.check_fence(prompt.fence)?;
            self.check_params(&self.params())?;
            self.enqueue(input.clone(), prompt, None)?;
        }
        self.receipt(&input)
    }

    /// Withdraws a queued message. One that has left is beyond reach, as its receipt shows.
    pub fn cancel(&mut self, input: &InputId) -> Result<Receipt, Error> {
        if matches!(self.submission(input)?.state, Delivery::Queued { .. }) {
            self.record(Entry::Rejected { input: input.clone(), rejection: Rejection::WITHDRAWN });
            self.run_pending();
        }
        self.receipt(input)
    }

    pub fn resolve(&mut self, input: &InputId, resolution: Resolution) -> Result<Receipt, Error> {
        let known = self.submission(input)?;
        let is_repeat = match resolution {
            Resolution::Resend => known.resent_as.is_some(),
            Resolution::Dismiss => known.dismissed,
        };
        if is_repeat {
            return Ok(known.receipt());
        }
        if known.is_resolved() || !matches!(known.state, Delivery::Unknown { .. }) {
            let detail = format!("message `{input}` is not unknown, or is already resolved");
            return Err(Error::new(ErrorKind::OperationConflict, detail));
        }
        if resolution == Resolution::Resend {
            let again = known.as_prompt();
            self.enqueue(self.unused_input_id(), again, Some(Sequel::Resend(input.clone())))?;
        } else {
            self.record(Entry::Dismissed { input: input.clone() });
            self.run_pending();
        }
        self.receipt(input)
    }

    pub fn update(&mut self, mut changes: SessionChanges) -> Result<(), Error> {
        check_changes(&changes)?;
        self.check_params(&changes.params.unwrap_or_default())?;
        self.prepare_permissions(&mut changes)?;
        self.record_changes(changes)?;
        self.run_pending();
        Ok(())
    }

    fn check_params(&self, params: &Params) -> Result<(), Error> {
        self.rules.support.check_params(params).map_err(|why| why.by(&self.state.route.provider))
    }

    pub(super) fn record_changes(&mut self, mut changes: SessionChanges) -> Result<(), Error> {
        check_changes(&changes)?;
        changes.title.take_if(|title| self.state.title.as_ref() == Some(title));
        changes.default_model &= changes.model.is_none() && self.state.model.is_some();
        changes.model.take_if(|model| self.state.model.as_ref() == Some(model));
        if changes.params_after(self.state.params) == self.state.params {
            (changes.params, changes.default_params) = (None, false);
        }
        changes.approve.take_if(|policy| self.state.approve == Some(*policy));
        changes.isolation.take_if(|it| self.state.isolation.unwrap_or_default() == *it);
        if changes != SessionChanges::default() {
            self.record(Entry::Updated(changes));
        }
        Ok(())
    }

    pub(super) fn check_fence(&self, named: Option<Fence>) -> Result<(), Error> {
        match named {
            Some(named) if named != self.fence => {
                let detail = format!("the session's fence is {}, not {named}", self.fence);
                Err(Error::new(ErrorKind::StaleFence, detail)
                    .with_hint("resume the session to see what has happened since"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn check_open(&self) -> Result<(), Error> {
        if !self.is_staying() {
            return Err(Error::new(ErrorKind::SessionLocked, "the host is shutting down"));
        }
        Ok(())
    }

    /// Queues a message of the host's own for a turn of its own.
    pub(super) fn submit_own(&mut self, content: Content) -> Result<InputId, Error> {
        let input = self.unused_input_id();
        self.enqueue(input.clone(), Prompt::new(content).mode(Mode::Queue), None)?;
        Ok(input)
    }

    pub(super) fn enqueue(
        &mut self,
        input: InputId,
        Prompt { content, mode, schema, .. }: Prompt,
        sequel: Option<Sequel>,
    ) -> Result<(), Error> {
        if !self.queues_for_next_owner() {
            self.check_open()?;
        }
        if self.state.submissions.queued().count() >= limits::QUEUED_MESSAGES {
            let detail = format!("{} messages are already waiting", limits::QUEUED_MESSAGES);
            return Err(Error::new(ErrorKind::QueueFull, detail)
                .with_hint("wait for some to be sent, or cancel some"));
        }
        if mode == Mode::Interrupt {
            self.begin_stop(StopCause::Client);
        }
        let title = self.state.title.is_none().then(|| title_of(&content));
        let content = content.without_bytes();
        let waiting_for = self.waiting_for(mode);
        let (resend_of, continues) = match sequel {
            Some(Sequel::Resend(original)) => (Some(original), None),
            Some(Sequel::Continue(turn)) => (None, Some(turn)),
            None => (None, None),
        };
        self.record(Entry::Queued {
            input,
            mode,
            content,
            schema,
            waiting_for,
            resend_of,
            continues,
        });
        if let Some(title) = title {
            self.record(Entry::Updated(SessionChanges::default().title(title)));
        }
        self.run_pending();
        Ok(())
    }

    pub(super) fn unused_input_id(&self) -> InputId {
        let mut number = u128::from(self.next_seq());
        let is_used = |id: InputId| {
            self.state.submissions.get(&id).is_some() || self.state.segments_may_have(id.as_str())
        };
        while is_used(InputId::from_number(number)) {
            number += 1;
        }
        InputId::from_number(number)
    }

    pub(super) fn submission(&self, input: &InputId) -> Result<&Submission, Error> {
        self.state.submissions.get(input).ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("the session has no message `{input}`"))
        })
    }

    pub(super) fn receipt(&self, input: &InputId) -> Result<Receipt, Error> {
        self.submission(input).map(Submission::receipt)
    }
}

pub(super) fn title_of(message: &Content) -> String {
    match (message.text(), message.attachments().next()) {
        (text, Some(file)) if text.trim().is_empty() => {
            title_from(file.name().unwrap_or(file.media_type().as_str()))
        }
        (text, _) => title_from(&text),
    }
}

fn title_from(prompt: &str) -> String {
    let words = prompt.split(|c: char| c.is_whitespace() || c.is_control());
    let spaced =
        words.filter(|word| !word.is_empty()).flat_map(|word| " ".chars().chain(word.chars()));
    let mut chars = spaced.skip(1);
    let mut title: String = chars.by_ref().take(DERIVED_TITLE_CHARS).collect();
    if chars.next().is_some() {
        title.push('…');
    }
    title
}
