use std::process::ExitCode;

fn main() -> ExitCode {
    turnkeep::cli::main()
}
