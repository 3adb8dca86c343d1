//! Everything that the fake knows, and the life of its processes.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;
use tokio::sync::mpsc;

use super::Version;
use super::thread::Thread;
use super::wire::{Exit, Output, RpcRequest, Wire};

pub(super) struct World {
    pub version: Version,
    pub is_signed_in: bool,
    pub ignores_end_of_input: bool,
    pub refuses_to_die: bool,
    pub intercepted: Vec<String>,
    pub processes: Vec<Process>,
    pub threads: Vec<Thread>,
    pub threads_started: usize,
    pub current: Option<String>,
    pub received: Vec<RpcRequest>,
    pub unread: VecDeque<RpcRequest>,
    pub refusals: Vec<String>,
}

pub(super) struct Process {
    pub wire: Wire,
    /// The capabilities that the client declared, once it has.
    pub client: Option<Value>,
    /// The methods of its requests to the client, by id.
    pub asked: Vec<String>,
    /// The client's answers to those, by id.
    pub answers: HashMap<u64, Value>,
    pub exit: Option<Exit>,
    unfinished_line: Vec<u8>,
}

impl World {
    pub fn new(version: Version) -> Self {
        Self {
            version,
            is_signed_in: true,
            ignores_end_of_input: false,
            refuses_to_die: false,
            intercepted: Vec::new(),
            processes: Vec::new(),
            threads: Vec::new(),
            threads_started: 0,
            current: None,
            received: Vec::new(),
            unread: VecDeque::new(),
            refusals: Vec::new(),
        }
    }

    /// Starts a process, and gives its number.
    pub fn launch(&mut self, output: mpsc::UnboundedSender<Output>) -> usize {
        let number = self.processes.len();
        self.processes.push(Process {
            wire: Wire::new(number, output),
            client: None,
            asked: Vec::new(),
            answers: HashMap::new(),
            exit: None,
            unfinished_line: Vec::new(),
        });
        number
    }

    pub fn read_input(&mut self, process: usize, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let Process { exit: None, unfinished_line: line, .. } = &mut self.processes[process]
            else {
                return;
            };
            line.extend(piece);
            // Codex passes over a line that is not JSON.
            if line.ends_with(b"\n")
                && let Ok(frame) = serde_json::from_slice(&std::mem::take(line))
            {
                self.receive(process, frame);
            }
        }
    }

    pub fn end_input(&mut self, process: usize) {
        if !self.ignores_end_of_input && !self.refuses_to_die {
            self.end(process, Exit::default());
        }
    }

    pub fn end(&mut self, process: usize, exit: Exit) {
        let ended = &mut self.processes[process];
        if ended.exit.is_none() {
            ended.wire.send(Output::Exit(exit.clone()));
            ended.exit = Some(exit);
            self.threads_of(process).for_each(Thread::unload);
            self.threads.retain(|thread| thread.writer.is_some() || thread.is_stored());
        }
    }

    pub fn running(&self) -> usize {
        self.processes.iter().filter(|process| process.exit.is_none()).count()
    }

    pub fn newest_running(&self) -> Option<usize> {
        self.processes.iter().rposition(|process| process.exit.is_none())
    }

    pub fn threads_of(&mut self, process: usize) -> impl Iterator<Item = &mut Thread> {
        self.threads.iter_mut().filter(move |thread| thread.is_loaded_in(process))
    }

    pub fn current_thread(&mut self) -> Option<&mut Thread> {
        let id = self.current.as_ref()?;
        self.threads.iter_mut().find(|thread| thread.id == *id && thread.writer.is_some())
    }
}
