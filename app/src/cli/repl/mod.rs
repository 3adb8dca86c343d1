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
use std::time::{Duration, Instant};

use tokio::signal::unix::SignalKind;
use tokio::task::JoinSet;

use self::asking::Asking;
use self::editor::Editor;
use self::picker::Picker;
use self::recall::Recall;
use self::screen::{Frame, Screen};
use self::sending::{Errand, Returned};
use self::view::View;
use super::args::{Options, SessionArgs};
use super::client::Feed;
use super::home::Home;
use super::plan::{Plan, Source, Wish};
use super::problem::{Exit, Problem};
use super::signals::Signals;
use crate::{
    Delivery, Event, ExecutionId, InputId, Mode, RowId, SessionId, Snapshot, TurnId, TurnStatus,
};

/// Events that come within this of each other share a frame.
const FRAME: Duration = Duration::from_millis(10);
const TICK: Duration = Duration::from_millis(125);
/// A frame whose write took longer than this was held up, and nobody saw it meanwhile.
const PROMPT_WRITE: Duration = Duration::from_millis(500);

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
    let plan = Plan::make(&home, &wish, &options).await?;
    let opened = match plan.existing {
        Some(_) => Some(plan.open().await?),
        None => None,
    };
    let interrupts = Signals::catch(&[SignalKind::interrupt()])?;
    let mut endings =
        Signals::catch(&[SignalKind::terminate(), SignalKind::hangup(), SignalKind::quit()])?;
    let screen = Screen::open()?;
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
    tokio::select! {
        () = repl.leave() => {}
        _ = endings.next() => {}
    }
    let drawn = repl.screen.draw(repl.view.take_settled(), Frame::default()).await;
    ran.and_then(|exit| drawn.map(|()| exit))
}

impl Repl {
    async fn run(&mut self, mut interrupts: Signals) -> Result<Exit, Problem> {
        let mut inputs = input::read(self.screen.is_interactive());
        let mut draw_at = Some(Instant::now());
        while !self.is_leaving {
            let takes_input = self.screen.is_interactive() || self.is_ready_for_a_line();
            let (outcome, wait) = tokio::select! {
                biased;
                _ = interrupts.next() => match self.is_working() {
                    true => (self.stop(), FRAME),
                    false => return Ok(Exit::Interrupted),
                },
                () = sleep_until(draw_at) => {
                    self.draw().await?;
                    draw_at = self.activity.as_ref().map(|_| Instant::now() + TICK);
                    continue;
                }
                input = inputs.recv(), if takes_input => {
                    let Some(input) = input else { break };
                    // Keys that came together, as in a paste without brackets, share a frame too.
                    (self.take_input(input).await, if inputs.is_empty() { Duration::ZERO } else { FRAME })
                }
                Some(Ok(errand)) = self.errands.join_next() => (self.finish_errand(errand).await, FRAME),
                event = next_event(&mut self.session) => (self.hear_all(event).await, FRAME),
            };
            if let Err(problem) = outcome {
                self.view.problem(&problem);
            }
            self.note_activity();
            let due = Instant::now() + wait;
            draw_at = Some(draw_at.map_or(due, |earlier| earlier.min(due)));
        }
        Ok(Exit::Success)
    }

    async fn draw(&mut self) -> Result<(), Problem> {
        self.return_text();
        let is_newly_asked = self.show_next_approval();
        let frame = self.frame();
        let began = Instant::now();
        self.screen.draw(self.view.take_settled(), frame).await?;
        if let Some(asking) = self.asking.as_mut().filter(|_| is_newly_asked) {
            asking.shown_at = Some(began + began.elapsed().saturating_sub(PROMPT_WRITE));
        }
        Ok(())
    }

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

async fn next_event(session: &mut Option<Session>) -> Result<Event, Problem> {
    match session {
        Some(session) => session.events.next().await,
        None => std::future::pending().await,
    }
}

async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        // A timer would round a deadline that has come up to its next tick.
        Some(deadline) if deadline <= Instant::now() => {}
        Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}
