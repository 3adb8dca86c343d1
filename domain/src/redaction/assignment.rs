//! Values assigned to names such as `password`, in env, header, JSON, YAML and TOML form.
//!
//! Source code assigns to the same names, so the value and its surroundings decide.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::scan::compile;
use super::shape;
use super::span::Found;

/// Every secret name has one of these.
pub(super) const TRIGGERS: &[&str] =
    &["pass", "pwd", "secret", "token", "key", "credential", "_auth"];

/// How much of an unquoted value is judged. A value that is passed over is searched for further
/// names, so reading all of it would take quadratic time.
const JUDGED_BYTES: usize = 96;

/// Finds values that are secrets wherever they stand.
pub(super) fn find_certain(line: &[u8], found: Found<'_>) {
    find(line, Verdict::Certain, found);
}

/// Finds values that only their name gives away, which in source code may be test data or a variable.
pub(super) fn find_likely(line: &[u8], found: Found<'_>) {
    find(line, Verdict::Likely, found);
}

/// Where the value of the first name that may be a secret's starts.
pub(super) fn first_value_start(line: &[u8]) -> Option<usize> {
    NAME_AND_OPERATOR.find(line).map(|head| head.end())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Harmless,
    Likely,
    Certain,
}

/// A name and its operator, such as `"password": `.
struct Assignment<'l> {
    before: &'l [u8],
    name: &'l str,
    /// With the quote, bracket and spaces around it.
    operator: &'l str,
}

static NAME_AND_OPERATOR: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"(?ix) [\w.-]*
        (?: pass(?:word|wd|phrase)? | [_.-]pwd | secret | token | key(?:_base)? | credentials? | _auth )
        (?:\\*["']\]?)? [\ \t]* (?: := | => | [:=] ) [\ \t]*"#,
    )
});

/// Leaves out `sort_key`, `bypass` and their like.
static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?ix) (?: password | passwd | passphrase | pwd | [_.-]pass | secret | token | credentials? | _auth
        | (?:api|access|account|app|auth|client|encryption|license|master|private|secret|session
            |signing|subscription) [_.-]?key(?:_base)? )$",
    )
});

/// Tokens of a tokenizer or a pager, and keys that are no secret.
static HARMLESS_NAME: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?ix) (?:^|[_.-])
        (?: (?:bos|eos|pad|unk|sep|cls|mask|stop|max|per|next|page|first|last|cancel\w*) [_-]?token
          | (?:pub|public|publishable|cache|gpg|primary|idempotency) [_-]?key
          | allow-credentials )$",
    )
});

/// Whitespace or a quote, escaped or not, or the next pair of a list.
static VALUE_END: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"\\*[\s"'`]|\\+[nrt]|[&;,][A-Za-z_][\w.-]*[=:]"#));

