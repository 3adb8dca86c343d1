//! An agent's diffs and fenced output, as plain text.

use serde_json::Value;

use crate::shared::rpc::text;

const CONTEXT_LINES: usize = 3;

/// One hunk from the first changed line to the last, since an agent may give both files whole.
pub(super) fn diff(change: &Value) -> String {
    let lines = |name: &str| text(&change[name]).split_inclusive('\n').collect::<Vec<&str>>();
    let (old, new) = (lines("oldText"), lines("newText"));
    let head = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let ends = old[head..].iter().rev().zip(new[head..].iter().rev());
    let tail = ends.take_while(|(old, new)| old == new).count();
    let (old_end, new_end) = (old.len() - tail, new.len() - tail);
    let verb = if change["oldText"].is_null() { "write" } else { "update" };
    let mut diff = format!("{verb} {}", text(&change["path"]));
    for (sign, lines) in [
        (' ', &old[head.saturating_sub(CONTEXT_LINES)..head]),
        ('-', &old[head..old_end]),
        ('+', &new[head..new_end]),
        (' ', &old[old_end..old_end + tail.min(CONTEXT_LINES)]),
    ] {
        diff.extend(lines.iter().map(|line| format!("\n{sign}{}", line.trim_end_matches('\n'))));
    }
    diff
}

/// A command's output without the Markdown fence that some agents put around it.
pub(super) fn unfenced(output: &str) -> &str {
    let inner = || output.strip_prefix("```")?.split_once('\n')?.1.trim_end().strip_suffix("```");
    inner().map_or(output, |inner| inner.trim_end_matches('`'))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_diff_has_every_changed_line_and_a_few_around_them() {
        for (old, new, expected) in [
            (json!(null), "a\nb", "write f\n+a\n+b"),
            (json!("a\n"), "", "update f\n-a"),
            (json!("a\na\n"), "a\na\na\n", "update f\n a\n a\n+a"),
            (json!("1\n2\n3\n4\nx\n5\n"), "1\n2\n3\n4\ny\n5\n", "update f\n 2\n 3\n 4\n-x\n+y\n 5"),
        ] {
            assert_eq!(diff(&json!({"path": "f", "oldText": old, "newText": new})), expected);
        }
    }
}
