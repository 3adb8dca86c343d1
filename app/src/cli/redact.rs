//! `turnkeep redact`.

use std::io::{self, Read};

use super::error::{CliError, Exit};
use super::terminal::Stdout;
use crate::compose::Storage;
use crate::config::text::is_utf16;
use crate::config::{Config, Home, redactor_for};

pub(super) fn filter() -> Result<Exit, CliError> {
    let config = Config::load(&Storage::new(Home::find()?)?.home.config)?;
    let mut stream = redactor_for(&config)?.stream();
    let (mut input, mut masked) = (vec![0; 64 << 10], Vec::new());
    let mut stdin = io::stdin().lock();
    let mut is_first = true;
    loop {
        let bytes = match stdin.read(&mut input) {
            Ok(0) => break,
            Ok(length) => input.get(..length).unwrap_or_default(),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => return Err(CliError::io("cannot read stdin", &error)),
        };
        // No rule would match it, and its secrets would pass for masked.
        if std::mem::take(&mut is_first) && is_utf16(bytes) {
            return Err(CliError::usage("stdin is UTF-16, in which secrets cannot be found")
                .with_hint("convert it first: iconv -f UTF-16 -t UTF-8"));
        }
        stream.push(bytes, &mut masked);
        Stdout::write_now(&masked)?;
        masked.clear();
    }
    stream.finish(&mut masked);
    Stdout::write_now(&masked).map(|()| Exit::Success)
}
