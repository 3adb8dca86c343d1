//! Approvals and questions, asked on the terminal. Without one, they are declined.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};

use rustix::termios::{QueueSelector, tcflush};
use tokio::task::{JoinHandle, spawn_blocking};

use crate::cli::show::prefixed;
use crate::cli::terminal::{exact, note};
use crate::{Approval, ApprovalId, ApprovalKind, Choice, Decider, Decision, Question, Settlement};

const DENY: Decision = Decision::Choice(Choice::Deny);

#[derive(Default)]
pub(super) struct Approver {
    waiting: VecDeque<Approval>,
    asking: Option<(ApprovalId, JoinHandle<Decision>)>,
}

impl Approver {
    pub fn add(&mut self, approval: Approval) {
        self.waiting.push_back(approval);
    }

    pub fn settled(&mut self, approval: &Approval, answer: &Settlement) {
        self.waiting.retain(|waiting| waiting.approval_id != approval.approval_id);
        if answer.decision == DENY && answer.by != Decider::Closed {
            let is_command = approval.kind == ApprovalKind::Command;
            let what = if is_command { &approval.detail } else { &approval.summary };
            note(&prefixed("declined: ", &exact(what)));
        }
    }

    /// The next answer, whenever there is one. Dropping the future loses nothing.
    pub async fn next_answer(&mut self) -> (ApprovalId, Decision) {
        let (id, asking) = match (&mut self.asking, self.waiting.front()) {
            (Some(asking), _) => asking,
            (None, None) => return std::future::pending().await,
            (asking, Some(approval)) => {
                let (id, approval) = (approval.approval_id.clone(), approval.clone());
                asking.insert((id, spawn_blocking(move || ask(&approval).unwrap_or(DENY))))
            }
        };
        let answer = (id.clone(), asking.await.unwrap_or(DENY));
        self.asking = None;
        self.waiting.retain(|waiting| waiting.approval_id != answer.0);
        answer
    }
}

fn ask(approval: &Approval) -> io::Result<Decision> {
    // Stdin may be the prompt's pipe. With stderr redirected too, this is a script.
    if !io::stderr().is_terminal() {
        return Ok(DENY);
    }
    let mut terminal = File::options().read(true).write(true).open("/dev/tty")?;
    writeln!(terminal, "{}", exact(&approval.summary))?;
    if approval.kind == ApprovalKind::Question {
        let answer =
            |question: &Question| Ok((question.id.clone(), vec![answer(&terminal, question)?]));
        let answers: io::Result<BTreeMap<_, _>> = approval.questions.iter().map(answer).collect();
        return answers.map(Decision::Answers);
    }
    writeln!(terminal, "{}", prefixed("  ", &exact(&approval.detail)))?;
    if let Some(cwd) = &approval.cwd {
        writeln!(terminal, "in {}", exact(cwd.as_str()))?;
    }
    let can_grant = approval.choices.contains(&Choice::Session);
    let choices = if can_grant { "[y]es, [s] for this session, [N]o" } else { "[y]es, [N]o" };
    let choice = match read_line(&terminal, &format!("Allow? {choices}: "))?.to_lowercase().as_str()
    {
        "y" | "yes" => Choice::Once,
        "s" | "session" if can_grant => Choice::Session,
        _ => Choice::Deny,
    };
    Ok(Decision::Choice(choice))
}

fn answer(mut terminal: &File, question: &Question) -> io::Result<String> {
    writeln!(terminal, "{}", exact(&question.text))?;
    for (number, option) in (1..).zip(&question.options) {
        writeln!(terminal, "  {number}. {}", exact(option))?;
    }
    let typed = read_line(terminal, "Answer: ")?;
    let option = typed.parse::<usize>().ok().and_then(|n| question.options.get(n.checked_sub(1)?));
    Ok(option.cloned().unwrap_or(typed))
}

fn read_line(mut terminal: &File, prompt: &str) -> io::Result<String> {
    // Keys typed before the question appeared are no answer to it.
    tcflush(terminal, QueueSelector::IFlush)?;
    terminal.write_all(prompt.as_bytes())?;
    let mut line = String::new();
    match BufReader::new(terminal).read_line(&mut line)? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(line.trim().to_owned()),
    }
}
