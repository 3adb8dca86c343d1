//! Writes the linker script that puts the code of a short run in one place.
//!
//! The kernel maps 64 KiB of a binary around each page that is touched. Spread among the rest, the
//! tenth of the code that a run needs would bring in most of it.

use std::collections::BTreeSet;
use std::fs;

use super::contender::Contender;
use super::peers::SCENARIOS;
use super::server::Server;
use crate::error::{Context, Error, Result, ensure};
use crate::process;
use crate::workspace::{PRODUCT, Scratch, Workspace};

const SCRIPT: &str = "app/layout.ld";

/// Rust's own library has other names, which change with the compiler. It is small, and taken whole.
const HEAD: &str = "\
/* Written by `cargo xtask layout`. A name that matches nothing does no harm. */
SECTIONS { .text.run : {
*(.text._R* .text.unlikely.*)
";
const TAIL: &str = "} } INSERT BEFORE .text;\n";

/// Traces each scenario of the benchmark, and lists the functions that it is the first to call.
pub fn write(workspace: &Workspace) -> Result {
    let missing = || Error::Unavailable("`valgrind` is not on the PATH".to_owned());
    let valgrind = process::find_program("valgrind").ok_or_else(missing)?;
    let mut build = workspace.cargo(&format!("rustc --locked --release --package {PRODUCT}"));
    process::run(build.args(["--bin", PRODUCT, "--", "-Cstrip=none"]))?;
    let product = workspace.target.join("release").join(PRODUCT);

    let home = Scratch::new()?;
    let trace = home.path.join("trace");
    let (mut script, mut seen) = (HEAD.to_owned(), BTreeSet::new());
    for scenario in SCENARIOS {
        let mut tracer = process::clean_command(&valgrind, &home.path);
        tracer.args(["--tool=callgrind", "--demangle=no", "--compress-strings=no"]);
        tracer.arg(format!("--callgrind-out-file={trace}"));
        let server = Server::start(scenario.api, scenario.deltas)?;
        Contender::product(scenario.api, &product).run_under(tracer, &server, &home.path)?;
        let calls = fs::read_to_string(&trace).context(format!("cannot read {trace}"))?;
        let called: BTreeSet<&str> = calls.lines().filter_map(function).collect();
        ensure(!called.is_empty(), format!("the trace of {product} names no function"))?;
        for name in called.into_iter().filter(|name| seen.insert((*name).to_owned())) {
            script += &format!("*(.text.{name}*)\n");
        }
    }
    let path = workspace.root.join(SCRIPT);
    fs::write(&path, script + TAIL).context(format!("cannot write {path}"))?;
    println!("{SCRIPT} names {} functions", seen.len());
    Ok(())
}

/// The name on a line of a trace, up to the hash that changes with every dependency.
fn function(line: &str) -> Option<&str> {
    let name = line.strip_prefix("fn=").filter(|name| name.starts_with("_ZN"))?;
    Some(&name[..name.rfind("17h")? + "17h".len()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_rust_function_is_named_and_without_its_hash() {
        for line in [
            "fn=_ZN1a17has_seventeen_one17h0123456789abcdefE",
            "fn=_ZN1a17has_seventeen_one17h0123456789abcdefE.7'2",
        ] {
            assert_eq!(function(line), Some("_ZN1a17has_seventeen_one17h"));
        }
        assert_eq!(["fn=malloc", "cfn=_ZN1a17h0123456789abcdefE"].map(function), [None, None]);
    }
}
