use std::error::Error;
use std::ops::Range;

use super::*;
use crate::redaction::RedactionRule;

type Found = Result<Vec<Range<usize>>, Box<dyn Error + Send + Sync>>;

struct Rule {
    kind: &'static str,
    find: fn(&str) -> Found,
    spares_code: bool,
}

impl RedactionRule for Rule {
    fn kind(&self) -> &str {
        self.kind
    }

    fn find(&self, text: &str) -> Found {
        (self.find)(text)
    }

    fn spares_code(&self) -> bool {
        self.spares_code
    }
}

const BADGE: Rule = Rule {
    kind: "badge",
    find: |text| Ok(text.match_indices("B-42").map(|(at, _)| at..at + 4).collect()),
    spares_code: true,
};

fn only(range: Range<usize>) -> Found {
    Ok(vec![range])
}

#[test]
fn an_added_rule_applies_everywhere() {
    let redactor = Redactor::new().with_rule(BADGE);
    assert_eq!(redactor.mask("a B-42 b"), "a [redacted:badge] b");
    assert_eq!(cause_by(&redactor, "a B-\u{200b}42 b", &[]), "a [redacted:badge] b");
    for stream in [redactor.stream(), redactor.stream_for_code()] {
        assert_eq!(pour(stream, [&b"a\n\xff B-"[..], b"42"]), b"a\n\xff [redacted:badge]");
    }
}

#[test]
fn a_rule_that_mangles_code_is_left_out_for_code() {
    let redactor = Redactor::new().with_rule(Rule { spares_code: false, ..BADGE });
    assert_eq!(pour(redactor.stream(), [&b"B-42"[..]]), b"[redacted:badge]");
    assert_eq!(pour(redactor.stream_for_code(), [&b"B-42"[..]]), b"B-42");
}

#[test]
fn a_broken_rule_makes_the_text_unredactable() {
    let broken: [fn(&str) -> Found; 5] = [
        |_| Err("no".into()),
        |_| panic!("no"),
        |text| only(0..text.len() + 1),
        |_| only(0..1),
        |_| only(Range { start: 3, end: 2 }),
    ];
    for find in broken {
        let redactor = Redactor::new().with_rule(Rule { find, ..BADGE });
        assert_eq!(cause_by(&redactor, "é text", &[]), "<unredactable>");
        assert_eq!(redactor.mask("é text"), "<unredactable>");
        assert_eq!(pour(redactor.stream(), ["é text\r\n".as_bytes()]), b"<unredactable>\r\n");
    }
}

#[test]
fn a_stream_loses_only_the_line_on_which_a_rule_fails() {
    let find = |text: &str| if text == "bad" { Err("no".into()) } else { only(0..0) };
    let stream = Redactor::new().with_rule(Rule { find, ..BADGE }).stream();
    assert_eq!(pour(stream, [&b"a\nbad\nb"[..]]), b"a\n<unredactable>\nb");
}

#[test]
fn a_kind_cannot_break_the_line() {
    let redactor = Redactor::new().with_rule(Rule { kind: "a]\nb", ..BADGE });
    assert_eq!(cause_by(&redactor, "B-42", &[]), "[redacted:a--b]");
}
