//! Many sessions that stream at once, each to a connection of its own.

use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use tokio::time::{interval, timeout, timeout_at};

use crate::client::Client;
use crate::paced_model::{DELTAS_PER_SECOND, PacedModel};
use crate::serve::{self, Serve};
use crate::targets::{at_least, at_most};
use crate::{memory_at_most, percentile_ms, scaled};

const SESSIONS: usize = 1_000;
/// Long enough for several of each session's periodic syncs.
const SECONDS: usize = 20;
const TARGET_MIB: f64 = 200.0;
const TARGET_DELAY_MS: f64 = 50.0;

/// A run whose model fell further behind its pace than this did not apply the load.
const LEAST_PERCENT_OF_PACE: f64 = 99.0;

/// How long all the turns may take to begin, and then to end.
const PATIENCE: Duration = Duration::from_secs(120);

/// The streams start evenly over this time, so that neither deltas nor syncs come in step.
const SPREAD: Duration = Duration::from_secs(2);

/// One delta, with its times counted from the model's epoch.
struct Relayed {
    written: Duration,
    read: Duration,
}

pub async fn measure() {
    let (home, model) = (serve::home(), PacedModel::start().await);
    let (serve, sessions) = (Serve::start(home.path(), &model.base_url), scaled(SESSIONS));
    let mut readers = Vec::new();
    while readers.len() < sessions {
        let client = timeout_at((model.epoch + PATIENCE).into(), begin_turn(&serve)).await;
        let begun = readers.len();
        assert!(client.is_ok(), "overloaded: {begun} of {sessions} turns began in {PATIENCE:?}");
        readers.push(tokio::spawn(read_reply(client.unwrap(), model.epoch)));
    }
    // The load begins only now, so that a gateway too slow for it still gets its figures.
    let mut releases = interval(SPREAD / sessions as u32);
    for _ in 0..sessions {
        releases.tick().await;
        model.release();
    }
    let (start, cpu_before) = (model.epoch.elapsed(), serve.cpu_time());
    tokio::time::sleep(Duration::from_secs(scaled(SECONDS) as u64)).await;
    let window = start..model.epoch.elapsed();
    let cpu = serve.cpu_time().zip(cpu_before).map(|(after, before)| after - before);
    model.finish();

    let replies = timeout(PATIENCE, try_join_all(readers)).await;
    assert!(replies.is_ok(), "overloaded: the turns did not end in {PATIENCE:?}");
    let deltas: Vec<Relayed> = replies.unwrap().unwrap().into_iter().flatten().collect();
    assert_eq!(deltas.len(), model.deltas_written(), "deltas were lost or repeated");
    let measured = deltas.iter().filter(|delta| window.contains(&delta.written));
    let mut delays: Vec<Duration> = measured.map(|delta| delta.read - delta.written).collect();
    let due = (window.end - start).as_secs_f64() * sessions as f64 * f64::from(DELTAS_PER_SECOND);

    let what = format!("{sessions} sessions at {DELTAS_PER_SECOND} deltas a second");
    let pace = 100.0 * delays.len() as f64 / due;
    at_least(&format!("{what}, in percent of that pace"), pace, LEAST_PERCENT_OF_PACE);
    let [median, high, longest] = [50, 99, 100].map(|percent| percentile_ms(&mut delays, percent));
    println!("- their relay delay in ms: median {median:.2}, longest {longest:.2}");
    at_most("its 99th percentile in ms", high, TARGET_DELAY_MS);
    memory_at_most("their peak memory in MiB", serve.peak_mib(), TARGET_MIB);
    if let Some(cpu) = cpu {
        let each = cpu.as_secs_f64() * 1e6 / delays.len() as f64;
        println!("- the gateway's processor time for a delta in µs: {each:.0}");
    }
}

async fn begin_turn(serve: &Serve) -> Client {
    let mut client = Client::connect(serve).await;
    let session = client.create().await;
    client.submit(&session).await;
    while client.event().await["type"] != "turn.start" {}
    client
}

async fn read_reply(mut client: Client, epoch: Instant) -> Vec<Relayed> {
    let mut deltas = Vec::new();
    loop {
        let (next, read) = (client.delta_or_event().await, epoch.elapsed());
        let text = match &next {
            Ok(text) => text,
            Err(event) => match (event["type"].as_str().unwrap(), &event["payload"]["row"]) {
                ("turn.complete", _) => return deltas,
                ("row.put", row) if row["status"] == "streaming" => row["text"].as_str().unwrap(),
                _ => continue,
            },
        };
        // Deltas that were ready together come as one event.
        let times = text.split_whitespace().map(|time| time.parse().unwrap());
        deltas.extend(times.map(|time| Relayed { written: Duration::from_micros(time), read }));
    }
}
