//! The `edit` and `write` tools.

use std::collections::HashSet;
use std::fs::Metadata;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;
use similar::TextDiff;
use turnkeep_ports::provider::{ApprovalKind, Ask};
use turnkeep_ports::tool::{Arguments, CallContext, Tool, ToolError, ToolSpec};

use super::folder::{Folder, Inside, check_size, refusal};
use super::text::{edited, readable, rewritten};
use super::workspace::{Workspace, spec};
use crate::ApprovalPolicy;
use crate::tools::arguments::{MASK, parse};
use crate::tools::handle::SessionHandle;

const TIME_LIMIT: Duration = Duration::from_secs(30);
/// After this, a diff is still true but may be longer than it need be.
const DIFF_TIME: Duration = Duration::from_secs(2);

pub(super) struct Change {
    workspace: Arc<Workspace>,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Edit,
    Write,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EditParams {
    path: String,
    old: String,
    new: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WriteParams {
    path: String,
    content: String,
}

/// A change that is worked out, and not yet made.
struct Draft {
    path: Inside,
    /// That of the file, if there is one.
    metadata: Option<Metadata>,
    text: String,
    /// Masked.
    diff: String,
}

impl Change {
    pub fn edit(workspace: Arc<Workspace>) -> Self {
        Self { workspace, kind: Kind::Edit }
    }

    pub fn write(workspace: Arc<Workspace>) -> Self {
        Self { workspace, kind: Kind::Write }
    }
}

#[async_trait]
impl Tool for Change {
    fn spec(&self) -> ToolSpec {
        let text = json!({"type": "string"});
        match self.kind {
            Kind::Edit => spec(
                ("edit", "path"),
                "Replace `old` with `new` in a file. `old` must be in it exactly once.",
                json!({"path": text, "old": text, "new": text}),
                &["path", "old", "new"],
            ),
            Kind::Write => spec(
                ("write", "path"),
                "Create a file in the working folder, or replace all of one.",
                json!({"path": text, "content": text}),
                &["path", "content"],
            ),
        }
        .must_finish(TIME_LIMIT)
    }

    async fn ask(
        &self,
        arguments: &Arguments,
        call: &CallContext,
    ) -> Result<Option<Ask>, ToolError> {
        if self.workspace.session.permissions().approvals == ApprovalPolicy::Auto {
            return Ok(None);
        }
        let (kind, arguments) = (self.kind, arguments.clone());
        let draft = self
            .workspace
            .work(call, move |session, folder| Draft::of(kind, &arguments, session, folder));
        let Draft { path, metadata, diff, .. } = draft.await?;
        let verb = if metadata.is_some() { "change" } else { "create" };
        let summary = format!("The model wants to {verb} {path}");
        let mut ask = Ask::new(ApprovalKind::FileChange, summary, diff);
        ask.covers_tool = true;
        Ok(Some(ask))
    }

    async fn run(&self, arguments: &Arguments, call: &CallContext) -> Result<String, ToolError> {
        let approved = self.workspace.session.approved_detail(call.item.clone()).await?;
        let (kind, arguments) = (self.kind, arguments.clone());
        let made = self.workspace.work(call, move |session, folder| {
            let draft = Draft::of(kind, &arguments, session, folder)?;
            // An approval can wait for days, while somebody works on the file.
            if approved.is_some_and(|approved| !effect(&approved).eq(effect(&draft.diff))) {
                return Err(refusal(
                    &draft.path,
                    "has changed since this was approved; read it again",
                ));
            }
            folder.replace(&draft.path, draft.text.as_bytes(), draft.metadata.as_ref())?;
            Ok(draft)
        });
        let Draft { path, metadata, diff, .. } = made.await?;
        let count = |sign| effect(&diff).skip(2).filter(|line| line.starts_with(sign)).count();
        let verb = if metadata.is_some() { "changed" } else { "created" };
        let result = format!("{verb} {path}: +{} -{}", count('+'), count('-'));
        call.show_diff(diff);
        Ok(result)
    }
}

impl Draft {
    fn of(
        kind: Kind,
        arguments: &Arguments,
        session: &dyn SessionHandle,
        folder: &Folder,
    ) -> Result<Self, ToolError> {
        let (path, old, new) = match kind {
            Kind::Edit => {
                parse(arguments).map(|EditParams { path, old, new }| (path, Some(old), new))?
            }
            Kind::Write => {
                parse(arguments).map(|WriteParams { path, content }| (path, None, content))?
            }
        };
        let path = folder.resolve_to_change(&path)?;
        let (bytes, metadata) = folder.read(&path)?.map(|it| (it.bytes, it.metadata)).unzip();
        if metadata.as_ref().is_some_and(|it| it.permissions().readonly()) {
            return Err(refusal(&path, "is read-only"));
        }
        let before =
            String::from_utf8(bytes.unwrap_or_default()).ok().filter(|it| !it.contains('\0'));
        let before =
            before.ok_or_else(|| refusal(&path, "is not UTF-8 text, and would be spoiled"))?;
        let text = match old {
            None => rewritten(&before, &new),
            Some(_) if metadata.is_none() => return Err(refusal(&path, "does not exist")),
            Some(old) if old.is_empty() => return Err(ToolError::new("`old` is empty")),
            Some(old) => {
                edited(&before, &old, &new).map_err(|places| no_place(&path, &old, places))?
            }
        };
        check_size(&path, text.len() as u64)?;
        // A file may have such words of its own, as one about masking does.
        if text.matches(MASK).count() > before.matches(MASK).count() {
            return Err(masked("the new text"));
        } else if text == before && metadata.is_some() {
            return Err(refusal(&path, "already has that text, so nothing was changed"));
        }
        let seen = |text: &str| readable(text.as_bytes()).map(|text| session.mask(&text));
        let given = new;
        let (old, new) = seen(&before)
            .zip(seen(&text))
            .ok_or_else(|| ToolError::new("the new text holds a NUL"))?;
        let known: HashSet<&str> = words(&old).chain(words(&given)).collect();
        if words(&new).any(|word| !known.contains(word) && is_masked(word, &before, &old)) {
            return Err(refusal(&path, "would then show a secret that is masked now"));
        }
        let diff = diff(&path, metadata.is_some().then_some(&old), &new);
        Ok(Self { path, metadata, text, diff })
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
}

fn is_masked(word: &str, text: &str, masked: &str) -> bool {
    text.contains(word) && !masked.contains(word)
}

fn diff(path: &Inside, old: Option<&String>, new: &str) -> String {
    let from = if old.is_some() { format!("a/{path}") } else { "/dev/null".to_owned() };
    let lines = TextDiff::configure().timeout(DIFF_TIME).diff_lines(old.map_or("", |it| it), new);
    let hunks = match lines.unified_diff().to_string() {
        none if none.is_empty() && old.is_some() => {
            "only a secret or line ends change\n".to_owned()
        }
        hunks => hunks,
    };
    format!("--- {from}\n+++ b/{path}\n{hunks}")
}

/// The file's names in a diff, and the lines that go and come, wherever in the file they are.
fn effect(diff: &str) -> impl Iterator<Item = &str> {
    diff.lines().filter(|line| line.starts_with(['+', '-']))
}

fn no_place(path: &Inside, old: &str, places: usize) -> ToolError {
    match places {
        0 if old.contains(MASK) => masked("`old`"),
        0 => refusal(path, "does not have `old`; read it, and copy the text exactly"),
        _ => refusal(
            path,
            &format!("has `old` {places} times; add the lines around the one you mean"),
        ),
    }
}

fn masked(what: &str) -> ToolError {
    ToolError::new(format!(
        "not changed: {what} holds a `[redacted:…]` mask, which stands for a secret that you were \
         not shown. Use `edit` on only the text around the secret."
    ))
}
