//! A JSON field that may hold any type, read without building a tree or copying its text.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

/// Any JSON value, with its objects read as `T`. Null and booleans count as absent.
#[derive(Default)]
pub(crate) enum LenientJson<'a, T = IgnoredAny> {
    #[default]
    Absent,
    Text(Cow<'a, str>),
    Count(u64),
    Object(Box<T>),
    List(Vec<Self>),
}

impl<T> LenientJson<'_, T> {
    /// The string, or an empty one.
    pub(crate) fn text(&self) -> &str {
        match self {
            Self::Text(text) => text,
            _ => "",
        }
    }

    /// The number, also where it was sent as a string.
    pub(crate) fn count(&self) -> Option<u64> {
        match self {
            Self::Count(count) => Some(*count),
            other => other.text().parse().ok(),
        }
    }

    /// The list's items, or the value itself where it is no list.
    pub(crate) fn items(&self) -> &[Self] {
        match self {
            Self::Absent => &[],
            Self::List(items) => items,
            single => std::slice::from_ref(single),
        }
    }

    /// The object, or the first one in a list.
    pub(crate) fn object(&self) -> Option<&T> {
        self.objects().next()
    }

    /// The objects among the [`items`](Self::items).
    pub(crate) fn objects(&self) -> impl Iterator<Item = &T> {
        self.items().iter().filter_map(|item| match item {
            Self::Object(object) => Some(&**object),
            _ => None,
        })
    }
}

impl<'de: 'a, 'a, T: Deserialize<'de>> Deserialize<'de> for LenientJson<'a, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue(PhantomData))
    }
}

struct AnyValue<'a, T>(PhantomData<LenientJson<'a, T>>);

impl<'de: 'a, 'a, T: Deserialize<'de>> Visitor<'de> for AnyValue<'a, T> {
    type Value = LenientJson<'a, T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(LenientJson::Absent)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self::Value, E> {
        Ok(LenientJson::Absent)
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok(LenientJson::Count(number))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
        Ok(u64::try_from(number).map_or(LenientJson::Absent, LenientJson::Count))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
        Ok(LenientJson::Count(number as u64))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(LenientJson::Text(Cow::Borrowed(text)))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(LenientJson::Text(Cow::Owned(text.to_owned())))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            items.push(item);
        }
        Ok(LenientJson::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        Box::deserialize(MapAccessDeserializer::new(map)).map(LenientJson::Object)
    }
}
