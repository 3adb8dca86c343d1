//! A model's answer, in OpenAI's APIs or Anthropic's: the event stream, and the folds that read it.

use std::future::pending;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};
use turnkeep::adapters::anthropic::{self, MessagesModel};
use turnkeep::adapters::openai::{ChatModel, Endpoint, ResponsesModel};
use turnkeep_ports::model::{Model, ModelEvent, ModelRequest, Output};
use turnkeep_ports::{FailureReason, Usage};

use crate::{Parser, has, pieces};

pub const PARSER: Parser = Parser {
    name: "sse",
    check,
    seeds,
    words: "data: |\n\n|\r\n|\r|event: error|event: ping|error: |: note|[DONE]|\u{feff}|\\u00e9|\\\"|\
        \"message\":|\"refusal\":\"a\",|\"error\":|\"reasoning_content\":\"a\",|\"length\"|\
        \"extra_content\":|\"content_filter\"|response.failed|response.incomplete|refusal.delta|\
        redacted_thinking|max_tokens|pause_turn|overloaded_error",
};

const STREAMS: [&str; 4] = [
    r#"{"id":"a","choices":[{"delta":{"content":"one"},"finish_reason":null}],"error":null,"obfuscation":"x7"}
{"id":"a","choices":[{"delta":{"content":"é\n"},"finish_reason":null}],"error":null,"obfuscation":""}
{"id":"a","choices":[{"delta":{"content":[{"type":"thinking","text":"b"}]},"finish_reason":"stop"}]}
{"usage":{"prompt_tokens":9,"completion_tokens":5,"prompt_tokens_details":{"cached_tokens":4}}}
[DONE]"#,
    r#"{"choices":[{"delta":{"reasoning":"r","reasoning_details":[{"type":"reasoning.text","text":"r","index":0}]}}]}
{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"c","function":{"name":"f","arguments":"{\"a\""}}]}}]}
{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":":1}"}}]},"finish_reason":"tool_calls"}]}
{"error":{"code":429,"message":"try again in 2s"}}"#,
    r#"{"type":"response.output_item.added","output_index":0,"item":{"id":"r","type":"reasoning"}}
{"type":"response.reasoning_summary_text.delta","item_id":"r","summary_index":0,"delta":"a"}
{"type":"response.output_text.delta","item_id":"m","output_index":1,"delta":"é"}
{"type":"response.function_call_arguments.delta","item_id":"f","output_index":2,"delta":"{}"}
{"type":"response.output_item.done","output_index":2,"item":{"id":"f","type":"function_call","call_id":"c","name":"f","arguments":"{}"}}
{"type":"response.completed","response":{"status":"completed","usage":{"input_tokens":9},"output":[{"id":"m","type":"message","content":[{"type":"output_text","text":"é!"}]}]}}"#,
    r#"{"type":"message_start","message":{"usage":{"input_tokens":9,"cache_read_input_tokens":2}}}
{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}
{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"a"}}
{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"s"}}
{"type":"content_block_start","index":1,"content_block":{"type":"text","text":""}}
{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"one"}}
{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"é"}}
{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"c","name":"f","input":{}}}
{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"{}"}}
{"type":"content_block_stop","index":2}
{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":5}}
{"type":"message_stop"}"#,
];

fn seeds() -> Vec<String> {
    let stream = |events: &str| events.lines().map(|data| format!("data: {data}\n\n")).collect();
    let document = r#"{"choices":[{"message":{"content":"a","tool_calls":[{"id":"c"}]}}]}"#;
    STREAMS.map(stream).into_iter().chain([document.to_owned()]).collect()
}

