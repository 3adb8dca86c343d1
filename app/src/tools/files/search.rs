//! The `search` tool.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use camino::Utf8Path;
use ignore::WalkBuilder;
use ignore::overrides::OverrideBuilder;
use regex::{Regex, RegexBuilder};
use serde::Deserialize;
use serde_json::json;
use turnkeep_ports::tool::{Arguments, CallContext, Tool, ToolError, ToolSpec};

use super::folder::{FILE_BYTES, Folder, Inside, refusal};
use super::read::PAGE_BYTES;
use super::text::readable;
use super::workspace::{Workspace, spec};
use crate::tools::arguments::parse;
use crate::tools::handle::SessionHandle;

const MOST_LINES: usize = 300;
const LINE_BYTES: usize = 300;
const TIME_LIMIT: Duration = Duration::from_secs(60);

pub(super) struct Search(pub Arc<Workspace>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Params {
    pattern: Option<String>,
    path: Option<String>,
    glob: Option<String>,
}

#[async_trait]
impl Tool for Search {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "pattern": {"type": "string", "description": "A regular expression. (?i) ignores case"},
            "path": {"type": "string", "description": "A folder or a file. Default: all"},
            "glob": {"type": "string", "description": "Only such files, as in *.rs"},
        });
        let description = "Find lines in the working folder's files, or with no pattern list the \
                           files. Those that git ignores are left out.";
        spec(("search", "pattern"), description, properties, &[]).read_only().time_limit(TIME_LIMIT)
    }

    async fn run(&self, arguments: &Arguments, call: &CallContext) -> Result<String, ToolError> {
        let (params, context) = (parse(arguments)?, call.clone());
        self.0.work(call, move |session, folder| search(session, folder, params, &context)).await
    }
}

fn search(
    session: &dyn SessionHandle,
    folder: &Folder,
    Params { pattern, path, glob }: Params,
    call: &CallContext,
) -> Result<String, ToolError> {
    let pattern = pattern.filter(|pattern| !pattern.is_empty());
    let pattern = pattern.map(|it| RegexBuilder::new(&it).multi_line(true).build()).transpose();
    let pattern = pattern.map_err(|error| ToolError::new(format!("bad `pattern`: {error}")))?;
    let start = folder.resolve(path.as_deref().unwrap_or_default())?;
    let (mut found, mut lines, mut unread) = (String::new(), 0, 0);
    for file in files(folder, &start, glob.as_deref())? {
        if call.is_stopping() {
            return Ok(format!("{found}[stopped before it had looked everywhere]"));
        }
        let in_file = match pattern.as_ref().map(|pattern| (pattern, folder.read(&file))) {
            None => vec![file.to_string()],
            Some((pattern, Ok(Some(contents)))) => {
                matches(session, pattern, &file, &contents.bytes)
            }
            Some(_) => {
                unread += 1;
                continue;
            }
        };
        for line in in_file {
            if lines == MOST_LINES || found.len() + line.len() > PAGE_BYTES {
                return Ok(format!("{found}[there is more; narrow the search]"));
            }
            (found, lines) = (found + &line + "\n", lines + 1);
        }
    }
    if found.is_empty() {
        found += "[nothing was found]\n";
    }
    if unread > 0 {
        found += &format!("[{unread} files are unreadable or over {} MiB]", FILE_BYTES >> 20);
    }
    Ok(found)
}

/// In the order of their names. No link is followed.
fn files<'a>(
    folder: &'a Folder,
    start: &Inside,
    glob: Option<&str>,
) -> Result<impl Iterator<Item = Inside> + use<'a>, ToolError> {
    let path = folder.root().join(start.as_path()).components().collect::<camino::Utf8PathBuf>();
    if !path.exists() {
        return Err(refusal(start, "does not exist"));
    }
    let mut wanted = OverrideBuilder::new(folder.root());
    // A glob with a folder in it may be meant from the root, or from `path`.
    let glob = glob.map(|it| it.trim_start_matches("./")).filter(|it| !it.is_empty());
    let from_start = glob.filter(|it| !it.starts_with('!')).map(|it| start.as_path().join(it));
    let mut globs = glob.into_iter().chain(from_start.as_ref().map(|it| it.as_str()));
    let added = globs.try_for_each(|it| wanted.add(it).map(drop));
    let wanted = added.and_then(|()| wanted.build());
    let wanted = wanted.map_err(|error| ToolError::new(format!("bad `glob`: {error}")))?;
    let mut walk = WalkBuilder::new(path);
    walk.hidden(false).require_git(false).sort_by_file_name(Ord::cmp);
    let entries = walk.filter_entry(|entry| entry.file_name() != ".git").build().flatten();
    // Given to the walk, a glob would bring back the files that git ignores.
    Ok(entries
        .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()))
        .filter(move |entry| !wanted.matched(entry.path(), false).is_ignore())
        .filter_map(|entry| folder.admit(Utf8Path::from_path(entry.path())?)))
}

/// Only what a model may see can match, so that no pattern can spell out a secret.
fn matches(
    session: &dyn SessionHandle,
    pattern: &Regex,
    file: &Inside,
    bytes: &[u8],
) -> Vec<String> {
    let Some(text) = readable(bytes).filter(|text| pattern.is_match(text)) else {
        return Vec::new();
    };
    let masked = session.mask(&text);
    let lines = (1_u64..).zip(masked.lines()).filter(|(_, line)| pattern.is_match(line));
    let shown = |(number, line): (u64, &str)| {
        let at = pattern.find(line).filter(|_| line.len() > LINE_BYTES).map_or(0, |it| it.start());
        let start = line.floor_char_boundary(at.saturating_sub(LINE_BYTES / 3));
        let end = line.floor_char_boundary(start + LINE_BYTES);
        let mark = |is_cut: bool| if is_cut { "…" } else { "" };
        format!(
            "{file}:{number}:{}{}{}",
            mark(start > 0),
            &line[start..end],
            mark(end < line.len())
        )
    };
    lines.take(MOST_LINES + 1).map(shown).collect()
}
