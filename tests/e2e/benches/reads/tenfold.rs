//! Whether ten times the input costs at most about ten times as much.

use std::fs::{self, File};
use std::time::Instant;

use serde_json::{Value, json};
use turnkeep_testkit::openai::{Reply, ScriptedServer};

use crate::journal::Journal;
use crate::program::{Home, Process, Program};
use crate::{Cost, ms, scaled};

/// What is counted, how many of them the small case has, and what they cost.
type Case = (&'static str, usize, fn(&Rig, usize) -> Cost);

const CASES: &[Case] = &[
    ("turns exported as Markdown", 100, |rig, turns| rig.export(turns, "markdown")),
    ("turns exported as JSON Lines", 100, |rig, turns| rig.export(turns, "jsonl")),
    ("turns imported", 100, import),
    ("earlier messages sent on Chat Completions", 1_000, |rig, it| history(rig, it, "openai")),
    ("earlier messages sent on Anthropic's API", 1_000, |rig, it| history(rig, it, "anthropic")),
    ("items checked against a schema", 10_000, schema),
    ("files searched by the model", 1_000, search),
    ("lines in a file that the model edits", 5_000, edit),
    ("rounds of calls in one turn", 9, rounds),
];

struct Rig {
    program: Program,
    model: ScriptedServer,
    home: Home,
    /// Where the tools work, since they keep out of the home.
    _apart: Home,
}

pub fn measure(program: &Program) {
    if program.is_baseline {
        return;
    }
    for (what, size, cost) in CASES {
        let sizes = [scaled(*size), 10 * scaled(*size)];
        let [small, large] = Cost::of_both(&sizes, 3, |size| cost(&Rig::new(program), *size));
        program.say(&format!("{} {what}: {small}; {}: {large}", sizes[0], sizes[1]));
        let growth = f64::max(large.ms / small.ms, large.peak_mib / small.peak_mib);
        program.at_most(&format!("cost of ten times the {what}"), growth, 11.0);
    }
}

impl Rig {
    fn new(program: &Program) -> Self {
        let model = ScriptedServer::start().unwrap();
        model.set_fallback(|_| Reply::text(["Done."]));
        let mut program = program.clone();
        program.base_url = model.base_url();
        let (mut home, apart) = (Home::new(), Home::new());
        home.folder = apart.path.clone();
        Self { program, model, home, _apart: apart }
    }

    fn write(&self, name: &str, text: impl ToString) {
        fs::write(self.home.folder.join(name), text.to_string()).unwrap();
    }

    fn export(&self, turns: usize, format: &str) -> Cost {
        let journal = Journal::of(turns);
        journal.write(&self.program, &self.home);
        let file = File::create(self.home.path.join("export")).unwrap();
        let args = ["export", &journal.id(), "--format", format];
        cost_of(|| self.program.start_writing(&self.home, &args, file))
    }

    /// A turn in which the model makes these calls, the last of which must give `expected`.
    fn call(&self, calls: impl IntoIterator<Item = (&'static str, Value)>, expected: &str) -> Cost {
        for (name, arguments) in calls {
            self.model.push(Reply::stream().function_call(name, arguments).finish());
        }
        let args = ["run", "Go", "--tools", "files", "--approve", "allow"];
        let cost = cost_of(|| self.program.start(&self.home, &args));
        let result = self.model.requests().pop().unwrap().tool_results().pop().unwrap();
        assert!(result.contains(expected), "{result}");
        cost
    }
}

fn cost_of(start: impl FnOnce() -> Process) -> Cost {
    let began = Instant::now();
    let peak_mib = start().watch();
    Cost { ms: ms(began.elapsed()), peak_mib }
}

fn import(rig: &Rig, turns: usize) -> Cost {
    rig.export(turns, "jsonl");
    let (file, empty) = (rig.home.path.join("export"), Home::new());
    cost_of(|| rig.program.start(&empty, &["import", file.as_str()]))
}

fn history(rig: &Rig, messages: usize, provider: &str) -> Cost {
    let roles = ["user", "assistant"].into_iter().cycle().take(messages).enumerate();
    let history: Value =
        roles.map(|(at, role)| json!({"role": role, "text": format!("Message {at}")})).collect();
    let gateway = rig.program.serve(&rig.home, &["--provider", provider]);
    let (mut peer, began) = (gateway.connect(), Instant::now());
    let id = peer.call("session.create", json!({"history": history}))["session_id"].take();
    peer.call("prompt.submit", json!({"session_id": id, "text": "Go on"}));
    assert_eq!(peer.until("turn.complete")["status"], "complete");
    Cost { ms: ms(began.elapsed()), peak_mib: gateway.stop() }
}

fn schema(rig: &Rig, items: usize) -> Cost {
    let list = json!({"items": {"required": ["n"], "properties": {"n": {"type": "integer"}}}});
    rig.write("schema", json!({"type": "object", "properties": {"list": list}}));
    let list: Value = (0..items).map(|n| json!({"n": n})).collect();
    rig.model.push(Reply::text([json!({"list": list}).to_string()]));
    cost_of(|| rig.program.start(&rig.home, &["run", "Go", "--schema", "schema"]))
}

fn search(rig: &Rig, files: usize) -> Cost {
    (0..files).for_each(|it| rig.write(&it.to_string(), format!("hay {it}\n").repeat(100)));
    rig.write("last", "needle");
    rig.call([("search", json!({"pattern": "needle"}))], "last")
}

fn edit(rig: &Rig, lines: usize) -> Cost {
    rig.write("file", (0..lines).map(|it| format!("line {it};\n")).collect::<String>());
    let edit = json!({"path": "file", "old": "line 7;", "new": "seven"});
    rig.call([("edit", edit), ("read", json!({"path": "file", "limit": 9}))], "seven")
}

fn rounds(rig: &Rig, rounds: usize) -> Cost {
    rig.write("file", "hay\n".repeat(200));
    rig.call((1..=rounds).map(|it| ("read", json!({"path": "file", "offset": it}))), "hay")
}
