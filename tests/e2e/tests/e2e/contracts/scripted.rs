//! The scripted provider, stepped as an agent that can do much and as one that can do nothing.

use turnkeep_ports::provider::{
    Answer, ApprovalKind, Ask, Capabilities, Choice, Decision, Handle, Outcome, Provider, Report,
    TextKind,
};
use turnkeep_ports::{FailureReason, ProviderError};
use turnkeep_testkit::contract::provider::{Fixture, Script};
use turnkeep_testkit::provider::{Call, ScriptedProvider};
use turnkeep_testkit::provider_contract;

provider_contract!(capable, capabilities: [steer, echo, compact, approvals], async |script| {
    fixture(ScriptedProvider::new(), script, |report| vec![report])
});

provider_contract!(plain, capabilities: [], async |script| {
    fixture(ScriptedProvider::with_capabilities(Capabilities::default()), script, |it| vec![it])
});

/// Each report passes through `distort`, which is how a provider is broken on purpose.
pub fn fixture(provider: ScriptedProvider, script: Script, distort: Distort) -> Fixture {
    follow(provider.clone(), script, distort);
    Fixture::new(provider)
}

pub fn follow(provider: ScriptedProvider, script: Script, distort: Distort) {
    let mut agent = Agent { script, echoes: provider.capabilities().echo, open: None };
    tokio::spawn(async move {
        loop {
            for report in agent.react(provider.next_call().await).into_iter().flat_map(distort) {
                provider.report(report).await;
            }
        }
    });
}

type Distort = fn(Report) -> Vec<Report>;

struct Agent {
    script: Script,
    echoes: bool,
    open: Option<Handle>,
}

impl Agent {
    fn react(&mut self, call: Call) -> Vec<Report> {
        match call {
            Call::Start(message) => {
                let id = message.input_id;
                let mut reports = vec![Report::Answered(id.clone(), Answer::Taken)];
                reports.push(self.open(id.as_str()));
                reports.extend(self.echoes.then_some(Report::Echoed(id)));
                reports.extend(self.play());
                reports
            }
            Call::Steer(turn, message) if self.open.as_ref() == Some(&turn) => {
                let id = message.input_id;
                vec![Report::Answered(id.clone(), Answer::Taken), Report::Echoed(id)]
            }
            Call::Steer(_, message) => {
                vec![Report::Answered(message.input_id, Answer::Busy(error()))]
            }
            Call::Interrupt(_) => vec![self.end(Outcome::Interrupted)],
            Call::Compact(_) => {
                vec![self.open("compaction"), Report::Compacted(None), self.end(Outcome::Completed)]
            }
            Call::Decide(_, decision) => {
                let is_denied = decision == Decision::Choice(Choice::Deny);
                vec![
                    say(if is_denied { "denied" } else { "allowed" }),
                    self.end(Outcome::Completed),
                ]
            }
            _ => Vec::new(),
        }
    }

    fn play(&mut self) -> Vec<Report> {
        match self.script.clone() {
            Script::Reply(pieces) => pieces
                .iter()
                .map(|piece| say(piece))
                .chain([self.end(Outcome::Completed)])
                .collect(),
            Script::Stall(text) => vec![say(&text)],
            Script::Fail => vec![self.end(Outcome::Failed(error()))],
            Script::BreakOff(text) => vec![say(&text), Report::Exited(error())],
            Script::Ask => {
                let ask = Ask::new(ApprovalKind::Command, "date", "date");
                vec![Report::Asked(Handle::new("request"), ask)]
            }
        }
    }

    fn open(&mut self, name: &str) -> Report {
        Report::Opened(self.open.insert(Handle::new(name)).clone())
    }

    fn end(&mut self, outcome: Outcome) -> Report {
        Report::Ended(self.open.take().unwrap(), outcome)
    }
}

fn say(text: &str) -> Report {
    Report::Delta(Handle::new("reply"), TextKind::Reply, text.to_owned())
}

fn error() -> ProviderError {
    ProviderError::new(FailureReason::BadRequest, "Not now.")
}
