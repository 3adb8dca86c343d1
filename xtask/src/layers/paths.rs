//! Lists the paths that Rust source names. Works on tokens, so it sees into macro calls
//! and never into comments or strings.

use proc_macro2::{Delimiter, Group, LexError, Spacing, TokenStream, TokenTree};

/// In `use ::std`, the keyword is not the path's first segment.
const KEYWORDS_BEFORE_PATHS: &[&str] =
    &["as", "dyn", "for", "if", "impl", "in", "let", "match", "mut", "return", "use", "while"];

/// One path in the source. A grouped import gives one for each of its leaves.
pub struct Mention {
    /// The line of its last segment.
    pub line: usize,
    /// The segments as written. A glob is `*`.
    pub segments: Vec<String>,
    /// The module that it stands in, from the crate's root.
    pub module: Vec<String>,
    /// The name after `as`.
    pub alias: Option<String>,
}

impl Mention {
    /// The segments from the crate's root, supposing that the path is one of this crate.
    pub fn within_crate(&self) -> Vec<&str> {
        let mut resolved: Vec<&str> = self.module.iter().map(String::as_str).collect();
        for segment in &self.segments {
            match segment.as_str() {
                "crate" => resolved.clear(),
                "super" => drop(resolved.pop()),
                "self" => {}
                name => resolved.push(name),
            }
        }
        resolved
    }
}

/// Every path in `source`, which is the text of `module`. A lone name counts as a path.
pub fn mentions(source: &str, module: &[String]) -> Result<Vec<Mention>, LexError> {
    let mut found = Vec::new();
    scan(source.parse()?, module, &[], &mut found);
    Ok(found)
}

/// `prefix` is the path before the braces, when `stream` is the inside of a grouped import.
fn scan(stream: TokenStream, module: &[String], prefix: &[String], found: &mut Vec<Mention>) {
    let tokens: Vec<TokenTree> = stream.into_iter().collect();
    let mut rest = tokens.as_slice();
    while let [first, after @ ..] = rest {
        rest = match (first, after) {
            (
                TokenTree::Ident(word),
                [TokenTree::Ident(name), TokenTree::Group(body), after @ ..],
            ) if word == "mod" => {
                scan(body.stream(), &[module, &[name.to_string()]].concat(), &[], found);
                after
            }
            // The new name in `use a::{b as c}` is no part of `a`.
            (TokenTree::Ident(word), [_, after @ ..]) if word == "as" && !prefix.is_empty() => {
                after
            }
            // `pub(in a)` takes nothing from `a`.
            (TokenTree::Group(group), _) if starts_with_in(group) => after,
            (TokenTree::Group(group), _) => {
                scan(group.stream(), module, prefix, found);
                after
            }
            (TokenTree::Ident(word), _) if KEYWORDS_BEFORE_PATHS.iter().any(|k| word == k) => after,
            (TokenTree::Ident(_), _) => take_path(rest, module, prefix, found),
            _ if is_glob(first) && !prefix.is_empty() => take_path(rest, module, prefix, found),
            _ => after,
        };
    }
}

/// Records the path at the start of `tokens`, and returns the tokens after it.
fn take_path<'a>(
    tokens: &'a [TokenTree],
    module: &[String],
    prefix: &[String],
    found: &mut Vec<Mention>,
) -> &'a [TokenTree] {
    let [first, after @ ..] = tokens else { return tokens };
    let segments = [prefix, &[first.to_string().trim_start_matches("r#").to_owned()]].concat();
    match after_separator(after) {
        Some([TokenTree::Group(group), after @ ..]) if group.delimiter() == Delimiter::Brace => {
            scan(group.stream(), module, &segments, found);
            after
        }
        Some(more @ [next, ..]) if matches!(next, TokenTree::Ident(_)) || is_glob(next) => {
            take_path(more, module, &segments, found)
        }
        _ => {
            let alias = match after {
                [TokenTree::Ident(word), name, ..] if word == "as" => Some(name.to_string()),
                _ => None,
            };
            let line = first.span().start().line;
            found.push(Mention { line, segments, module: module.into(), alias });
            after
        }
    }
}

/// What follows a leading `::`.
fn after_separator(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    match tokens {
        [TokenTree::Punct(a), TokenTree::Punct(b), after @ ..]
            if (a.as_char(), a.spacing(), b.as_char()) == (':', Spacing::Joint, ':') =>
        {
            Some(after)
        }
        _ => None,
    }
}

fn starts_with_in(group: &Group) -> bool {
    matches!(group.stream().into_iter().next(), Some(TokenTree::Ident(word)) if word == "in")
}

fn is_glob(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == '*')
}
