//! The contract of a [`Terminal`] whose shell is a POSIX one.

#[doc(hidden)]
pub mod checks;

use std::any::Any;

use camino::Utf8PathBuf;
use turnkeep_ports::terminal::{Exit, Job, JobEvent, ShellCommand, Terminal};

use super::run::{Broken, Checked, within};

/// Gives a terminal a test for each guarantee. See [`contract`](crate::contract).
///
/// ```ignore
/// terminal_contract!(my_terminal, async || Fixture::new(MyTerminal::new(), empty_folder()));
/// terminal_contract!(my_pipes, lacks: [pty], fixture);
/// ```
#[macro_export]
macro_rules! terminal_contract {
    ($(#[$($attribute:tt)*])* $name:ident, lacks: [$($lacks:ident),* $(,)?], $fixture:expr $(,)?) => {
        $crate::terminal_contract!(@tests [$(#[$($attribute)*])*] $name [$($lacks)*] $fixture);
    };
    ($(#[$($attribute:tt)*])* $name:ident, $fixture:expr $(,)?) => {
        $crate::terminal_contract!(@tests [$(#[$($attribute)*])*] $name [] $fixture);
    };
    (@tests $attributes:tt $name:ident $lacks:tt $fixture:expr) => {
        mod $name {
            #[allow(unused_imports)]
            use super::*;

            $crate::__contract_tests! { $attributes terminal $fixture;
                both_streams_arrive_raw_and_in_the_order_written
                the_exit_has_the_status_or_the_signal
                a_command_starts_in_its_folder
                a_missing_folder_is_named
                a_command_gets_no_input_and_no_terminal
                a_hidden_variable_is_not_passed_on
                a_dropped_wait_loses_nothing
                the_exit_ends_what_the_shell_left_behind
                ending_a_job_ends_even_a_stubborn_command
                dropping_a_job_ends_all_of_its_processes
            }
            $crate::__contract_unless_lacking! { pty $lacks "declares no pty" $attributes terminal $fixture;
                a_pty_has_the_stated_size
            }
        }
    };
}

/// A terminal, and a folder for it to work in.
pub struct Fixture {
    terminal: Box<dyn Terminal>,
    folder: Utf8PathBuf,
    kept: Vec<Box<dyn Any>>,
}

impl Fixture {
    /// `folder` is empty, writable and this test's own, and is named as commands see it.
    pub fn new(terminal: impl Terminal + 'static, folder: impl Into<Utf8PathBuf>) -> Self {
        Self { terminal: Box::new(terminal), folder: folder.into(), kept: Vec::new() }
    }

    /// Keeps `guard`, such as a temporary folder, until the test is over.
    #[must_use]
    pub fn keeping(mut self, guard: impl Any) -> Self {
        self.kept.push(Box::new(guard));
        self
    }

    fn command(&self, text: &str) -> ShellCommand {
        ShellCommand::new(text, &self.folder)
    }

    async fn run(&self, command: ShellCommand) -> Checked<(String, Exit)> {
        let (output, exit) = finish(self.terminal.spawn(command).await?).await?;
        Ok((String::from_utf8_lossy(&output).into_owned(), exit))
    }

    /// Starts `text`, and a watcher that exits once all of that command's processes have.
    /// They hold one end of a FIFO, so this needs no access to the machine that they run on.
    async fn watched(&self, text: &str) -> Checked<(Box<dyn Job>, Box<dyn Job>)> {
        self.run(self.command("mkfifo alive")).await?;
        let watcher = self.terminal.spawn(self.command("cat alive")).await?;
        let mut job = self.terminal.spawn(self.command(&format!("exec 7>alive; {text}"))).await?;
        match within("the first output", job.next()).await? {
            JobEvent::Output(_) => Ok((job, watcher)),
            other => Err(Broken(format!("{other:?} came before the output"))),
        }
    }
}

async fn finish(mut job: Box<dyn Job>) -> Checked<(Vec<u8>, Exit)> {
    let mut output = Vec::new();
    loop {
        match within("the exit", job.next()).await? {
            JobEvent::Output(bytes) => output.extend(bytes),
            JobEvent::Exited(exit) => return Ok((output, exit)),
            _ => {}
        }
    }
}
