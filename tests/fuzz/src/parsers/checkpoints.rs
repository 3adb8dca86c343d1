//! A checkpoint's head, and then its segments, a line each. All get good checksums.

use std::sync::LazyLock;

use serde_json::Value;
use turnkeep::Fence;
use turnkeep_domain::journal::Record;
use turnkeep_domain::state::{Checkpoint, Depth, Extent, PageReader, Sizes};

use super::journal::sessions;
use crate::Parser;

pub const PARSER: Parser = Parser {
    name: "checkpoints",
    check,
    seeds: || sessions().into_iter().chain([two_turns()]).map(|records| seed(&records)).collect(),
    words: "row_|18446744073709551615|streaming|running|interrupted|null|\n{}\n",
};

/// The latest turn always stays in the head, so it takes another to fill a segment.
fn two_turns() -> Vec<String> {
    let [first, ..] = sessions();
    let again = first[1..].iter().map(|record| {
        let mut record: Value = serde_json::from_str(
            &record.replace(r#":"a""#, r#":"b""#).replace(r#":"row_"#, r#":"row_2"#),
        )
        .unwrap();
        record["seq"] = (record["seq"].as_u64().unwrap() + 20).into();
        record.to_string()
    });
    first.iter().cloned().chain(again).collect()
}

fn encoded(records: &[String]) -> Vec<String> {
    let mut checkpoint = Checkpoint::empty("a".parse().unwrap());
    for (position, record) in (0..).zip(records) {
        checkpoint.apply(&Record::decode(record).unwrap(), position, Sizes::TINY);
    }
    let (segments, head) =
        checkpoint.encode(Sizes { rows: 0, segment_rows: 1, ..Sizes::TINY }).unwrap();
    [head].into_iter().chain(segments.into_iter().map(|it| it.text)).collect()
}

fn seed(records: &[String]) -> String {
    encoded(records).iter().map(|part| part.split_once('\n').unwrap().1.to_owned() + "\n").collect()
}

fn sealed(json: &str) -> String {
    static EMPTY: LazyLock<String> = LazyLock::new(|| encoded(&[]).remove(0));
    let version = EMPTY.split(' ').next().unwrap();
    format!("{version} {}\n{json}", crc32fast::hash(json.as_bytes()))
}

fn open(text: &str) -> Option<(Checkpoint, Vec<String>)> {
    let mut lines = text.lines();
    let mut head: Value = serde_json::from_str(lines.next()?).ok()?;
    let index = head.pointer_mut("/state/segments/all")?.as_array_mut()?;
    for (info, json) in index.iter_mut().zip(lines.clone()) {
        *info.get_mut("checksum")? = crc32fast::hash(json.as_bytes()).into();
    }
    Some((Checkpoint::decode(&sealed(&head.to_string()))?, lines.map(sealed).collect()))
}

fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    assert!(Checkpoint::decode(&text).is_none(), "it was taken without a checksum");
    let Some((mut checkpoint, texts)) = open(&text) else { return };
    let segment = |checkpoint: &Checkpoint, number| checkpoint.segment(number, texts.get(number)?);

    let mut pages = PageReader::new(&checkpoint, None, 3);
    while let Some(wanted) = pages.wanted().and_then(|number| segment(&checkpoint, number)) {
        pages.add(wanted);
    }
    assert!(pages.finish().messages.len() <= 3);

    for depth in [checkpoint.state.depth_for_its_work(), Depth::Context, Depth::Whole] {
        for number in checkpoint.missing(depth).rev() {
            let Some(segment) = segment(&checkpoint, number) else { return };
            checkpoint.put_back(segment);
        }
        serde_json::to_string(&checkpoint.state.snapshot(Fence::new(1), Extent::Whole)).unwrap();
    }
    checkpoint.encode(Sizes::TINY).unwrap();
}

#[test]
fn a_seed_has_segments_that_open() {
    let (checkpoint, texts) = open(&seed(&two_turns())).unwrap();
    assert!(checkpoint.segment(0, &texts[0]).is_some());
}
