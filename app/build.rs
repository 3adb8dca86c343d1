//! Has the linker put the code of a short run in one place, which saves a third of its memory.

use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=layout.ld");
    let script = setting("OUT_DIR") + "/layout.ld";
    fs::write(&script, fs::read("layout.ld")?)?;
    let is_wanted = setting("PROFILE") == "release" && setting("CARGO_CFG_TARGET_OS") == "linux";
    if is_wanted && links_with(&script)? {
        println!("cargo::rustc-link-arg-bins=-T{script}");
    }
    Ok(())
}

/// Some linkers, such as mold and gold, cannot read the script, and only a trial shows which is in use.
fn links_with(script: &str) -> io::Result<bool> {
    fs::write(setting("OUT_DIR") + "/trial.rs", "fn main() {}")?;
    let mut rustc = Command::new(setting("RUSTC"));
    rustc.args([&(setting("OUT_DIR") + "/trial.rs"), "--out-dir", &setting("OUT_DIR")]);
    rustc.args(["--target", &setting("TARGET"), &format!("-Clink-arg=-T{script}")]);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(setting("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    Ok(rustc.output()?.status.success())
}

fn setting(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
