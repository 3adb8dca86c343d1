//! The time from a send to its receipt, beside the least that it could be.

use std::fs::File;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

use serde_json::Value;
use turnkeep_testkit::openai::{Reply, ScriptedServer};

use crate::client::Client;
use crate::serve::{self, Serve};
use crate::targets::at_most;
use crate::{percentile_ms, scaled};

const SENDS: usize = 1_001;
const SENDS_PER_SESSION: usize = 25;
const TARGET_MULTIPLE: f64 = 3.0;

/// About the size of a request, and of its record.
const PAYLOAD: [u8; 200] = [b'x'; 200];

pub async fn measure() {
    let (home, model) = (serve::home(), ScriptedServer::start().unwrap());
    model.set_fallback(|_| Reply::text(["The oldest."]));
    let serve = Serve::start(home.path(), &model.base_url());
    let (mut client, mut session) = (Client::connect(&serve).await, Value::Null);
    let (mut file, mut echo) = (File::create(home.path().join("probe")).unwrap(), echo());

    // Taking turns spreads noise evenly.
    let (mut syncs, mut trips, mut sends) = (Vec::new(), Vec::new(), Vec::new());
    for number in 0..scaled(SENDS) {
        if number % SENDS_PER_SESSION == 0 {
            session = client.create().await;
        }
        syncs.push(time(|| file.write_all(&PAYLOAD).and_then(|()| file.sync_data())));
        trips.push(time(|| {
            echo.write_all(&PAYLOAD).and_then(|()| echo.read_exact(&mut [0; PAYLOAD.len()]))
        }));
        let start = Instant::now();
        client.submit(&session).await;
        sends.push(start.elapsed());
        client.turn_end().await;
    }

    let [sync, trip, send] = [syncs, trips, sends].map(|mut times| percentile_ms(&mut times, 50));
    println!("- medians in ms: acknowledgement {send:.3}, sync {sync:.3}, round trip {trip:.3}");
    let what = "an acknowledgement, as a multiple of a sync plus a round trip";
    at_most(what, send / (sync + trip), TARGET_MULTIPLE);
}

fn time(work: impl FnOnce() -> std::io::Result<()>) -> Duration {
    let start = Instant::now();
    work().unwrap();
    start.elapsed()
}

/// A loopback connection to a thread that sends back what it gets.
fn echo() -> TcpStream {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let near = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let (far, _) = listener.accept().unwrap();
    near.set_nodelay(true).and(far.set_nodelay(true)).unwrap();
    std::thread::spawn(move || std::io::copy(&mut &far, &mut &far));
    near
}
