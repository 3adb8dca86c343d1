//! A session as Markdown. Only a reply keeps its markup, and none can bring HTML or fetch an image.

use std::collections::HashMap;

use pulldown_cmark::{Event, Options, Parser, Tag};
use turnkeep_domain::command::fenced;

use crate::cli::show::fate;
use crate::{Attachment, Row, RowKind, Snapshot, Turn, TurnStatus};

/// Output of more lines or bytes is folded.
const UNFOLDED: (usize, usize) = (10, 1000);

pub(super) fn of(session: &Snapshot) -> String {
    let Snapshot { session_id, provider, cwd, .. } = session;
    let model = session.model.as_deref().unwrap_or("default model");
    let mut blocks = vec![
        format!("# {}", plain(session.title.as_deref().unwrap_or("Untitled session"))),
        plain(&format!("Session {session_id} · {provider} · {model} · {cwd}")),
    ];
    let turns: HashMap<_, _> = session.turns.iter().map(|turn| (&turn.turn_id, turn)).collect();
    let mut speaker = "";
    for rows in session.messages.chunk_by(|a, b| a.turn_id == b.turn_id) {
        for row in rows {
            let name = if row.kind == RowKind::User { "## User" } else { "## Assistant" };
            if row.kind != RowKind::Notice && std::mem::replace(&mut speaker, name) != name {
                blocks.push(name.to_owned());
            }
            blocks.extend(drawn(row).into_iter().chain(attached(&row.attachments)));
        }
        blocks.extend(rows.first().and_then(|row| ending(turns.get(&row.turn_id)?)));
    }
    let outside = session.submissions.iter().filter_map(|receipt| Some((receipt, fate(receipt)?)));
    for (place, (receipt, fate)) in outside.enumerate() {
        blocks.extend((place == 0).then(|| "## Other messages".to_owned()));
        blocks.extend([typed(&receipt.text), remark(&fate)]);
    }
    for task in &session.tasks {
        blocks.extend(["## Side agent".to_owned(), typed(&task.prompt), reply(&task.text)]);
    }
    blocks
        .extend(session.damage.iter().map(|it| remark(&format!("The journal is damaged at {it}"))));
    blocks.retain(|block| !block.trim().is_empty());
    blocks.join("\n\n") + "\n"
}

fn drawn(row: &Row) -> Vec<String> {
    match (row.kind, &row.tool) {
        (RowKind::User, _) => vec![typed(&row.text)],
        (RowKind::Assistant, _) => vec![reply(&row.text)],
        (RowKind::Reasoning, _) => vec![folded("Reasoning", &reply(&row.text))],
        (_, Some(tool)) => {
            let diff = tool.diff.as_deref().map(|diff| output("Diff", diff, "diff"));
            let result = tool.result.as_deref().map(|result| output("Output", result, ""));
            let call = [format!("**{}**", plain(&tool.name)), output("Call", &row.text, "")];
            call.into_iter().chain(diff).chain(result).collect()
        }
        _ => vec![remark(&row.text)],
    }
}

fn ending(turn: &Turn) -> Option<String> {
    let why = turn.failure.as_ref().map(|failure| format!(": {failure}")).unwrap_or_default();
    (turn.status != TurnStatus::Complete).then(|| remark(&format!("{}{why}", turn.status.as_str())))
}

fn attached(files: &[Attachment]) -> impl Iterator<Item = String> {
    files.iter().map(|file| remark(&format!("Attached: {file}")))
}

fn output(what: &str, text: &str, language: &str) -> String {
    let (block, lines) =
        (fenced(text).replacen('\n', &format!("{language}\n"), 1), text.lines().count());
    match (lines, text.len()) {
        _ if text.trim().is_empty() => String::new(),
        (lines, bytes) if lines <= UNFOLDED.0 && bytes <= UNFOLDED.1 => block,
        _ => folded(&format!("{what}, {lines} lines"), &block),
    }
}

fn folded(label: &str, block: &str) -> String {
    format!("<details><summary>{label}</summary>\n\n{block}\n\n</details>")
}

fn remark(text: &str) -> String {
    format!("*{}*", plain(text))
}

/// Several lines may be code, whose spacing counts.
fn typed(text: &str) -> String {
    if text.trim().contains('\n') { fenced(text) } else { plain(text) }
}

fn plain(text: &str) -> String {
    let mut escaped = String::new();
    for (place, c) in text.trim().char_indices() {
        if "\\`*_[]<>&#|~$".contains(c) || (place == 0 && "-+=".contains(c)) {
            escaped.push('\\');
        }
        escaped.push(if c == '\n' { ' ' } else { c });
    }
    escaped
}

fn reply(text: &str) -> String {
    // What follows shows whether a block of code was left open, as by a Stop.
    let probe = format!("{}\n\nend", text.trim_end());
    let (text, mut marks, mut closing) = (text.trim_end(), Vec::new(), "");
    for (event, range) in Parser::new_ext(&probe, Options::ENABLE_TABLES).into_offset_iter() {
        let source = probe.get(range.clone()).unwrap_or_default();
        match event {
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }) => {
                marks.push(range)
            }
            Event::Start(Tag::CodeBlock(_)) if range.end == probe.len() => {
                let rest = source.trim_start_matches(['`', '~']);
                closing = source.strip_suffix(rest).unwrap_or_default();
            }
            _ => {}
        }
    }
    let (mut safe, mut marks) = (String::new(), marks.into_iter().peekable());
    for (place, c) in text.char_indices() {
        while marks.next_if(|range| range.end <= place).is_some() {}
        match (c, marks.peek().is_some_and(|range| range.contains(&place))) {
            ('<', true) => safe.push_str("&lt;"),
            ('!', true) => safe.push_str("&#33;"),
            // As text, this could open a block that would take in all that follows.
            ('`', true) => safe.push_str("&#96;"),
            _ => safe.push(c),
        }
    }
    format!("{safe}\n{closing}").trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_becomes_html_or_an_image_or_takes_in_what_follows() {
        for text in [
            "a <script>b()</script> ![c](http://d.test/e.png)",
            "<div>\n![c](http://d.test/e.png)\n```\n</div>",
            "<!-- open",
            "Cut:\n````rust\nlet a = b<c>;\n```",
        ] {
            for block in [reply(text), typed(text), remark(text), output("Output", text, "")] {
                let page = format!("{block}\n\n## User");
                let events: Vec<Event> = Parser::new(&page).collect();
                let is_live = |it: &Event| {
                    matches!(
                        it,
                        Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. })
                    )
                };
                assert!(!events.iter().any(is_live), "{page}");
                assert!(
                    events.iter().any(|it| matches!(it, Event::Start(Tag::Heading { .. }))),
                    "{page}"
                );
            }
        }
        assert_eq!(reply("Use `a<b>` and **c**!"), "Use `a<b>` and **c**!");
    }
}
