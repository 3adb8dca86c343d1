//! Approvals and questions, asked on the terminal. Without one, they get no answer.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::termios::{QueueSelector, tcflush};
use tokio::task::{JoinHandle, spawn_blocking};

use crate::cli::show::prefixed;
use crate::cli::terminal::approvals::{
    declined_subject, draw, draw_question, is_refusal_with_words, read_answer, read_choice,
};
use crate::cli::terminal::exact::exact_line;
use crate::cli::terminal::print_stderr;
use crate::{Approval, ApprovalKind, Choice, Decider, Decision, Question, Settlement};

const DENY: Decision = Decision::Choice(Choice::Deny);

#[derive(Default)]
pub(super) struct Approver {
    waiting: VecDeque<Approval>,
    asking: Option<PendingAnswer>,
}

/// What a person answered.
pub(super) struct Answer {
    pub decision: Decision,
    /// What they said with it, for the model.
    pub words: Option<String>,
}

struct PendingAnswer {
    approval: Approval,
    answer: JoinHandle<Option<Answer>>,
    /// Closing this takes the question back.
    still_wanted: Option<UnixStream>,
}

/// The terminal, for as long as a question is wanted.
struct Dialogue {
    terminal: File,
    withdrawn: UnixStream,
}

impl From<Decision> for Answer {
    fn from(decision: Decision) -> Self {
        Self { decision, words: None }
    }
}

impl Approver {
    /// Whether a question is on the terminal.
    pub fn is_asking(&self) -> bool {
        self.asking.as_ref().is_some_and(|asking| asking.still_wanted.is_some())
    }

    pub fn add(&mut self, approval: Approval) {
        if !self.waiting.contains(&approval) {
            self.waiting.push_back(approval);
        }
    }

    pub fn settled(&mut self, approval: &Approval, answer: &Settlement) {
        self.waiting.retain(|waiting| waiting.approval_id != approval.approval_id);
        if let Some(asking) = self
            .asking
            .as_mut()
            .filter(|asking| asking.approval.approval_id == approval.approval_id)
        {
            asking.still_wanted = None;
        }
        if answer.decision == DENY && answer.by != Decider::Closed {
            print_stderr(&prefixed("declined: ", &declined_subject(approval)));
        }
    }

    /// The next answer, whenever there is one, or `None` for it if there is nobody to ask.
    /// Dropping the future loses nothing.
    pub async fn next_answer(&mut self) -> (Approval, Option<Answer>) {
        let asking = match (&mut self.asking, self.waiting.front()) {
            (Some(asking), _) => asking,
            (None, None) => return std::future::pending().await,
            (asking, Some(approval)) => {
                let (approval, asked) = (approval.clone(), approval.clone());
                let (still_wanted, withdrawn) = UnixStream::pair().ok().unzip();
                let ask =
                    move || Some(Dialogue::open(withdrawn?)?.ask(&asked).unwrap_or(DENY.into()));
                let answer = spawn_blocking(ask);
                asking.insert(PendingAnswer { approval, answer, still_wanted })
            }
        };
        let answer =
            (asking.approval.clone(), (&mut asking.answer).await.unwrap_or(Some(DENY.into())));
        self.asking = None;
        self.waiting.retain(|waiting| waiting.approval_id != answer.0.approval_id);
        answer
    }
}

pub(super) fn terminal() -> Option<File> {
    // Stdin may be the prompt's pipe. With stderr redirected too, this is a script.
    if !io::stderr().is_terminal() {
        return None;
    }
    File::options().read(true).write(true).open("/dev/tty").ok()
}

impl Dialogue {
    fn open(withdrawn: UnixStream) -> Option<Self> {
        Some(Self { terminal: terminal()?, withdrawn })
    }

    fn ask(&self, approval: &Approval) -> io::Result<Answer> {
        let mut terminal = &self.terminal;
        draw(approval).iter().try_for_each(|(_, line)| writeln!(terminal, "{line}"))?;
        if approval.kind == ApprovalKind::Question {
            let answer =
                |question: &Question| Ok((question.id.clone(), vec![self.answer(question)?]));
            let answers: io::Result<BTreeMap<_, _>> =
                approval.questions.iter().map(answer).collect();
            return Ok(Decision::Answers(answers?).into());
        }
        let can_grant = approval.choices.contains(&Choice::Session);
        let choices = match &approval.tool {
            _ if !can_grant => "[y]es, [N]o".to_owned(),
            Some(tool) => {
                format!("[y]es, [s] for every `{}` in this session, [N]o", exact_line(tool))
            }
            None => "[y]es, [s] for this session, [N]o".to_owned(),
        };
        let typed = self.read_line(&format!("Allow? {choices}: "))?;
        let choice = read_choice(&typed).filter(|choice| approval.choices.contains(choice));
        Ok(Answer {
            decision: choice.map_or(DENY, Decision::Choice),
            words: is_refusal_with_words(&typed).then_some(typed),
        })
    }

    fn answer(&self, question: &Question) -> io::Result<String> {
        let mut terminal = &self.terminal;
        let (text, options) = draw_question(question);
        [text].iter().chain(&options).try_for_each(|line| writeln!(terminal, "{line}"))?;
        Ok(read_answer(question, self.read_line("Answer: ")?))
    }

    fn read_line(&self, prompt: &str) -> io::Result<String> {
        let mut terminal = &self.terminal;
        // Keys typed before the question appeared are no answer to it.
        tcflush(terminal, QueueSelector::IFlush)?;
        terminal.write_all(prompt.as_bytes())?;
        let mut ready =
            [PollFd::new(terminal, PollFlags::IN), PollFd::new(&self.withdrawn, PollFlags::IN)];
        retry_on_intr(|| poll(&mut ready, None))?;
        let [_, withdrawn] = ready;
        if !withdrawn.revents().is_empty() {
            writeln!(terminal, "(no longer needed)")?;
            return Err(io::ErrorKind::Interrupted.into());
        }
        let mut line = String::new();
        match BufReader::new(terminal).read_line(&mut line)? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(line.trim().to_owned()),
        }
    }
}
