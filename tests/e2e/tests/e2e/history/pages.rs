use serde_json::json;
use turnkeep::ErrorKind;
use turnkeep::history::{Source, Update};

use super::rig::{Rig, item, told};

on_both_stores!(
    a_page_ends_on_a_character_boundary_and_consumes_nothing,
    an_offset_moves_on_to_a_character_boundary,
    observe_answers_in_order_with_a_cursor_for_each_source,
    a_cursor_fits_only_its_own_source_execution_and_scope,
    an_items_error_is_its_own,
    a_cursor_into_dropped_output_tells_of_the_gap_and_resumes_at_the_tail,
    a_cursor_into_a_screen_that_changed_must_resync,
    only_a_snapshot_that_extends_the_output_keeps_cursors_valid,
);

async fn a_page_ends_on_a_character_boundary_and_consumes_nothing(rig: Rig) {
    rig.start("a", "oñ🦀k").await;
    let mut next = item("a").page_bytes(4);
    for expected in [("oñ", true, 3), ("🦀", true, 7), ("k", false, 8), ("", false, 8)] {
        let page = rig.read(next.clone()).await;
        assert_eq!((page.text.as_str(), page.has_more, page.next_offset), expected);
        assert_eq!(rig.read(next.clone()).await, page);
        next = next.cursor(page.next_cursor);
    }
    rig.append("a", "!").await;
    assert_eq!(rig.read(next).await.text, "!");
}

async fn an_offset_moves_on_to_a_character_boundary(rig: Rig) {
    rig.start("a", "o🦀🦀k").await;
    for (offset, text, next) in [(1, "🦀", 5), (2, "🦀", 9), (8, "k", 10), (u64::MAX, "", 10)] {
        let page = rig.read(item("a").offset(offset).page_bytes(4)).await;
        assert_eq!((page.text.as_str(), page.next_offset), (text, next));
    }
    rig.start("b", "🦀a🦀").await;
    assert_eq!(rig.read(item("b").offset(1).page_bytes(4)).await.text, "a");
}

async fn observe_answers_in_order_with_a_cursor_for_each_source(rig: Rig) {
    rig.start("a", "output of a").await;
    rig.start("b", "output of b").await;
    rig.record("a", Update::Screen("screen of a".into())).await;
    let earlier = rig.read(item("a").page_bytes(7)).await;
    let items = [
        item("b"),
        item("a").source(Source::Screen).page_bytes(4),
        item("a").cursor(earlier.next_cursor),
    ];
    let seen = rig.history.observe(&rig.scope, &items, rig.now).await.unwrap();
    let pages: Vec<_> = seen.items.into_iter().map(|item| item.page.unwrap()).collect();
    let texts: Vec<_> = pages.iter().map(|page| (page.source, page.text.as_str())).collect();
    assert_eq!(
        texts,
        [(Source::Output, "output of b"), (Source::Screen, "scre"), (Source::Output, "of a")]
    );
    assert_eq!(rig.next("a", &pages[1]).await.text, "en of a");
}

async fn a_cursor_fits_only_its_own_source_execution_and_scope(rig: Rig) {
    let others = [rig.in_scope("two", "/project"), rig.in_scope("one", "/other")];
    rig.start("a", "text").await;
    rig.start("b", "text").await;
    let cursor = rig.read(item("a")).await.next_cursor;
    for foreign in [item("b"), item("a").source(Source::Screen)] {
        assert_eq!(rig.refusal(foreign.cursor(cursor.clone())).await, ErrorKind::InvalidCursor);
    }
    for malformed in ["", "🦀", "1.2.3", &cursor[1..], &cursor.replace(".4.", ".3.")] {
        assert_eq!(rig.refusal(item("a").cursor(malformed.into())).await, ErrorKind::InvalidCursor);
    }
    for other in others {
        assert_eq!(other.refusal(item("a")).await, ErrorKind::NotFound);
        other.start("a", "another").await;
        assert_eq!(other.refusal(item("a").cursor(cursor.clone())).await, ErrorKind::InvalidCursor);
        assert_eq!(other.output("a").await, "another");
    }
    assert_eq!(rig.in_scope("one", "//project/").output("a").await, "text");
}

async fn an_items_error_is_its_own(rig: Rig) {
    rig.start("a", "text").await;
    rig.start("b", "fine").await;
    let items = [item("a").cursor("junk".into()), item("gone"), item("b")];
    let seen = rig.history.observe(&rig.scope, &items, rig.now).await.unwrap();
    let seen = serde_json::to_value(seen).unwrap();
    let [bad, gone, fine] = [0, 1, 2].map(|index| &seen["items"][index]);
    assert_eq!(bad["error"]["message"], "invalid_cursor");
    assert_eq!(bad["record"]["status"], "running");
    assert_eq!((&gone["error"]["message"], &gone["record"]), (&json!("not_found"), &json!(null)));
    assert_eq!((&fine["page"]["text"], fine.get("error")), (&json!("fine"), None));
}

async fn a_cursor_into_dropped_output_tells_of_the_gap_and_resumes_at_the_tail(mut rig: Rig) {
    rig.limit(|limits| limits.output_bytes = 8);
    rig.start("a", "ab").await;
    let early = rig.read(item("a")).await;
    rig.append("a", "c🦀d").await;
    rig.append("a", "efghi").await;

    let gap = rig.next("a", &early).await;
    assert_eq!((told(&gap), gap.retained_start, gap.has_more), (("", true, true), 7, true));
    assert_eq!(rig.read(item("a").offset(0)).await, gap);
    assert_eq!(told(&rig.next("a", &gap).await), ("defghi", false, false));
    assert_eq!(told(&rig.read(item("a")).await), ("defghi", false, false));
    let record = rig.get("a").await;
    assert_eq!((record.retained_start, record.total_bytes), (7, 13));
}

async fn a_cursor_into_a_screen_that_changed_must_resync(rig: Rig) {
    rig.start("a", "").await;
    rig.record("a", Update::Screen("first".into())).await;
    let page = rig.read(item("a").source(Source::Screen).page_bytes(4)).await;
    rig.record("a", Update::Screen("first".into())).await;
    rig.append("a", "output").await;
    assert_eq!(told(&rig.next("a", &page).await), ("t", false, false));

    rig.record("a", Update::Screen("first, and more".into())).await;
    let resync = rig.next("a", &page).await;
    assert_eq!(told(&resync), ("", false, true));
    assert_eq!(rig.next("a", &resync).await.text, "first, and more");
}

async fn only_a_snapshot_that_extends_the_output_keeps_cursors_valid(mut rig: Rig) {
    rig.limit(|limits| limits.output_bytes = 4);
    rig.start("a", "one two").await;
    let page = rig.read(item("a")).await;
    rig.record("a", Update::Replace("one two 3".into())).await;
    assert_eq!(told(&rig.next("a", &page).await), (" 3", false, false));

    // It differs only in the part that was dropped.
    rig.record("a", Update::Replace("ONE two 3!".into())).await;
    let resync = rig.next("a", &page).await;
    assert_eq!(told(&resync), ("", false, true));
    assert_eq!(rig.next("a", &resync).await.text, "o 3!");
}
