//! Random updates and reads, compared with a plain string.

use fastrand::Rng;
use turnkeep::history::{Page, Update};

use super::rig::{Rig, item, told};

on_both_stores!(
    any_paging_gives_the_retained_text_or_an_honest_gap,
    megabytes_of_wide_characters_keep_exactly_their_tail,
);

async fn any_paging_gives_the_retained_text_or_an_honest_gap(mut rig: Rig) {
    let (mut gaps, mut resyncs) = (0, 0);
    for seed in 0..100 {
        let mut random = Rng::with_seed(seed);
        let limit = random.usize(..80);
        rig.limit(|limits| limits.output_bytes = limit as u64);
        rig.start("a", "").await;
        let (mut whole, mut version) = (String::new(), 0);
        let first = rig.read(item("a")).await;
        let mut readers: [(Page, u32); 2] = [(first.clone(), 0), (first, 0)];

        for _ in 0..60 {
            let text = any_text(&mut random);
            match random.u8(..20) {
                0 => {
                    version += u32::from(!text.starts_with(&whole));
                    whole = text;
                    rig.record("a", Update::Replace(whole.clone())).await;
                }
                1..=2 => {
                    whole += &text;
                    rig.record("a", Update::Replace(whole.clone())).await;
                }
                3..=8 => {
                    whole += &text;
                    rig.append("a", &text).await;
                }
                _ => {}
            }

            let start = whole.ceil_char_boundary(whole.len().saturating_sub(limit));
            let (last, seen_version) = &mut readers[random.usize(..2)];
            let (from, size) = (last.next_offset as usize, random.usize(4..24));
            let expected = if *seen_version != version {
                resyncs += 1;
                (("", false, true), start)
            } else if from < start {
                gaps += 1;
                (("", true, true), start)
            } else {
                let to = whole.floor_char_boundary(from + size);
                ((&whole[from..to], false, false), to)
            };
            let page = rig.read(item("a").cursor(last.next_cursor.clone()).page_bytes(size)).await;
            assert_eq!((told(&page), page.next_offset as usize), expected, "seed {seed}");
            assert_eq!(page.has_more, expected.1 < whole.len(), "seed {seed}");
            assert_eq!(page.retained_start as usize, start, "seed {seed}");
            (*last, *seen_version) = (page, version);
        }
        let start = rig.get("a").await.retained_start as usize;
        assert_eq!(rig.output("a").await, whole[start..], "seed {seed}");
    }
    assert!(gaps > 100 && resyncs > 100, "{gaps} gaps and {resyncs} resyncs");
}

async fn megabytes_of_wide_characters_keep_exactly_their_tail(mut rig: Rig) {
    const LIMIT: usize = 1_500_001;
    rig.limit(|limits| limits.output_bytes = LIMIT as u64);
    rig.start("a", "").await;
    let (mut random, mut whole) = (Rng::with_seed(1), String::new());
    for bytes in [700_000, 700_000, 65_536, 65_536, 2_600_000, 10, 900_000, 1_200_000] {
        let unit = any_text(&mut random) + "🦀€";
        let text = unit.repeat(bytes / unit.len() + 1);
        rig.append("a", &text).await;
        whole += &text;
        let start = whole.ceil_char_boundary(whole.len().saturating_sub(LIMIT));
        assert!(rig.output("a").await == whole[start..], "after {} bytes", whole.len());
    }
}

fn any_text(random: &mut Rng) -> String {
    let widths = ['\0'..='\u{7f}', '\u{80}'..='\u{7ff}', '\u{800}'..='\u{ffff}', '𐀀'..=char::MAX];
    let length = random.usize(..16);
    let character = |_| {
        let width = widths[random.usize(..4)].clone();
        random.char(width)
    };
    (0..length).map(character).collect()
}
