//! What a model with tools is told of its folder and its system, once, when its session is made.

use std::env::consts::{ARCH, OS};
use std::fs::File;
use std::io::Read;

use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;

use crate::config::text::decode_lossy;

/// Of all files together.
const NOTES_BYTES: usize = 32 << 10;
/// Of each folder, only the first that it has is read.
const NAMES: [&str; 5] = ["AGENTS.override.md", "AGENTS.md", "agents.md", "Agents.md", "AGENTS.MD"];

/// Only the files' text goes through `mask`, whose rules take longer to compile than a whole short run.
pub(super) fn describe(
    cwd: &Utf8Path,
    shell: Option<String>,
    mask: &dyn Fn(&str) -> String,
) -> String {
    let shell = shell.map(|name| format!("\nShell: {name}")).unwrap_or_default();
    let date = Timestamp::now().strftime("%F");
    let mut text = format!(
        "Working folder: {}\nSystem: {OS} on {ARCH}{shell}\nThis session began on {date} (UTC).",
        one_line(cwd)
    );
    for (path, notes) in notes(cwd) {
        let notes = mask(&notes);
        text += &format!("\n\nThe project's instructions, from {}:\n\n{notes}", one_line(&path));
    }
    text
}

/// From the repository's root down. The nearest have first claim on the room, as they matter most.
fn notes(cwd: &Utf8Path) -> Vec<(Utf8PathBuf, String)> {
    let root = cwd.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(cwd);
    let (mut found, mut room) = (Vec::new(), NOTES_BYTES);
    for folder in cwd.ancestors().take_while(|folder| folder.starts_with(root)) {
        let mut files = NAMES.iter().map(|name| folder.join(name));
        let Some((mut text, path)) = files.find_map(|path| Some((read(&path, root)?, path))) else {
            continue;
        };
        let kept = text.floor_char_boundary(room);
        room -= kept;
        if kept < text.len() {
            text.replace_range(kept.., "\n[The rest is left out for length, and is in that file.]");
        }
        found.push((path, text));
    }
    found.reverse();
    found
}

/// A link to anything but the repository's Markdown could hand a model any file of the user's.
fn read(path: &Utf8Path, root: &Utf8Path) -> Option<String> {
    let is_markdown =
        |real: &Utf8Path| real.extension().is_some_and(|it| it.eq_ignore_ascii_case("md"));
    let real = path.canonicalize_utf8().ok();
    let real = real.filter(|real| real.starts_with(root) && real.is_file() && is_markdown(real))?;
    let mut bytes = Vec::new();
    // Enough to tell that UTF-16 with CRLF is too long as well.
    File::open(real).ok()?.take(5 * NOTES_BYTES as u64).read_to_end(&mut bytes).ok()?;
    let text = decode_lossy(&bytes).map(|it| it.text.trim().to_owned()).unwrap_or_else(|why| {
        tracing::warn!(%path, %why, "a project's instructions are left out");
        format!("[They are left out, since the file is not text: {why}. Tell the user so.]")
    });
    Some(text).filter(|text| !text.is_empty())
}

fn one_line(path: &Utf8Path) -> String {
    path.as_str().replace(char::is_control, "\u{fffd}")
}
