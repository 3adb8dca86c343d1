//! Plain `turnkeep`: a chat in the terminal.
//!
//! Keys and events change the [`Repl`], and a frame is then drawn from it. Only `screen` writes to
//! the terminal, and nothing here knows more than a client of the gateway could.

mod agent_commands;
mod asking;
mod attaching;
mod branching;
mod commands;
mod editor;
mod events;
mod exchange;
mod frame;
mod input;
mod keys;
mod lists;
mod main_loop;
mod markdown;
mod open_approval;
mod outgoing;
mod picker;
mod recall;
mod screen;
mod sending;
mod sessions;
mod slash;
mod state;
mod text;
mod tools;
mod view;

use std::collections::HashMap;

use tokio::signal::unix::SignalKind;
use tokio::task::JoinSet;

use self::editor::Editor;
use self::outgoing::Submitted;
use self::recall::Recall;
use self::screen::{Frame, Screen};
use self::state::Repl;
use self::view::View;
use super::args::{Options, SessionArgs};
use super::error::{CliError, Exit};
use super::signals::Signals;
use super::target::{ClientKind, SessionSelector, SessionTarget};
use crate::compose::Storage;

pub(super) async fn repl(
    storage: Storage,
    args: &SessionArgs,
    options: Options,
) -> Result<Exit, CliError> {
    let options = Options { allows_demo: true, ..options };
    let selector =
        SessionSelector { client: ClientKind::Repl, session: args, input_id: None, retries: false };
    let mut target = SessionTarget::resolve(&storage, &selector, &options).await?;
    let opened = match target.existing {
        Some(_) => Some(target.open().await?),
        None => None,
    };
    let interrupts = Signals::catch(&[SignalKind::interrupt()])?;
    let mut endings =
        Signals::catch(&[SignalKind::terminate(), SignalKind::hangup(), SignalKind::quit()])?;
    let screen = Screen::open()?;
    let rollback = target.rollback.take();
    let mut repl = Repl {
        view: View::new(screen.width),
        recall: Recall::new(storage.home.state.join("input-history.jsonl")),
        storage,
        options,
        target,
        session: None,
        drawn_up_to: None,
        visited: HashMap::new(),
        screen,
        editor: Editor::default(),
        picker: None,
        asking: None,
        has_offered_auto: false,
        background: JoinSet::new(),
        submitted: Submitted::default(),
        activity: None,
        tip: None,
        last_key: None,
        paging: None,
        is_leaving: false,
        left_waiting: None,
    };
    repl.greet();
    if let Some(opened) = opened {
        repl.enter(opened);
    }
    repl.target.sweep_history();
    // Beside the whole loop, so that no request that hangs can keep the terminal raw.
    let ran = tokio::select! {
        ran = repl.run(interrupts) => ran,
        _ = endings.next() => Ok(Exit::Interrupted),
    };
    let is_by_choice = endings.last().is_none();
    let leave = async {
        repl.leave(is_by_choice).await;
        if let Some(rollback) = rollback
            && let Some(remark) = rollback.conclude().await
        {
            repl.view.say(text::DIM, remark);
        }
    };
    tokio::select! {
        () = leave => {}
        _ = endings.next() => {}
    }
    let drawn = repl.screen.draw(repl.view.take_settled(), Frame::default()).await;
    ran.and_then(|exit| drawn.map(|()| exit))
}
