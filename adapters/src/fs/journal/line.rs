//! The spelling of one line: `{"crc":"<8 hex digits>","<kind>":<body>}`.

use std::io::Write;

use serde::Deserialize;
use turnkeep_ports::Fence;

use crate::shared::records::{self, is_braced};

/// The first line of a journal.
pub(super) const HEADER: &[u8] = b"{\"format\":\"turnkeep-journal\",\"version\":1}\n";

/// The version that [`HEADER`] states.
pub(super) const VERSION: u64 = 1;

/// No owner line is shorter than this many bytes.
pub(super) const SHORTEST_OWNER_LINE: usize =
    r#"{"crc":"00000000","owner":{"fence":1,"host":"h"}}"#.len();

/// A line after the header.
pub(super) enum Line<'a> {
    Record(&'a str),
    Owner(Owner<'a>),
}

/// Who took the session. The host's name needs no JSON escapes.
#[derive(Clone, Copy, Deserialize)]
pub(super) struct Owner<'a> {
    pub(super) fence: Fence,
    pub(super) host: &'a str,
}

impl<'a> Line<'a> {
    /// Reads a line, or says what is wrong with it.
    pub(super) fn decode(line: &'a [u8]) -> Result<Self, &'static str> {
        match unseal(line)? {
            ("record", body) => Ok(Self::Record(body)),
            ("owner", body) => {
                serde_json::from_str(body).map(Self::Owner).or(Err("the owner is unreadable"))
            }
            _ => Err("the line is neither a record nor an owner"),
        }
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Record(record) => seal("record", record, out),
            Self::Owner(Owner { fence, host }) => {
                seal("owner", &format!(r#"{{"fence":{fence},"host":"{host}"}}"#), out);
            }
        }
    }
}

/// The lines for `records`, unless one of them would break the format.
pub(super) fn encode_records(records: &[String]) -> Result<Vec<u8>, String> {
    records::check(records)?;
    let framing = "{\"crc\":\"00000000\",\"record\":}\n".len();
    let mut out = Vec::with_capacity(records.iter().map(|record| record.len() + framing).sum());
    records.iter().for_each(|record| Line::Record(record).encode(&mut out));
    Ok(out)
}

/// The version that `line` states, if it is a header. Later versions may add fields.
pub(super) fn header_version(line: &[u8]) -> Option<u64> {
    #[derive(Deserialize)]
    struct Header {
        format: String,
        version: u64,
    }
    let header: Header = serde_json::from_slice(line).ok()?;
    (header.format == "turnkeep-journal").then_some(header.version)
}

/// Adds `body` to `out` as a checksummed line.
pub(super) fn seal(kind: &str, body: &str, out: &mut Vec<u8>) {
    let crc = crc32fast::hash(body.as_bytes());
    // Writing to a vector cannot fail.
    let _ = writeln!(out, r#"{{"crc":"{crc:08x}","{kind}":{body}}}"#);
}

/// The kind and the body of a line whose checksum holds.
pub(super) fn unseal(line: &[u8]) -> Result<(&str, &str), &'static str> {
    let line = str::from_utf8(line.trim_ascii()).or(Err("the line is not UTF-8"))?;
    let (crc, kind, body) = split(line).ok_or("the line is not a checksummed entry")?;
    if crc == crc32fast::hash(body.as_bytes()) {
        Ok((kind, body))
    } else {
        Err("the checksum does not match")
    }
}

fn split(line: &str) -> Option<(u32, &str, &str)> {
    let (crc, rest) = line.strip_prefix(r#"{"crc":""#)?.split_at_checked(8)?;
    let (kind, rest) = rest.strip_prefix(r#"",""#)?.split_once('"')?;
    let body = rest.strip_prefix(':')?.strip_suffix('}').filter(|body| is_braced(body))?;
    Some((u32::from_str_radix(crc, 16).ok()?, kind, body))
}
