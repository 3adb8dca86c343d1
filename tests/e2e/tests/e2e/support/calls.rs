//! A model that makes the calls that a test scripts.

use serde_json::{Value, json};
use turnkeep_testkit::openai::Reply;

use super::sandbox::{Ran, Sandbox};

pub fn calling(name: &str, arguments: impl ToString) -> Reply {
    Reply::stream().function_call(name, arguments).finish()
}

pub fn running(command: &str) -> Reply {
    calling("terminal", json!({"command": command}))
}

impl Sandbox {
    /// One reply for each call, and then a last one.
    pub fn script(&self, calls: &[(&str, Value)]) {
        calls.iter().for_each(|(name, arguments)| self.server.push(calling(name, arguments)));
        self.server.push(Reply::text(["Done."]));
    }

    /// `turnkeep run` with a model that makes these calls, and the result of each.
    #[track_caller]
    pub fn make_calls(&self, flags: &[&str], calls: &[(&str, Value)]) -> (Ran, Vec<String>) {
        self.script(calls);
        let ran = self.run(&[&["run", "Go"], flags].concat()).ok();
        let mut results = self.tool_results();
        (ran, results.split_off(results.len() - calls.len()))
    }

    pub fn tool_results(&self) -> Vec<String> {
        self.server.requests().last().unwrap().tool_results()
    }

    pub fn tool_names(&self) -> Vec<String> {
        self.server.requests().last().unwrap().tool_names()
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.join(name)).unwrap()
    }

    /// Runs a script in the folder, to set it up or to look at it.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.ran(self.command("/bin/sh", &["-ec", script]).output().unwrap()).ok().stdout
    }
}
