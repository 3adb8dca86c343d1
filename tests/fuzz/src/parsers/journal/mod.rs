//! A stored session: the lines of its file, and the records in them.
//!
//! An input's line gets a good checksum if it starts with `+` for a record, or `=` for an owner.

mod copies;
mod file;
mod records;

pub use self::copies::assert_harmless;
use crate::Parser;

pub const PARSER: Parser = Parser {
    name: "journal",
    check,
    seeds,
    words: "\n+{}\n|\n={\"fence\":2,\"host\":\"b\"}\n|{\"crc\":\"|\r\n|\0\0\0\0|\u{feff}|row_|\
        18446744073709551615|streaming|running|interrupted|compaction|notice|user|\"stateless\":true",
};

const HEADER: &str = "{\"format\":\"turnkeep-journal\",\"version\":1}\n";

const CREATED: &str = r#"{"created":{"origin":{"source":"a","cwd":"/"},"route":{"provider":"p","capabilities":{"steer":true,"echo":false,"compact":true,"approvals":true,"history":false,"fork":false,"stateless":true}}}}
{"queued":{"input":"a","mode":"steer","content":[{"text":"hi"}],"waiting_for":"provider"}}
{"sent":{"input":"a","preface":"p"}}"#;

const SEQUELS: [&str; 4] = [
    r#"{"turn_started":{"turn":"a","kind":"conversation"}}
{"accepted":{"input":"a","turn":"a"}}
{"row":{"turn":"a","kind":"assistant","status":"streaming","text":"é"}}
{"delta":{"row":"row_6","text":"b"}}
{"row_ended":{"row":"row_6","status":"complete","text":"c"}}
{"round":{"first":"row_6","replay":{"a":["b"]}}}
{"summarized":{"summary":[{"text":"s"}],"keep_from":"row_3"}}
{"turn_ended":{"turn_id":"a","status":"error","failure_reason":"auth","cause":"no"}}"#,
    r#"{"turn_started":{"turn":"a","kind":"compaction"}}
{"row":{"turn":"a","kind":"tool","status":"streaming","text":"ls","tool":{"name":"t","arguments":{},"call_id":"c"}}}
{"asked":{"approval_id":"p","kind":"command","row_id":"row_5","summary":"ls","detail":"ls","choices":["once"]}}
{"settled":{"approval":"p","answer":{"choice":"session","by":"client"}}}
{"command_started":{"command":{"execution_id":"e","command":"ls","cwd":"/","background":false,"row_id":"row_5"},"by":{"client":{"pty":false}}}}
{"command_ended":{"execution":"e","finished":{"end":"exited","exit_code":0,"output":"o"},"answers":"row_5"}}
{"call_changed":{"row":"row_5","text":"ls","name":"t","arguments":{"a":1}}}
{"notice":{"turn":"a","text":"n"}}"#,
    r#"{"unknown":{"input":"a"}}
{"queued":{"input":"b","mode":"queue","content":[],"waiting_for":"stop","resend_of":"a"}}
{"waiting":{"input":"b","waiting_for":"turn_end"}}
{"rejected":{"input":"b","rejection":{"kind":"withdrawn"}}}
{"dismissed":{"input":"a"}}
{"task_started":{"task":"t","request":{"kind":"btw","prompt":"q","request_id":"r"}}}
{"task_ended":{"task_id":"t","text":"a","status":"interrupted"}}
{"updated":{"title":"t"}}
{"thread":"t"}"#,
    r#"{"turn_started":{"turn":"a","kind":"conversation","continue_within_ms":1}}
{"accepted":{"input":"a","turn":"a"}}
{"row":{"turn":"a","kind":"tool","status":"streaming","text":"ls","tool":{"name":"t","arguments":{},"call_id":"c"}}}
{"call_started":{"row":"row_6","is_repeatable":true}}
{"changed":{"row":"row_6","diff":"+a"}}
{"attached":{"row":"row_6","attachments":[]}}
{"used":{"input_tokens":1,"output_tokens":2,"cached_input_tokens":0,"reasoning_tokens":0}}
"paused"
{"continued":{"turn":"a","after":"host_restarted"}}
"stopping"
{"turn_ended":{"turn_id":"a","status":"complete"}}
{"client_tools":[]}
{"inherited":{"thread":"t","through":"a"}}
{"thread_forked":"u"}"#,
];

/// The records of some sessions, which differ in their kinds of entry.
pub fn sessions() -> [Vec<String>; SEQUELS.len()] {
    let record = |(seq, entry): (u64, &str)| {
        format!(r#"{{"v":2,"seq":{seq},"fence":1,"at_ms":{seq},"entry":{entry}}}"#)
    };
    SEQUELS.map(|sequel| (1..).zip(CREATED.lines().chain(sequel.lines())).map(record).collect())
}

fn seeds() -> Vec<String> {
    let session = |records: Vec<String>| records.iter().map(|it| format!("+{it}\n")).collect();
    let file = format!("{HEADER}+{{}}\n={{\"fence\":1,\"host\":\"a\"}}\n+{{\"a\":1}}\n");
    let files = [format!("{file}{{\"crc\":\"0"), format!("{file}damage\n+{{}}"), file];
    sessions().map(session).into_iter().chain(files).collect()
}

fn check(input: &[u8]) {
    let (mut bytes, mut records) = (Vec::new(), Vec::new());
    for line in input.split_inclusive(|&byte| byte == b'\n') {
        let text = str::from_utf8(line).unwrap_or_default().trim_end_matches('\n');
        let (kind, body) = match text.split_at_checked(1) {
            Some(("+", body)) => ("record", body),
            Some(("=", body)) => ("owner", body),
            _ => {
                bytes.extend(line);
                continue;
            }
        };
        let crc = crc32fast::hash(body.as_bytes());
        bytes.extend(format!(r#"{{"crc":"{crc:08x}","{kind}":{body}}}"#).bytes());
        bytes.extend(&line[text.len()..]);
        if kind == "record" && body.starts_with('{') && body.ends_with('}') {
            records.push(body);
        }
    }
    records::check(&records);
    // A file is slow, so inputs that begin with a record are left to the folds.
    if !input.starts_with(b"+") {
        file::check(&bytes, &records);
    }
}

#[test]
fn every_seeded_record_decodes() {
    for line in sessions().concat() {
        assert!(turnkeep_domain::journal::Record::decode(&line).is_ok(), "{line}");
    }
}
