//! Commands that need no approval, known by their first words.
//!
//! A line is read only as far as sh, bash, zsh and fish all read it alike. Anything else is asked.

use std::iter::Peekable;
use std::str::{Chars, FromStr};

/// The words that an allowed command begins with, such as `git status`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommandPrefix(Vec<String>);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("must be the first words of one plain command, with no wildcard, variable or operator")]
pub struct NotAPrefix;

impl FromStr for CommandPrefix {
    type Err = NotAPrefix;

    fn from_str(text: &str) -> Result<Self, NotAPrefix> {
        match plain_commands(text).as_deref() {
            // What follows an assignment is the command, and could be any.
            Some([words]) if !text.contains(['*', '?']) && !words[0].contains('=') => {
                Ok(Self(words.clone()))
            }
            _ => Err(NotAPrefix),
        }
    }
}

/// Whether `line` is one or more plain commands, each of which begins with one of `prefixes`.
pub fn is_allowed(prefixes: &[CommandPrefix], line: &str) -> bool {
    let is_listed =
        |words: &Vec<String>| prefixes.iter().any(|prefix| words.starts_with(&prefix.0));
    plain_commands(line).is_some_and(|all| !all.is_empty() && all.iter().all(is_listed))
}

/// The words of each command that `&&`, `||`, `|`, `;` or a line break parts from the next.
fn plain_commands(line: &str) -> Option<Vec<Vec<String>>> {
    let (mut commands, mut words, mut word) = (Vec::new(), Vec::new(), None::<String>);
    let mut chars = line.chars().peekable();
    while let Some(ch) = chars.next() {
        match ch {
            ' ' | '\t' => words.extend(word.take()),
            '&' if chars.next_if_eq(&'&').is_none() => return None,
            '&' | '|' | ';' | '\n' => {
                words.extend(word.take());
                commands.push(std::mem::take(&mut words));
            }
            '\'' | '"' => word.get_or_insert_default().push_str(&quoted(ch, &mut chars)?),
            _ if ch.is_alphanumeric() || "-_./:=@%+,~^*?".contains(ch) => {
                word.get_or_insert_default().push(ch);
            }
            _ => return None,
        }
    }
    words.extend(word);
    commands.push(words);
    commands.retain(|words| !words.is_empty());
    Some(commands)
}

/// The text up to the closing `quote`, if nothing in it is expanded or escaped.
fn quoted(quote: char, chars: &mut Peekable<Chars<'_>>) -> Option<String> {
    let mut text = String::new();
    loop {
        match chars.next()? {
            ch if ch == quote => return Some(text),
            '$' | '`' | '!' if quote == '"' => return None,
            // Even in single quotes, fish takes these for escapes.
            '\\' if chars.peek().is_some_and(|next| "'\"\\".contains(*next)) => return None,
            ch if ch.is_control() => return None,
            ch => text.push(ch),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(line: &str) -> bool {
        let prefixes = ["git status", " git  diff ", "ls", "grep"].map(|it| it.parse().unwrap());
        is_allowed(&prefixes, line)
    }

    #[test]
    fn plain_commands_that_each_match_pass() {
        for line in [
            "git status",
            "  git   status --short\n",
            "git 'status' && git diff HEAD~1 || ls *.rs; ls\nls é",
            r#"git diff | grep -n "a; rm x" | grep 'a\|$(b)'"#,
        ] {
            assert!(allows(line), "{line}");
        }
    }

    #[test]
    fn anything_else_is_asked() {
        for line in [
            "",
            ";",
            "git",
            "git statusx",
            "git stash",
            "lsof",
            "./ls",
            "ls; rm x",
            "ls\nrm x",
            "ls & rm x",
            "ls &",
            "ls |& ls",
            "ls | sh",
            "ls > x",
            "ls 2>&1",
            "ls < x",
            "ls <(rm x)",
            "ls $(rm x)",
            "ls `rm x`",
            "ls (rm x)",
            "ls \"$(rm x)\"",
            "ls \"`rm x`\"",
            "ls $HOME",
            "X=1 ls",
            "git -c a=b status",
            "ls {a,b}",
            "ls 'a",
            "ls a\\;b",
            "ls\rrm x",
            "ls # '\nrm x\n'",
            r"ls 'a\' ' ; rm x ; ls '\'",
            "ls $'\\x41'",
            "git\u{a0}status",
            "'git status'",
            "ls *(e:rm:)",
        ] {
            assert!(!allows(line), "{line}");
        }
    }

    #[test]
    fn a_prefix_is_one_plain_command() {
        for text in ["", " ", "git *", "a; b", "ls > x", "CI=1", "$EDITOR"] {
            assert_eq!(text.parse::<CommandPrefix>(), Err(NotAPrefix), "{text}");
        }
    }
}
