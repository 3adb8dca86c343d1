//! The `read` tool.

use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;
use turnkeep_domain::limits::RESULT_CHARS;
use turnkeep_domain::output::shorten;
use turnkeep_ports::tool::{Arguments, CallContext, Tool, ToolError, ToolSpec};

use super::folder::refusal;
use super::text::readable;
use super::workspace::{Workspace, spec};
use crate::Attachment;
use crate::tools::arguments::parse;

const LINES: usize = 2000;
/// Leaves room in a result for the line that says how to go on.
pub(super) const PAGE_BYTES: usize = RESULT_CHARS - 1000;

pub(super) struct Read(pub Arc<Workspace>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Params {
    path: String,
    offset: Option<usize>,
    limit: Option<usize>,
}

#[async_trait]
impl Tool for Read {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "path": {"type": "string"},
            "offset": {"type": "integer", "description": "The first line, from 1"},
            "limit": {"type": "integer", "description": "How many lines. Default: 2000"},
        });
        let description = "Read a text file or an image in the working folder.";
        spec(("read", "path"), description, properties, &["path"]).read_only()
    }

    async fn run(&self, arguments: &Arguments, call: &CallContext) -> Result<String, ToolError> {
        let (Params { path, offset, limit }, context) = (parse(arguments)?, call.clone());
        let read = self.0.work(call, move |session, folder| {
            let path = folder.resolve(&path)?;
            let file = folder.read(&path)?.ok_or_else(|| refusal(&path, "does not exist"))?;
            let Some(text) = readable(&file.bytes) else {
                let image =
                    Attachment::new(file.bytes).ok().filter(|it| it.media_type().is_image());
                let image = image.ok_or_else(|| refusal(&path, "is neither text nor an image"))?;
                context.attach(image.named(path.as_path().file_name().unwrap_or_default()));
                return Ok(format!("[{path} is an image]"));
            };
            // The whole is masked, since a page can begin in the middle of a key.
            page(&session.mask(&text), offset.unwrap_or(1).max(1), limit.unwrap_or(LINES).max(1))
        });
        read.await
    }
}

fn page(text: &str, first: usize, limit: usize) -> Result<String, ToolError> {
    let total = text.lines().count();
    if total == 0 {
        return Ok("[the file is empty]".to_owned());
    } else if first > total {
        return Err(ToolError::new(format!("the file has only {total} lines")));
    }
    let (mut page, mut last) = (String::new(), first - 1);
    for line in text.split_inclusive('\n').skip(last).take(limit) {
        if !page.is_empty() && page.len() + line.len() > PAGE_BYTES {
            break;
        }
        page += &shorten(line, PAGE_BYTES);
        last += 1;
    }
    let line_break = if page.ends_with('\n') { "" } else { "\n" };
    Ok(match (first, total - last) {
        (1, 0) => page,
        (_, 0) => format!("{page}{line_break}[lines {first} to {last}, which is the end]"),
        _ => format!("{page}[lines {first} to {last} of {total}; offset {} goes on]", last + 1),
    })
}
