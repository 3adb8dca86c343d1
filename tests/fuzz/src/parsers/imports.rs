//! The file that `turnkeep import` reads. An input without a last line gets a right one.

use turnkeep::cli::parsers::imported_state;
use turnkeep::{Attachment, ErrorKind, Fence, Snapshot};
use turnkeep_domain::state::Extent;

use super::journal::{assert_harmless, sessions};
use crate::{PRIVATE, Parser, with_private};

pub const PARSER: Parser = Parser {
    name: "imports",
    check,
    seeds,
    words: "\"§\"|\n{\"end\":{\"lines\":2}}\n|\r\n|\n\n|{\"output\":{\"metadata\":{},\"payloads\":[\"YQ==\"]}}\n|row_|18446744073709551615",
};

fn seeds() -> Vec<String> {
    let file = Attachment::new(b"a".to_vec()).unwrap();
    let header = r#"{"turnkeep_export":{"version":1,"session_id":"a"}}"#;
    let attachment = format!(r#"{{"attachment":{{"digest":"{}","data":"YQ=="}}}}"#, file.digest());
    let export = |records: Vec<String>| {
        let lines: String = records.iter().map(|it| format!("{{\"record\":{it}}}\n")).collect();
        format!("{header}\n{}{attachment}\n", lines.replace("\"hi\"", "\"§\""))
    };
    sessions().map(export).into()
}

fn whole(input: &[u8]) -> String {
    let text = String::from_utf8_lossy(&with_private(input)).into_owned();
    let lines = text.lines().filter(|line| !line.trim().is_empty()).count() + 1;
    if text.contains("{\"end\"") {
        text
    } else {
        format!("{text}\n{{\"end\":{{\"lines\":{lines}}}}}")
    }
}

fn check(input: &[u8]) {
    match imported_state(&whole(input)) {
        Ok(state) => {
            assert_harmless(&state);
            let json =
                serde_json::to_string(&state.snapshot(Fence::new(1), Extent::Whole)).unwrap();
            serde_json::from_str::<Snapshot>(&json).expect("a client can read the snapshot");
        }
        Err(error) => {
            assert_eq!(error.kind, ErrorKind::InvalidParams);
            assert!(!format!("{error:?}").contains(PRIVATE), "{error:?}");
        }
    }
}

#[test]
fn a_seeded_export_is_imported() {
    imported_state(&whole(seeds()[0].as_bytes())).unwrap();
}
