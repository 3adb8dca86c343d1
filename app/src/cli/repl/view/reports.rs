//! What the host has to say: how things ended, and what it wants approved.

use std::time::Duration;

use super::state::{Speaker, View};
use crate::cli::error::CliError;
use crate::cli::repl::markdown::Markdown;
use crate::cli::repl::text::{BOLD, CYAN, DIM, GREEN, Line, PLAIN, RED, Style, YELLOW};
use crate::cli::terminal::approvals::{Part, declined_subject, draw, draw_question};
use crate::cli::usage::Totals;
use crate::{
    Approval, ApprovalKind, Category, Choice, Decider, Decision, Failure, FailureReason, Question,
    Settlement, Task, Turn, TurnStatus,
};

pub(in crate::cli::repl) fn seconds(time: Duration) -> String {
    match time.as_secs() {
        0..60 => format!("{:.1}s", time.as_secs_f64()),
        whole => format!("{}m {:02}s", whole / 60, whole % 60),
    }
}

pub(super) fn style_of(part: Part) -> Style {
    match part {
        Part::Summary => YELLOW | BOLD,
        Part::Warning => YELLOW,
        Part::Folder => DIM,
        Part::Detail => PLAIN,
        Part::Added => GREEN,
        Part::Removed => RED,
    }
}

impl View {
    pub fn error(&mut self, error: &CliError) {
        self.part();
        self.explain(error);
    }

    pub fn end_turn(&mut self, turn: &Turn, time: Option<Duration>, provider: &str) {
        let is_cut = turn.status == TurnStatus::Interrupted;
        if let Some(failure) = turn.failure.as_ref().filter(|_| !is_cut) {
            self.part();
            self.failure(failure, provider);
        }
        let is_complete = turn.status == TurnStatus::Complete;
        let status = (!is_complete).then(|| turn.status.as_str().to_owned());
        let cut = turn
            .failure
            .as_ref()
            .filter(|_| is_cut)
            .map(|it| format!("{} · /continue goes on", it.reason));
        let totals = Totals::of([turn]);
        let tokens = totals.tokens().map(|tokens| format!("tokens: {tokens}"));
        let context = totals.context().map(|share| format!("context: {share}"));
        let cost = totals.cost.map(|cost| cost.to_string());
        let parts: Vec<String> =
            [status, cut, time.map(seconds), tokens, context, cost].into_iter().flatten().collect();
        self.add(if is_complete { DIM } else { YELLOW }, &parts.join(" · "));
    }

    pub fn rejected(
        &mut self,
        text: &str,
        category: Category,
        failure: Option<&Failure>,
        provider: &str,
    ) {
        let explained = self.last_failure.take();
        self.prompt(text);
        self.last_failure = explained.filter(|_| category == Category::StartFailed);
        self.add(YELLOW, &format!("not delivered ({})", category.as_str()));
        if let Some(failure) = failure {
            self.failure(failure, provider);
        }
    }

    pub fn task_result(&mut self, task: &Task, provider: &str) {
        let heading = Line::new(CYAN | BOLD, &format!("{} ", task.task_id)).and(DIM, &task.prompt);
        let (mut lines, mut markdown) = (vec![heading.clipped(self.width)], Markdown::new(PLAIN));
        let mut text = Vec::new();
        markdown.push(&task.text, self.width.saturating_sub(2), &mut text);
        markdown.finish(self.width.saturating_sub(2), &mut text);
        for line in text {
            let mut barred = Line::new(CYAN, "┃ ");
            barred.append(&line);
            lines.push(barred);
        }
        self.part();
        self.print(lines);
        self.last_failure = None;
        match (&task.failure, task.status) {
            (Some(failure), _) => self.failure(failure, provider),
            (None, TurnStatus::Complete) => {}
            (None, status) => self.add(YELLOW, status.as_str()),
        }
    }

    /// It goes into the scrollback, so that no length can push part of it out of reach.
    pub fn approval(&mut self, approval: &Approval) {
        self.settle_streams();
        self.part();
        for (part, line) in draw(approval) {
            match part {
                Part::Summary | Part::Warning => self.add(style_of(part), &line),
                _ => self.print([Line::new(style_of(part), &line)]),
            }
        }
        self.shown_diffs
            .extend(approval.row_id.filter(|_| approval.kind == ApprovalKind::FileChange));
        self.speaker = Some(Speaker::Approval);
    }

    /// Whether nothing has been printed since the approval.
    pub fn ends_with_approval(&self) -> bool {
        self.speaker == Some(Speaker::Approval)
    }

    pub fn question(&mut self, question: &Question) {
        let (text, options) = draw_question(question);
        self.add(BOLD, &text);
        options.iter().for_each(|option| self.add_line(&Line::new(PLAIN, option), 5));
    }

    /// One that was never shown is mentioned only if something was declined.
    pub fn settled(&mut self, approval: &Approval, answer: &Settlement, was_shown: bool) {
        let outcome = match (&answer.decision, answer.by) {
            (_, Decider::Closed) => "no longer needed".to_owned(),
            (Decision::Choice(Choice::Once), _) => "allowed".to_owned(),
            (Decision::Choice(Choice::Session), _) => "allowed for this session".to_owned(),
            (Decision::Answers(answers), _) => {
                format!(
                    "answered: {}",
                    answers.values().flatten().cloned().collect::<Vec<String>>().join("; ")
                )
            }
            _ if was_shown => "declined".to_owned(),
            _ => return self.say(YELLOW, &format!("declined: {}", declined_subject(approval))),
        };
        if was_shown {
            self.add(DIM, &outcome);
        }
    }

    fn failure(&mut self, failure: &Failure, provider: &str) {
        if self.last_failure.replace(failure.clone()).as_ref() == Some(failure) {
            return;
        }
        let error = CliError::from(failure.clone()).with_provider(provider);
        self.explain(&match failure.reason {
            FailureReason::StreamCut => {
                error.with_hint("what had arrived is kept; send a message to go on")
            }
            FailureReason::ModelNotFound => error.with_hint("choose another with /model"),
            FailureReason::ContextOverflow => {
                error.with_hint("shorten the message, or try /compact or /clear")
            }
            FailureReason::HostRestarted => error.with_hint("send it again"),
            _ => error,
        });
    }

    fn explain(&mut self, error: &CliError) {
        self.add(RED, &format!("error: {}", error.headline()));
        if let Some(hint) = &error.hint {
            self.add(PLAIN, &format!("hint: {hint}"));
        }
    }
}
