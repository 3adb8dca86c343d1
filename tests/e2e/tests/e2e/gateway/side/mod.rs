//! Side agents, with the model's recorded requests as evidence.

mod agents;
mod preview;
mod tasks;

use serde_json::{Value, json};

use crate::support::session::Session;

const URL: &str = "http://orchard.invalid:5173/orchard";

/// One kind of side task.
struct Kind {
    method: &'static str,
    prefix: &'static str,
    event: &'static str,
    /// Its one required parameter, and a value for it.
    param: (&'static str, &'static str),
}

const BACKGROUND: Kind = Kind {
    method: "prompt.background",
    prefix: "bg_",
    event: "background.complete",
    param: ("text", "Count the plums"),
};
const BTW: Kind = Kind {
    method: "prompt.btw",
    prefix: "btw_",
    event: "btw.complete",
    param: ("text", "Which tree was it?"),
};
const PREVIEW: Kind = Kind {
    method: "preview.restart",
    prefix: "preview_",
    event: "preview.restart.complete",
    param: ("url", URL),
};
const KINDS: [Kind; 3] = [BACKGROUND, BTW, PREVIEW];

impl Kind {
    /// Its required parameter, and then `more`.
    fn params(&self, more: Value) -> Value {
        let mut params = json!({self.param.0: self.param.1});
        params.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        params
    }

    #[track_caller]
    fn start(&self, session: &mut Session) -> Value {
        session.call(self.method, self.params(json!({})))["task_id"].take()
    }

    /// Starts a task, and gives the payload of its end.
    #[track_caller]
    fn run(&self, session: &mut Session) -> Value {
        let task = self.start(session);
        let end = session.until(self.event);
        assert_eq!(end["task_id"], task);
        end
    }
}
