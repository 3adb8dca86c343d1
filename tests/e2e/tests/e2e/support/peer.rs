//! A client of the gateway that knows only its JSON, as one in another language would.

use std::io::ErrorKind;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{self, Error, HandshakeError, Message, WebSocket};

/// How long any wait lasts: far more than a busy machine needs.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// One connection. It reads only while a test waits for something.
#[derive(Debug)]
pub struct Peer {
    pub socket: WebSocket<TcpStream>,
    /// The subprotocol that the gateway chose.
    pub protocol: Option<String>,
    /// Every event that has been read.
    pub events: Vec<Value>,
    /// The code of the gateway's close frame, once that has been read.
    pub close_code: Option<u16>,
    events_passed: usize,
    answers: Vec<Value>,
    last_id: u64,
}

/// Why there is no connection.
#[derive(Debug, PartialEq)]
pub enum Refused {
    Status(u16),
    Gone,
}

impl Peer {
    pub fn connect(address: &str, headers: &[(&'static str, &str)]) -> Result<Self, Refused> {
        let mut request = format!("ws://{address}/").into_client_request().unwrap();
        for (name, value) in headers {
            request.headers_mut().append(*name, value.parse().unwrap());
        }
        let stream = TcpStream::connect(address).or(Err(Refused::Gone))?;
        let timeout = stream.set_read_timeout(Some(PATIENCE));
        timeout.and(stream.set_nodelay(true)).or(Err(Refused::Gone))?;
        let (socket, response) = match tungstenite::client(request, stream) {
            Ok(connected) => connected,
            Err(HandshakeError::Failure(Error::Http(response))) => {
                return Err(Refused::Status(response.status().as_u16()));
            }
            // A signal, such as another test's SIGCHLD, ends a read that has a timeout.
            Err(HandshakeError::Failure(Error::Io(why)))
                if why.kind() == ErrorKind::Interrupted =>
            {
                return Self::connect(address, headers);
            }
            Err(_) => return Err(Refused::Gone),
        };
        let protocol = response.headers().get("sec-websocket-protocol");
        Ok(Self {
            socket,
            protocol: protocol.map(|name| name.to_str().unwrap().to_owned()),
            events: Vec::new(),
            close_code: None,
            events_passed: 0,
            answers: Vec::new(),
            last_id: 0,
        })
    }

    /// The result of a request that must succeed.
    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.result(&id)
    }

    /// The error of a request that must fail.
    #[track_caller]
    pub fn error(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        let mut answer = self.answer(&id).expect("the connection closed");
        assert!(answer["error"]["data"]["detail"].is_string(), "{method}: {answer}");
        answer["error"].take()
    }

    /// Sends a request, and gives its id. A failure to send shows as a missing answer.
    pub fn send(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        let _ = self.socket.send(Message::text(request.to_string()));
        self.last_id.into()
    }

    #[track_caller]
    pub fn result(&mut self, id: &Value) -> Value {
        let mut answer = self.answer(id).expect("the connection closed");
        assert!(answer.get("result").is_some(), "{answer}");
        answer["result"].take()
    }

    /// The whole answer with this id, unless the connection closes first.
    #[track_caller]
    pub fn answer(&mut self, id: &Value) -> Option<Value> {
        loop {
            if let Some(place) = self.answers.iter().position(|answer| answer["id"] == *id) {
                return Some(self.answers.remove(place));
            }
            self.read()?;
        }
    }

    /// The answers that have been read and not yet asked for.
    pub fn unclaimed(&self) -> &[Value] {
        &self.answers
    }

    #[track_caller]
    pub fn next_event(&mut self) -> Value {
        self.try_next_event().expect("the connection closed")
    }

    #[track_caller]
    pub fn try_next_event(&mut self) -> Option<Value> {
        while self.events_passed == self.events.len() {
            self.read()?;
        }
        self.events_passed += 1;
        Some(self.events[self.events_passed - 1].clone())
    }

    /// Passes events up to the next of this type, and gives its payload.
    #[track_caller]
    pub fn until(&mut self, kind: &str) -> Value {
        loop {
            let mut event = self.next_event();
            if event["type"] == kind {
                return event["payload"].take();
            }
        }
    }

    #[track_caller]
    pub fn until_closed(&mut self) {
        while self.read().is_some() {}
    }

    /// The payloads of the events of this type that have been read.
    pub fn seen(&self, kind: &str) -> Vec<&Value> {
        self.events.iter().filter(|e| e["type"] == kind).map(|e| &e["payload"]).collect()
    }

    /// The events that have been read, without those that are never replayed.
    pub fn stored(&self) -> Vec<Value> {
        self.events.iter().filter(|event| event["cursor"].is_string()).cloned().collect()
    }

    #[track_caller]
    fn read(&mut self) -> Option<()> {
        let (began, mut read) = (Instant::now(), self.socket.read());
        // Each ping restarts the socket's timeout, so a test would wait for ever.
        while matches!(read, Ok(Message::Ping(_))) {
            read = match began.elapsed() < PATIENCE {
                true => self.socket.read(),
                false => Err(Error::Io(ErrorKind::WouldBlock.into())),
            };
        }
        match read {
            Ok(Message::Text(text)) => {
                let mut message: Value = serde_json::from_str(&text).unwrap();
                assert_eq!(message["jsonrpc"], "2.0");
                match message["method"] == "event" {
                    true => self.events.push(message["params"].take()),
                    false => self.answers.push(message),
                }
            }
            Ok(Message::Close(frame)) => self.close_code = frame.map(|frame| frame.code.into()),
            Ok(_) => {}
            Err(Error::Io(error)) if error.kind() == ErrorKind::Interrupted => {}
            Err(Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => {
                let latest: Vec<_> = self.events.iter().rev().take(9).map(|e| &e["type"]).collect();
                panic!("nothing came in {PATIENCE:?}; the latest events first: {latest:?}");
            }
            Err(_) => return None,
        }
        Some(())
    }
}
