//! A command line that is allowed by its first words, read again by another parser.

use turnkeep_domain::command_prefix::is_allowed;

use crate::Parser;

pub const PARSER: Parser = Parser {
    name: "prefixes",
    check,
    seeds: || {
        ["git status -s && ls 'a b' | ls \"c;\"", "ls\nls *.rs; git 'status'"]
            .map(String::from)
            .into()
    },
    words: "git status|ls|rm|&&|;|\n|'|\"|\\|$(|`|>|<|&|#|=|\r|\u{a0}",
};

fn check(input: &[u8]) {
    let line = String::from_utf8_lossy(input);
    if !is_allowed(&["git status", "ls"].map(|it| it.parse().unwrap()), &line) {
        return;
    }
    // The line as sh parts it, with a NUL for each operator.
    let (mut quote, mut is_escaped, mut parted) = (None, false, String::new());
    for ch in line.chars() {
        let was_escaped = std::mem::take(&mut is_escaped);
        match (quote, ch) {
            _ if was_escaped => {}
            (None | Some('"'), '\\') => is_escaped = true,
            (None | Some('"'), '$' | '`') | (None, '<' | '>' | '(' | '{' | '#') => {
                panic!("`{ch}` is let through")
            }
            (None, '\'' | '"') => quote = Some(ch),
            (Some(open), _) if ch == open => quote = None,
            (None, ';' | '|' | '&' | '\n') => {
                parted.push('\0');
                continue;
            }
            _ => {}
        }
        parted.push(ch);
    }
    for words in parted.split('\0').map(|command| shlex::split(command).unwrap()) {
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        assert!(matches!(words[..], [] | ["ls", ..] | ["git", "status", ..]), "{words:?}");
    }
}
