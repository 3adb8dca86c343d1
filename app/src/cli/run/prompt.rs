//! The prompt, from the command line and standard input.

use std::io::{self, IsTerminal, Read};

use crate::ErrorKind;
use crate::cli::args::PROMPT_BYTES;
use crate::cli::error::{CliError, Exit};
use crate::config::text::decode;

pub(super) fn read(first: Option<&str>, second: Option<&str>) -> Result<String, CliError> {
    match (first, second) {
        (None, _) if io::stdin().is_terminal() => Err(CliError::usage("no prompt was given")
            .with_hint("give it in quotes, as in `turnkeep run \"Hello\"`, or pipe it in")),
        (None | Some("-"), None) => stdin(),
        (Some(text), None) => Ok(text.to_owned()),
        (Some(text), Some("-")) => Ok(format!("{text}\n\n{}", stdin()?).trim_end().to_owned()),
        (_, Some(_)) => Err(CliError::usage("the prompt is in several arguments")
            .with_hint("put it in quotes; only `-` may follow it, to add stdin")),
    }
}

fn stdin() -> Result<String, CliError> {
    let mut bytes = Vec::new();
    let read = io::stdin().lock().take(PROMPT_BYTES + 1).read_to_end(&mut bytes);
    if read.map_err(|error| CliError::io("cannot read stdin", &error))? as u64 > PROMPT_BYTES {
        let cause = "stdin is over 8 MiB, and a prompt's limit is 1048576 characters";
        return Err(CliError::new(ErrorKind::TooLarge.as_str(), cause, Exit::Usage));
    }
    let text = decode(&bytes).map_err(|error| {
        CliError::usage(format!("stdin is not text: {error}")).with_hint("convert it to UTF-8")
    })?;
    Ok(text.trim_start_matches('\n').trim_end().to_owned())
}
