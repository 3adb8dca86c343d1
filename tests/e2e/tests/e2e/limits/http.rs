//! The bodies of HTTP requests, and the lines of an editor.

use std::io::{self, Read};

use serde_json::{Value, json};

use super::rig::Capped;
use crate::clients::Curl;
use crate::support::files::{base64, png};

#[test]
fn each_body_is_read_at_its_limit_and_refused_past_it() {
    let rig = Capped::at_mib(384);
    let gateway = rig.gateway();
    let post = |path: &str, body: String| {
        rig.sandbox.write("body", body);
        let response = Curl::start(&rig.sandbox, &gateway, path, &["--data-binary", "@body"]);
        (response.status(), response.body())
    };
    let chat = json!({"id": "c", "messages": [{"id": "m", "role": "user", "parts": [{"type": "text", "text": "a"}]}]});
    let run = json!({"threadId": "t", "runId": "r", "messages": [{"id": "m", "role": "user", "content": "a"}]});
    for (path, mib, body) in [
        ("/rpc", 8, json!({"jsonrpc": "2.0", "id": 1, "method": "session.list"})),
        ("/ai-sdk/chat", 32, chat),
        ("/ag-ui", 32, run),
        ("/ui/markdown", 2, json!(["*a*"])),
    ] {
        let padded = |bytes: usize| body.to_string() + &" ".repeat(bytes - body.to_string().len());
        assert_eq!(post(path, padded(mib << 20)).0, 200, "{path}");
        let (status, refusal) = post(path, padded((mib << 20) + 1));
        // JSON-RPC has its errors in the body alone.
        let expected = if path == "/rpc" { 200 } else { 413 };
        assert!(status == expected && refusal.contains(&format!("{mib} MiB")), "{path}: {refusal}");
    }
    let texts = |count: usize| post("/ui/markdown", json!(vec!["a"; count]).to_string()).0;
    assert_eq!([texts(1000), texts(1001)], [200, 400]);
}

#[test]
fn an_editors_line_is_read_at_its_limit_and_refused_past_it() {
    let request = &br#"{"jsonrpc":"2.0","id":1,"method":"initialize"}"#[..];
    let line = |bytes: usize| {
        request.chain(io::repeat(b' ').take((bytes - request.len()) as u64)).chain(&b"\n"[..])
    };
    let input = line((32 << 20) + 1).chain(line(32 << 20));
    let answers = Capped::at_mib(192).feed(&["acp"], input).ok().events();
    assert!(answers[0]["error"].to_string().contains("32 MiB"), "{answers:?}");
    assert_eq!(answers[1]["result"]["protocolVersion"], 1);
}

#[test]
fn a_page_load_has_the_latest_files_up_to_their_limit_and_names_the_others() {
    let rig = Capped::at_mib(384);
    let gateway = rig.gateway();
    for (chat, older_bytes, kind) in [("at", 1 << 20, "file"), ("past", (1 << 20) + 1, "data-file")]
    {
        for bytes in [older_bytes, 11 << 20] {
            let image = [png(1), vec![0; bytes - png(1).len()]].concat();
            let url = format!("data:image/png;base64,{}", base64(&image));
            let parts = json!([{"type": "file", "mediaType": "image/png", "url": url}]);
            let message = json!({"id": bytes.to_string(), "role": "user", "parts": parts});
            rig.sandbox.write("body", json!({"id": chat, "messages": [message]}).to_string());
            Curl::start(&rig.sandbox, &gateway, "/ai-sdk/chat", &["--data-binary", "@body"]).body();
        }
        let path = format!("/ai-sdk/chat/{chat}/messages");
        let messages: Value =
            Curl::start(&rig.sandbox, &gateway, &path, &[]).body().parse().unwrap();
        assert_eq!([0, 2].map(|at| &messages[at]["parts"][0]["type"]), [kind, "file"]);
    }
}
