//! Turns text that may hold secrets or prompts into text that is safe to log.
//!
//! Every finder reports spans of the text that it was given. The spans are merged and replaced in
//! one step, so no replacement can hide something from a later finder.

mod assignment;
mod cause;
mod configured;
mod custom;
mod echo;
mod fragments;
mod names;
mod opaque;
mod private_key;
mod rules;
mod scan;
mod shape;
mod span;
mod stream;
mod styled;
#[cfg(test)]
mod tests;
mod triggers;
mod unnamed;
mod unsettled;
mod variables;
mod view;
mod windows;
mod words;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

pub use self::cause::{Cause, UnsafeText};
use self::configured::ConfiguredSecrets;
pub use self::custom::RedactionRule;
use self::custom::RuleFailed;
use self::scan::{Context, Mode};
use self::span::{Mask, Span};
pub use self::stream::MaskStream;
pub use self::variables::is_secret_variable;
use self::view::View;

/// Masks secrets, and makes causes.
///
/// It is free to create and cheap to clone. A rule is compiled when a text first needs it.
#[derive(Clone, Default)]
pub struct Redactor {
    secrets: ConfiguredSecrets,
    rules: Vec<Arc<dyn RedactionRule>>,
}

impl Redactor {
    /// A redactor with the built-in rules.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also masks `value`, whether it is written plainly, JSON-escaped or percent-encoded.
    ///
    /// Local servers get stand-in keys such as `none` or `ollama`, and masking those would shred
    /// ordinary text. So a value needs 8 characters, or 6 if they are not all letters; a shorter
    /// one is ignored. Each line of a longer text counts as a value of its own.
    #[must_use]
    pub fn with_secret(mut self, value: impl Into<String>) -> Self {
        value.into().lines().for_each(|line| self.secrets.add(line, "configured-key"));
        self
    }

    /// Also masks the values of those `variables` whose names are secrets', such as `DB_PASSWORD`,
    /// and the passwords inside others, such as `DATABASE_URL`.
    ///
    /// Paths, switches, numbers and short words are ignored, since ordinary text has them too.
    #[doc(hidden)]
    #[must_use]
    pub fn with_secret_variables(
        mut self,
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Self {
        for (name, value) in variables {
            for secret in variables::secrets(&name, &value) {
                self.secrets.add(&secret, "variable");
            }
        }
        self
    }

    /// Also masks what `rule` finds.
    #[must_use]
    pub fn with_rule(mut self, rule: impl RedactionRule + 'static) -> Self {
        self.rules.push(Arc::new(rule));
        self
    }

    /// The safe form of `text`, or `None` where it is blank.
    ///
    /// Secrets become `[redacted:kind]`, quotes of `conversation` become `<prompt>`, and encoded data
    /// that could be a quote becomes `<data>`. The conversation's texts are never copied.
    #[doc(hidden)]
    pub fn cause<'a>(
        &self,
        text: &UnsafeText,
        conversation: impl IntoIterator<Item = &'a str>,
    ) -> Option<Cause> {
        let text = text.expose();
        view::one_line(text).find(|&(_, ch)| ch != ' ')?;
        let views = View::all_of(text);
        let mut spans = Vec::new();
        for view in &views {
            let Ok(secrets) = self.secrets_in(view.text()) else {
                return Some(Cause::unredactable());
            };
            let fragments = fragments::find(view.text(), self.secrets.values());
            spans.extend(secrets.into_iter().chain(fragments).map(|span| view.to_original(span)));
        }
        Some(Cause::new(text, &echo::add(spans, text, &views, conversation)))
    }

    /// `text` with its secrets masked and all else untouched, or `<unredactable>` if an added rule
    /// fails.
    pub fn mask<'t>(&self, text: &'t str) -> Cow<'t, str> {
        // The readings of valid text are valid, so nothing is replaced here.
        let find = |text: &[u8], _: &mut Context| self.secrets_in(&String::from_utf8_lossy(text));
        match styled::find(text.as_bytes(), &mut Context::default(), find).map(span::merge) {
            Err(RuleFailed) => Cow::Owned(Mask::Unredactable.to_string()),
            Ok(spans) if spans.is_empty() => Cow::Borrowed(text),
            Ok(spans) => {
                let mut masked = Vec::with_capacity(text.len());
                span::replace(text.as_bytes(), 0..text.len(), &spans, &mut masked);
                Cow::Owned(String::from_utf8_lossy(&masked).into_owned())
            }
        }
    }

    /// A masker for bytes that arrive in pieces, with every rule.
    pub fn stream(&self) -> MaskStream {
        MaskStream::new(self.clone(), Mode::Everything)
    }

    /// Like [`stream`](Self::stream), with only the rules that do not mangle source code.
    ///
    /// A value that only its name gives away, as in `password = "hunter2"`, stays, unless it looks
    /// generated or strong, or is in the form of an environment variable or a header.
    pub fn stream_for_code(&self) -> MaskStream {
        MaskStream::new(self.clone(), Mode::Code)
    }

    /// The merged spans of every secret in a whole text.
    fn secrets_in(&self, text: &str) -> Result<Vec<Span>, RuleFailed> {
        let mut spans = Vec::new();
        scan::find(text.as_bytes(), Mode::Everything, &mut Context::default(), &mut spans);
        self.secrets.find(text.as_bytes(), &mut spans);
        for rule in &self.rules {
            spans.extend(custom::find(rule.as_ref(), text, Mode::Everything)?);
        }
        Ok(span::merge(spans))
    }
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor")
            .field("secrets", &self.secrets.values().len())
            .field("rules", &self.rules.len())
            .finish()
    }
}
