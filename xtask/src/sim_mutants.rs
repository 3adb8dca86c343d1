//! Shows that the simulation can fail, by running it on copies of the machine that are broken on purpose.

use std::fs;
use std::process::Command;

use camino::Utf8Path;

use crate::error::{Context, Result, ensure};
use crate::process;
use crate::sim::PACKAGE;
use crate::workspace::Workspace;

/// The packages that the simulation is built from.
const MEMBERS: [&str; 2] = ["domain", "tests/sim"];

const SEEDS: &str = "1000";

const MUTANTS: &[Mutant] = &[
    Mutant {
        name: "the opening hold is removed",
        file: "domain/src/machine/dispatch.rs",
        sound: "&& !self.in_flight.holds_steers()",
        broken: "",
        breaks: "OpeningHold",
    },
    Mutant {
        name: "an unknown message is sent again",
        file: "domain/src/machine/settlement.rs",
        sound: "Entry::Unknown { input: message.input.clone(), failure }",
        broken: "Entry::Waiting { input: message.input.clone(), waiting_for: WaitingFor::Provider }",
        breaks: "NeverTwice",
    },
    Mutant {
        name: "a send goes before its sync",
        file: "domain/src/machine/mod.rs",
        sound: "self.effects.push(Effect::Provider(LinkAction::Call(call)));",
        broken:
            "let sync = self.effects.iter().rposition(|effect| *effect == Effect::Sync);
                 self.effects.insert(sync.unwrap_or(self.effects.len()), Effect::Provider(LinkAction::Call(call)));",
        breaks: "SyncBeforeSend",
    },
    Mutant {
        name: "a call is allowed during a Stop",
        file: "domain/src/machine/calls.rs",
        sound: "&& self.stop.is_none()",
        broken: "",
        breaks: "ToolCall",
    },
    Mutant {
        name: "a restart leaves commands running in the journal",
        file: "domain/src/machine/recovery.rs",
        sound: "machine.lose_commands();",
        broken: "",
        breaks: "Command",
    },
    Mutant {
        name: "a grant for the session covers every command",
        file: "domain/src/state/approvals.rs",
        sound: "|grant| self.granted.contains(&grant)",
        broken: "|_| !self.granted.is_empty()",
        breaks: "Approval",
    },
    Mutant {
        name: "a cancelled side agent goes on",
        file: "domain/src/machine/side_agent.rs",
        sound: "self.machine.withdraw_and_shut_down();",
        broken: "",
        breaks: "SideAgent",
    },
    Mutant {
        name: "a call that is not repeatable is run again",
        file: "domain/src/machine/calls.rs",
        sound: "(is_repeatable != Some(false))",
        broken: "true",
        breaks: "ToolCall",
    },
    Mutant {
        name: "a shutdown passes for a person's Stop",
        file: "domain/src/machine/departure.rs",
        sound: "Ending::Cut(self.closed_failure())",
        broken: "Ending::Interrupted",
        breaks: "Cut",
    },
    Mutant {
        name: "an agent's turn is continued without its opener",
        file: "domain/src/machine/pause.rs",
        sound: "has_opener && live.kind",
        broken: "live.kind",
        breaks: "Continuation",
    },
];

struct Mutant {
    name: &'static str,
    file: &'static str,
    sound: &'static str,
    broken: &'static str,
    /// The invariant that has to catch it.
    breaks: &'static str,
}

/// Fails unless the copy passes as it is, and each mutant breaks the invariant that it should.
pub fn run(workspace: &Workspace) -> Result {
    let folder = workspace.target.join("mutants");
    let copy = folder.join("source");
    copy_workspace(&workspace.root, &copy)?;
    let sound = simulate(workspace, &folder, &copy)?;
    ensure(sound.status.success(), format!("it fails with no mutant:\n{}", sound.stdout))?;
    for mutant in MUTANTS {
        let path = copy.join(mutant.file);
        let source = read(&path)?;
        write(&path, &mutant.apply(&source)?)?;
        let run = simulate(workspace, &folder, &copy)?;
        write(&path, &source)?;
        let Mutant { name, breaks, .. } = mutant;
        let verdict = mutant.verdict(&run.stdout).filter(|_| !run.status.success());
        let missed = format!("{breaks} does not notice that {name}:\n{}{}", run.stdout, run.stderr);
        println!("{name}: {}", verdict.context(missed)?);
    }
    Ok(())
}

