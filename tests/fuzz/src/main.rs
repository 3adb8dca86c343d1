//! libFuzzer's entry points, when `cargo xtask fuzz` builds this. Otherwise it replays one input.
#![cfg_attr(fuzzing, no_main)]

use turnkeep_fuzz::Parser;

#[cfg(not(fuzzing))]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [name, file] = &args[..] else { return Err("expected a parser and a file".into()) };
    (Parser::named(name).ok_or("there is no such parser")?.check)(&std::fs::read(file)?);
    Ok(())
}

/// libFuzzer takes the arguments, so the parser is the one that the current folder is named after.
#[cfg(fuzzing)]
mod search {
    use std::sync::LazyLock;

    use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

    use super::Parser;

    static PARSER: LazyLock<&Parser> = LazyLock::new(|| {
        let folder = camino::absolute_utf8(".").expect("the current folder has a name");
        folder.file_name().and_then(Parser::named).expect("it is named after a parser")
    });

    fuzz_target!(
        init: PARSER.prepare(".".into()).expect("the current folder is writable"),
        |input: &[u8]| (PARSER.check)(input)
    );

    fuzz_mutator!(|buffer: &mut [u8], size: usize, most: usize, seed: u32| {
        let mutant = (seed % 2 == 0).then(|| turnkeep_fuzz::mutate(&buffer[..size], seed.into()));
        match mutant.flatten().filter(|mutant| mutant.len() <= most) {
            Some(mutant) => {
                buffer[..mutant.len()].copy_from_slice(&mutant);
                mutant.len()
            }
            None => fuzzer_mutate(buffer, size, most),
        }
    });
}
