//! What a side agent is told: its task, and as much of the conversation as it needs.

use camino::Utf8Path;
use serde_json::Value;

use crate::command::fenced;
use crate::conversation::{Message, Role};
use crate::limits::EXCERPT_CHARS;
use crate::output::shorten;

const KEPT_MESSAGES: usize = 24;
const RESULT_CHARS: usize = 1_200;

/// Well within any model's context, and within the prompt limit whatever its fence takes.
const TRANSCRIPT_CHARS: usize = 200_000;

pub(crate) fn question(text: &str) -> String {
    format!(
        "This is a side question. Answer it from what you already know. Do not go on with earlier \
         work, and change nothing.\n\n{text}"
    )
}

/// Goes before a question, for an agent whose thread could not be forked.
pub(crate) fn transcript(messages: &[Message]) -> Option<String> {
    let messages: Vec<Message> = messages.iter().map(|m| reduced(m, RESULT_CHARS)).collect();
    Some(format!("The conversation so far:\n{}\n\n", as_text(&messages)?))
}

/// A conversation as text, for an agent that takes it over.
pub(crate) struct Briefing {
    pub text: String,
    /// What had to go, for it to fit.
    pub loss: Option<&'static str>,
}

pub(crate) fn briefing(messages: &[Message]) -> Option<Briefing> {
    let with_results_of = |chars| lines_of(messages.iter().map(|it| reduced(it, chars)));
    let fits = |text: &String| text.chars().nth(TRANSCRIPT_CHARS).is_none();
    let (text, loss) = match with_results_of(usize::MAX) {
        whole if fits(&whole) => (whole, None),
        _ => match with_results_of(RESULT_CHARS) {
            text if fits(&text) => (text, Some("the ends of long tool results")),
            text => (text, Some("the middle of the conversation, which is too long")),
        },
    };
    let text = format!(
        "[You are taking over this conversation. Its commands have already run. Answer the message \
         that follows it.]\n{}\n\n",
        quoted(&text)?
    );
    Some(Briefing { text, loss })
}

/// Goes before a message to the session's own agent, which has dropped `turn`.
pub(crate) fn forgotten_turn(turn: &[Message]) -> String {
    let turn: Vec<Message> = turn.iter().map(|m| reduced(m, RESULT_CHARS)).collect();
    format!(
        "[This earlier turn was stopped before you finished it, and is missing from your history. \
         Whatever you ran in it may have had its effect. Go on with it only if asked to.]\n{}\n\n",
        as_text(&turn).unwrap_or_default()
    )
}

pub(crate) fn preview(
    url: &str,
    cwd: &Utf8Path,
    console: Option<&str>,
    messages: &[Message],
) -> String {
    let mut prompt = format!(
        "Restart the development server of this project, so that its preview loads again.\n\
         URL: {url}\nFolder: {cwd}\n\n\
         Find out how the server is started, end a stale one if it holds the port, and start it as \
         a command that goes on running after you finish. Do not detach it with `&` or `nohup`. \
         Check that the URL answers, then say in one or two sentences what you did."
    );
    if let Some(console) = console.filter(|text| !text.trim().is_empty()) {
        let console = fenced(&shorten(console, EXCERPT_CHARS));
        prompt += &format!("\n\nThe preview's console shows:\n{console}");
    }
    if let Some(text) = as_text(&trim(messages, RESULT_CHARS)) {
        prompt += &format!("\n\nThe end of the user's conversation, for reference only:\n{text}");
    }
    prompt
}

/// The end of a conversation: never less than the user's latest message, and no result without the
/// call that it has.
fn trim(messages: &[Message], result_chars: usize) -> Vec<Message> {
    let latest_user = messages.iter().rposition(|message| message.role == Role::User);
    let mut start = messages.len().saturating_sub(KEPT_MESSAGES);
    start = start.min(latest_user.unwrap_or(start));
    for (place, message) in messages.iter().enumerate().rev() {
        let Some(id) = message.call_id.as_ref().filter(|_| place >= start) else { continue };
        let makes_call = |message: &Message| message.calls.iter().any(|call| call.id == *id);
        start = start.min(messages.iter().take(place).rposition(makes_call).unwrap_or(start));
    }
    messages.iter().skip(start).map(|message| reduced(message, result_chars)).collect()
}

