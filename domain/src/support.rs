//! What a model or a provider takes besides text, so that the rest is refused before it is queued.

use crate::attachment::{Attachment, MediaType};
use crate::client::{Error, ErrorKind};
use crate::params::{Effort, Params};

/// What a model or a provider takes besides text. The default is nothing.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Support {
    /// The kinds of attachment that it takes.
    pub media_types: Vec<MediaType>,
    /// The most bytes in one image, if that is under the limit on any attachment.
    pub max_image_bytes: Option<u64>,
    /// The most pixels on an image's longer side.
    pub max_image_side: Option<usize>,
    /// The most bytes in all the attachments of one message.
    pub max_message_bytes: Option<u64>,
    /// The highest temperature, if it takes one.
    pub max_temperature: Option<f64>,
    /// Whether it takes `top_p`.
    pub top_p: bool,
    /// Whether it takes `max_output_tokens`.
    pub max_output_tokens: bool,
    /// The levels of effort that it takes.
    pub efforts: Vec<Effort>,
    /// Whether it has a way of its own to ask for a reply that fits a schema. If not, the schema is
    /// put to it in words.
    pub schema: bool,
    /// Whether a model's replay data holds only under the system prompt and tools that it was made
    /// with. A session then stores those, and keeps to them.
    #[doc(hidden)]
    pub binds_thinking: bool,
    /// Whether it is an agent that keeps its own commands to a session's isolation.
    #[doc(hidden)]
    pub isolates: bool,
}

/// What a provider cannot take, worded to follow the provider's name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unsupported(String);

impl Unsupported {
    /// The refusal of a request to the provider of this name.
    pub fn by(&self, provider: &str) -> Error {
        Error::new(ErrorKind::InvalidParams, format!("provider `{provider}` {self}"))
    }
}

impl Support {
    /// Says why `attachment` cannot be sent. Pixels are counted only if it has its bytes.
    #[doc(hidden)]
    pub fn check_attachment(&self, attachment: &Attachment) -> Result<(), Unsupported> {
        let media_type = attachment.media_type();
        let side = attachment.pixels().map_or(0, |(width, height)| width.max(height));
        let why = if !self.media_types.contains(&media_type) {
            match listed(&self.media_types) {
                Some(others) => format!("cannot take {media_type}, only {others}"),
                None => "cannot take attachments".to_owned(),
            }
        } else if let Some(most) = self.max_image_bytes
            && media_type.is_image()
            && attachment.size() > most
        {
            format!("cannot take an image of {} bytes, only up to {most}", attachment.size())
        } else if let Some(most) = self.max_image_side.filter(|most| side > *most) {
            format!("cannot take an image with a side of {side} pixels, only up to {most}")
        } else {
            return Ok(());
        };
        Err(Unsupported(why))
    }

    /// Says why attachments of this many bytes cannot go in one message.
    #[doc(hidden)]
    pub fn check_total(&self, bytes: u64) -> Result<(), Unsupported> {
        match self.max_message_bytes.filter(|most| bytes > *most) {
            Some(most) => Err(Unsupported(format!(
                "cannot take {bytes} bytes of attachments in one message, only up to {most}"
            ))),
            None => Ok(()),
        }
    }

    /// Says which of `params` cannot be honoured.
    #[doc(hidden)]
    pub fn check_params(&self, params: &Params) -> Result<(), Unsupported> {
        let Params { temperature, top_p, max_output_tokens, effort } = *params;
        let why = if let Some(temperature) = temperature
            && self.max_temperature.is_none_or(|most| temperature.get() > most)
        {
            match self.max_temperature {
                Some(most) => format!("a temperature of {temperature}, only up to {most}"),
                None => "temperature".to_owned(),
            }
        } else if top_p.is_some() && !self.top_p {
            "top_p".to_owned()
        } else if max_output_tokens.is_some() && !self.max_output_tokens {
            "max_output_tokens".to_owned()
        } else if let Some(effort) = effort.filter(|it| !self.efforts.contains(it)) {
            match listed(&self.efforts) {
                Some(others) => format!("the effort {effort}, only {others}"),
                None => "effort".to_owned(),
            }
        } else {
            return Ok(());
        };
        Err(Unsupported(format!("cannot honour {why}")))
    }
}

fn listed(items: &[impl ToString]) -> Option<String> {
    let words: Vec<String> = items.iter().map(ToString::to_string).collect();
    (!words.is_empty()).then(|| words.join(", "))
}
