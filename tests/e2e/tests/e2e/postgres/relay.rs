//! A loopback relay to the shared server, which can lose or delay what passes through it.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;

use super::rig::{SHARED, Schema};
use crate::support::peer::PATIENCE;

pub struct Relay {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// Connections from an earlier life end at their next request.
    life: usize,
    catch: Option<(&'static str, oneshot::Sender<Caught>)>,
}

/// A request that the server has not got yet. Dropping it cuts its client off, unanswered.
pub struct Caught {
    pub client: Option<TcpStream>,
    server: TcpStream,
    request: Vec<u8>,
}

impl Relay {
    pub async fn to(schema: &Schema) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let [theirs, ours] =
            [SHARED.port, listener.local_addr().unwrap().port()].map(|port| format!(":{port}/"));
        let state = Arc::new(Mutex::default());
        let shared = Arc::clone(&state);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(pass(client, Arc::clone(&shared)));
            }
        });
        Self { url: schema.url().replace(&theirs, &ours) + "&sslmode=disable", state }
    }

    /// Catches the next request that has `word` in it.
    pub fn catch(&self, word: &'static str) -> impl Future<Output = Caught> + use<> {
        let (sender, caught) = oneshot::channel();
        self.state.lock().unwrap().catch = Some((word, sender));
        async { tokio::time::timeout(PATIENCE, caught).await.expect("it never came").unwrap() }
    }

    /// As when the server's machine reboots: no connection shows that it is dead until it is used.
    pub fn forget_connections(&self) {
        self.state.lock().unwrap().life += 1;
    }
}

impl Caught {
    /// Returns once the server has run it.
    pub async fn deliver(&mut self) {
        self.server.write_all(&self.request).await.unwrap();
        let mut answer = Vec::new();
        while !answer.ends_with(b"Z\0\0\0\x05I") {
            assert_ne!(self.server.read_buf(&mut answer).await.unwrap(), 0);
        }
    }
}

async fn pass(mut client: TcpStream, state: Arc<Mutex<State>>) -> Option<()> {
    let life = state.lock().unwrap().life;
    let mut server = TcpStream::connect(("127.0.0.1", SHARED.port)).await.ok()?;
    client.set_nodelay(true).and(server.set_nodelay(true)).ok()?;
    loop {
        let (mut request, mut answer) = (Vec::with_capacity(1 << 16), Vec::with_capacity(1 << 16));
        tokio::select! {
            read = client.read_buf(&mut request) => read.ok().filter(|length| *length > 0)?,
            read = server.read_buf(&mut answer) => read.ok().filter(|length| *length > 0)?,
        };
        if !request.is_empty() && state.lock().unwrap().life != life {
            return None;
        }
        let text = String::from_utf8_lossy(&request).into_owned();
        let catch = state.lock().unwrap().catch.take_if(|(word, _)| text.contains(*word));
        if let Some((_, catcher)) = catch {
            return catcher.send(Caught { client: Some(client), server, request }).ok();
        }
        server.write_all(&request).await.ok()?;
        client.write_all(&answer).await.ok()?;
    }
}
