//! Waits for a key, an event or an answer, acts on it, and draws.

use std::time::{Duration, Instant};

use super::frame::TICK;
use super::input::{Input, Inputs};
use super::outgoing::BackgroundResult;
use super::state::{OpenSession, Repl};
use crate::Event;
use crate::cli::error::{CliError, Exit};
use crate::cli::signals::Signals;

/// Events that come within this of each other share a frame.
const FRAME: Duration = Duration::from_millis(10);
/// A frame whose write took longer than this was held up, and nobody saw it meanwhile.
const PROMPT_WRITE: Duration = Duration::from_millis(500);
/// A gateway has this long to answer before a key can end the wait.
const PROMPT_ANSWER: Duration = Duration::from_secs(2);

#[expect(clippy::large_enum_variant, reason = "there is only ever one")]
enum Step {
    Stop,
    KeyAnswers,
    Input(Input),
    Background(BackgroundResult),
    Event(Result<Event, CliError>),
}

impl Repl {
    pub(super) async fn run(&mut self, mut interrupts: Signals) -> Result<Exit, CliError> {
        let mut inputs = Inputs::read(self.screen.is_interactive());
        let mut draw_at = Some(Instant::now());
        while !self.is_leaving {
            if let Some(error) = self.left_waiting.take() {
                return Err(error);
            }
            let takes_input = self.screen.is_interactive() || self.is_ready_for_a_line();
            let answer_at = self.key_answers_at();
            let step = tokio::select! {
                biased;
                _ = interrupts.next() => match self.is_working() {
                    true => Step::Stop,
                    false => return Ok(Exit::Interrupted),
                },
                () = sleep_until(draw_at) => {
                    self.draw().await?;
                    draw_at = self.activity.as_ref().map(|_| Instant::now() + TICK);
                    continue;
                }
                input = inputs.next(), if takes_input => match input {
                    Some(input) => Step::Input(input),
                    None => break,
                },
                () = sleep_until(answer_at) => Step::KeyAnswers,
                Some(Ok(result)) = self.background.join_next() => Step::Background(result),
                event = next_event(&mut self.session) => Step::Event(event),
            };
            let is_typed = matches!(step, Step::Input(_));
            if let Err(error) = self.take_unless_given_up(step, &mut inputs).await {
                self.view.error(&error);
            }
            self.update_activity();
            // Keys that came together, as in a paste without brackets, share a frame too.
            let wait = if is_typed && inputs.is_empty() { Duration::ZERO } else { FRAME };
            let due = Instant::now() + wait;
            draw_at = Some(draw_at.map_or(due, |earlier| earlier.min(due)));
        }
        Ok(Exit::Success)
    }

    /// Keys wait while a step does, so those that stop or exit end its wait for a gateway.
    async fn take_unless_given_up(
        &mut self,
        step: Step,
        inputs: &mut Inputs,
    ) -> Result<(), CliError> {
        if !self.target.client.is_remote() || !self.screen.is_interactive() {
            return self.take(step).await;
        }
        let gateway = self.target.client.clone();
        let mut taken = std::pin::pin!(self.take(step));
        loop {
            let way_out = async {
                tokio::time::sleep(PROMPT_ANSWER).await;
                inputs.until_way_out().await;
            };
            tokio::select! {
                biased;
                outcome = &mut taken => return outcome,
                () = way_out => gateway.give_up(),
            }
        }
    }

    async fn take(&mut self, step: Step) -> Result<(), CliError> {
        match step {
            Step::Stop => self.stop(),
            Step::KeyAnswers => {
                self.last_key = None;
                self.answer_approval().await.map(drop)
            }
            Step::Input(input) => self.take_input(input).await,
            Step::Background(result) => self.on_background_result(result).await,
            Step::Event(event) => self.on_events(event).await,
        }
    }

    async fn draw(&mut self) -> Result<(), CliError> {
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
}

async fn next_event(session: &mut Option<OpenSession>) -> Result<Event, CliError> {
    match session {
        Some(session) => Ok(session.events.next().await?),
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
