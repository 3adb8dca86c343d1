use super::*;

const MASK: &str = "[redacted:private-key]";

fn key_lines() -> Vec<String> {
    let body = format!("{}+/{}", noise(30), noise(32));
    vec![marker("BEGIN"), noise(64), body, "aB3=".to_owned(), marker("END")]
}

#[test]
fn each_line_of_a_key_is_masked_whatever_surrounds_it() {
    for template in
        ["§\n", "§\r\n", "    §\n", "  12\t§\n", "12:00:01 app | §\n", "  \"§\\n\" \\\n"]
    {
        let key: String = key_lines().iter().map(|line| template.replace('§', line)).collect();
        for masked in [mask(&format!("a\n{key}done\n")), mask_code(&format!("a\n{key}done\n"))] {
            let rest = format!("{}done\n", template.replace('§', MASK).repeat(4));
            assert!(masked.starts_with("a\n") && masked.ends_with(&rest), "{masked}");
        }
    }
}

#[test]
fn a_key_on_one_line_is_one_mask() {
    for separator in [" ", r"\n", r"\\r\\n", ""] {
        let key = key_lines().join(separator).replace('/', r"\/");
        assert_eq!(mask(&format!("read <{key}> twice")), format!("read <{MASK}> twice"));
    }
}

#[test]
fn a_key_in_a_cause_is_one_mask() {
    let key = key_lines().join("\n");
    assert_eq!(cause(&format!("bad key {key}\nin file"), &[]), format!("bad key {MASK} in file"));
}

#[test]
fn an_unterminated_key_is_masked_and_what_follows_survives() {
    let key = key_lines()[..3].join("\n");
    let after = "the file ends here\ncommit 3f786850e387550fdab836ed7e6dc881de23001b";
    assert_eq!(mask(&format!("{key}\n{after}")), format!("{MASK}\n{MASK}\n{MASK}\n{after}"));
    assert_eq!(cause(&format!("{key} is cut"), &[]), format!("{MASK} is cut"));
    assert_eq!(mask(&format!("{}\\nMIIEvQ...", marker("BEGIN"))), format!("{MASK}..."));
}

#[test]
fn a_last_line_that_looks_like_a_word_is_masked() {
    let key = [marker("BEGIN"), noise(64), "word".to_owned(), marker("END")].join("\n");
    assert_eq!(mask(&key), [MASK; 4].join("\n"));
}

#[test]
fn the_body_of_an_encrypted_key_is_found_past_its_headers() {
    let headers = "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0011\n";
    let key = [&marker("BEGIN"), headers, &noise(64), &marker("END")].join("\n");
    assert_eq!(mask(&key), [MASK, headers, MASK, MASK].join("\n"));
}

#[test]
fn the_watch_for_a_body_lapses() {
    let later = format!("{}{}", "some other line\n".repeat(20), noise(64));
    assert_eq!(mask(&format!("{}\n{later}", marker("BEGIN"))), format!("{MASK}\n{later}"));
}

#[test]
fn certificates_and_code_that_names_the_markers_are_left_alone() {
    let certificate = key_lines().join("\n").replace("RSA PRIVATE KEY", "CERTIFICATE");
    let (begin, end) = (marker("BEGIN"), marker("END"));
    let code = format!("if pem.starts_with(\"{begin}\") {{\n    Kind::Pkcs1\n}}\ncut(\"{end}\");");
    for text in [certificate, code] {
        assert_eq!(mask(&text), text);
    }
}
