//! A model server whose whole answer is built beforehand and written at once.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::thread;

use serde_json::{Value, json};

use crate::error::{Context, Result};

const STREAM_HEAD: &str = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\
                           Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n";
const REFUSAL: &str = "HTTP/1.1 400 Only Streams\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";

/// The API that a server speaks.
#[derive(Clone, Copy)]
pub enum Api {
    Chat,
    /// Chat Completions, with the `obfuscation` that OpenAI itself adds to each chunk.
    PaddedChat,
    Responses,
    Anthropic,
}

/// A server that lasts as long as this process.
pub struct Server {
    /// The base URL, ending in `/v1`.
    pub base_url: String,
    /// The text of its reply.
    pub reply: String,
    /// The event stream that carries the reply.
    pub body: String,
}

impl Server {
    /// Listens on loopback, and answers every streaming request with a reply in `deltas` pieces.
    pub fn start(api: Api, deltas: usize) -> Result<Self> {
        // Numbered words, so that a lost, repeated or misplaced delta changes the text.
        let words: Vec<String> = (1..=deltas)
            .map(|number| format!("w{number}{}", if number % 12 == 0 { '\n' } else { ' ' }))
            .collect();
        let events = match api {
            Api::Chat => chat_events(&words, false),
            Api::PaddedChat => chat_events(&words, true),
            Api::Responses => responses_events(&words),
            Api::Anthropic => anthropic_events(&words),
        };
        let chunks: String =
            events.iter().map(|event| format!("{:x}\r\n{event}\r\n", event.len())).collect();
        let response = format!("{STREAM_HEAD}{chunks}0\r\n\r\n");

        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot listen")?;
        let address = listener.local_addr().context("cannot listen")?;
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                // A client that was not served fails the check of its output.
                let _ = answer(&socket, &response);
            }
        });
        Ok(Self {
            base_url: format!("http://{address}/v1"),
            reply: words.concat(),
            body: events.concat(),
        })
    }
}

fn chat_events(words: &[String], is_padded: bool) -> Vec<String> {
    let mut chunks = vec![chunk(&json!({"role": "assistant", "content": ""}), None)];
    chunks.extend(words.iter().map(|word| chunk(&json!({"content": word}), None)));
    chunks.push(chunk(&json!({}), Some("stop")));
    let events = chunks.into_iter().enumerate().map(|(number, mut chunk)| {
        if is_padded {
            chunk["obfuscation"] = format!("{number:x}{}", "Z".repeat(number % 7)).into();
        }
        format!("data: {chunk}\n\n")
    });
    events.chain(["data: [DONE]\n\n".into()]).collect()
}

fn responses_events(words: &[String]) -> Vec<String> {
    let message = |content: Value| json!({"type": "message", "id": "msg_1", "role": "assistant", "content": content});
    let whole = message(json!([{"type": "output_text", "text": words.concat()}]));
    let delta =
        |word| json!({"item_id": "msg_1", "output_index": 0, "content_index": 0, "delta": word});
    let mut events = vec![
        ("created", json!({"response": {"id": "resp_1"}})),
        ("output_item.added", json!({"output_index": 0, "item": message(json!([]))})),
    ];
    events.extend(words.iter().map(|word| ("output_text.delta", delta(word))));
    events.extend([
        ("output_item.done", json!({"output_index": 0, "item": whole})),
        (
            "completed",
            json!({"response": {"id": "resp_1", "status": "completed", "output": [whole]}}),
        ),
    ]);
    let numbered = events.into_iter().enumerate().map(|(number, (name, mut event))| {
        event["type"] = format!("response.{name}").into();
        event["sequence_number"] = number.into();
        format!("event: response.{name}\ndata: {event}\n\n")
    });
    numbered.collect()
}

fn anthropic_events(words: &[String]) -> Vec<String> {
    let message =
        json!({"id": "msg_1", "role": "assistant", "content": [], "usage": {"input_tokens": 9}});
    let delta = |word| json!({"index": 0, "delta": {"type": "text_delta", "text": word}});
    let mut events = vec![
        ("message_start", json!({"message": message})),
        ("content_block_start", json!({"index": 0, "content_block": {"type": "text", "text": ""}})),
    ];
    events.extend(words.iter().map(|word| ("content_block_delta", delta(word))));
    events.extend([
        ("content_block_stop", json!({"index": 0})),
        (
            "message_delta",
            json!({"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": words.len()}}),
        ),
        ("message_stop", json!({})),
    ]);
    let padded = events.into_iter().enumerate().map(|(number, (name, mut event))| {
        event["type"] = name.into();
        // Anthropic pads its events with spaces, of a number that varies.
        let mut json = event.to_string();
        json.insert_str(json.len() - 1, &" ".repeat(number % 15));
        format!("event: {name}\ndata: {json}\n\n")
    });
    padded.collect()
}

fn chunk(delta: &Value, finish_reason: Option<&str>) -> Value {
    json!({
        "id": "chatcmpl-bench",
        "object": "chat.completion.chunk",
        "created": 1_700_000_000,
        "model": "m",
        "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}],
    })
}

fn answer(mut socket: &TcpStream, response: &str) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut reader = BufReader::new(socket);
    let mut length = 0;
    for line in reader.by_ref().lines() {
        let line = line?.to_ascii_lowercase();
        if line.is_empty() {
            break;
        } else if let Some(value) = line.strip_prefix("content-length:") {
            length = value.trim().parse().map_err(io::Error::other)?;
        }
    }
    let request: Value = serde_json::from_reader(reader.take(length)).unwrap_or_default();
    socket.write_all(if request["stream"] == true { response } else { REFUSAL }.as_bytes())
}
