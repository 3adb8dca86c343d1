//! Ties each stored type to the live type that it stands for.
//!
//! The conversions name every field and variant of both. So a change to a live type cannot alter
//! what is stored: it stops the build, until somebody decides what that change means for old data.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use camino::Utf8PathBuf;
use serde_json::{Map, Value};

use crate::ids::{
    ApprovalId, CallKey, Digest, ExecutionId, InputId, RequestId, RowId, SessionId, TaskId, TurnId,
    UserId,
};
use crate::params::{Temperature, TopP};
use crate::redaction::Cause;

/// The stored form of a `Live`.
pub(super) trait Form<Live> {
    fn of(live: &Live) -> Self;

    fn into_live(self) -> Live;
}

/// What a stored value says of its format.
pub(super) trait Stored {
    /// The lowest version that can express this value.
    fn version(&self) -> u64 {
        1
    }

    /// Whether this is what a field reads as when it is left out.
    fn is_absent(&self) -> bool {
        false
    }

    /// Adds each field and variant within this type, with the first version that has it.
    #[cfg(test)]
    fn list_members(_since: u64, _members: &mut BTreeMap<String, u64>) {}
}

/// Declares a stored struct or enum, and its conversions with the live type of the same name in
/// the given module. A tuple variant gives its one field a name, for those conversions to use.
///
/// A variant marked `= since(N)` needs version N. A field so marked is left out while it is absent,
/// and needs version N otherwise. A field after `without` is not stored, as the fold works it out.
macro_rules! stored {
    (struct $name:ident for $module:ident {
        $($(#[$meta:meta])* $field:ident: $type:ty $(= since($since:literal))?),* $(,)?
    } $(without $($derived:ident),+)?) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        pub(in crate::journal) struct $name {$(
            $(#[$meta])*
            $(#[doc = stringify!($since)] #[serde(default, skip_serializing_if = "Stored::is_absent")])?
            $field: $type
        ),*}

        impl Form<$module::$name> for $name {
            fn of(live: &$module::$name) -> Self {
                Self { $($field: Form::of(&live.$field)),* }
            }

            fn into_live(self) -> $module::$name {
                $module::$name { $($field: self.$field.into_live(),)* $($($derived: Default::default()),+)? }
            }
        }

        impl Stored for $name {
            fn version(&self) -> u64 {
                1_u64$(.max(stored!(@version self.$field $(, $since)?)))*
            }

            #[cfg(test)]
            fn list_members(since: u64, members: &mut BTreeMap<String, u64>) {
                $(stored!(@list members, since, [$name.$field $(#[$meta])*] $type $(, $since)?);)*
            }
        }
    };
    (enum $name:ident for $module:ident { $(
        $(#[$variant_meta:meta])* $variant:ident
        $(($only:ident: $only_type:ty))?
        $({ $($(#[$meta:meta])* $field:ident: $type:ty $(= since($since:literal))?),* $(,)? })?
        $(= since($variant_since:literal))?
    ),* $(,)? }) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "snake_case")]
        #[allow(clippy::large_enum_variant, reason = "it lives only while it is coded")]
        pub(in crate::journal) enum $name {$(
            $(#[$variant_meta])* $variant $(($only_type))? $({$(
                $(#[$meta])*
                $(#[doc = stringify!($since)] #[serde(default, skip_serializing_if = "Stored::is_absent")])?
                $field: $type
            ),*})?
        ),*}

        impl Form<$module::$name> for $name {
            fn of(live: &$module::$name) -> Self {
                match live {$(
                    $module::$name::$variant $(($only))? $({ $($field),* })? =>
                        Self::$variant $((Form::of($only)))? $({ $($field: Form::of($field)),* })?
                ),*}
            }

            fn into_live(self) -> $module::$name {
                match self {$(
                    Self::$variant $(($only))? $({ $($field),* })? => $module::$name::$variant
                        $(($only.into_live()))? $({ $($field: $field.into_live()),* })?
                ),*}
            }
        }

        impl Stored for $name {
            fn version(&self) -> u64 {
                match self {$(
                    Self::$variant $(($only))? $({ $($field),* })? => 1_u64
                        $(.max($variant_since))?
                        $(.max($only.version()))?
                        $($(.max(stored!(@version $field $(, $since)?)))*)?
                ),*}
            }

            #[cfg(test)]
            fn list_members(since: u64, members: &mut BTreeMap<String, u64>) {$({
                $(let since = since.max($variant_since);)?
                stored!(@list members, since, [$name.$variant $(#[$variant_meta])*] ());
                $(stored!(@list members, since, [$name.$variant.0] $only_type);)?
                $($(stored!(@list members, since, [$name.$variant.$field $(#[$meta])*] $type $(, $since)?);)*)?
            })*}
        }
    };
    (@version $value:expr) => { $value.version() };
    (@version $value:expr, $since:literal) => {
        if $value.is_absent() { 1 } else { $value.version().max($since) }
    };
    (@list $members:ident, $outer:ident, [$($path:tt)*] $type:ty $(, $since:literal)?) => {{
        let since = $outer$(.max($since))?;
        let member = stringify!($($path)*: $type $(= since($since))?).split_whitespace().collect();
        let known = $members.entry(member).or_insert(since);
        *known = since.min(*known);
        <$type>::list_members(since, $members);
    }};
}
pub(super) use stored;

/// Types that are plain JSON, or a string or number that clients hold, are their own form.
macro_rules! own_form {
    ($($type:ty $(where $is_absent:expr)?),*) => {$(
        impl Stored for $type {$(
            fn is_absent(&self) -> bool {
                $is_absent(self)
            }
        )?}

        impl Form<Self> for $type {
            fn of(live: &Self) -> Self {
                live.clone()
            }

            fn into_live(self) -> Self {
                self
            }
        }
    )*};
}

own_form!(bool where |is_set: &bool| !is_set, String where String::is_empty);
own_form!(NonZeroU32, Temperature, TopP);
own_form!(f64, i32, u64, Utf8PathBuf, Cause, Digest, SessionId);
own_form!(Value, Map<String, Value>, BTreeMap<String, Vec<String>>);
own_form!(ApprovalId, CallKey, ExecutionId, InputId, RequestId, RowId, TaskId, TurnId, UserId);

impl<Live, F: Form<Live>> Form<Option<Live>> for Option<F> {
    fn of(live: &Option<Live>) -> Self {
        live.as_ref().map(F::of)
    }

    fn into_live(self) -> Option<Live> {
        self.map(F::into_live)
    }
}

impl<Live, F: Form<Live>> Form<Vec<Live>> for Vec<F> {
    fn of(live: &Vec<Live>) -> Self {
        live.iter().map(F::of).collect()
    }

    fn into_live(self) -> Vec<Live> {
        self.into_iter().map(F::into_live).collect()
    }
}

impl<Live, F: Form<Live>> Form<Box<Live>> for Box<F> {
    fn of(live: &Box<Live>) -> Self {
        Box::new(F::of(live))
    }

    fn into_live(self) -> Box<Live> {
        Box::new(F::into_live(*self))
    }
}

/// What a variant without a field holds.
#[cfg(test)]
impl Stored for () {}

impl<S: Stored> Stored for Option<S> {
    fn version(&self) -> u64 {
        self.as_ref().map_or(1, S::version)
    }

    fn is_absent(&self) -> bool {
        self.is_none()
    }

    #[cfg(test)]
    fn list_members(since: u64, members: &mut BTreeMap<String, u64>) {
        S::list_members(since, members);
    }
}

impl<S: Stored> Stored for Vec<S> {
    fn version(&self) -> u64 {
        self.iter().map(S::version).max().unwrap_or(1)
    }

    fn is_absent(&self) -> bool {
        self.is_empty()
    }

    #[cfg(test)]
    fn list_members(since: u64, members: &mut BTreeMap<String, u64>) {
        S::list_members(since, members);
    }
}

impl<S: Stored> Stored for Box<S> {
    fn version(&self) -> u64 {
        S::version(self)
    }

    #[cfg(test)]
    fn list_members(since: u64, members: &mut BTreeMap<String, u64>) {
        S::list_members(since, members);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    mod live {
        pub enum Event {
            Old { parts: Vec<Part>, owner: Option<String> },
            New,
        }

        pub enum Part {
            Text(String),
            Image(String),
        }
    }

    stored!(enum Event for live {
        Old { parts: Vec<Part>, owner: Option<String> = since(2) },
        New = since(2),
    });
    stored!(enum Part for live { Text(text: String), Image(digest: String) = since(3) });

    fn written(event: live::Event) -> (u64, String) {
        let stored = Event::of(&event);
        (stored.version(), serde_json::to_string(&stored).unwrap())
    }

    #[test]
    fn a_value_takes_the_lowest_version_that_can_express_it() {
        let old = |part, owner| live::Event::Old { parts: vec![part], owner };
        let text = || live::Part::Text("a".into());
        assert_eq!(written(old(text(), None)), (1, r#"{"old":{"parts":[{"text":"a"}]}}"#.into()));
        assert_eq!(written(old(text(), Some("b".into()))).0, 2);
        assert_eq!(written(live::Event::New).0, 2);
        assert_eq!(written(old(live::Part::Image("c".into()), None)).0, 3);
    }
}
