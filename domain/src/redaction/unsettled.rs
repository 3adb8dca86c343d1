//! Where, in a half-written line, the built-in rules may yet find a secret.
//!
//! The answer errs early: all that follows a name such as `token=` waits for the line's end.

use std::sync::{LazyLock, OnceLock};

use regex::bytes::Regex;

use super::rules::{Finder, RULES, Rule, TOKEN_START};
use super::scan::{Mode, compile};
use super::triggers::TRIGGERS;
use super::{assignment, private_key};

/// The offset before which no continuation of `line` can add or change a secret.
pub(super) fn start(line: &[u8], mode: Mode) -> usize {
    static LEADS: [OnceLock<Regex>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];
    static AT_TOKEN_START: LazyLock<Regex> = LazyLock::new(|| compile(&format!("{TOKEN_START}$")));
    let triggered = TRIGGERS.rules_for(line);
    let running = RULES.iter().enumerate().filter(|(_, rule)| mode.runs(rule.spares_code));
    let starts = running.filter_map(|(index, rule)| match rule.finder {
        Finder::PrivateKey => private_key::possible_start(line),
        Finder::Token(..) => {
            begun_tokens(line, rule).find(|&at| AT_TOKEN_START.is_match(&line[..at]))
        }
        Finder::After("", ..) => begun_tokens(line, rule).next(),
        _ if !triggered[index] => None,
        Finder::After(lead, ..) => {
            // Without greed, the lead ends as early as it can.
            let lead = LEADS[index].get_or_init(|| compile(&format!("(?U){lead}")));
            Some(line.len() - line[lead.find(line)?.end()..].trim_ascii_start().len())
        }
        Finder::Assignment(_) => assignment::first_value_start(line),
    });
    starts.min().unwrap_or(line.len())
}

/// Where the last word of `line` has one of the rule's triggers, or ends in the start of one.
fn begun_tokens(line: &[u8], rule: &Rule) -> impl Iterator<Item = usize> {
    let last_word = line.iter().rposition(u8::is_ascii_whitespace).map_or(0, |space| space + 1);
    (last_word..line.len()).filter(move |&at| {
        rule.triggers.iter().any(|trigger| {
            trigger.bytes().zip(&line[at..]).all(|(wanted, byte)| wanted.eq_ignore_ascii_case(byte))
        })
    })
}
