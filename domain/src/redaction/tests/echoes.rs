use proptest::prelude::*;

use super::*;

const PROMPT: &str = "please summarise the merger plan for the board";

#[track_caller]
fn assert_removed(quote: &str, prompt: &str) {
    assert_eq!(cause(&format!("bad «{quote}» here"), &[prompt]), "bad «<prompt>» here", "{quote}");
}

#[test]
fn a_quote_of_24_characters_goes_and_one_of_23_stays() {
    assert_removed(&PROMPT[2..26], PROMPT);
    let short = format!("bad «{}» here", &PROMPT[2..25]);
    assert_eq!(cause(&short, &[PROMPT]), short);
}

#[test]
fn length_is_counted_in_characters() {
    let prompt: String = ('あ'..).take(24).collect();
    assert_removed(&prompt, &prompt);
    assert_eq!(cause(&prompt[3..], &[&prompt]), prompt[3..]);
}

#[test]
fn a_very_short_prompt_blanks_nothing() {
    assert_eq!(cause("this model is missing, hi", &["hi", "model"]), "this model is missing, hi");
}

#[test]
fn every_text_of_the_conversation_counts_and_other_text_is_kept_as_is() {
    let earlier = "total 48 drwxr-xr-x payroll.xlsx";
    let text = format!(r#"in \"{earlier}\"\n and {} also"#, &PROMPT[7..36]);
    assert_eq!(cause(&text, &[earlier, "ok", PROMPT]), r#"in \"<prompt>\"\n and <prompt> also"#);
}

#[test]
fn a_run_does_not_span_two_texts() {
    let (first, second) = (noise(30), noise(31));
    let text = format!("{}{}", &first[15..], &second[..15]);
    assert_eq!(cause(&text, &[&first, &second]), text);
}

#[test]
fn whitespace_may_change() {
    assert_removed(&PROMPT.replace(' ', "\r\n\t "), PROMPT);
    assert_removed(PROMPT, &PROMPT.replace(' ', "\n\n"));
    assert_removed(&PROMPT.replace(' ', ""), PROMPT);
    assert_removed(&PROMPT.replace("er", "e\nr"), PROMPT);
}

#[test]
fn python_and_rust_escapes_are_seen_through() {
    let prompt = "it's café\u{a0}time\n\u{200b}for 🦀 and \"all\" of us";
    for quote in [
        r#"it\'s café\xa0time\n\u200bfor 🦀 and "all" of us"#,
        r#"it\'s caf\xe9\xa0time\n\u200bfor \U0001f980 and "all" of us"#,
        r#"it\'s caf\xc3\xa9\xc2\xa0time\n\xe2\x80\x8bfor \xf0\x9f\xa6\x80 and "all" of us"#,
        &prompt.escape_default().to_string(),
    ] {
        assert_removed(quote, prompt);
        assert_removed(&json(quote), prompt);
    }
}

#[test]
fn backslashes_in_the_prompt_count_as_characters() {
    let prompt = r"C:\new\table\u00e9\\r\x1";
    for quote in [prompt, &json(prompt), &json(&json(prompt))] {
        assert_removed(quote, prompt);
    }
}

#[test]
fn a_quote_may_be_plainer_than_the_conversation() {
    assert_removed(PROMPT, &PROMPT.replace(' ', r"\n"));
    assert_removed(PROMPT, &PROMPT.replace(' ', " \x1b[32m"));
}

#[test]
fn a_secret_inside_a_quote_does_not_split_it() {
    let prompt = format!("my key is {} so use it", token());
    assert_removed(&prompt, &prompt);
}

#[test]
fn a_quote_that_ends_inside_a_secret_takes_all_of_it() {
    let text = format!("{PROMPT} {}", token());
    assert_removed(&text, &text[..PROMPT.len() + 12]);
}

#[test]
fn a_long_quote_leaves_room_for_the_reason() {
    let prompt = noise(100_000);
    let text = format!("«{}» is too long", &prompt[500..60_000]);
    assert_eq!(cause(&text, &[&prompt]), "«<prompt>» is too long");
}

#[test]
fn the_middle_of_a_long_error_is_searched_once_a_cause_would_show_it() {
    let long = noise(9_000);
    let text = format!("«{long}» and «{PROMPT}» clash with «{long}»");
    assert_eq!(cause(&text, &[PROMPT, &long]), "«<prompt>» and «<prompt>» clash with «<prompt>»");
}

#[test]
fn a_quote_is_found_where_an_end_of_a_long_error_meets_its_middle() {
    let (quote, gap) = (&PROMPT[2..26], |len| "\0".repeat(len));
    for len in (2_010..2_060).step_by(7) {
        for (before, after) in [(len, 5_000), (5_000, len)] {
            assert_eq!(cause(&[&gap(before), quote, &gap(after)].concat(), &[PROMPT]), "<prompt>");
        }
    }
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn a_quote_is_found_under_any_layers_of_escaping(
        prompt in r#"a([ \n\t]?([a-fnrtux0-9"'/\\é語🦀]|\\n|\\u00e9)){23,60}"#,
        layers in prop::collection::vec(any::<bool>(), 0..4),
    ) {
        let escape = |text: String, &ascii: &bool| if ascii { ascii_json(&text) } else { json(&text) };
        assert_removed(&layers.iter().fold(prompt.clone(), escape), &prompt);
    }

    #[test]
    fn exactly_the_shared_runs_are_removed(
        prompt in "[ab]{60}",
        parts in prop::collection::vec((0..30_usize, 10..30_usize), 1..6),
    ) {
        let parts = parts.iter().map(|&(start, len)| &prompt[start..start + len]);
        let text = parts.clone().collect::<Vec<_>>().join("|");
        let expected = parts.map(|part| if part.len() < 24 { part } else { "<prompt>" });
        prop_assert_eq!(cause(&text, &[&prompt]), expected.collect::<Vec<_>>().join("|"));
    }
}
