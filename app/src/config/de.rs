//! Hands TOML to serde's derive, with keys and choices in lower case.
//!
//! The derive says which tables are structs, whose keys are ours, and which are maps, whose names
//! are the user's and keep their case. `toml`'s own deserializer will not do: it matches case, and
//! its errors quote the value, which may be a pasted key.

use std::collections::HashSet;
use std::{fmt, vec};

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, Expected, IntoDeserializer, MapAccess,
    Unexpected, Visitor,
};
use toml::de::{DeTable, DeValue};

type Names = &'static [&'static str];

const WRONG_TYPE: &str = "has a value of the wrong kind";

/// What is wrong with a key. It reads as the rest of a sentence that begins with the key.
#[derive(Debug, thiserror::Error)]
pub(super) enum MistakeKind {
    #[error("is not a known key")]
    UnknownKey { typed: String, known: Names },
    #[error("has an unknown value")]
    UnknownChoice { typed: String, known: Names },
    #[error("{0}")]
    Other(String),
}

#[derive(Debug, thiserror::Error)]
#[error("{kind}")]
pub(super) struct Mistake {
    pub kind: MistakeKind,
    /// The innermost key that it is under.
    pub key: Option<Key>,
}

#[derive(Debug, Clone)]
pub(super) struct Key {
    /// As it is written.
    pub name: String,
    pub offset: usize,
}

pub(super) fn from_table<T: DeserializeOwned>(table: DeTable<'_>) -> Result<T, Mistake> {
    T::deserialize(Node(&DeValue::Table(table)))
}

/// The keys of a struct that denies unknown ones, which its derive lists when it refuses one.
pub(super) fn keys_of<T: DeserializeOwned>() -> Names {
    match T::deserialize(MapDeserializer::new([("", ())].into_iter())) {
        Err(Mistake { kind: MistakeKind::UnknownKey { known, .. }, .. }) => known,
        _ => &[],
    }
}

impl Mistake {
    fn new(predicate: &str) -> Self {
        de::Error::custom(predicate)
    }

    fn under(mut self, key: &Key) -> Self {
        self.key.get_or_insert_with(|| key.clone());
        self
    }
}

impl de::Error for Mistake {
    fn custom<T: fmt::Display>(predicate: T) -> Self {
        Self { kind: MistakeKind::Other(predicate.to_string()), key: None }
    }

    fn unknown_field(typed: &str, known: Names) -> Self {
        Self { kind: MistakeKind::UnknownKey { typed: typed.to_owned(), known }, key: None }
    }

    fn unknown_variant(typed: &str, known: Names) -> Self {
        Self { kind: MistakeKind::UnknownChoice { typed: typed.to_owned(), known }, key: None }
    }

    // The defaults of these two quote the value.
    fn invalid_type(_: Unexpected<'_>, _: &dyn Expected) -> Self {
        Self::new(WRONG_TYPE)
    }

    fn invalid_value(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::custom(format_args!("must be {expected}"))
    }
}

/// A value in the file.
#[derive(Clone, Copy)]
struct Node<'a>(&'a DeValue<'a>);

impl<'a> Node<'a> {
    fn text(self) -> Result<&'a str, Mistake> {
        self.0.as_str().ok_or_else(|| Mistake::new("must be a string in quotes"))
    }

    /// The table's entries in the order of the file, each under the name that `spell` gives it.
    fn entries(self, spell: fn(&str) -> String) -> Result<Entries<'a>, Mistake> {
        let table = self.0.as_table().ok_or_else(|| Mistake::new("must be a table"))?;
        let (mut entries, mut seen) = (Vec::new(), HashSet::new());
        for (name, value) in table {
            let key = Key { name: name.get_ref().trim().to_owned(), offset: name.span().start };
            if !seen.insert(key.name.to_lowercase()) {
                return Err(Mistake::new("is given twice, in different spellings").under(&key));
            }
            entries.push((key, Self(value.get_ref())));
        }
        entries.sort_by_key(|(key, _)| key.offset);
        Ok(Entries { rest: entries.into_iter(), current: None, spell })
    }
}

