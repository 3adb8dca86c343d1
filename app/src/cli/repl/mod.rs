//! Plain `turnkeep`: a chat in the terminal.
//!
//! Keys and events change the [`Repl`], and a frame is then drawn from it. Only `screen` writes to
//! the terminal, and nothing here knows more than a client of the gateway could.

mod asking;
mod commands;
mod editor;
mod events;
mod frame;
mod input;
mod keys;
mod lists;
mod main_loop;
mod markdown;
mod picker;
mod recall;
mod screen;
mod sending;
mod sessions;
mod slash;
mod text;
mod view;

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use tokio::signal::unix::SignalKind;
use tokio::task::JoinSet;

use self::asking::Asking;
use self::editor::Editor;
use self::picker::Picker;
use self::recall::Recall;
use self::screen::{Frame, Screen};
use self::sending::{Errand, Returned, Work};
use self::view::View;
use super::args::{Options, SessionArgs};
use super::client::Feed;
use super::home::Home;
use super::plan::{Plan, Source, Wish};
use super::problem::{Exit, Problem};
use super::signals::Signals;
use crate::{
    Delivery, ExecutionId, InputId, Mode, RequestId, RowId, SessionId, Snapshot, TurnId, TurnStatus,
};

struct Repl {
    home: Home,
    options: Options,
    plan: Plan,
    /// A session is created with its first input, so that merely starting leaves none behind.
    session: Option<Session>,
    /// The last whole row of a session that was lost, after which its drawing goes on.
    drawn_up_to: Option<RowId>,
    /// This process's sessions that were left. Their commands run on, and keep them locked.
    visited: HashMap<SessionId, Plan>,
    screen: Screen,
    view: View,
    editor: Editor,
    recall: Recall,
    picker: Option<Picker>,
    asking: Option<Asking>,
    errands: JoinSet<Errand>,
    outbox: Outbox,
    activity: Option<Activity>,
    /// A line under the editor, until the next key.
    tip: Option<String>,
    /// Where `/jobs more` goes on.
    paging: Option<(ExecutionId, u64)>,
    is_leaving: bool,
}

struct Session {
    state: Snapshot,
    events: Feed,
    /// A request was answered, and the event that starts its work has not come yet.
    expects_work: bool,
}

/// What was submitted here, on its way out or back.
#[derive(Default)]
struct Outbox {
    /// Waits for a model to be named.
    held: Vec<(String, Mode)>,
    /// Not yet settled.
    sent: HashSet<InputId>,
    /// The turns and tasks that it went into.
    begun: HashSet<TurnId>,
    /// A send that got no receipt. The same text goes under the same id, and so at most once.
    unanswered: Option<(String, Mode, InputId)>,
    /// The same for a shell command or a side task.
    unanswered_work: Option<(Work, RequestId)>,
    /// Goes back to the editor with the next frame.
    returned: Vec<Returned>,
}

struct Activity {
    since: Instant,
    notice: Option<String>,
}

pub(super) async fn repl(
    home: Home,
    args: &SessionArgs,
    options: Options,
) -> Result<Exit, Problem> {
    let options = Options { allows_demo: true, ..options };
    let wish = Wish { source: Source::Repl, session: args, input_id: None };
    let mut plan = Plan::make(&home, &wish, &options).await?;
    let opened = match plan.existing {
        Some(_) => Some(plan.open().await?),
        None => None,
    };
    let interrupts = Signals::catch(&[SignalKind::interrupt()])?;
    let mut endings =
        Signals::catch(&[SignalKind::terminate(), SignalKind::hangup(), SignalKind::quit()])?;
    let screen = Screen::open()?;
    let trial = plan.trial.take();
    let mut repl = Repl {
        view: View::new(screen.width),
        recall: Recall::new(home.state.join("input-history.jsonl")),
        home,
        options,
        plan,
        session: None,
        drawn_up_to: None,
        visited: HashMap::new(),
        screen,
        editor: Editor::default(),
        picker: None,
        asking: None,
        errands: JoinSet::new(),
        outbox: Outbox::default(),
        activity: None,
        tip: None,
        paging: None,
        is_leaving: false,
    };
    repl.greet();
    if let Some(opened) = opened {
        repl.enter(opened);
    }
    repl.plan.client.sweep_history();
    // Beside the whole loop, so that no request that hangs can keep the terminal raw.
    let ran = tokio::select! {
        ran = repl.run(interrupts) => ran,
        _ = endings.next() => Ok(Exit::Interrupted),
    };
    let leave = async {
        repl.leave().await;
        if let Some(trial) = trial
            && let Some(note) = trial.conclude().await
        {
            repl.view.say(text::DIM, note);
        }
    };
    tokio::select! {
        () = leave => {}
        _ = endings.next() => {}
    }
    let drawn = repl.screen.draw(repl.view.take_settled(), Frame::default()).await;
    ran.and_then(|exit| drawn.map(|()| exit))
}

impl Repl {
    /// Whether there is anything for Esc to stop.
    fn is_working(&self) -> bool {
        !self.outbox.held.is_empty()
            || self.session.as_ref().is_some_and(|Session { state, expects_work, .. }| {
                *expects_work
                    || state.running
                    || state.submissions.iter().any(|r| matches!(r.state, Delivery::Queued { .. }))
                    || state
                        .executions
                        .iter()
                        .any(|c| !c.background && c.row_id.is_none() && c.task_id.is_none())
            })
    }

    /// Piped lines take turns, so that a script's outcome does not depend on timing.
    fn is_ready_for_a_line(&self) -> bool {
        let mut tasks = self.session.iter().flat_map(|session| &session.state.tasks);
        !self.is_working()
            && self.errands.is_empty()
            && tasks.all(|task| task.status != TurnStatus::Running)
    }

    fn note_activity(&mut self) {
        if self.is_working() {
            self.activity.get_or_insert_with(|| Activity { since: Instant::now(), notice: None });
        } else {
            self.activity = None;
        }
    }
}
