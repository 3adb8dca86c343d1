use serde_json::json;
use turnkeep::ErrorKind;
use turnkeep::history::{Activity, Source, Status, Update};

use super::rig::{Rig, item, told};

on_both_stores!(
    a_list_has_each_record_in_the_order_started,
    only_a_running_command_can_be_lost,
    output_without_a_start_is_not_found,
    a_second_start_begins_anew,
    activity_is_judged_from_the_screen_until_a_detection_text_is_given,
    a_long_label_is_cut_visibly,
    deleting_a_session_takes_all_of_its_workspaces_and_no_other,
    debug_shows_no_command_and_no_output,
);

async fn a_list_has_each_record_in_the_order_started(mut rig: Rig) {
    for name in ["z", "a", "m"] {
        rig.start(name, "oñ").await;
    }
    rig.now = 2_000;
    rig.record("z", Update::Exit(Some(3))).await;
    assert_eq!(rig.names().await, ["z", "a", "m"]);
    assert_eq!(
        json!(rig.history.list(&rig.scope, rig.now).await.unwrap()[0]),
        json!({
            "execution_id": "z", "label": "make", "cwd": "/project/src", "status": "exited",
            "exit_code": 3, "incomplete": false, "activity": "unknown", "observed_at": 2_000, "retained_start": 0,
            "total_bytes": 3,
        })
    );
}

async fn only_a_running_command_can_be_lost(rig: Rig) {
    rig.start("running", "kept").await;
    rig.run("exited", "").await;
    for name in ["running", "exited", "absent"] {
        rig.record(name, Update::Lost).await;
    }
    assert_eq!(rig.get("running").await.status, Status::Unknown);
    assert_eq!(rig.output("running").await, "kept");
    assert_eq!(rig.get("exited").await.status, Status::Exited);
    assert_eq!(rig.names().await, ["running", "exited"]);
}

async fn output_without_a_start_is_not_found(rig: Rig) {
    let refusal = rig.try_record("a", Update::Append("text".into())).await.unwrap_err();
    assert_eq!(refusal.kind, ErrorKind::NotFound);
}

async fn a_second_start_begins_anew(rig: Rig) {
    rig.run("a", "old").await;
    let page = rig.read(item("a")).await;
    rig.start("a", "new output").await;
    assert_eq!(told(&rig.next("a", &page).await), ("", false, true));
    assert_eq!(rig.output("a").await, "new output");
    let record = rig.get("a").await;
    assert_eq!((record.status, record.exit_code), (Status::Running, None));
}

async fn activity_is_judged_from_the_screen_until_a_detection_text_is_given(rig: Rig) {
    let detection = item("a").source(Source::Detection);
    rig.start("a", "").await;
    rig.record("a", Update::Screen("Overwrite? [y/N]".into())).await;
    assert_eq!(rig.read(detection.clone()).await.text, "Overwrite? [y/N]");
    assert_eq!(rig.get("a").await.activity, Activity::AwaitingInput);

    rig.record("a", Update::Detection("Copying 12%".into())).await;
    rig.record("a", Update::Screen("Password:".into())).await;
    assert_eq!(rig.read(detection).await.text, "Copying 12%");
    assert_eq!(rig.get("a").await.activity, Activity::Busy);

    rig.record("a", Update::Exit(None)).await;
    assert_eq!(rig.get("a").await.activity, Activity::Unknown);
}

async fn a_long_label_is_cut_visibly(rig: Rig) {
    rig.record("a", Update::start("€".repeat(9_000), "/")).await;
    assert_eq!(rig.get("a").await.label, "€".repeat(1_365) + "…");
}

async fn deleting_a_session_takes_all_of_its_workspaces_and_no_other(rig: Rig) {
    let scopes = [rig.clone(), rig.in_scope("one", "/other"), rig.in_scope("two", "/project")];
    for scope in &scopes {
        scope.run("a", "text").await;
    }
    for _ in 0..2 {
        rig.history.delete_session(&rig.scope.session).await.unwrap();
    }
    assert_eq!(rig.store.scopes().await.unwrap(), [scopes[2].scope.clone()]);
    assert_eq!(rig.refusal(item("a")).await, ErrorKind::NotFound);
}

async fn debug_shows_no_command_and_no_output(rig: Rig) {
    let updates = [Update::start("private", "/"), Update::Append("private".into())];
    for update in updates.clone() {
        rig.record("a", update).await;
    }
    let seen = rig.history.observe(&rig.scope, &[item("a")], rig.now).await.unwrap();
    assert!(!format!("{updates:?} {seen:?} {:?}", rig.history).contains("private"));
}
