//! The sizes and counts of what a request carries beside its text.

use serde_json::{Value, json};
use turnkeep::Digest;
use turnkeep_testkit::openai::Reply;

use super::rig::Capped;
use crate::support::files::{base64, png};

fn nested(key: &str, levels: usize) -> Value {
    (1..levels).fold(json!({}), |inner, _| json!({key: inner}))
}

/// An object whose JSON has just so many bytes.
fn sized(bytes: usize) -> Value {
    json!({"title": "x".repeat(bytes - r#"{"title":""}"#.len())})
}

#[test]
fn each_is_taken_at_its_limit_and_refused_past_it() {
    type Case = (&'static str, usize, fn(usize) -> Value, &'static str);
    let cases: [Case; 12] = [
        ("session.create", 128 << 10, |it| json!({"instructions": "x".repeat(it)}), "128 KiB"),
        ("session.create", 16 << 10, |it| json!({"metadata": sized(it)}), "16 KiB"),
        ("session.create", 64, |it| json!({"metadata": nested("a", it)}), "64 levels"),
        ("session.create", 255, |it| json!({"owner": "x".repeat(it)}), "255 bytes"),
        ("session.create", 64, |it| json!({"client_tools": [{"name": "x".repeat(it)}]}), "64"),
        ("session.list", 16, |it| json!({"search": "word ".repeat(it)}), "16 words"),
        ("prompt.submit", 128 << 10, |it| json!({"text": "a", "schema": sized(it)}), "128 KiB"),
        ("prompt.submit", 64, |it| json!({"text": "a", "schema": nested("not", it)}), "64 levels"),
        ("prompt.submit", 20, |it| json!({"attachments": vec![json!({"data": "YQ"}); it]}), "20"),
        ("session.equip", 32, |it| json!({"mcp_servers": servers(it)}), "32 servers"),
        ("attachment.upload", 20 << 20, |it| piece(64 << 10, it), "20 MiB"),
        // Here the limit is a least size.
        ("attachment.upload", 0, |it| piece((64 << 10) - it, 1 << 20), "64 KiB"),
    ];
    let rig = Capped::at_mib(256);
    let gateway = rig.gateway();
    for (method, limit, params, words) in cases {
        let mut session = gateway.session();
        let [taken, refused] = [limit, limit + 1].map(|size| match method {
            "session.create" | "session.list" => params(size),
            _ => session.about(params(size)),
        });
        let refusal = session.error(method, refused);
        assert!(refusal["data"]["detail"].as_str().unwrap().contains(words), "{refusal}");
        gateway.connect().call(method, taken);
    }
}

fn servers(count: usize) -> Value {
    (0..count).map(|it| json!({"name": format!("s{it}"), "command": "true"})).collect()
}

fn piece(bytes: usize, size: usize) -> Value {
    json!({"digest": Digest::of(b"a"), "size": size, "data": base64(&vec![b'a'; bytes])})
}

#[test]
fn an_endless_file_is_refused_whichever_flag_names_it() {
    let rig = Capped::at_mib(128);
    for (flag, file, words) in [
        ("--schema", "/dev/zero", "128 KiB"),
        ("--system", "@/dev/zero", "128 KiB"),
        ("--attach", "/dev/zero", "20 MiB"),
        ("--mcp-config", "/dev/zero", "1 MiB"),
    ] {
        rig.run(&["run", "Hello", flag, file]).assert_fails(2, words);
    }
    assert!(rig.sandbox.sessions().is_empty());
}

#[test]
fn anthropic_gets_an_image_at_its_limits_and_none_past_them() {
    let rig = Capped::at_mib(256);
    let url = rig.sandbox.server.base_url();
    let run = |image: Vec<u8>| {
        rig.sandbox.write("a.png", image);
        rig.run(&[
            "run",
            "Look",
            "--attach",
            "a.png",
            "--provider",
            "anthropic",
            "--base-url",
            &url,
        ])
    };
    let wide = |width: u32| [&png(1)[..16], &width.to_be_bytes(), &png(1)[20..]].concat();
    let large = |bytes: usize| [png(1), vec![0; bytes - png(1).len()]].concat();
    run(wide(8000)).ok();
    run(large(15 << 19)).ok();
    run(wide(8001)).assert_fails(2, "only up to 8000");
    run(large((15 << 19) + 1)).assert_fails(2, "only up to 7864320");
}

/// A schema whose every level applies the next one twice.
fn doubling(keyword: &str, levels: usize, first: &str) -> Value {
    let mut schema =
        json!({"$ref": first, "$defs": {format!("d{levels}"): {"type": "null"}, "d%30": {}}});
    for level in 0..levels {
        let next = json!({"$ref": format!("#/$defs/d{}", level + 1)});
        schema["$defs"][format!("d{level}")] = json!({keyword: [next, next]});
    }
    schema
}

#[test]
fn a_reply_whose_misfits_multiply_fails_its_turn_and_not_the_program() {
    let chain = json!({"required": ["n"], "properties": {"k": {"anyOf": [{"$ref": "#"}, {"type": "null"}]}}});
    let long_names = json!({"additionalProperties": {"items": {"type": "string"}}});
    for (schema, reply) in [
        (doubling("allOf", 60, "#/$defs/d0"), json!({})),
        (doubling("anyOf", 60, "#/$defs/d0"), json!({})),
        (doubling("allOf", 30, "#/$defs/d%30"), json!({})),
        (doubling("anyOf", 13, "#/$defs/d0"), json!({"a": vec![0; 5000]})),
        (chain, (0..100).fold(json!({"a": vec![0; 100_000]}), |inner, _| json!({"k": inner}))),
        (long_names, json!({"k ".repeat(50_000): vec![0; 30_000]})),
    ] {
        let rig = Capped::at_mib(256);
        rig.sandbox.write("schema.json", schema.to_string());
        rig.sandbox.server.set_fallback(move |_| Reply::text([reply.to_string()]));
        rig.run(&["run", "Go", "--schema", "schema.json"]).assert_fails(1, "does not fit");
    }
}
