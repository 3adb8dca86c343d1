//! The rarer things that a turn does, each as its row.

use serde_json::json;

use super::rig::{Rig, TICK, on_every_version};

async fn last_result(rig: &mut Rig) -> String {
    rig.pass(TICK).await;
    rig.view.messages.last().unwrap().tool.clone().unwrap().result.unwrap()
}

#[test]
fn every_kind_of_tool_call_has_a_row_with_its_outcome() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        let mcp =
            |result| json!({"type": "mcpToolCall", "server": "s", "tool": "t", "result": result});
        let waited = json!({
            "type": "collabAgentToolCall", "tool": "wait", "status": "interrupted",
            "agentsStates": {"child": {"status": "completed", "message": "Done"}},
        });
        let drawn =
            json!({"type": "imageGeneration", "status": "completed", "savedPath": "/a.png"});
        let started =
            json!({"type": "subAgentActivity", "agentPath": "/root/b", "kind": "started"});
        let page = json!({"type": "openPage", "url": "http://localhost/"});
        for (item, row, result) in [
            (mcp(json!({"content": [{"type": "image"}]})), "Complete: s.t", "[image]"),
            (mcp(json!({"content": [], "structuredContent": [1]})), "Complete: s.t", "[1]"),
            (waited, "Interrupted: sub-agent wait", "completed: Done"),
            (started, "Complete: sub-agent /root/b started", ""),
            (drawn, "Complete: generate an image", "/a.png"),
            (json!({"type": "imageView", "path": "/a.png"}), "Complete: view /a.png", ""),
            (json!({"type": "sleep", "durationMs": 5}), "Complete: sleep 5 ms", ""),
            (json!({"type": "webSearch", "action": page}), "Complete: read http://localhost/", ""),
        ] {
            codex.item(item);
            assert_eq!(rig.rows().await.pop().unwrap(), format!("Tool {row}"));
            assert_eq!(last_result(rig).await, result);
        }
    });
}

#[test]
fn a_plan_is_drawn_as_a_checklist() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        let steps = [("Look", "completed"), ("Fix", "inProgress"), ("Test", "pending")];
        let plan = steps.map(|(step, status)| json!({"step": step, "status": status}));
        codex.notify("turn/plan/updated", json!({"plan": plan}));
        assert_eq!(last_result(rig).await, "[x] Look\n[>] Fix\n[ ] Test");
    });
}

#[test]
fn a_blocked_message_and_another_model_are_remarked_on() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        for status in ["completed", "blocked"] {
            let run = json!({"eventName": "userPromptSubmit", "status": status});
            codex.notify("hook/completed", json!({"run": run}));
        }
        codex.notify("model/rerouted", json!({"fromModel": "large", "toModel": "small"}));
        let remarks = [
            "Notice Complete: One of Codex's hooks blocked a message",
            "Notice Complete: Codex passed this turn to the model small",
        ];
        assert_eq!(rig.rows().await[1..], remarks);
    });
}

#[test]
fn a_turn_that_codex_interrupts_with_an_error_fails_with_that_cause() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        let error = json!({"message": "Denied too often", "codexErrorInfo": "tooManyDenials"});
        let turn = json!({"id": "turn-1", "items": [], "status": "interrupted", "error": error});
        codex.notify("turn/completed", json!({"turn": turn}));
        assert_eq!(rig.turns().await, "a=error");
        assert_eq!(rig.last_failure(), "content_filter: Denied too often");
    });
}

#[test]
fn a_search_that_began_without_its_query_shows_it_in_the_end() {
    on_every_version(async |rig, codex| {
        rig.begin("a").await;
        for (method, query) in [("item/started", ""), ("item/completed", "plums")] {
            codex.notify(method, json!({"item": {"type": "webSearch", "id": "i", "query": query}}));
        }
        assert_eq!(rig.rows().await[1..], ["Tool Complete: search the web plums"]);
    });
}
