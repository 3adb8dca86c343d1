use super::*;

const RED: &str = "\x1b[01;31m\x1b[K";
const PLAIN: &str = "\x1b[m\x1b[K";

#[track_caller]
fn assert_masked(text: &str, expected: &str) {
    assert_eq!(mask(text), expected);
    assert_eq!(mask_code(text), expected);
    assert_pauses_change_nothing(&Redactor::new(), text);
}

#[test]
fn a_sequence_anywhere_inside_a_secret_does_not_hide_it() {
    let token = token();
    for inside in [RED, "\x1b(B", "\x1b]8;;file:///a\x1b\\", "\0"] {
        for (start, rest) in (1..token.len()).step_by(5).map(|at| token.split_at(at)) {
            assert_masked(&format!("a {start}{inside}{rest} b"), "a [redacted:openai] b");
        }
    }
}

#[test]
fn colours_around_a_name_or_its_value_stay() {
    let line = |value: &str| format!("DB_{RED}PASSWORD{PLAIN}={RED}{value}{PLAIN}\n");
    assert_masked(&line("letmein"), &line("[redacted:secret]"));
}

#[test]
fn a_secret_is_found_where_only_a_sequence_parts_it_from_a_word() {
    let line = |key: &str| format!("id\x1b[20G{key}");
    assert_masked(&line(&format!("gho_{}", noise(36))), &line("[redacted:github]"));
}

#[test]
fn a_secret_in_the_address_of_a_link_is_masked() {
    let link = |key: &str| format!("\x1b]8;;https://a.test/?key={key}\x1b\\here\x1b]8;;\x07");
    assert_masked(&link(&noise(30)), &link("[redacted:query-key]"));
}

#[test]
fn a_private_key_is_followed_from_a_coloured_marker() {
    let begin = marker("BEGIN").replace("PRIVATE", &format!("{RED}PRIVATE{PLAIN}"));
    assert_masked(&format!("{begin}\n{}\n", noise(64)), &"[redacted:private-key]\n".repeat(2));
}

#[test]
fn a_stray_escape_does_not_take_the_first_letter_off_a_secret() {
    for stray in ["\x1b", "\x1b[", "\x1b[3 ", "\x1b("] {
        assert_masked(&format!("a {stray}{} b", token()), &format!("a {stray}[redacted:openai] b"));
    }
    let redactor = Redactor::new().with_secret("Pass-phrase");
    assert_eq!(redactor.mask("\x1bPass-phrase"), "\x1b[redacted:configured-key]");
    assert_pauses_change_nothing(&redactor, "\x1bPass-phrase");
}

#[test]
fn a_pause_releases_nothing_of_a_key_with_a_sequence_inside_one_character() {
    let redactor = Redactor::new().with_secret("open sésame");
    let (mut stream, mut out) = (redactor.stream(), Vec::new());
    for byte in b"a open s\xc3\0\x1b[m\xa9same b" {
        stream.push(&[*byte], &mut out);
        stream.release_settled(&mut out);
    }
    stream.finish(&mut out);
    assert_eq!(String::from_utf8_lossy(&out), "a [redacted:configured-key] b");
}
