//! Changes that keep lines whole and JSON valid, which changing bytes seldom does.

use fastrand::Rng;
use serde_json::{Value, json};

/// `input` with one line moved, repeated or dropped, or with one of its JSON values replaced.
/// `None` if the line that `seed` picks has no JSON to change.
pub fn mutate(input: &[u8], seed: u64) -> Option<Vec<u8>> {
    let rng = &mut Rng::with_seed(seed);
    let mut lines: Vec<&[u8]> = input.split_inclusive(|&byte| byte == b'\n').collect();
    let (one, other) = (rng.choice(0..lines.len())?, rng.usize(..lines.len()));
    let changed;
    match rng.u8(..8) {
        0 => lines.swap(one, other),
        1 => lines.insert(other, lines[one]),
        2 => drop(lines.remove(one)),
        _ => {
            let (before, mut document) = json_in(lines[one])?;
            let new = match json_in(lines[other]) {
                Some((_, mut donor)) if rng.bool() => any_part(&mut donor, rng).take(),
                _ => odd_value(rng),
            };
            *any_part(&mut document, rng) = new;
            changed = [before, document.to_string().as_bytes(), b"\n"].concat();
            lines[one] = &changed;
        }
    }
    Some(lines.concat())
}

/// What comes before the object that `line` ends in, and that object.
fn json_in(line: &[u8]) -> Option<(&[u8], Value)> {
    let (before, json) = line.split_at(line.iter().position(|&byte| byte == b'{')?);
    Some((before, serde_json::from_slice(json).ok()?))
}

/// Some value inside `value`, most often a leaf.
fn any_part<'v>(value: &'v mut Value, rng: &mut Rng) -> &'v mut Value {
    let count = value.as_object().map(|it| it.len()).or(value.as_array().map(Vec::len));
    let Some(index) = rng.choice(0..count.unwrap_or(0)) else { return value };
    let part = match value {
        Value::Object(fields) => fields.values_mut().nth(index).unwrap(),
        list => &mut list[index],
    };
    if rng.u8(..6) == 0 { part } else { any_part(part, rng) }
}

fn odd_value(rng: &mut Rng) -> Value {
    let mut odd =
        json!([null, true, false, 0, 1, 7, -1, 0.5, u64::MAX, i64::MIN, "", "é\n\"🦀", [], {}]);
    let index = rng.usize(..odd.as_array().map_or(0, Vec::len));
    odd[index].take()
}
