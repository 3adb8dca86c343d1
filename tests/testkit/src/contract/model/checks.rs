use serde_json::{Value, json};
use turnkeep_ports::model::{ModelError, ModelEvent, ModelRequest, Output, RawCall, Repeat};
use turnkeep_ports::tool::ToolSpec;
use turnkeep_ports::{Call, Message};

use super::{Fixture, Script};
use crate::contract::run::{Broken, Checked, ensure, same, wide_text, within};

pub async fn two_messages_in_a_row_may_have_one_role(
    fixture: impl AsyncFn(Script) -> Fixture,
) -> Checked {
    let fixture = fixture(short_reply()).await;
    let mut request = fixture.request.clone();
    let earlier = ["One", "Two"].map(Message::user).into_iter();
    let earlier = earlier.chain(["Three", "Four"].map(Message::assistant));
    request.messages.splice(..0, earlier);
    request.instructions = Some("Be brief.".to_owned());
    ensure(!generate(&fixture, &request).await?.text.is_empty(), "the reply has no text")
}

pub async fn requests_may_run_side_by_side(fixture: impl AsyncFn(Script) -> Fixture) -> Checked {
    let fixture = fixture(short_reply()).await;
    let ask = || generate(&fixture, &fixture.request);
    let alone = ask().await?.text;
    let (first, second) = tokio::try_join!(ask(), ask())?;
    same("the replies", [&first.text, &second.text], [&alone, &alone])
}

pub async fn text_is_sent_as_it_arrives(fixture: impl AsyncFn(Script) -> Fixture) -> Checked {
    drop_after_first_text(&fixture(stall()).await).await
}

pub async fn a_dropped_request_does_not_hold_up_the_next(
    fixture: impl AsyncFn(Script) -> Fixture,
) -> Checked {
    let fixture = fixture(stall()).await;
    drop_after_first_text(&fixture).await?;
    drop_after_first_text(&fixture).await
}

pub async fn a_reply_arrives_whole_and_in_order(
    fixture: impl AsyncFn(Script) -> Fixture,
) -> Checked {
    // More than the channel of events holds.
    replies(fixture, (0..600).map(|number| format!("{} ", number / 2)).collect()).await
}

pub async fn no_character_is_split(fixture: impl AsyncFn(Script) -> Fixture) -> Checked {
    replies(fixture, wide_text()).await
}

pub async fn a_reply_that_breaks_off_is_an_error(
    fixture: impl AsyncFn(Script) -> Fixture,
) -> Checked {
    failure(fixture(Script::BreakOff("Half a".to_owned())).await).await.map(drop)
}

pub async fn a_lasting_failure_is_not_to_be_repeated(
    fixture: impl AsyncFn(Script) -> Fixture,
) -> Checked {
    same("the advice", failure(fixture(Script::Fail).await).await?.repeat, Repeat::Never)
}

pub async fn a_passing_failure_is_left_to_the_host_to_repeat(
    fixture: impl AsyncFn(Script) -> Fixture,
) -> Checked {
    let error = failure(fixture(Script::FailOnce).await).await?;
    ensure(error.repeat != Repeat::Never, "the error says that a retry cannot help")
}

pub async fn a_tool_call_arrives_whole_and_its_result_is_taken(
    fixture: impl AsyncFn(Script) -> Fixture,
) -> Checked {
    let (name, arguments) = ("look_up", json!({"word": "語 \"🦀\"", "limit": 3}));
    let script = Script::Call { name: name.to_owned(), arguments: arguments.to_string() };
    let fixture = fixture(script).await;
    let mut request = fixture.request.clone();
    request.tools = vec![ToolSpec::new(name, "Looks a word up.", json!({"type": "object"}))];
    let reply = generate(&fixture, &request).await?;
    let parsed = |call: &RawCall| serde_json::from_str::<Value>(&call.arguments).ok();
    let calls: Vec<_> = reply.calls.iter().map(|call| (call.name.as_str(), parsed(call))).collect();
    same("the calls", calls, [(name, Some(arguments.clone()))])?;

    // The host may give a call another id.
    let (id, mut message) = ("call_renamed", Message::assistant(reply.text));
    message.calls = vec![Call::new(id, name, arguments.as_object().cloned().unwrap_or_default())];
    message.replay = reply.replay;
    request.messages.extend([message, Message::tool_result(id, "language")]);
    generate(&fixture, &request).await.map(drop)
}

#[derive(Default)]
struct Reply {
    text: String,
    calls: Vec<RawCall>,
    replay: Option<Value>,
}

fn short_reply() -> Script {
    Script::Reply(["One, ", "two."].map(str::to_owned).into())
}

fn stall() -> Script {
    Script::Stall("Working".to_owned())
}

async fn replies(fixture: impl AsyncFn(Script) -> Fixture, pieces: Vec<String>) -> Checked {
    let whole = pieces.concat();
    let fixture = fixture(Script::Reply(pieces)).await;
    same("the reply", generate(&fixture, &fixture.request).await?.text, whole)
}

async fn failure(fixture: Fixture) -> Checked<ModelError> {
    let error = attempt(&fixture, &fixture.request).await?.err();
    error.ok_or_else(|| Broken("`generate` returned `Ok`".to_owned()))
}

async fn generate(fixture: &Fixture, request: &ModelRequest) -> Checked<Reply> {
    attempt(fixture, request).await?.map_err(|failure| failure.error.into())
}

async fn attempt(fixture: &Fixture, request: &ModelRequest) -> Checked<Result<Reply, ModelError>> {
    let (output, mut events) = Output::channel();
    let generate = async move { fixture.model.generate(request, &output).await };
    let gather = async {
        let mut reply = Reply::default();
        while let Some(event) = events.next().await {
            match event {
                ModelEvent::Text(text) => reply.text += &text,
                ModelEvent::ToolCall(call) => reply.calls.push(call),
                ModelEvent::Replay(data) => reply.replay = Some(data),
                _ => {}
            }
        }
        reply
    };
    let (result, reply) = within("`generate`", async { tokio::join!(generate, gather) }).await?;
    Ok(result.map(|()| reply))
}

async fn drop_after_first_text(fixture: &Fixture) -> Checked {
    let (output, mut events) = Output::channel();
    let first_text = async {
        while !matches!(events.next().await, Some(ModelEvent::Text(text)) if !text.is_empty()) {}
    };
    tokio::select! {
        biased;
        result = fixture.model.generate(&fixture.request, &output) => {
            Err(Broken(format!("`generate` returned {result:?} while its vendor was silent")))
        }
        arrived = within("the first text", first_text) => arrived,
    }
}
