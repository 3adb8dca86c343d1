//! Which parts of an environment are secrets.
//!
//! A value is masked wherever it appears, so one that ordinary text has too must be passed over.

use super::names::{self, Secrecy};
use super::{shape, view};

/// A word or a number that is shorter than this turns up by chance.
const MIN_WORD_CHARS: usize = 8;
const MIN_NUMBER_CHARS: usize = 8;
/// Longer words that are common as stock passwords, and in any text about the same programs.
const STOCK_WORDS: &[&str] = &[
    "administrator",
    "changeme",
    "clickhouse",
    "database",
    "development",
    "disabled",
    "elasticsearch",
    "keycloak",
    "localhost",
    "localstack",
    "optional",
    "password",
    "placeholder",
    "postgres",
    "postgresql",
    "production",
    "rabbitmq",
    "required",
    "undefined",
    "wordpress",
];

/// Whether a variable is named like a secret, or has one in its value.
pub fn is_secret_variable(name: &str, value: &str) -> bool {
    names::secrecy(name) >= Some(Secrecy::Weak) && !matches!(name, "PWD" | "OLDPWD")
        || !secrets(name, value).is_empty()
}

/// The secrets in one variable: its value, or the passwords within it.
pub(super) fn secrets(name: &str, value: &str) -> Vec<String> {
    let mut secrets = Vec::new();
    if value.trim().contains('\n') {
        // Most lines of a key file or a JSON document are its frame.
        if names::secrecy(name).is_some() {
            let parts = value.split(|ch: char| ch.is_whitespace() || "\"',\\".contains(ch));
            secrets.extend(parts.filter(|part| shape::is_random(part)).map(str::to_owned));
        }
    } else if is_secret(name, value.trim()) {
        secrets.push(value.to_owned());
        // As in `Bearer VALUE`, or a list of keys.
        let parts = value.split([' ', ',', ':', '"']).filter(|part| part.len() < value.len());
        secrets.extend(parts.filter(|part| shape::is_random(part)).map(str::to_owned));
    }
    for password in value.split("://").skip(1).filter_map(password_of_url) {
        let decoded: String = view::web_decoded(password).map(|(_, ch)| ch).collect();
        if is_distinctive(&decoded) {
            secrets.extend([password.to_owned(), decoded]);
        }
    }
    // A connection string, a query or a list of options.
    let pairs = value.split([';', '&', '?', ',', ' ']).filter_map(|pair| pair.split_once('='));
    for (name, value) in pairs.map(|(name, value)| (name, value.trim_matches(['"', '\'']))) {
        if is_secret(name, value) {
            secrets.push(value.to_owned());
        }
    }
    secrets
}

fn is_secret(name: &str, value: &str) -> bool {
    if value.contains("://") {
        let is_hook = name.to_ascii_lowercase().contains("hook");
        return is_hook && value.split(['/', '=']).any(shape::looks_generated);
    }
    let is_named = match names::secrecy(name) {
        Some(Secrecy::Strong) => true,
        Some(Secrecy::Weak | Secrecy::Medium) => {
            // As in `user:password`.
            let last = value.rsplit(':').next().unwrap_or(value);
            [value, last]
                .into_iter()
                .any(|it| shape::looks_generated(it) || shape::looks_like_password(it))
        }
        Some(Secrecy::Faint) => shape::is_random_base64(value),
        None => false,
    };
    is_named && is_distinctive(value)
}

/// The password in what follows a URL's scheme, or a token that stands in the user's place.
fn password_of_url(rest: &str) -> Option<&str> {
    let (user, _) = rest.split(['/', '?', ' ']).next()?.rsplit_once('@')?;
    let (name, password) = user.split_once(':').unwrap_or((user, ""));
    if password.is_empty() {
        Some(name).filter(|name| shape::is_random(name))
    } else {
        Some(password)
    }
}

fn is_distinctive(value: &str) -> bool {
    let chars = value.chars().count();
    if value.chars().all(|ch| ch.is_ascii_digit() || ".-".contains(ch)) {
        chars >= MIN_NUMBER_CHARS
    } else if shape::is_plain_word(value) {
        chars >= MIN_WORD_CHARS && !STOCK_WORDS.iter().any(|word| word.eq_ignore_ascii_case(value))
    } else {
        !shape::is_path(value)
    }
}
