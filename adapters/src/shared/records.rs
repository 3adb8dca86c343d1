//! What every journal store requires of a record.

/// Names the first of `records` that is not one JSON object on one line. It parses none of them.
pub(crate) fn check(records: &[String]) -> Result<(), String> {
    let is_object_line =
        |record: &String| is_braced(record) && !record.contains('\n') && !record.contains('\r');
    match records.iter().position(|record| !is_object_line(record)) {
        Some(index) => Err(format!("record {} is not one JSON object on one line", index + 1)),
        None => Ok(()),
    }
}

pub(crate) fn is_braced(text: &str) -> bool {
    text.starts_with('{') && text.ends_with('}')
}