/// A call, an index, a member, a borrow, a collection, a path or a type.
static CODE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?x)^(?:
            [&*!@$]* [A-Za-z_][\w.]* (?: !?[(\[] | [<{] | :: | -> | \?\. | :// )
          | &?[(\[] | [{|>=:] | [.~]*/
          | (?: [&*!@][A-Za-z_.]* | [A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+[?!]?
              | 0x[[:xdigit:]]{1,8} | _*[iuf](?:8|16|32|64|128|size) | u?int\d* | str | string | bytes | bool(?:ean)? | number
              | any | unknown | text | await | new
              | Secret | Any | Text | (?:[A-Z]\w*)?(?:Str|String|Bytes|Token|Key|Type|Id|Credentials?) )\??$
        )",
    )
});

fn find(line: &[u8], wanted: Verdict, found: Found<'_>) {
    // Most lines with a word such as `passed` have no operator after it, and this is far cheaper.
    if !memchr::memchr2_iter(b':', b'=', line).any(|operator| may_end_name(&line[..operator])) {
        return;
    }
    let mut at = 0;
    while let Some(head) = NAME_AND_OPERATOR.find_at(line, at) {
        at = head.end();
        let text = str::from_utf8(head.as_bytes()).unwrap_or_default();
        let name_len = text.find(|ch| !is_name_char(ch)).unwrap_or(text.len());
        let (name, operator) = text.split_at(name_len);
        let assignment = Assignment { before: &line[..head.start()], name, operator };
        if let Some((verdict, value)) = assignment.value_in(&line[at..]) {
            if verdict == wanted {
                found(at + value.start..at + value.end);
            }
            at += value.end;
        }
    }
}

impl Assignment<'_> {
    /// The value at the start of `rest`, or `None` if it is to be searched like any other text.
    fn value_in(&self, rest: &[u8]) -> Option<(Verdict, Range<usize>)> {
        if HARMLESS_NAME.is_match(self.name.as_bytes()) || !self.could_name_secret() {
            return None;
        }
        if let Some(value) = quoted(rest) {
            let text = String::from_utf8_lossy(&rest[value.clone()]);
            return Some((self.judge(&text, None), value));
        }
        let start = &rest[..rest.len().min(JUDGED_BYTES)];
        let len = unquoted_len(start)?;
        match self.judge(&String::from_utf8_lossy(&start[..len]), Some(&start[len..])) {
            Verdict::Harmless => None,
            verdict => Some((verdict, 0..unquoted_len(rest)?)),
        }
    }

    fn could_name_secret(&self) -> bool {
        self.names_secret() || self.name.ends_with("_KEY")
    }

    fn names_secret(&self) -> bool {
        SECRET_NAME.is_match(self.name.as_bytes())
    }

    /// `after` is what follows a value that has no quotes.
    fn judge(&self, value: &str, after: Option<&[u8]>) -> Verdict {
        let is_code = after.is_some() && CODE.is_match(value.as_bytes());
        if value.len() < 3 || !shape::is_not_placeholder(value) {
            Verdict::Harmless
        } else if shape::looks_generated(value) {
            Verdict::Certain
        } else if !self.names_secret() {
            Verdict::Harmless
        } else if self.is_env() && !(is_code && value.contains(['(', '[', '/'])) {
            Verdict::Certain
        } else if is_code || after.is_some_and(|after| self.is_variable_or_prose(value, after)) {
            Verdict::Harmless
        } else if self.is_header() && after.is_some() {
            Verdict::Certain
        } else {
            Verdict::Likely
        }
    }

    /// `DB_PASSWORD=`
    fn is_env(&self) -> bool {
        // The `n` of an escaped line break joins the name.
        let name = if self.before.ends_with(b"\\") { &self.name[1..] } else { self.name };
        self.operator == "=" && !name.contains(|ch: char| ch.is_ascii_lowercase())
    }

    /// `x-api-key:` or `--password=`, which no variable is called.
    fn is_header(&self) -> bool {
        self.name.contains('-')
    }

    fn is_variable_or_prose(&self, value: &str, after: &[u8]) -> bool {
        let is_left_empty = self.operator.starts_with("= ");
        if is_left_empty || self.operator.contains("=>") || self.operator.contains(":=") {
            return true;
        }
        if !value.chars().all(|ch| ch.is_alphanumeric() || "_-".contains(ch)) {
            return false;
        }
        let is_type = after.starts_with(b" = ");
        if is_type || self.is_repeated_in(value) {
            return true;
        }
        if shape::has_digit(value) {
            return false;
        }
        let after = after.trim_ascii_start();
        let is_argument = after.starts_with(b",") || after.starts_with(b")");
        if self.operator == "=" {
            return is_argument;
        }
        let ends_line = after.is_empty() || after.starts_with(b"#");
        if !self.operator.contains(':') {
            // An INI file does not indent, and code nearly always does.
            return !(self.before.is_empty() && ends_line);
        }
        let is_indent = |byte: &u8| " \t->\u{feff}".as_bytes().contains(byte);
        if ends_line && (self.is_header() || self.before.iter().rev().all(is_indent)) {
            return false;
        }
        let is_statement = is_argument || after.first().is_some_and(|byte| b";={}|".contains(byte));
        is_statement || shape::is_prose(value) || !(self.is_header() || shape::is_plain_word(value))
    }

    /// Whether `value` is a variable named after this one, as in `token=next_token`.
    fn is_repeated_in(&self, value: &str) -> bool {
        let last_word = self.name.rsplit(['_', '.', '-']).next().unwrap_or_default();
        let is_compound = !shape::is_plain_word(value) && !shape::has_digit(value);
        value == self.name
            || (is_compound
                && !value.contains('-')
                && value.to_ascii_lowercase().contains(&last_word.to_ascii_lowercase()))
    }
}

/// Whether the last word of `text` ends as one in [`NAME_AND_OPERATOR`] does.
fn may_end_name(text: &[u8]) -> bool {
    const ENDINGS: [&[u8; 2]; 10] =
        [b"ss", b"rd", b"wd", b"se", b"et", b"en", b"ey", b"al", b"ls", b"th"];
    let padding = text.iter().rev().take_while(|byte| b" \t]\"'\\".contains(byte)).count();
    let ending = text[..text.len() - padding].last_chunk::<2>();
    ending.is_some_and(|ending| ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(*known)))
}

fn is_name_char(ch: char) -> bool {
    ch.is_ascii_alphanumeric() || "_.-".contains(ch)
}

/// The inside of the string that `text` starts with, up to the line's end if it is not closed.
/// In JSON within JSON, the quotes are themselves escaped.
fn quoted(text: &[u8]) -> Option<Range<usize>> {
    let escapes = text.iter().take_while(|&&byte| byte == b'\\').count();
    let quote = *text.get(escapes).filter(|byte| b"\"'".contains(byte))?;
    let start = escapes + 1;
    // In `ask("Password: ")` the quote closes a string.
    if b" ),;+.]}".contains(text.get(start)?) {
        return None;
    }
    let mut backslashes = 0;
    for (at, &byte) in text.iter().enumerate().skip(start) {
        if byte == quote && backslashes % (2 * start) == escapes {
            return Some(start..at - escapes);
        }
        backslashes = if byte == b'\\' { backslashes + 1 } else { 0 };
    }
    Some(start..text.len())
}

/// The length of the value that `text` starts with, without the punctuation that follows it.
fn unquoted_len(text: &[u8]) -> Option<usize> {
    let value = &text[..VALUE_END.find(text).map_or(text.len(), |end| end.start())];
    value.iter().rposition(|byte| !b".,;:)]}".contains(byte)).map(|last| last + 1)
}
