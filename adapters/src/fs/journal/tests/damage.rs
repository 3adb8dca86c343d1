use std::fs;

use turnkeep_ports::journal::{Damage, JournalStore, StoreError};

use super::{Scene, names_in};
use crate::fs::journal::scan::Scan;
use crate::shared::store_helpers::{acquire, records, session};

/// The header, record 0, owner `a`, record 1, owner `b`, records 2 and 3.
async fn with_two_owners() -> Scene {
    let scene = Scene::created().await;
    scene.own_and_append("a", &[1]).await;
    scene.own_and_append("b", &[2, 3]).await;
    scene
}

async fn repair(scene: &Scene) -> Option<String> {
    scene.store.repair(&session()).await.unwrap()
}

#[tokio::test]
async fn a_journal_cut_at_any_byte_reads_and_takes_appends() {
    let scene = with_two_owners().await;
    let whole = scene.text();
    let record_ends: Vec<_> = records(&[0, 1, 2, 3])
        .iter()
        .map(|record| whole.find(record).unwrap() + record.len() + "}".len())
        .collect();
    for cut in 0..=whole.len() {
        let kept = &[0, 1, 2, 3][..record_ends.iter().filter(|&&end| end <= cut).count()];
        let header_is_whole = cut > whole.find('\n').unwrap();
        for zeros in if header_is_whole { &[0, 700][..] } else { &[0] } {
            let torn = [&whole.as_bytes()[..cut], &vec![0; *zeros]].concat();
            scene.overwrite(&torn);
            let journal = scene.read().await;
            assert_eq!((journal.records, journal.damage), (records(kept), vec![]), "cut at {cut}");
            assert_eq!(scene.bytes(), torn);

            let fence = scene.own_and_append("c", &[9]).await;
            let journal = scene.read().await;
            assert_eq!(journal.records, records(&[kept, &[9]].concat()), "cut at {cut}");
            assert_eq!((journal.fence, journal.damage), (fence, vec![]), "cut at {cut}");
        }
    }
}

#[tokio::test]
async fn any_changed_byte_is_reported_or_harmless() {
    let scene = with_two_owners().await;
    let (whole, path, all) = (scene.bytes(), scene.journal(), records(&[0, 1, 2, 3]));
    for (at, value) in (0..whole.len()).flat_map(|at| (0..=255).map(move |value| (at, value))) {
        let mut bytes = whole.clone();
        bytes[at] = value;
        let Ok(scan) = Scan::of(&bytes, &path) else {
            assert!(whole[..at].ends_with(b"\"version\":"), "byte {at} = {value}");
            continue;
        };
        let found: Vec<_> = scan.records().collect();
        let survivors: Vec<_> = all.iter().filter(|good| found.contains(&good.as_str())).collect();
        assert_eq!(found, survivors, "byte {at} = {value}");
        // A lost newline takes both of its lines.
        let may_lose = if scan.damage.is_empty() { 0 } else { 1 + usize::from(whole[at] == b'\n') };
        assert!(found.len() + may_lose >= all.len(), "byte {at} = {value}");
        assert!(scan.fence.get() >= 2, "byte {at} = {value}");
    }
}

#[tokio::test]
async fn an_editors_changes_to_the_layout_are_harmless() {
    let scene = with_two_owners().await;
    let clean = scene.text();
    for text in [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r\n").trim_end_matches('\n').to_owned(),
        format!("\n{}  ", clean.replace('\n', " \n\n\t")),
        clean.trim_end().to_owned(),
    ] {
        scene.overwrite(&text);
        assert_eq!(scene.own_and_append("b", &[4]).await.get(), 2, "{text:?}");
        let journal = scene.read().await;
        assert_eq!((journal.records, journal.damage), (records(&[0, 1, 2, 3, 4]), vec![]));
    }
}