impl Mutant {
    fn apply(&self, source: &str) -> Result<String> {
        let Self { name, file, sound, broken, .. } = self;
        let found = source.matches(sound).count();
        let stale = format!(
            "the patch \"{name}\" no longer applies: {file} has `{sound}` {found} times, not once; \
             update it in {}",
            file!()
        );
        ensure(found == 1, stale)?;
        Ok(source.replace(sound, broken))
    }

    fn verdict<'a>(&self, output: &'a str) -> Option<&'a str> {
        output.lines().find(|line| line.starts_with(&format!("{} is broken by ", self.breaks)))
    }
}

/// The copy builds in a folder of its own, or cargo could take a mutant for the real thing.
fn simulate(
    workspace: &Workspace,
    folder: &Utf8Path,
    copy: &Utf8Path,
) -> Result<process::Captured> {
    let target = folder.join("target");
    let mut build = workspace.cargo("build --quiet --offline --package");
    process::run(build.args([PACKAGE, "--target-dir", target.as_str()]).current_dir(copy))?;
    process::capture(Command::new(target.join("debug").join(PACKAGE)).args(["--seeds", SEEDS]))
}

fn copy_workspace(root: &Utf8Path, copy: &Utf8Path) -> Result {
    if copy.exists() {
        fs::remove_dir_all(copy).context(format!("cannot remove {copy}"))?;
    }
    for path in MEMBERS.into_iter().chain(["Cargo.lock"]) {
        copy_sources(&root.join(path), &copy.join(path))?;
    }
    write(&copy.join("Cargo.toml"), &narrowed(&read(&root.join("Cargo.toml"))?))
}

/// Each file is written anew, so that its time tells cargo to rebuild over an earlier mutant.
fn copy_sources(from: &Utf8Path, to: &Utf8Path) -> Result {
    if from.is_file() {
        let bytes = fs::read(from).context(format!("cannot read {from}"))?;
        return fs::write(to, bytes).context(format!("cannot write {to}"));
    }
    fs::create_dir_all(to).context(format!("cannot make {to}"))?;
    for entry in from.read_dir_utf8().context(format!("cannot list {from}"))? {
        let entry = entry.context(format!("cannot list {from}"))?;
        copy_sources(entry.path(), &to.join(entry.file_name()))?;
    }
    Ok(())
}

/// The top manifest, with only the copied members.
fn narrowed(manifest: &str) -> String {
    let after_members = manifest.find("[workspace.").map_or("", |at| &manifest[at..]);
    format!("[workspace]\nresolver = \"3\"\nmembers = {MEMBERS:?}\n\n{after_members}")
}

fn read(path: &Utf8Path) -> Result<String> {
    fs::read_to_string(path).context(format!("cannot read {path}"))
}

fn write(path: &Utf8Path, text: &str) -> Result {
    fs::write(path, text).context(format!("cannot write {path}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MUTANT: Mutant =
        Mutant { name: "n", file: "f.rs", sound: "a && b", broken: "a", breaks: "Order" };

    #[test]
    fn a_patch_applies_in_exactly_one_place() {
        assert_eq!(MUTANT.apply("if a && b {}").unwrap(), "if a {}");
        for source in ["if b && a {}", "a && b; a && b"] {
            assert!(MUTANT.apply(source).unwrap_err().to_string().contains("no longer applies"));
        }
    }

    #[test]
    fn only_the_expected_invariant_counts_as_a_catch() {
        assert_eq!(MUTANT.verdict("seed 1 breaks Order\nStop is broken by 2 of 9 seeds"), None);
        assert!(MUTANT.verdict("Stop is broken by 2\nOrder is broken by 1").is_some());
    }
}
