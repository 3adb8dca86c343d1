//! A model that goes round in a circle is told so, and then stopped.

use turnkeep_domain::conversation::OutputSource;
use turnkeep_domain::notices::Refusal;
use turnkeep_ports::tool::Arguments;
use turnkeep_ports::{Call, FailureReason, Message, ProviderError, Role};

use super::offer::OfferedTools;

const TOLD_AT: usize = 4;
const STOPPED_AT: usize = 6;

/// Looking does no harm, so it gets this many more laps.
const MORE_FOR_LOOKS: usize = 6;

/// Calls that differ may be a search for one that is allowed, so they get longer.
const DECLINED_AT_MOST: usize = 10;

/// The most replies that one lap of a circle may have.
const LONGEST_LAP: usize = 3;

/// A call and its result.
#[derive(PartialEq)]
struct Exchange<'a> {
    name: &'a str,
    arguments: &'a Arguments,
    result: String,
    /// Whether it is made for polling, though nothing shows that it waits.
    is_look: bool,
}

/// Fails a `turn` that has gone round too often, and adds a warning to one that is about to.
pub(super) fn check(turn: &mut [Message], tools: &OfferedTools) -> Result<(), ProviderError> {
    let rounds = latest_rounds(turn, tools);
    let declined = rounds.iter().take_while(|round| round.iter().all(was_declined)).count();
    let laps = (1..=LONGEST_LAP).map(|length| {
        rounds.chunks_exact(length).take_while(|lap| *lap == &rounds[..length]).count()
    });
    let repeated = laps.max().unwrap_or(0);
    let what = match declined >= repeated {
        true => format!("calls were declined {declined} times in a row"),
        false => format!("calls were the same, with the same results, {repeated} times in a row"),
    };
    let only_looks = rounds.first().is_some_and(|round| round.iter().all(|it| it.is_look));
    let repeated = repeated.saturating_sub(if only_looks { MORE_FOR_LOOKS } else { 0 });
    if repeated >= STOPPED_AT || declined >= DECLINED_AT_MOST {
        let message = format!("the model kept repeating itself: its {what}");
        return Err(ProviderError::new(FailureReason::Protocol, message));
    }
    if let Some(last) = turn.last_mut().filter(|_| repeated.max(declined) >= TOLD_AT) {
        last.content = last.content.with_text(format!(
            "{}\n\n[Your {what}. Do not repeat them, or your turn will be ended. Do something \
             else, or tell the user what is in the way.]",
            last.content.text()
        ));
    }
    Ok(())
}

/// The calls of each reply, the latest first, back to the client's last message or the last poll.
fn latest_rounds<'a>(turn: &'a [Message], tools: &OfferedTools) -> Vec<Vec<Exchange<'a>>> {
    let (mut rounds, mut rest) = (Vec::new(), turn);
    while rounds.len() < (STOPPED_AT + MORE_FOR_LOOKS) * LONGEST_LAP
        && let Some(start) = rest.iter().rposition(|message| message.role != Role::Tool)
        && let (earlier, [reply, results @ ..]) = rest.split_at(start)
        && !reply.calls.is_empty()
    {
        let round = reply.calls.iter().zip(results).map(|(call, it)| exchange(call, it, tools));
        let Some(round) = round.collect() else { break };
        rounds.push(round);
        rest = earlier;
    }
    rounds
}

/// `None` for a poll.
fn exchange<'a>(call: &'a Call, result: &Message, tools: &OfferedTools) -> Option<Exchange<'a>> {
    let text = result.content.text();
    let (has_failed, execution) = match &result.output {
        Some(OutputSource::Call { has_failed, execution }) => (*has_failed, execution.as_ref()),
        _ => (true, None),
    };
    let (is_polled, signs) =
        tools.spec(&call.name).map_or((false, &[][..]), |spec| (spec.is_polled, spec.wait_signs));
    let mut words = call.arguments.values().filter_map(|it| it.as_str()).chain([&*text]);
    let waits = match signs {
        [] => is_polled && !has_failed,
        _ => words.any(|words| signs.iter().any(|sign| words.contains(sign))),
    };
    // Each run of a command has an id of its own, which its result names.
    let result = execution.map_or_else(|| text.to_string(), |id| text.replace(id.as_str(), ""));
    let is_look = is_polled && !has_failed;
    let exchange = Exchange { name: &call.name, arguments: &call.arguments, result, is_look };
    (!waits || was_declined(&exchange)).then_some(exchange)
}

fn was_declined(exchange: &Exchange<'_>) -> bool {
    [Refusal::Declined, Refusal::Forbidden, Refusal::Unattended, Refusal::Expired]
        .iter()
        .any(|refusal| exchange.result == refusal.text())
}
