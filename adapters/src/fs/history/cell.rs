//! A file that holds one short value, which changes often and is never seen torn.
//!
//! Each value is appended as a checksummed line, and the last whole line counts. That costs far
//! less than a rename for each value, which is needed only to shorten the file.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use camino::Utf8Path;
use turnkeep_ports::history::StoreError;

use super::layout::if_present;
use crate::fs::disk::{self, During};

const LONGEST_FILE: u64 = 128 << 10;
const USUAL_LINE: u64 = 1 << 10;

pub(super) fn read(path: &Utf8Path) -> Result<Option<String>, StoreError> {
    let Some(file) = if_present(File::open(path)).during("open", path)? else { return Ok(None) };
    last_value(&file).during("read", path)
}

pub(super) fn write(path: &Utf8Path, value: &str) -> Result<(), StoreError> {
    // The line break comes first, so that it also ends whatever a crash left.
    let line = format!("\n{:08x} {value}", crc32fast::hash(value.as_bytes()));
    let append = || {
        let file = disk::open_or_create(path)?;
        match file.metadata()?.len() {
            end @ 0..LONGEST_FILE => file.write_all_at(line.as_bytes(), end),
            _ => start_anew(path, &line),
        }
    };
    append().during("write", path)
}

fn start_anew(path: &Utf8Path, line: &str) -> io::Result<()> {
    let draft = path.with_extension("new");
    if_present(std::fs::remove_file(&draft))?;
    disk::open_or_create(&draft)?.write_all_at(line.as_bytes(), 0)?;
    std::fs::rename(draft, path)
}

fn last_value(file: &File) -> io::Result<Option<String>> {
    let end = file.metadata()?.len();
    let mut window = USUAL_LINE;
    loop {
        let mut tail = vec![0; window.min(end) as usize];
        file.read_exact_at(&mut tail, end.saturating_sub(window))?;
        let value = tail.rsplit(|&byte| byte == b'\n').find_map(checked);
        if value.is_some() || window >= end {
            return Ok(value.map(str::to_owned));
        }
        window *= 8;
    }
}

fn checked(line: &[u8]) -> Option<&str> {
    let (checksum, value) = str::from_utf8(line).ok()?.split_once(' ')?;
    let matches = u32::from_str_radix(checksum, 16) == Ok(crc32fast::hash(value.as_bytes()));
    (matches && !value.is_empty()).then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_cut_at_any_byte_leaves_the_value_before_and_harms_no_later_one() {
        let folder = tempfile::tempdir().unwrap();
        let path = Utf8Path::from_path(folder.path()).unwrap().join("cell");
        write(&path, "first").unwrap();
        let first = std::fs::read(&path).unwrap().len();
        write(&path, "sécond").unwrap();
        let both = std::fs::read(&path).unwrap();
        for cut in first..both.len() {
            std::fs::write(&path, &both[..cut]).unwrap();
            assert_eq!(read(&path).unwrap().unwrap(), "first");
            write(&path, "third").unwrap();
            assert_eq!(read(&path).unwrap().unwrap(), "third");
        }
    }

    #[test]
    fn the_file_stays_short_however_often_the_value_changes() {
        let folder = tempfile::tempdir().unwrap();
        let path = Utf8Path::from_path(folder.path()).unwrap().join("cell");
        for number in 0..100 {
            let value = format!("{number:05000}");
            write(&path, &value).unwrap();
            assert_eq!(read(&path).unwrap(), Some(value));
            assert!(path.metadata().unwrap().len() < LONGEST_FILE + 5_010);
        }
    }
}
