//! The same streams over the WebSocket and over each kind of server-sent events.

use std::time::Duration;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::sleep;

use crate::client::Client;
use crate::figures::scaled;
use crate::paced_model::{Pace, PacedModel, token};
use crate::serve::{self, Serve};
use crate::targets::at_most;

const SESSIONS: usize = 300;
const SECONDS: usize = 8;
const TARGET: f64 = 1.3;

#[derive(Clone, Copy, Debug)]
enum Way {
    WebSocket,
    Events,
    AiSdk,
    AgUi,
}

pub async fn measure() {
    let Some(base) = cpu_us(Way::WebSocket).await else {
        return println!("- SSE against the WebSocket: not measured, as this system has no /proc");
    };
    println!("- processor time for a delta over the WebSocket in µs: {base:.1}");
    for way in [Way::Events, Way::AiSdk, Way::AgUi] {
        at_most(
            &format!("{way:?}, as a multiple of that"),
            cpu_us(way).await.unwrap() / base,
            TARGET,
        );
    }
}

async fn cpu_us(way: Way) -> Option<f64> {
    let model = PacedModel::start(Pace { deltas_per_second: 20, length: |_| 100_000, text: token });
    let home = serve::home();
    let serve = Serve::start(home.path(), &model.base_url);
    let mut readers = Vec::new();
    for number in 0..scaled(SESSIONS) {
        readers.push(begin(way, &serve, number.to_string()).await);
        // So that the deltas do not come in step.
        sleep(Duration::from_millis(3)).await;
    }
    let (deltas, cpu) = (model.deltas_written(), serve.cpu_time()?);
    sleep(Duration::from_secs(scaled(SECONDS).max(1) as u64)).await;
    let (deltas, cpu) = (model.deltas_written() - deltas, serve.cpu_time()? - cpu);
    assert!(readers.iter().all(|reader| !reader.is_finished()), "a stream ended early");
    model.finish();
    futures_util::future::try_join_all(readers).await.unwrap();
    Some(cpu.as_secs_f64() * 1e6 / deltas as f64)
}

/// The task ends when it has read the end of the reply.
async fn begin(way: Way, serve: &Serve, name: String) -> tokio::task::JoinHandle<()> {
    let (line, body, end) = match way {
        Way::WebSocket | Way::Events => {
            let mut client = Client::connect(serve).await;
            let session = client.create().await;
            client.submit(&session).await;
            if let Way::WebSocket = way {
                return tokio::spawn(async move {
                    while !client
                        .delta_or_event()
                        .await
                        .is_err_and(|it| it["type"] == "turn.complete")
                    {}
                });
            }
            (
                format!("GET /sessions/{}/events", session.as_str().unwrap()),
                json!({}),
                "turn.complete",
            )
        }
        Way::AiSdk => {
            let message =
                json!({"id": "m", "role": "user", "parts": [{"type": "text", "text": "Go"}]});
            (
                "POST /ai-sdk/chat".to_owned(),
                json!({"id": name, "messages": [message]}),
                r#""finish""#,
            )
        }
        Way::AgUi => {
            let message = json!({"id": "m", "role": "user", "content": "Go"});
            (
                "POST /ag-ui".to_owned(),
                json!({"threadId": name, "runId": "r", "messages": [message]}),
                "RUN_FINISHED",
            )
        }
    };
    let (body, token) = (body.to_string(), &serve.token);
    let head = format!(
        "{line} HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer {token}\r\nContent-Length: {}",
        body.len()
    );
    let mut socket = TcpStream::connect(serve.address()).await.unwrap();
    socket.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await.unwrap();
    let mut read = Vec::with_capacity(4096);
    socket.read_buf(&mut read).await.unwrap();
    assert!(read.starts_with(b"HTTP/1.1 200"));
    tokio::spawn(async move {
        while !String::from_utf8_lossy(&read).contains(end) {
            read.drain(..read.len().saturating_sub(end.len()));
            assert!(socket.read_buf(&mut read).await.unwrap() > 0);
        }
    })
}
