//! What a run left out, so that a skip never looks like a pass.

use std::collections::BTreeSet;

use crate::error::{Result, ensure};
use crate::process;

/// Names the file to which a test that cannot run adds a line.
pub const LOG_VARIABLE: &str = "TURNKEEP_SKIP_LOG";

/// The steps and tests that could not run, each with its reason.
#[derive(Default)]
pub struct Skips(BTreeSet<String>);

impl Skips {
    /// Records one skip for each line of `lines` that is not blank.
    pub fn add(&mut self, lines: &str) {
        let lines = lines.lines().map(str::trim).filter(|line| !line.is_empty());
        self.0.extend(lines.map(String::from));
    }

    /// Prints the skips. With `CI=true` any skip is a failure.
    pub fn report(&self) -> Result {
        for skip in &self.0 {
            println!("skipped: {skip}");
        }
        self.verdict(process::setting("CI").as_deref())
    }

    fn verdict(&self, ci: Option<&str>) -> Result {
        let strict = ci.is_some_and(|value| value.trim().eq_ignore_ascii_case("true"));
        let message = format!("{} skipped, and with CI=true a skip is a failure", self.0.len());
        ensure(!strict || self.0.is_empty(), message)
    }
}

/// Says that one of xtask's own tests cannot run.
#[cfg(test)]
pub fn log(line: &str) {
    use std::io::Write;

    let path = process::setting(LOG_VARIABLE).unwrap_or("/dev/stderr".into());
    let mut file = std::fs::File::options().create(true).append(true).open(path).unwrap();
    file.write_all(format!("{line}\n").as_bytes()).unwrap();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skip_fails_only_in_ci() {
        let mut skips = Skips::default();
        skips.add("full disk: needs root\n");
        assert!(skips.verdict(None).is_ok());
        assert!(skips.verdict(Some("false")).is_ok());
        assert!(skips.verdict(Some("true")).is_err());
        assert!(skips.verdict(Some("True")).is_err());
    }

    #[test]
    fn a_blank_log_is_no_skip() {
        let mut skips = Skips::default();
        skips.add("\n \r\n");
        assert!(skips.verdict(Some("true")).is_ok());
    }
}
