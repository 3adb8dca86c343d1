//! `turnkeep redact`.

use std::io::{self, Read};

use super::config::Config;
use super::home::Home;
use super::problem::{Exit, Problem};
use super::settings::redactor_for;
use super::terminal::Stdout;

pub(super) fn filter() -> Result<Exit, Problem> {
    let config = Config::load(&Home::find(None)?.config)?;
    let mut stream = redactor_for(&config)?.stream();
    let (mut input, mut masked) = (vec![0; 64 << 10], Vec::new());
    let mut stdin = io::stdin().lock();
    let mut is_first = true;
    loop {
        let bytes = match stdin.read(&mut input) {
            Ok(0) => break,
            Ok(length) => input.get(..length).unwrap_or_default(),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => return Err(Problem::io("cannot read stdin", &error)),
        };
        // No rule would match it, and its secrets would pass for masked.
        if std::mem::take(&mut is_first) && matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            return Err(Problem::usage("stdin is UTF-16, in which secrets cannot be found")
                .with_hint("convert it first: iconv -f UTF-16 -t UTF-8"));
        }
        stream.push(bytes, &mut masked);
        Stdout::write_now(&masked)?;
        masked.clear();
    }
    stream.finish(&mut masked);
    Stdout::write_now(&masked).map(|()| Exit::Success)
}
