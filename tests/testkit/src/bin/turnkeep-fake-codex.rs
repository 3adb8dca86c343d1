//! Stands in for the `codex` program, on behalf of a fake in a test.

fn main() -> std::process::ExitCode {
    turnkeep_testkit::codex::bridge()
}
