//! The `turnkeep` program. It reads arguments and prints, and nothing else in this crate imports it.

mod acp;
mod approvals;
mod args;
mod claim;
mod doctor;
mod erasure;
mod error;
mod export;
mod files;
mod fork;
mod history;
mod logging;
mod models;
mod redact;
mod repl;
mod run;
mod serve;
mod sessions;
mod show;
mod signals;
mod startup;
mod target;
mod terminal;
mod token;
mod usage;
mod values;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use tokio::runtime::Builder;

use self::args::{Cli, CliCommand, ListArgs, SessionsCommand};
use self::error::{CliError, Exit};
use self::startup::{start, start_logging_as};
use self::terminal::{Stdout, print_error};

/// What `tests/fuzz` searches.
pub mod parsers {
    pub use super::acp::refusal_of as acp_refusal;
    pub use super::export::state_of as imported_state;
}

/// Runs the program on the process's arguments.
pub fn main(has_stdout: bool) -> ExitCode {
    let result = match has_stdout {
        true => execute(Cli::parse()),
        false => Err(CliError::new("io", "stdout is closed", Exit::Failed)
            .with_hint("to discard the output, send it to /dev/null")),
    };
    ExitCode::from(result.unwrap_or_else(|error| print_error(&error)) as u8)
}

fn execute(Cli { command, session, options }: Cli) -> Result<Exit, CliError> {
    let Some(command) = command else {
        return block_on(repl::repl(start(&options)?, &session, options));
    };
    if session.continue_latest || session.session.is_some() {
        return Err(CliError::usage("before a command, -c and --session mean nothing")
            .with_hint("put it after `run`, or leave the command out to chat"));
    }
    if session.system.is_some() {
        return Err(CliError::usage("before a command, --system means nothing")
            .with_hint("put it after `run`, or give a profile `instructions`"));
    }
    match command {
        CliCommand::Run(args) => block_on(async { Ok(run::run(args, options).await) }),
        CliCommand::Sessions { list, command: None } => {
            // A search reads many journals.
            let runtime = match list.search.is_empty() {
                true => Builder::new_current_thread(),
                false => Builder::new_multi_thread(),
            };
            block_on_runtime(runtime, sessions::list(&start(&options)?, list))
        }
        CliCommand::Sessions { list, .. }
            if list != ListArgs { json: list.json, ..ListArgs::default() } =>
        {
            Err(CliError::usage("--search, --cwd and --source do not narrow `sessions delete`"))
        }
        CliCommand::Fork { id, before } => {
            block_on(fork::print(&start(&options)?, &id, before, &options))
        }
        CliCommand::Export { id, format } => {
            block_on(export::print(&start(&options)?, &id, format))
        }
        CliCommand::Import { file } => block_on(export::import(&start(&options)?, &file)),
        CliCommand::Sessions { command: Some(SessionsCommand::Delete(args)), .. } => {
            let storage = start(&options)?;
            match &args.id {
                Some(id) => block_on(sessions::delete(&storage, id, options.connect)),
                None => block_on(erasure::erase(&storage, args)),
            }
        }
        CliCommand::Show { id, json } => block_on(show::show(&start(&options)?, &id, json)),
        CliCommand::History { id, execution, json } => {
            block_on(history::history(&start(&options)?, &id, execution, json))
        }
        CliCommand::Approvals { json } => block_on(approvals::list(&start(&options)?, json)),
        CliCommand::Approve(args) => block_on(approvals::answer(&start(&options)?, args, options)),
        CliCommand::Models { json } => block_on(models::list(&start(&options)?, &options, json)),
        CliCommand::Serve(args) => {
            let storage = start_logging_as(args.log_format, &options)?;
            block_on_runtime(serve::runtime(), serve::serve(&storage, args, &options))
        }
        CliCommand::Acp => block_on(acp::serve(start(&options)?, options)),
        CliCommand::Token(args) => token::print(args, &options),
        CliCommand::Doctor { repair } => {
            block_on(doctor::doctor(&start(&options)?, &options, repair))
        }
        CliCommand::Redact => redact::filter(),
        CliCommand::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "turnkeep", &mut script);
            Stdout::write_now(&script).map(|()| Exit::Success)
        }
    }
}

fn block_on(command: impl Future<Output = Result<Exit, CliError>>) -> Result<Exit, CliError> {
    block_on_runtime(Builder::new_current_thread(), command)
}

fn block_on_runtime(
    mut runtime: Builder,
    command: impl Future<Output = Result<Exit, CliError>>,
) -> Result<Exit, CliError> {
    let runtime = runtime.enable_all().build();
    let runtime = runtime.map_err(|error| CliError::io("cannot start the runtime", &error))?;
    let result = runtime.block_on(command);
    // A write to a stalled pipe, or a read of the terminal, must not keep the process alive.
    runtime.shutdown_background();
    result
}