fn check(body: &[u8]) {
    thread_local!(static SERVER: Server = Server::new());
    SERVER.with(|server| {
        let model: &dyn Model = match (has(body, "response"), has(body, "message_")) {
            (true, _) => &server.responses,
            (_, true) => &server.messages,
            _ => &server.chat,
        };
        let whole = server.answer(model, &[body]);
        assert_eq!(server.answer(model, &pieces::split(body)), whole, "in pieces");
        let is_stream = body.first().is_some_and(u8::is_ascii_lowercase);
        if is_stream {
            assert_eq!(server.answer(model, &[&respelled(body)]), whole, "respelled");
        }
        let has_call = whole.events.iter().any(|event| matches!(event, ModelEvent::ToolCall(_)));
        assert!(whole.result.is_ok() || !has_call, "a failed reply has a call to run");
    });
}

/// The same stream with other line ends, and with no two chunks alike, so that each is parsed in full.
fn respelled(body: &[u8]) -> Vec<u8> {
    let mut respelled = Vec::new();
    for (number, line) in body.split_inclusive(|&byte| byte == b'\n').enumerate() {
        match line.strip_prefix(b"data: {") {
            Some(rest) => respelled.extend([b"data:{", &*vec![b' '; number], rest].concat()),
            None => respelled.extend(line),
        }
        if line.ends_with(b"\n") && !line.ends_with(b"\r\n") {
            respelled.insert(respelled.len() - 1, b'\r');
        }
    }
    respelled
}

/// A reply, without the traces of how it arrived.
#[derive(Debug, PartialEq)]
struct Reply {
    events: Vec<ModelEvent>,
    usage: Option<Usage>,
    result: Result<(), FailureReason>,
}

impl Reply {
    fn add(&mut self, event: ModelEvent) {
        match (self.events.last_mut(), event) {
            (_, ModelEvent::Usage(usage)) => self.usage = Some(usage),
            (Some(ModelEvent::Text(text)), ModelEvent::Text(more))
            | (Some(ModelEvent::Reasoning(text)), ModelEvent::Reasoning(more)) => *text += &more,
            (Some(ModelEvent::ToolCallFragment), ModelEvent::ToolCallFragment) => {}
            (_, event) => self.events.push(event),
        }
    }
}

struct Server {
    chat: ChatModel,
    responses: ResponsesModel,
    messages: MessagesModel,
    listener: TcpListener,
    runtime: Runtime,
}

impl Server {
    fn new() -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let endpoint = || Endpoint::new(&url).unwrap();
        let (chat, responses) = (ChatModel::new(endpoint()), ResponsesModel::new(endpoint()));
        let messages = MessagesModel::new(anthropic::Endpoint::new(&url).unwrap());
        Self { chat, responses, messages, listener, runtime }
    }

    fn answer(&self, model: &dyn Model, pieces: &[&[u8]]) -> Reply {
        let mut reply = Reply { events: Vec::new(), usage: None, result: Ok(()) };
        let (output, mut events) = Output::channel();
        let mut request = ModelRequest::default();
        request.model = Some("m".into());
        let generate = async move {
            tokio::select! {
                result = model.generate(&request, &output) => result,
                () = self.serve(pieces) => unreachable!(),
            }
        };
        let collect = async {
            while let Some(event) = events.next().await {
                reply.add(event);
            }
        };
        let (result, ()) = self.runtime.block_on(async { tokio::join!(generate, collect) });
        Reply { result: result.map_err(|failure| failure.error.reason()), ..reply }
    }

    /// Each piece is an HTTP chunk, which the client reads by itself.
    async fn serve(&self, pieces: &[&[u8]]) {
        let mut response = b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: \
            text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
            .to_vec();
        for piece in pieces.iter().filter(|piece| !piece.is_empty()).chain(&[&[][..]]) {
            response.extend([format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat());
        }
        let (mut socket, _) = self.listener.accept().await.unwrap();
        // A socket that is closed in good order holds its port for a minute.
        socket.set_zero_linger().unwrap();
        assert_ne!(socket.read(&mut [0; 1024]).await.unwrap(), 0);
        socket.write_all(&response).await.unwrap();
        pending().await
    }
}
