//! Ties each stored type to the live type that it stands for.
//!
//! The conversions name every field and variant of both. So a change to a live type cannot alter
//! what is stored: it stops the build, until somebody decides what that change means for old data.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use serde_json::{Map, Value};

use crate::ids::{ApprovalId, ExecutionId, InputId, RequestId, RowId, TaskId, TurnId};
use crate::redaction::Cause;

/// The stored form of a `Live`.
pub(super) trait Form<Live> {
    fn of(live: &Live) -> Self;

    fn into_live(self) -> Live;
}

/// Declares a stored struct or enum, and its conversions with the live type of the same name in
/// the given module. A tuple variant gives its one field a name, for those conversions to use.
macro_rules! stored {
    (struct $name:ident for $module:ident { $($(#[$meta:meta])* $field:ident: $type:ty),* $(,)? }) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        pub(in crate::journal) struct $name { $($(#[$meta])* $field: $type),* }

        impl Form<$module::$name> for $name {
            fn of(live: &$module::$name) -> Self {
                Self { $($field: Form::of(&live.$field)),* }
            }

            fn into_live(self) -> $module::$name {
                $module::$name { $($field: self.$field.into_live()),* }
            }
        }
    };
    (enum $name:ident for $module:ident { $(
        $(#[$variant_meta:meta])* $variant:ident
        $(($only:ident: $only_type:ty))?
        $({ $($(#[$meta:meta])* $field:ident: $type:ty),* $(,)? })?
    ),* $(,)? }) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub(in crate::journal) enum $name {
            $($(#[$variant_meta])* $variant $(($only_type))? $({ $($(#[$meta])* $field: $type),* })?),*
        }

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
    };
}
pub(super) use stored;

/// Types that are plain JSON, or a string or number that clients hold, are their own form.
macro_rules! own_form {
    ($($type:ty),*) => {$(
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

own_form!(bool, i32, u64, String, Utf8PathBuf, Cause);
own_form!(Value, Map<String, Value>, BTreeMap<String, Vec<String>>);
own_form!(ApprovalId, ExecutionId, InputId, RequestId, RowId, TaskId, TurnId);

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