impl<'de> Deserializer<'de> for Node<'_> {
    type Error = Mistake;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: Names,
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        visitor.visit_map(self.entries(str::to_lowercase)?)
    }

    /// The user chose these names, so they keep their case.
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        visitor.visit_map(self.entries(str::to_owned)?)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: Names,
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        match self.text()?.trim() {
            "" => Err(Mistake::new("is blank")),
            word => visitor.visit_enum(word.to_lowercase().into_deserializer()),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        let items = self.0.as_array().ok_or_else(|| Mistake::new("must be a list in brackets"))?;
        visitor.visit_seq(SeqDeserializer::new(items.iter().map(|item| Node(item.get_ref()))))
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        visitor.visit_str(self.text()?)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        let spelled = || self.0.as_str()?.trim().to_lowercase().parse().ok();
        let switch = self.0.as_bool().or_else(spelled);
        visitor.visit_bool(switch.ok_or_else(|| Mistake::new("must be true or false"))?)
    }

    /// Every `u32` in the file is a count, and none may be zero.
    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        let number = match self.0 {
            DeValue::Integer(number) => u32::from_str_radix(number.as_str(), number.radix()).ok(),
            DeValue::String(digits) => digits.trim().parse().ok(),
            _ => None,
        };
        match number {
            Some(count @ 1..) => visitor.visit_u32(count),
            _ => Err(Mistake::new("must be a whole number from 1 to 4294967295")),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        visitor.visit_some(self)
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        let out_of_range = || Mistake::new("is out of range");
        match self.0 {
            DeValue::String(text) => visitor.visit_str(text),
            DeValue::Boolean(switch) => visitor.visit_bool(*switch),
            DeValue::Integer(number) => {
                let number = i64::from_str_radix(number.as_str(), number.radix());
                visitor.visit_i64(number.map_err(|_| out_of_range())?)
            }
            DeValue::Float(number) => {
                visitor.visit_f64(number.as_str().parse().map_err(|_| out_of_range())?)
            }
            DeValue::Array(_) => self.deserialize_seq(visitor),
            DeValue::Table(_) => self.deserialize_map(visitor),
            DeValue::Datetime(_) => Err(Mistake::new(WRONG_TYPE)),
        }
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u64 f32 f64 char str bytes byte_buf unit unit_struct newtype_struct
        tuple tuple_struct identifier ignored_any
    }
}

impl IntoDeserializer<'_, Mistake> for Node<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// A table's entries. A mistake in one is given its key.
struct Entries<'a> {
    rest: vec::IntoIter<(Key, Node<'a>)>,
    current: Option<(Key, Node<'a>)>,
    spell: fn(&str) -> String,
}

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = Mistake;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Mistake> {
        self.current = self.rest.next();
        let Some((key, _)) = &self.current else { return Ok(None) };
        let name = seed.deserialize((self.spell)(&key.name).into_deserializer());
        name.map(Some).map_err(|mistake: Mistake| mistake.under(key))
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Mistake> {
        let (key, value) = self.current.take().ok_or_else(|| Mistake::new("has no value"))?;
        seed.deserialize(value).map_err(|mistake| mistake.under(&key))
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[derive(Debug, Default, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct Sample {
        ratio: f64,
        small: u8,
        free: serde_json::Value,
    }

    fn read(text: &str) -> Result<Sample, Mistake> {
        from_table(DeTable::parse(text).unwrap().into_inner())
    }

    #[test]
    fn a_fields_key_is_read_in_any_case_and_the_users_names_keep_theirs() {
        let sample =
            read("RATIO = 0.2_5\nsmall = 3\nFree = { TopK = [0x10, true, 'Text'] }").unwrap();
        assert_eq!(json!([sample.ratio, sample.small]), json!([0.25, 3]));
        assert_eq!(sample.free, json!({"TopK": [16, true, "Text"]}));
        assert_eq!(keys_of::<Sample>(), ["ratio", "small", "free"]);
    }

    #[test]
    fn a_mistake_of_any_type_has_its_key_and_not_its_value() {
        for (text, name) in [("Ratio = '777'", "Ratio"), ("small = 777", "small")] {
            let mistake = read(text).unwrap_err();
            assert!(!format!("{mistake} {mistake:?}").contains("777"), "{mistake}");
            assert_eq!(mistake.key.unwrap().name, name);
        }
    }
}
