//! What is stored of a tool call.

use serde_json::{Value, json};

use super::rig::{AGENT, MODEL, Rig};
use crate::client::{RowStatus, TurnStatus};
use crate::limits;
use crate::provider::{Handle, Outcome, Report, ToolCall};

fn call(rig: &mut Rig, argument: Value) {
    let call = ToolCall::new("tool", [("a".to_owned(), argument)].into_iter().collect(), "");
    rig.report(Report::ToolStarted(Handle::new("call"), call));
}

fn stored_argument(rig: &Rig) -> Value {
    rig.snapshot().messages.pop().unwrap().tool.unwrap().arguments["a"].clone()
}

fn nested(levels: usize) -> Value {
    (0..levels).fold(json!(1), |inner, _| json!([inner]))
}

#[test]
fn a_running_call_takes_a_changed_input_and_an_ended_one_does_not() {
    let mut rig = Rig::running(AGENT);
    call(&mut rig, json!(1));
    call(&mut rig, json!(2));
    let records = rig.journal.len();
    call(&mut rig, json!(2));
    assert_eq!(rig.journal.len(), records);
    rig.report(Report::ToolEnded(Handle::new("call"), RowStatus::Complete, String::new()));
    call(&mut rig, json!(3));
    assert_eq!(stored_argument(&rig), 2);
}

#[test]
fn json_too_deep_to_read_back_never_reaches_the_journal() {
    let mut rig = Rig::running(MODEL);
    rig.report(Report::Replied(None, Some(nested(126))));
    call(&mut rig, nested(126));
    assert_eq!(stored_argument(&rig), nested(126).to_string());
    call(&mut rig, nested(64));
    assert_eq!(stored_argument(&rig), nested(64));
}

#[test]
fn arguments_count_against_the_limit_of_a_turn() {
    let mut rig = Rig::running(AGENT);
    rig.machine.progress.count(0, limits::TURN_TEXT_BYTES - 100);
    call(&mut rig, "x".repeat(100).into());
    assert_eq!(rig.calls(), "interrupt t1");
    rig.end(Outcome::Interrupted);
    assert_eq!(rig.snapshot().turns[0].status, TurnStatus::Error);
}
