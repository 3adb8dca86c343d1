//! The contract of a [`Model`].

#[doc(hidden)]
pub mod checks;

use std::any::Any;

use turnkeep_ports::Message;
use turnkeep_ports::model::{Model, ModelRequest};

/// Gives a model a test for each guarantee. See [`contract`](crate::contract).
///
/// `lacks: [tools]` is for a model that calls no tools. `lacks: [far_end]` is for one that makes
/// its replies up by itself: it need only say something for [`Script::Reply`], and be slow for
/// [`Script::Stall`].
///
/// ```ignore
/// model_contract!(my_model, async |script| Fixture::new(MyModel::new(fake_vendor(script))));
/// model_contract!(my_text_model, lacks: [tools], fixture);
/// ```
#[macro_export]
macro_rules! model_contract {
    ($(#[$($attribute:tt)*])* $name:ident, lacks: [$($lacks:ident),* $(,)?], $fixture:expr $(,)?) => {
        $crate::model_contract!(@tests [$(#[$($attribute)*])*] $name [$($lacks)*] $fixture);
    };
    ($(#[$($attribute:tt)*])* $name:ident, $fixture:expr $(,)?) => {
        $crate::model_contract!(@tests [$(#[$($attribute)*])*] $name [] $fixture);
    };
    (@tests $attributes:tt $name:ident $lacks:tt $fixture:expr) => {
        mod $name {
            #[allow(unused_imports)]
            use super::*;

            $crate::__contract_tests! { $attributes model $fixture;
                two_messages_in_a_row_may_have_one_role
                requests_may_run_side_by_side
                text_is_sent_as_it_arrives
                a_dropped_request_does_not_hold_up_the_next
            }
            $crate::__contract_unless_lacking! { far_end $lacks "declares no far end" $attributes model $fixture;
                a_reply_arrives_whole_and_in_order
                no_character_is_split
                a_reply_that_breaks_off_is_an_error
                a_lasting_failure_is_not_to_be_repeated
                a_passing_failure_is_left_to_the_host_to_repeat
            }
            $crate::__contract_unless_lacking! { tools $lacks "declares no tools" $attributes model $fixture;
                a_tool_call_arrives_whole_and_its_result_is_taken
            }
        }
    };
}

/// What the vendor behind the model must answer to every request of one test.
///
/// A fixture must handle every kind, so the list is closed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Script {
    /// Stream these pieces, and finish.
    Reply(Vec<String>),
    /// Stream this text, then stay silent.
    Stall(String),
    /// Stream this text, then hang up.
    BreakOff(String),
    /// Refuse, in a way that no retry cures.
    Fail,
    /// Refuse the first request as overloaded. Answer any later one with some text.
    FailOnce,
    /// Call a tool, and finish.
    Call {
        /// The tool, which the request offers.
        name: String,
        /// Its arguments, as JSON text.
        arguments: String,
    },
}

/// A model whose vendor follows a [`Script`].
pub struct Fixture {
    model: Box<dyn Model>,
    request: ModelRequest,
    kept: Vec<Box<dyn Any>>,
}

impl Fixture {
    /// Its requests name no model.
    pub fn new(model: impl Model + 'static) -> Self {
        let request = ModelRequest::new(vec![Message::user("Hello")]);
        Self { model: Box::new(model), request, kept: Vec::new() }
    }

    /// Sets the model that each request names.
    #[must_use]
    pub fn model(mut self, name: impl Into<String>) -> Self {
        self.request.model = Some(name.into());
        self
    }

    /// Sets the text of every message, for a vendor that takes its script from there.
    #[must_use]
    pub fn prompt(mut self, text: impl Into<String>) -> Self {
        self.request.messages = vec![Message::user(text.into())];
        self
    }

    /// Keeps `guard`, such as a server, until the test is over.
    #[must_use]
    pub fn keeping(mut self, guard: impl Any) -> Self {
        self.kept.push(Box::new(guard));
        self
    }
}