/// Without its reasoning, and cut short if it is a long result.
fn reduced(message: &Message, result_chars: usize) -> Message {
    let mut message = Message { replay: None, ..message.clone() };
    let text = message.content.text();
    let length = text.chars().count();
    if message.role == Role::Tool && length > result_chars {
        let head: String = text.chars().take(result_chars).collect();
        let cut = format!("{head}\n... (truncated, {length} characters in all)");
        message.content = message.content.with_text(cut);
    }
    message
}

fn as_text(messages: &[Message]) -> Option<String> {
    quoted(&lines_of(messages.iter().cloned()))
}

fn quoted(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| fenced(&shorten(text, TRANSCRIPT_CHARS)))
}

fn lines_of(messages: impl Iterator<Item = Message>) -> String {
    let mut text = String::new();
    for message in messages {
        let speaker = match message.role {
            Role::User => "user",
            Role::Assistant => "assistant",
            Role::Tool => "result",
        };
        let words = message.content.text();
        if !words.is_empty() || message.calls.is_empty() {
            text += &format!("[{speaker}] {words}\n");
        }
        for attachment in message.content.attachments() {
            text += &format!("[attached, and not repeated here] {attachment}\n");
        }
        for call in &message.calls {
            text += &format!("[call] {} {}\n", call.name, Value::Object(call.arguments.clone()));
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conversation::Call;

    fn replies(count: usize) -> impl Iterator<Item = Message> {
        (0..count).map(|number| Message::assistant(number.to_string()))
    }

    fn calling(ids: &[&str]) -> Message {
        let calls = ids.iter().map(|id| Call::new(*id, "terminal", Default::default())).collect();
        Message { calls, ..Message::assistant("") }
    }

    fn joined(start: &[Message], more: usize) -> Vec<Message> {
        let end = replies(more - 1).chain([Message::user("latest")]);
        start.iter().cloned().chain(end).collect()
    }

    #[test]
    fn the_last_24_messages_are_kept() {
        let messages = joined(&[], 30);
        assert_eq!(trim(&messages, 9), messages[6..]);
        assert_eq!(trim(&messages[..3], 9), messages[..3]);
        assert_eq!(trim(&[], 9), []);
    }

    #[test]
    fn the_latest_user_message_is_kept_however_old() {
        let messages: Vec<_> =
            [Message::user("a"), Message::user("b")].into_iter().chain(replies(40)).collect();
        assert_eq!(trim(&messages, 9), messages[1..]);
    }

    #[test]
    fn a_result_keeps_its_call_and_one_without_a_call_stays() {
        let result = |id: &str| Message::tool_result(id, "ok");
        let parted = [Message::user("a"), calling(&["x", "y"]), result("x"), result("y")];
        let messages = joined(&parted, 23);
        assert_eq!(trim(&messages, 9), messages[1..]);
        let messages = joined(&[Message::user("a"), result("stray")], 23);
        assert_eq!(trim(&messages, 9), messages[1..]);
    }

    #[test]
    fn reasoning_is_dropped_and_only_results_are_cut() {
        let reasoned = Message { replay: Some("thoughts".into()), ..Message::assistant("ñandú") };
        let messages =
            [reasoned, Message::tool_result("x", "ñandú"), Message::tool_result("y", "ñan")];
        let cut = Message::tool_result("x", "ñan\n... (truncated, 5 characters in all)");
        assert_eq!(trim(&messages, 3), [Message::assistant("ñandú"), cut, messages[2].clone()]);
    }
}
