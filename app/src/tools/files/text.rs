//! A file's text as a model sees it, with LF and no byte order mark, and the way back.

use encoding_rs::UTF_8;

const BOM: char = '\u{feff}';

/// `None` for a binary file.
pub(super) fn readable(bytes: &[u8]) -> Option<String> {
    let text = UTF_8.decode(bytes).0;
    (!text.contains('\0')).then(|| with_lf(&text))
}

pub(super) fn with_lf(text: &str) -> String {
    text.replace("\r\n", "\n")
}

/// `text` with the line ends that most lines of `file` have.
fn with_ends_of(file: &str, text: &str) -> String {
    match 2 * file.matches("\r\n").count() > file.matches('\n').count() {
        true => with_lf(text).replace('\n', "\r\n"),
        false => with_lf(text),
    }
}

/// `content` in the place of all of `file`.
pub(super) fn rewritten(file: &str, content: &str) -> String {
    if !file.contains('\n') && !file.starts_with(BOM) {
        return content.to_owned();
    }
    let mark = if file.starts_with(BOM) && !content.starts_with(BOM) { "\u{feff}" } else { "" };
    mark.to_owned() + &with_ends_of(file, content)
}

/// `file` with `new` in the one place that has `old`, or else the number of such places.
/// No other byte changes, whatever mix of line ends there is.
pub(super) fn edited(file: &str, old: &str, new: &str) -> Result<String, usize> {
    let (seen, old) = (with_lf(file), with_lf(old));
    let start = seen.find(&old).ok_or(0_usize)?;
    if seen.rfind(&old) != Some(start) {
        return Err(seen.matches(&old).count().max(2));
    }
    let in_file = |place: usize| {
        let dropped = file.match_indices("\r\n").enumerate();
        place + dropped.take_while(|(earlier, (at, _))| at - earlier < place).count()
    };
    let (before, after) = (&file[..in_file(start)], &file[in_file(start + old.len())..]);
    Ok([before, &with_ends_of(file, new), after].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_changes_no_other_byte() {
        for (file, old, new, after) in [
            ("a\nb\nc", "b", "x\r\ny", "a\nx\ny\nc"),
            ("\u{feff}a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "\u{feff}x\r\ny\r\nz\r\nc\r\n"),
            ("a\r\nb\nc\r\nd\r\n", "c\n", "é\n", "a\r\nb\né\r\nd\r\n"),
            ("a\r\nb\r\n", "\nb", "", "a\r\n"),
            ("é\r\n\r\nü\r\n", "ü", "u", "é\r\n\r\nu\r\n"),
        ] {
            assert_eq!(edited(file, old, new).as_deref(), Ok(after));
        }
    }

    #[test]
    fn the_place_of_an_edit_must_be_the_only_one() {
        assert_eq!(edited("a b a a", "a", "x"), Err(3));
        assert_eq!(edited("aaa", "aa", "x"), Err(2));
        assert_eq!(edited("a", "b", "x"), Err(0));
    }
}
