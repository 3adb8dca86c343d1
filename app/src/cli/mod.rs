//! The `turnkeep` program. It is a client of the public API, with no private way in.

mod args;
mod client;
pub(crate) mod config;
mod doctor;
mod history;
pub(crate) mod home;
mod logging;
mod plan;
pub(crate) mod problem;
mod redact;
mod repl;
mod run;
mod serve;
mod sessions;
pub(crate) mod settings;
mod show;
mod signals;
mod terminal;
mod text_file;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use tokio::runtime::Builder;

use self::args::{Cli, Command, Options, SessionsCommand};
use self::home::Home;
use self::problem::{Exit, Problem};
use self::terminal::Stdout;

/// Runs the program on the process's arguments.
pub fn main(has_stdout: bool) -> ExitCode {
    let result = match has_stdout {
        true => execute(Cli::parse()),
        false => Err(Problem::new("io", "stdout is closed", Exit::Failed)
            .with_hint("to discard the output, send it to /dev/null")),
    };
    ExitCode::from(result.unwrap_or_else(|problem| problem.report()) as u8)
}

fn execute(Cli { command, session, options }: Cli) -> Result<Exit, Problem> {
    let Some(command) = command else {
        return block_on(repl::repl(start(&options)?, &session, options));
    };
    if session.continue_latest || session.session.is_some() {
        return Err(Problem::usage("before a command, -c and --session mean nothing")
            .with_hint("put it after `run`, or leave the command out to chat"));
    }
    match command {
        Command::Run(args) => block_on(async { Ok(run::run(args, &options).await) }),
        Command::Sessions { json, command: None } => {
            block_on(sessions::list(&start(&options)?, json))
        }
        Command::Sessions { command: Some(SessionsCommand::Delete { id }), .. } => {
            block_on(sessions::delete(&start(&options)?, &id, options.connect))
        }
        Command::Show { id, json } => block_on(show::show(&start(&options)?, &id, json)),
        Command::History { id, execution, json } => {
            block_on(history::history(&start(&options)?, &id, execution, json))
        }
        Command::Serve(args) => block_on_runtime(
            Builder::new_multi_thread(),
            serve::serve(&start(&options)?, args, &options),
        ),
        Command::Doctor { repair } => block_on(doctor::doctor(&start(&options)?, &options, repair)),
        Command::Redact => redact::filter(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "turnkeep", &mut script);
            Stdout::write_now(&script).map(|()| Exit::Success)
        }
    }
}

/// Finds the home, and sends the log there.
fn start(options: &Options) -> Result<Home, Problem> {
    let home = Home::find(options.store.as_deref())?;
    logging::init(home.logs.clone())?;
    Ok(home)
}

fn block_on(command: impl Future<Output = Result<Exit, Problem>>) -> Result<Exit, Problem> {
    block_on_runtime(Builder::new_current_thread(), command)
}

fn block_on_runtime(
    mut runtime: Builder,
    command: impl Future<Output = Result<Exit, Problem>>,
) -> Result<Exit, Problem> {
    let runtime = runtime.enable_all().build();
    let runtime = runtime.map_err(|error| Problem::io("cannot start the runtime", &error))?;
    let result = runtime.block_on(command);
    // A write to a stalled pipe, or a read of the terminal, must not keep the process alive.
    runtime.shutdown_background();
    result
}
