//! The `console` blocks of the tutorial and of the pages that open with one, typed into a shell.
//!
//! A line that begins with `$ ` is a command, and the lines below it are what it must print. There,
//! `…` stands for any part of a line, and a line with nothing else for any number of lines.

use std::io::{Read, Write};
use std::os::unix::fs::symlink;
use std::process::Child;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{fs, thread};

use regex::Regex;

use crate::support::sandbox::{PROGRAM, Sandbox};

/// Printed after each command, to show where its output ends.
const PROMPT: &str = "<ready>\n";

#[test]
fn the_tutorial_keeps_every_word_that_was_shown_before_the_kill() {
    let ran = follow(include_str!("../../../../docs/tutorial.md"));
    let printed_by = |start: &str| {
        let found = ran.iter().find(|(command, _)| command.starts_with(start));
        found.map(|(_, printed)| printed.as_str()).unwrap()
    };

    // More numbers can arrive between the last one that the page shows and the kill.
    let shown = numbers(&[printed_by("turnkeep run -c count"), printed_by("kill -9")].concat());
    let stored = numbers(printed_by("turnkeep show").split_once("❯ count").unwrap().1);
    assert!(!shown.is_empty() && stored.starts_with(&shown), "shown {shown:?}, stored {stored:?}");
}

#[test]
fn the_readme_finishes_the_turn_that_it_kills() {
    let ran = follow(include_str!("../../../../README.md"));
    assert_eq!(numbers(&ran.last().unwrap().1), Vec::from_iter(1..=60));
}

#[test]
fn the_restarts_page_prints_what_it_shows() {
    follow(include_str!("../../../../docs/restarts.md"));
}

#[test]
fn the_delivery_page_prints_what_it_shows() {
    follow(include_str!("../../../../docs/delivery.md"));
}

#[test]
fn the_history_page_prints_what_it_shows() {
    follow(include_str!("../../../../docs/history.md"));
}

#[test]
fn the_gateway_page_prints_what_it_shows() {
    follow(include_str!("../../../../docs/gateway.md"));
}

#[test]
fn the_http_page_prints_what_it_shows() {
    follow(include_str!("../../../../docs/http.md"));
}

/// Runs a page's commands in order and checks each. Gives them with what they printed.
fn follow(page: &str) -> Vec<(&str, String)> {
    let mut sandbox = Sandbox::unconfigured();
    let bin = sandbox.root.join("bin");
    fs::create_dir(&bin).unwrap();
    symlink(PROGRAM, bin.join("turnkeep")).unwrap();
    sandbox.set("PATH", &format!("{bin}:/usr/bin:/bin"));
    sandbox.set("TMPDIR", sandbox.root.clone().as_str());

    let mut shell = Shell::start(&sandbox);
    let mut ran = Vec::new();
    for (command, shown) in examples(page) {
        let expected = pattern(shown);
        let printed = if command.ends_with('&') {
            shell.type_line(command);
            shell.read_until(|printed| expected.is_match(&tidy(printed)))
        } else {
            // As one command, so that the shell leaves none of it on the program's stdin.
            shell.type_line(&format!("{{ {command}\n}}; printf '{PROMPT}'"));
            shell.read_until(|printed| printed.ends_with(PROMPT)).replace(PROMPT, "")
        };
        assert!(
            expected.is_match(&tidy(&printed)),
            "$ {command}\nThe page shows:\n{shown}\nIt printed:\n{printed}"
        );
        ran.push((command, printed));
    }
    // This closes the shell's input, which ends it.
    shell.child.wait().unwrap();
    assert!(!ran.is_empty(), "the page has no console block");
    ran
}

/// Each command, with the output that the page shows for it.
fn examples(page: &str) -> Vec<(&str, &str)> {
    let blocks = page.split("```console").skip(1).map(|rest| rest.split_once("\n```").unwrap().0);
    let examples = blocks.flat_map(|block| block.split("\n$ ").skip(1));
    examples.map(|example| example.split_once('\n').unwrap_or((example, ""))).collect()
}

fn pattern(shown: &str) -> Regex {
    let line = |line: &str| match line {
        "…" => r"(.*\n)*".to_owned(),
        _ => regex::escape(line).replace('…', ".*") + r"\n",
    };
    Regex::new(&format!("^{}$", shown.lines().map(line).collect::<String>())).unwrap()
}

/// As a page can show it: in whole lines, with no space at their ends.
fn tidy(printed: &str) -> String {
    printed.lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

/// The numbers that `text` begins with.
fn numbers(text: &str) -> Vec<u32> {
    text.split_whitespace().map_while(|word| word.parse().ok()).collect()
}

/// One shell for a whole page, so that its variables and jobs last from one command to the next.
struct Shell {
    child: Child,
    output: Receiver<Vec<u8>>,
}

impl Shell {
    fn start(sandbox: &Sandbox) -> Self {
        let mut child = sandbox.command("/bin/sh", &[]).spawn().unwrap();
        let mut stdout = child.stdout.take().unwrap();
        let (chunks, output) = mpsc::channel();
        thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = stdout.read(&mut chunk) {
                if chunks.send(chunk[..length].to_vec()).is_err() {
                    break;
                }
            }
        });
        let mut shell = Self { child, output };
        shell.type_line("exec 2>&1");
        shell
    }

    fn type_line(&mut self, line: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    fn read_until(&self, is_enough: impl Fn(&str) -> bool) -> String {
        let mut bytes = Vec::new();
        loop {
            let printed = String::from_utf8_lossy(&bytes).into_owned();
            if is_enough(&printed) {
                return printed;
            }
            match self.output.recv_timeout(Duration::from_secs(60)) {
                Ok(chunk) => bytes.extend(chunk),
                Err(error) => panic!("{error}, after the shell printed:\n{printed}"),
            }
        }
    }
}
