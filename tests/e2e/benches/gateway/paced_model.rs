//! A model that streams at a steady pace. Each delta is the time at which it was written.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

pub const DELTAS_PER_SECOND: u32 = 20;

const HEAD: &str =
    "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";
const END: &str = concat!(
    r#"data: {"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}"#,
    "\n\ndata: [DONE]\n\n"
);

pub struct PacedModel {
    pub base_url: String,
    /// A delta counts microseconds from here, and ends with a space.
    pub epoch: Instant,
    /// A reply takes a permit to go on after its first delta.
    releases: Semaphore,
    deltas: AtomicUsize,
    is_finishing: AtomicBool,
}

impl PacedModel {
    pub async fn start() -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let model = Arc::new(Self {
            base_url: format!("http://{}/v1", listener.local_addr().unwrap()),
            epoch: Instant::now(),
            releases: Semaphore::new(0),
            deltas: AtomicUsize::new(0),
            is_finishing: AtomicBool::new(false),
        });
        let shared = Arc::clone(&model);
        tokio::spawn(async move {
            loop {
                let (model, socket) = (Arc::clone(&shared), listener.accept().await.unwrap().0);
                tokio::spawn(async move { model.answer(socket).await.unwrap() });
            }
        });
        model
    }

    /// Lets one more reply go on from its first delta, and keep the pace.
    pub fn release(&self) {
        self.releases.add_permits(1);
    }

    /// Ends every reply.
    pub fn finish(&self) {
        self.is_finishing.store(true, Ordering::Relaxed);
    }

    pub fn deltas_written(&self) -> usize {
        self.deltas.load(Ordering::Relaxed)
    }

    async fn answer(&self, mut socket: TcpStream) -> io::Result<()> {
        socket.set_nodelay(true)?;
        skip_request(&mut socket).await?;
        socket.write_all(HEAD.as_bytes()).await?;
        self.write_delta(&mut socket).await?;
        self.releases.acquire().await.map_err(io::Error::other)?.forget();
        let mut ticks = tokio::time::interval(Duration::from_secs(1) / DELTAS_PER_SECOND);
        while !self.is_finishing.load(Ordering::Relaxed) {
            ticks.tick().await;
            self.write_delta(&mut socket).await?;
        }
        socket.write_all(END.as_bytes()).await
    }

    async fn write_delta(&self, socket: &mut TcpStream) -> io::Result<()> {
        let now = self.epoch.elapsed().as_micros();
        let chunk = format!(r#"{{"choices":[{{"index":0,"delta":{{"content":"{now} "}}}}]}}"#);
        socket.write_all(format!("data: {chunk}\n\n").as_bytes()).await?;
        self.deltas.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }
}

async fn skip_request(socket: &mut TcpStream) -> io::Result<()> {
    let (mut lines, mut length) = (BufReader::new(socket).lines(), 0);
    while let Some(line) = lines.next_line().await?.filter(|line| !line.is_empty()) {
        if let Some(number) = line.to_lowercase().strip_prefix("content-length:") {
            length = number.trim().parse().map_err(io::Error::other)?;
        }
    }
    lines.into_inner().read_exact(&mut vec![0; length]).await.map(drop)
}
