//! What a command prints: decoding, escape stripping, the screen and the excerpt.

use turnkeep_domain::limits::EXCERPT_CHARS;
use turnkeep_domain::output::{Capture, clean, shorten};

use crate::{Parser, expand, has, pieces};

pub const PARSER: Parser = Parser {
    name: "escapes",
    check,
    seeds,
    words: "<page>|<flood>|\x1b[|\x1b]|\x1b\\|\x1bP|\x1b(B|\x1b7|\x1b8|\x1bM|\x1bc|\x07|\x08|\r\n|\t|\
        \x1b[K|\x1b[1G|\x1b[2J|\x1b[3;9r|\x1b[r|\x1b[24;120H|\x1b[?1049h|\x1b[?6h|\x1b[9@|\x1b[9P|\
        \x1b[9L|\x1b[9X|\u{9b}|\u{301}|é|語|🦀",
};

fn seeds() -> Vec<String> {
    [
        "\x1b[1;31mred\x1b[0m\tplain\x1b(B\n\x1b]8;;link\x1b\\é\x1b]0;title\x07\n",
        "top\n  1%\r 50%\r\x1b[Kok\x08\x08\u{9b}語\u{301}\n\x1b[1Gx\x1b[",
        "\x1b[3;9r<page>\x1b[r<page>\x1b[24;119H🦀\x1b[?1049h<page><page>",
        "a\n<flood>\x1b[1m<flood>\r<flood>z",
    ]
    .map(String::from)
    .into()
}

fn check(input: &[u8]) {
    let page: String = (0..30).map(|number| format!("line {number}\r\n")).collect();
    let mut output = expand(input, "<page>", &page, 8);
    let pty = !(has(input, "<flood>") && pieces::affords_bulk(input));
    if !pty {
        output = expand(&output, "<flood>", &"é and words ".repeat(10_000), 3);
    }
    let text = String::from_utf8_lossy(&output);
    check_cleaning(&text);
    check_capture(&output, &text, pty);

    let most = pieces::choices(input).usize(..100);
    assert!(shorten(&text, most).chars().count() <= most);
}

fn check_cleaning(text: &str) {
    let cleaned = clean(text);
    assert_inert(&cleaned);
    assert_eq!(clean(&cleaned), cleaned, "cleaning twice");
    assert_eq!(cleaned.matches('\n').count(), text.matches('\n').count(), "a line was lost");
    for (line, cleaned) in text.split('\n').zip(cleaned.split('\n')) {
        assert!(line == cleaned || line.contains(char::is_control), "a plain line was changed");
    }
}

/// A screen that is looked at after each piece is drawn in full, and the other skips what it can.
fn check_capture(output: &[u8], text: &str, pty: bool) {
    let (mut whole, mut split) = (Capture::new(None, pty), Capture::new(None, pty));
    assert_eq!(whole.push(output) + &whole.finish(), text);
    let mut joined = String::new();
    for piece in pieces::split(output) {
        joined += &split.push(piece);
        if pty && piece.contains(&b'\n') {
            assert_inert(&split.screen());
        }
    }
    assert_eq!(joined + &split.finish(), text);

    let id = "exec_1".parse().unwrap();
    let (screen, excerpt) = (whole.screen(), whole.excerpt(&id));
    assert_eq!((split.screen(), split.excerpt(&id)), (screen.clone(), excerpt.clone()));
    assert_inert(&screen);
    assert_inert(&excerpt);
    assert!(excerpt.chars().count() <= EXCERPT_CHARS);
}

#[track_caller]
fn assert_inert(text: &str) {
    let is_obeyed = |ch: char| ch.is_control() && ch != '\n' && ch != '\t';
    assert!(!text.contains(is_obeyed), "a control character survived in {text:?}");
}
