//! The steps by which a test moves the fake.

use serde_json::{Value, json};

use super::thread::{Item, Thread};
use super::wire::{Exit, Output, Wire};
use super::{Asked, FakeCodex, fail_test};

/// Steps act on the current thread: the one that was last started, resumed or answered for.
impl FakeCodex {
    /// Opens the turn or the compaction that was answered or, without one, a turn unasked.
    #[track_caller]
    pub fn open(&self) {
        self.step(Thread::open);
    }

    /// Puts the message that was taken under `client_id` into the conversation, and says so.
    #[track_caller]
    pub fn echo(&self, client_id: &str) {
        self.step(|thread| thread.echo(client_id));
    }

    /// Streams more of a reply. Its item completes when another begins or the turn completes.
    #[track_caller]
    pub fn stream(&self, text: &str) {
        self.step(|thread| thread.stream_reply(text));
    }

    /// Streams more reasoning.
    #[track_caller]
    pub fn think(&self, text: &str) {
        self.step(|thread| thread.stream_reasoning(text));
    }

    /// Begins and completes any item, such as `{"type": "contextCompaction"}`. It is given an id.
    #[track_caller]
    pub fn item(&self, item: Value) {
        self.step(|thread| thread.begin_item(item).map(|item| thread.complete_item(item)));
    }

    /// Begins a command that needs no approval.
    #[track_caller]
    pub fn run(&self, command: &str) {
        self.step(|thread| thread.begin_command(command).map(|it| thread.live.commands.push(it)));
    }

    /// Ends the latest running command, even if its turn is over.
    #[track_caller]
    pub fn end_command(&self, output: &str, exit_code: i32) {
        self.step(|thread| thread.end_command(output, exit_code));
    }

    /// Reports the tokens of one request to the model, and the thread's new total.
    #[track_caller]
    pub fn use_tokens(&self, input: u64, output: u64) {
        self.step(|thread| {
            thread.tokens = (thread.tokens.0 + input, thread.tokens.1 + output);
            thread.report_usage((input, output));
            Ok(())
        });
    }

    /// Says that it is retrying the model because of `cause`. A streaming item never completes.
    #[track_caller]
    pub fn retry(&self, cause: &str) {
        let error = json!({
            "message": "Reconnecting... 1/5",
            "codexErrorInfo": {"responseStreamDisconnected": {"httpStatusCode": null}},
            "additionalDetails": cause,
        });
        self.step(|thread| {
            thread.live.unfinished = None;
            thread.notify("error", json!({"error": error, "willRetry": true}));
            Ok(())
        });
    }

    /// Says that the thread is idle, without ending its turn.
    #[track_caller]
    pub fn idle(&self) {
        self.step(|thread| thread.open_turn().map(|_| thread.set_status("idle")));
    }

    /// Ends the turn normally. A message that was not echoed can still be, late.
    #[track_caller]
    pub fn complete(&self) {
        self.step(Thread::complete);
    }

    /// Fails the turn, with `info` as its `codexErrorInfo`.
    ///
    /// An open turn first echoes what waits, except for its opener on 0.147.0. One that has not
    /// opened sends nothing but the error.
    #[track_caller]
    pub fn fail(&self, message: &str, info: Value) {
        let error = json!({"message": message, "codexErrorInfo": info, "additionalDetails": null});
        self.step(|thread| thread.fail(error));
    }

    /// Asks to run `command`. If that is accepted, it runs until [`end_command`](Self::end_command).
    #[track_caller]
    pub fn ask_to_run(&self, command: &str) -> Asked {
        let item = self.step(|thread| thread.begin_command(command));
        let params = json!({
            "itemId": item.body["id"],
            "command": command,
            "cwd": item.body["cwd"],
            "reason": null,
            "environmentId": "local",
            "startedAtMs": 0,
            "availableDecisions": ["accept", "cancel"],
        });
        self.request("item/commandExecution/requestApproval", params, Some(item))
    }

    /// Asks to change a file. As with Codex, only the item before the request has the diff.
    #[track_caller]
    pub fn ask_to_change(&self, path: &str, diff: &str) -> Asked {
        let changes = json!([{"path": path, "kind": {"type": "update"}, "diff": diff}]);
        let item = json!({"type": "fileChange", "changes": changes, "status": "inProgress"});
        let item = self.step(|thread| thread.begin_item(item));
        let params =
            json!({"itemId": item.body["id"], "reason": null, "grantRoot": null, "startedAtMs": 0});
        self.request("item/fileChange/requestApproval", params, Some(item))
    }

    /// Makes any request. `threadId` and `turnId` are filled in where `params` lacks them.
    #[track_caller]
    pub fn ask(&self, method: &str, params: Value) -> Asked {
        self.request(method, params, None)
    }

    /// Sends any notification, filled in likewise. It changes nothing in the fake.
    #[track_caller]
    pub fn notify(&self, method: &str, params: Value) {
        self.step(|thread| {
            thread.notify(method, params);
            Ok(())
        });
    }

    /// Has the newest running process print exactly `bytes`: a raw frame, part of one, or garbage.
    #[track_caller]
    pub fn print(&self, bytes: impl Into<Vec<u8>>) {
        let process = self.newest_running();
        self.0.borrow().processes[process].wire.send(Output::Stdout(bytes.into()));
    }

    /// Loses all further notifications about the thread, until another process resumes it.
    #[track_caller]
    #[doc(hidden)]
    pub fn mute(&self) {
        self.step(|thread| {
            thread.writer = thread.writer.take().map(Wire::disconnected);
            Ok(())
        });
    }

    /// Ends the newest running process, with `stderr` as its last words.
    #[track_caller]
    pub fn exit(&self, status: u8, stderr: &str) {
        let process = self.newest_running();
        self.change(|world| world.end(process, Exit { status, stderr: stderr.to_owned() }));
    }

    #[track_caller]
    fn newest_running(&self) -> usize {
        let Some(process) = self.0.borrow().newest_running() else {
            fail_test("no process is running")
        };
        process
    }

    /// Ids count from 0 in each process, so they overlap the client's.
    #[track_caller]
    fn request(&self, method: &str, params: Value, item: Option<Item>) -> Asked {
        let wire = self.step(|thread| thread.writer.clone().ok_or("no thread is loaded"));
        let id = self.change(|world| {
            let asked = &mut world.processes[wire.process].asked;
            asked.push(method.to_owned());
            asked.len() as u64 - 1
        });
        self.step(|thread| {
            thread.live.asks.push((id, item));
            wire.frame(json!({"method": method, "id": id, "params": thread.addressed(params)}));
            Ok(())
        });
        Asked { codex: self.clone(), process: wire.process, id }
    }
}
