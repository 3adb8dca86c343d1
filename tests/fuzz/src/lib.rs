//! What must hold of turnkeep's parsers on any input. `cargo xtask fuzz` searches for one that breaks it.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a panic is a finding")]

mod mutation;
mod parsers;
mod pieces;

use std::{fs, io};

use camino::Utf8Path;

pub use self::mutation::mutate;
pub use self::parsers::PARSERS;

/// One parser, and where a search of its inputs starts.
pub struct Parser {
    /// The name of its file in `parsers`.
    pub name: &'static str,
    /// Panics if a property does not hold. The same input always takes the same course.
    pub check: fn(&[u8]),
    seeds: fn() -> Vec<String>,
    /// What its inputs are made of, parted by `|`.
    words: &'static str,
}

impl Parser {
    /// The parser called `name`.
    pub fn named(name: &str) -> Option<&'static Self> {
        PARSERS.iter().find(|parser| parser.name == name)
    }

    /// Puts the seeds into `corpus` in `folder`, and the words into `dictionary` beside that.
    pub fn prepare(&self, folder: &Utf8Path) -> io::Result<()> {
        fs::create_dir_all(folder.join("corpus"))?;
        for (number, seed) in (self.seeds)().iter().enumerate() {
            fs::write(folder.join(format!("corpus/seed-{number}")), seed)?;
        }
        let entry = |word: &str| {
            format!("\"{}\"\n", word.bytes().map(|b| format!("\\x{b:02x}")).collect::<String>())
        };
        fs::write(folder.join("dictionary"), self.words.split('|').map(entry).collect::<String>())
    }
}

/// A runtime whose clock jumps to the next deadline, so that no timeout is waited for.
fn paused_runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap()
}

fn has(input: &[u8], word: &str) -> bool {
    input.windows(word.len()).any(|window| window == word.as_bytes())
}

const PRIVATE: &str = "what the user wrote, which no error may quote";

/// `input` with [`PRIVATE`] for `§`. A search could otherwise spell it out anywhere.
fn with_private(input: &[u8]) -> Vec<u8> {
    expand(input, "§", PRIVATE, 16)
}

/// `input` with `text` for each of the first `most` times that it has `mark`.
fn expand(mut input: &[u8], mark: &str, text: &str, most: usize) -> Vec<u8> {
    let mut expanded = Vec::new();
    for _ in 0..most {
        let Some(at) = input.windows(mark.len()).position(|it| it == mark.as_bytes()) else {
            break;
        };
        expanded.extend([&input[..at], text.as_bytes()].concat());
        input = &input[at + mark.len()..];
    }
    [&expanded, input].concat()
}

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;

    use super::*;

    #[test]
    fn the_properties_hold_on_the_seeds_and_on_mutants_of_them() {
        for parser in PARSERS {
            for seed in (parser.seeds)() {
                let mutants = (0..4).filter_map(|choice| mutate(seed.as_bytes(), choice));
                for input in mutants.chain([seed.clone().into_bytes()]) {
                    let held = catch_unwind(|| (parser.check)(&input)).is_ok();
                    assert!(held, "{}: {}", parser.name, input.escape_ascii());
                }
            }
        }
    }
}
