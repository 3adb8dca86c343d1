use std::time::Duration;

use turnkeep::ErrorKind;
use turnkeep::history::Update;

use super::rig::{DAY, Rig, item, told};

on_both_stores!(
    finished_and_unknown_records_expire_and_running_ones_never,
    age_counts_from_the_end_and_is_a_setting,
    past_the_record_limit_the_oldest_finished_go,
    past_the_byte_limit_the_oldest_finished_go_while_output_still_comes,
    a_sweep_forgets_a_scope_that_is_never_written_again,
);

async fn finished_and_unknown_records_expire_and_running_ones_never(mut rig: Rig) {
    rig.run("exited", "text").await;
    rig.start("lost", "text").await;
    rig.record("lost", Update::Lost).await;
    rig.start("running", "text").await;
    rig.now += DAY - 1;
    assert_eq!(rig.names().await, ["exited", "lost", "running"]);

    rig.now += 1;
    assert_eq!(rig.names().await, ["running"]);
    assert_eq!(rig.refusal(item("exited")).await, ErrorKind::NotFound);
    assert_eq!(rig.refusal(item("lost")).await, ErrorKind::NotFound);
    assert_eq!(rig.stored_records().await, 3, "reading removes nothing");
    rig.append("running", "!").await;
    assert_eq!(rig.stored_records().await, 1);
    assert_eq!(rig.output("running").await, "text!");
}

async fn age_counts_from_the_end_and_is_a_setting(mut rig: Rig) {
    rig.limit(|limits| limits.max_age = Duration::from_secs(1));
    rig.start("a", "").await;
    rig.now += DAY;
    rig.record("a", Update::Exit(None)).await;
    rig.now += 999;
    assert_eq!(rig.names().await, ["a"]);
    rig.now += 1;
    rig.history.sweep(rig.now).await.unwrap();
    assert_eq!(rig.stored_records().await, 0);
}

async fn past_the_record_limit_the_oldest_finished_go(mut rig: Rig) {
    rig.limit(|limits| limits.scope_records = 3);
    rig.start("running", "").await;
    for name in ["c", "b", "a"] {
        rig.run(name, "").await;
    }
    assert_eq!(rig.names().await, ["running", "b", "a"]);
    for name in ["x", "y", "z"] {
        rig.start(name, "").await;
    }
    assert_eq!(rig.names().await, ["running", "x", "y", "z"]);
}

async fn past_the_byte_limit_the_oldest_finished_go_while_output_still_comes(mut rig: Rig) {
    rig.limit(|limits| limits.scope_bytes = 12);
    let neighbour = rig.in_scope("one", "/other");
    neighbour.run("apart", "1234").await;
    rig.start("running", "1234").await;
    rig.run("older", "1234").await;
    rig.run("newer", "1234").await;
    assert_eq!(rig.names().await, ["running", "older", "newer"]);
    rig.append("running", "5").await;
    assert_eq!(rig.names().await, ["running", "newer"]);
    rig.append("running", "6789abcdef").await;
    assert_eq!(rig.names().await, ["running"]);
    assert_eq!(neighbour.names().await, ["apart"]);
}

async fn a_sweep_forgets_a_scope_that_is_never_written_again(mut rig: Rig) {
    rig.run("a", "old").await;
    let page = rig.read(item("a")).await;
    rig.now += DAY;
    let fresh = rig.in_scope("two", "/project");
    fresh.run("a", "new").await;
    rig.another_process().history.sweep(rig.now).await.unwrap();
    assert_eq!(rig.store.scopes().await.unwrap(), [fresh.scope]);

    rig.run("a", "another command").await;
    assert_eq!(told(&rig.next("a", &page).await), ("", false, true));
}
