//! A session as JSON Lines: a header, its records, its attachments, its commands' output, and an end.

use std::pin::pin;

use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use turnkeep_domain::history;
use turnkeep_domain::journal::{DecodeError, Decoder, Encoder, Entry, Record};
use turnkeep_domain::machine::{References, Seed};

use super::Sink;
use crate::cli::error::CliError;
use crate::cli::terminal::push_json_line;
use crate::history::KeptOutput;
use crate::host::{Archive, Belonging, is_kept_usage, unix_ms};
use crate::protocol::Data;
use crate::{Attachment, Digest, Error, ErrorKind, SessionId};

const VERSION: u64 = 1;
const NEWER: &str = "import it with a newer turnkeep";
const PIECE_BYTES: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    TurnkeepExport {
        version: u64,
        session_id: SessionId,
    },
    Record(Value),
    Attachment {
        digest: Digest,
        data: Data,
    },
    Output {
        metadata: Value,
        payloads: Vec<Data>,
    },
    /// It shows that no line is missing.
    End {
        lines: usize,
    },
}

pub(super) async fn write(
    archive: &Archive,
    session: &SessionId,
    sink: Sink<'_>,
) -> Result<(), CliError> {
    let (mut piece, mut lines) = (String::new(), 0);
    let mut put = |line: Option<Line>| {
        lines += 1;
        push_json_line(&mut piece, line.as_ref().unwrap_or(&Line::End { lines }))?;
        let is_due = line.is_none() || piece.len() >= PIECE_BYTES;
        if is_due { sink(&std::mem::take(&mut piece)) } else { Ok(()) }
    };
    let unwritable = |error: serde_json::Error| CliError::io("cannot write JSON", &error.into());
    put(Some(Line::TurnkeepExport { version: VERSION, session_id: session.clone() }))?;
    let (mut encoder, mut named, mut written) = (Encoder::default(), References::default(), Ok(()));
    let state = archive.read_sound(session, |record| {
        named.add(&record);
        if written.is_ok() {
            let json = encoder.encode(&record).and_then(|text| serde_json::from_str(&text));
            written = json.map_err(unwritable).and_then(|json| put(Some(Line::Record(json))));
        }
    });
    let state = state.await?;
    written?;
    let mut belongings = pin!(archive.belongings(&state, named));
    while let Some(belonging) = belongings.try_next().await? {
        put(Some(match belonging {
            Belonging::Attachment(file) => {
                let data = Data(file.bytes().unwrap_or_default().to_vec());
                Line::Attachment { digest: file.digest().clone(), data }
            }
            Belonging::Output(KeptOutput { record, payloads }) => Line::Output {
                metadata: serde_json::from_str(&record.encode()?).map_err(unwritable)?,
                payloads: payloads.into_iter().map(Data).collect(),
            },
        }))?;
    }
    put(None)
}

/// No error quotes the text, which holds a conversation.
pub(super) fn read(text: &str) -> Result<(Seed, Vec<Belonging>), Error> {
    let invalid = |why: &str| Error::new(ErrorKind::InvalidParams, why);
    let lines = (1_u64..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    let mut lines = (1..).zip(lines);
    let session = match lines.next().map(|(_, (_, line))| serde_json::from_str(line)) {
        Some(Ok(Line::TurnkeepExport { version: VERSION, session_id }))
            if !is_kept_usage(&session_id) =>
        {
            session_id
        }
        Some(Ok(Line::TurnkeepExport { version, .. })) if version > VERSION => {
            return Err(invalid(&format!("it has format version {version}")).with_hint(NEWER));
        }
        _ => {
            return Err(invalid("it is no export of turnkeep's")
                .with_hint("`turnkeep export ID --format jsonl` writes one"));
        }
    };
    let (mut decoder, mut records, mut belongings) = (Decoder::default(), Vec::new(), Vec::new());
    while let Some((place, (number, line))) = lines.next() {
        let at = |why: &str| invalid(&format!("line {number} {why}"));
        match serde_json::from_str(line).map_err(|_| at("is damaged"))? {
            Line::Record(json) => match decoder.decode(&json.to_string()) {
                Ok(record) => add(&mut records, record),
                Err(DecodeError::Malformed) => return Err(at("is damaged")),
                Err(DecodeError::Newer(version)) => {
                    return Err(at(&format!("has format version {version}")).with_hint(NEWER));
                }
            },
            Line::Attachment { digest, data } => {
                let file = Attachment::new(data.0).ok().filter(|file| *file.digest() == digest);
                belongings.push(Belonging::Attachment(
                    file.ok_or_else(|| at("has a damaged attachment"))?,
                ));
            }
            Line::Output { metadata, payloads } => {
                let record =
                    history::Record::decode(&metadata.to_string()).map_err(|_| at("is damaged"))?;
                let payloads = payloads.into_iter().map(|data| data.0).collect();
                belongings.push(Belonging::Output(KeptOutput { record, payloads }));
            }
            Line::End { lines: count } if count != place => {
                return Err(invalid("lines were taken out of it, or added"));
            }
            Line::End { .. } if lines.next().is_none() => {
                return Ok((Seed::of_export(session, records, unix_ms())?, belongings));
            }
            Line::End { .. } | Line::TurnkeepExport { .. } => {
                return Err(
                    invalid("it has more than one export").with_hint("import each by itself")
                );
            }
        }
    }
    Err(invalid("it is cut short"))
}

/// A row's deltas become one, as a record in memory is far larger than its text.
fn add(records: &mut Vec<Record>, record: Record) {
    match (records.last_mut().map(|last| &mut last.entry), &record.entry) {
        (Some(Entry::Delta { row, text }), Entry::Delta { row: same, text: more })
            if row == same =>
        {
            text.push_str(more);
        }
        _ => records.push(record),
    }
}
