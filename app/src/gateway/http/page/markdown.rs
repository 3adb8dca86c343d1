//! Markdown as steps from which the page builds elements, so that it never parses HTML.
//!
//! A string is text, `[tag, attributes]` opens an element, and `0` closes one.

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

/// Past these, a text is shown as it is.
const MOST_STEPS: usize = 200_000;
const DEEPEST: usize = 64;

/// More text can change only the last block. It begins at step `last_step`, and at `last_at` of the
/// text in UTF-16 units, so a reply that grows is sent again only from there.
pub fn render(text: &str) -> Value {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let (mut steps, mut depth, mut last, mut is_in_head) = (Vec::<Value>::new(), 0, (0, 0), false);
    for (event, range) in Parser::new_ext(text, options).into_offset_iter() {
        if steps.len() > MOST_STEPS || depth > DEEPEST {
            return json!({"steps": [["pre", {}], text, 0], "last_step": 0, "last_at": 0});
        }
        // A line that is not whole yet can still turn out to belong to the block before it.
        if depth == 0 && text[range.start..].contains('\n') {
            last = (steps.len(), text[..range.start].rfind('\n').map_or(0, |end| end + 1));
        }
        match event {
            Event::Start(tag) => {
                is_in_head = (is_in_head || tag == Tag::TableHead) && tag != Tag::TableRow;
                steps.push(element(tag, is_in_head));
                depth += 1;
            }
            Event::End(_) => {
                steps.push(0.into());
                depth -= 1;
            }
            Event::Code(code) => steps.extend([json!(["code", {}]), (*code).into(), 0.into()]),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                steps.push((*text).into())
            }
            Event::SoftBreak | Event::HardBreak => steps.extend([json!(["br", {}]), 0.into()]),
            Event::Rule => steps.extend([json!(["hr", {}]), 0.into()]),
            Event::TaskListMarker(is_done) => steps.push(if is_done { "☑ " } else { "☐ " }.into()),
            _ => {}
        }
    }
    json!({"steps": steps, "last_step": last.0, "last_at": text[..last.1].encode_utf16().count()})
}

fn element(tag: Tag<'_>, is_in_head: bool) -> Value {
    let name = match tag {
        // An image is only linked to, since fetching it would tell its server what the model chose.
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
            let scheme = dest_url.split_once(':').map(|(scheme, _)| scheme.to_ascii_lowercase());
            return match scheme.as_deref() {
                Some("http" | "https" | "mailto") => {
                    json!(["a", {"href": *dest_url, "title": *dest_url, "rel": "noopener noreferrer", "target": "_blank"}])
                }
                _ => json!(["span", {}]),
            };
        }
        Tag::List(Some(start)) => return json!(["ol", {"start": start.to_string()}]),
        // The page's own headings come first.
        Tag::Heading { level, .. } => return json!([format!("h{}", (level as u8 + 1).min(6)), {}]),
        Tag::CodeBlock(_) | Tag::HtmlBlock => return json!(["pre", {"tabindex": "0"}]),
        Tag::Paragraph => "p",
        Tag::BlockQuote(_) => "blockquote",
        Tag::List(None) => "ul",
        Tag::Item => "li",
        Tag::Table(_) => "table",
        Tag::TableHead | Tag::TableRow => "tr",
        Tag::TableCell if is_in_head => "th",
        Tag::TableCell => "td",
        Tag::Emphasis => "em",
        Tag::Strong => "strong",
        Tag::Strikethrough => "del",
        _ => "span",
    };
    json!([name, {}])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_past_the_limits_is_shown_as_it_is() {
        let is_plain = |text: String| render(&text)["steps"] == json!([["pre", {}], text, 0]);
        // The paragraph is a level, and each of them is three steps.
        assert_eq!([63, 64].map(|levels| is_plain(">".repeat(levels) + "a")), [false, true]);
        assert_eq!([66_666, 66_668].map(|count| is_plain("a\n\n".repeat(count))), [false, true]);
    }

    #[test]
    fn a_text_that_grows_comes_out_as_the_whole_does() {
        let whole = "# Tö 🦀\n\n1. a\n\n2. b\n\n```\nx\n\ny\n```\n\n|a|b|\n|-|-|\n|1|2|\n\n    code\n\n    more\n\nend\n---\n";
        let (mut kept, mut tail, mut shown) = (Vec::new(), String::new(), Vec::new());
        for next in whole.chars() {
            tail.push(next);
            let rendered = render(&tail);
            let (steps, number) = (rendered["steps"].as_array().unwrap(), |key: &str| {
                rendered[key].as_u64().unwrap() as usize
            });
            shown = [kept.clone(), steps.clone()].concat();
            kept.extend_from_slice(&steps[..number("last_step")]);
            tail = String::from_utf16(
                &tail.encode_utf16().skip(number("last_at")).collect::<Vec<_>>(),
            )
            .unwrap();
        }
        assert_eq!(
            (Value::from(shown), tail.as_str()),
            (render(whole)["steps"].take(), "end\n---\n")
        );
    }
}