#[tokio::test]
async fn damage_is_located_and_blocks_only_writing() {
    let scene = with_two_owners().await;
    let damaged = scene.text().replace(r#""n":1"#, r#""n":7"#) + "{\"crc\":\"torn";
    scene.overwrite(&damaged);
    let byte: usize = damaged.split_inclusive('\n').take(3).map(str::len).sum();
    let position = format!("{}, line 4, byte {byte}", scene.journal());
    let damage = Damage::new(position, "the checksum does not match");

    let journal = scene.read().await;
    assert_eq!((journal.records, journal.damage), (records(&[0, 2, 3]), vec![damage.clone()]));
    assert_eq!(acquire(&scene.store, "c").await.unwrap_err(), StoreError::Damaged(damage));
    assert_eq!(scene.text(), damaged);
    assert_eq!(scene.store.list().await.unwrap().len(), 1);
    assert_eq!(scene.store.delete(&session()).await, Ok(()));
}

#[tokio::test]
async fn a_bad_header_is_damage_that_repair_mends() {
    let scene = with_two_owners().await;
    let clean = scene.text();
    for (text, kept) in [
        (clean.replace("turnkeep", "turnkeek"), &[0, 1, 2, 3][..]),
        (clean.replace("\"version\":1", "\"version\":0"), &[0, 1, 2, 3]),
        (clean.split_once('\n').unwrap().1.to_owned(), &[0, 1, 2, 3]),
        ("\0".repeat(clean.len()), &[]),
    ] {
        scene.overwrite(text);
        assert_eq!(scene.read().await.damage[0].problem, "the header is missing or unreadable");
        repair(&scene).await.unwrap();
        assert!(scene.own_and_append("b", &[9]).await.get() > 2);
        assert_eq!(scene.read().await.records, records(&[kept, &[9]].concat()));
    }
}

#[tokio::test]
async fn repair_keeps_every_original_and_outlives_an_interrupted_repair() {
    let scene = with_two_owners().await;
    fs::write(scene.file("journal.repairing"), "half of an earlier attempt").unwrap();
    let mut originals = Vec::new();
    for record in records(&[1, 3]) {
        let damaged = scene.text().replace(&record, "{}");
        scene.overwrite(&damaged);
        originals.push((repair(&scene).await.unwrap(), damaged));
    }
    for (path, damaged) in originals {
        assert_eq!(fs::read_to_string(path).unwrap(), damaged);
    }
    assert_eq!(repair(&scene).await, None);
    assert_eq!(scene.read().await.records, records(&[0, 2]));
    assert_eq!(
        names_in(&scene.file("")),
        ["journal.damaged-1.jsonl", "journal.damaged-2.jsonl", "journal.jsonl", "lock"]
    );
}

#[tokio::test]
async fn repair_needs_the_lock() {
    let scene = Scene::created().await;
    let _lease = acquire(&scene.store, "a").await.unwrap();
    assert!(matches!(scene.store.repair(&session()).await, Err(StoreError::Locked { .. })));
}

#[tokio::test]
async fn the_fence_never_falls_however_often_all_owner_lines_are_wiped() {
    let scene = Scene::created().await;
    for host in ["a", "b"].repeat(5) {
        scene.own_and_append(host, &[]).await;
    }
    for _ in 0..3 {
        let before = scene.read().await.fence;
        let mut bytes = scene.bytes();
        let owners = scene.text().find("\"owner\"").unwrap()..bytes.len() - 1;
        bytes[owners].fill(0);
        scene.overwrite(bytes);
        assert!(scene.read().await.fence >= before);
        repair(&scene).await.unwrap();
        assert!(scene.own_and_append("b", &[]).await > before);
    }
}

#[tokio::test]
async fn after_a_repair_even_the_last_owner_gets_a_new_fence() {
    let scene = with_two_owners().await;
    scene.overwrite(scene.text().replace(r#""n":0"#, r#""n":7"#));
    repair(&scene).await.unwrap();
    assert!(scene.own_and_append("b", &[]).await.get() > 2);
}

#[tokio::test]
async fn a_newer_format_is_refused_and_untouched() {
    let scene = Scene::created().await;
    let newer = "{\"version\":2,\"codec\":\"x\",\"format\":\"turnkeep-journal\"}\nanything\nelse";
    scene.overwrite(newer);
    fs::remove_file(scene.file("lock")).unwrap();

    let refusal = StoreError::newer_format(2, 1);
    assert_eq!(scene.store.read(&session()).await.unwrap_err(), refusal);
    assert_eq!(acquire(&scene.store, "a").await.unwrap_err(), refusal);
    assert_eq!(scene.store.repair(&session()).await.unwrap_err(), refusal);
    assert_eq!(scene.text(), newer);
    assert_eq!(names_in(&scene.file("")), ["journal.jsonl", "summary.json"]);
}
