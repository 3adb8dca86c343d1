//! A library client of one session, which keeps a snapshot fresh from the events.

use std::time::Duration;

use turnkeep::{
    Delivery, Event, EventKind, Host, InputId, Interrupt, Mode, NewSession, NewTask, Prompt,
    Receipt, SessionId, Snapshot, StopOutcome, Subscription, TaskId, TaskResult, Turn,
};

/// Longer than any wait of the host's, so that a paused clock reaches those first.
const PATIENCE: Duration = Duration::from_secs(150);

pub struct Client {
    pub host: Host,
    pub session: SessionId,
    pub view: Snapshot,
    pub events: Subscription,
    pub seen: Vec<Event>,
}

pub fn id(text: &str) -> InputId {
    text.parse().unwrap()
}

impl Client {
    pub async fn new(host: Host) -> Self {
        Self::create(host, NewSession::new()).await
    }

    pub async fn create(host: Host, new: NewSession) -> Self {
        let (view, events) = host.create_session(new).await.unwrap();
        Self { host, session: view.session_id.clone(), view, events, seen: Vec::new() }
    }

    pub async fn open(host: Host, session: &SessionId) -> Self {
        let (view, events) = host.subscribe(session).await.unwrap();
        Self { host, session: session.clone(), view, events, seen: Vec::new() }
    }

    /// Sends a message whose text is its id.
    pub async fn send(&self, text: &str) -> Receipt {
        self.send_as(text, Mode::Steer).await
    }

    pub async fn send_as(&self, text: &str, mode: Mode) -> Receipt {
        let prompt = Prompt::new(text).input_id(id(text)).mode(mode);
        self.host.submit(&self.session, prompt).await.unwrap()
    }

    /// Begins a Stop, whose outcome can be awaited later.
    pub fn stop(&self) -> tokio::task::JoinHandle<StopOutcome> {
        let (host, session) = (self.host.clone(), self.session.clone());
        tokio::spawn(async move { host.interrupt(&session, Interrupt::new()).await.unwrap() })
    }

    pub async fn next(&mut self) -> EventKind {
        let event = tokio::time::timeout(PATIENCE, self.events.next()).await;
        let event = event.unwrap_or_else(|_| panic!("no event came: {}", self.states())).unwrap();
        self.view.apply(&event);
        self.seen.push(event.clone());
        event.kind
    }

    pub async fn until(&mut self, is_so: impl Fn(&Self) -> bool) {
        while !is_so(self) {
            self.next().await;
        }
    }

    pub async fn until_states(&mut self, states: &str) {
        self.until(|client| client.states() == states).await;
    }

    pub async fn until_text(&mut self, text: &str) {
        self.until(|client| client.view.messages.iter().any(|row| row.text.contains(text))).await;
    }

    pub async fn turn_end(&mut self) -> Turn {
        loop {
            if let EventKind::TurnComplete(turn) = self.next().await {
                return turn;
            }
        }
    }

    pub async fn start_task(&self, task: NewTask) -> TaskId {
        self.host.start_task(&self.session, task).await.unwrap()
    }

    pub async fn task_end(&mut self) -> TaskResult {
        loop {
            if let Some(result) = self.next().await.task_result() {
                return result.clone();
            }
        }
    }

    /// Sends `text`, and waits for its turn's end or its rejection.
    pub async fn ask(&mut self, text: &str) {
        self.send(text).await;
        while !matches!(self.next().await, EventKind::TurnComplete(_) | EventKind::InputRejected(_))
        {
        }
    }

    /// Each message's state, as `id=state`.
    pub fn states(&self) -> String {
        let state = |receipt: &Receipt| match &receipt.state {
            Delivery::Queued { waiting_for, .. } => format!("queued:{waiting_for:?}"),
            Delivery::Sent => "sent".to_owned(),
            Delivery::Accepted { .. } => "accepted".to_owned(),
            Delivery::Rejected { category, .. } => format!("rejected:{}", category.as_str()),
            Delivery::Unknown { .. } => "unknown".to_owned(),
        };
        let states = self.view.submissions.iter().map(|r| format!("{}={}", r.input_id, state(r)));
        states.collect::<Vec<_>>().join(" ")
    }

    pub fn rows(&self) -> Vec<String> {
        let rows = self.view.messages.iter();
        rows.map(|row| format!("{:?} {:?}: {}", row.kind, row.status, row.text)).collect()
    }

    pub fn notices(&self) -> Vec<&str> {
        let notices = self.seen.iter().filter_map(|event| match &event.kind {
            EventKind::TurnNotice { text, .. } => Some(text.as_str()),
            _ => None,
        });
        notices.collect()
    }

    pub fn last_failure(&self) -> String {
        self.view.last_failure.as_ref().unwrap().to_string()
    }
}
