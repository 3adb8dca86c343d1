//! Bytes in JSON.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::display::Base64Display;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use serde::{Deserialize, Serialize, Serializer};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// Bytes in base64.
#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "String"))]
#[serde(try_from = "String")]
pub struct Data(pub Vec<u8>);

#[cfg(any(feature = "ai-sdk", feature = "ag-ui"))]
impl Data {
    pub fn to_url(&self, media_type: &str) -> String {
        format!("data:{media_type};base64,{}", Base64Display::new(&self.0, &BASE64))
    }
}

impl TryFrom<String> for Data {
    type Error = &'static str;

    /// The `base64` program breaks its lines.
    fn try_from(text: String) -> Result<Self, Self::Error> {
        let mut text = text.into_bytes();
        if [b'\n', b'\r', b' '].iter().any(|space| text.contains(space)) {
            text.retain(|byte| !byte.is_ascii_whitespace());
        }
        BASE64.decode(text).map(Self).map_err(|_| "expected bare base64, with no `data:` before it")
    }
}

impl Serialize for Data {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&Base64Display::new(&self.0, &BASE64))
    }
}
