//! Rounds of random use, each followed by a look at the gateways when nothing is going on.

use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::footprint::Footprint;
use crate::support::gateway::Gateway;
use crate::support::sandbox::Sandbox;
use crate::users::Users;
use crate::{agent, model};

const ROUNDS: u32 = 8;
/// The first rounds, whose end is what later ones are compared with.
const WARM_UP: u32 = 2;
const PACE: Duration = Duration::from_millis(15);

/// The allocator keeps what the busiest moment needed, and a later one can outdo the warm-up's.
const SLACK_KIB: u64 = 4096;

const PROVIDERS: [&str; 3] = ["codex", "openai", "openai-responses"];

pub fn run(length: Duration, seed: u64) {
    let mut random = Rng::with_seed(seed);
    let sandboxes = PROVIDERS.map(|provider| sandbox(provider, random.fork()));
    let gateways = sandboxes.each_ref().map(Gateway::start);
    let mut crowds: Vec<Users> = (gateways.iter().zip(&sandboxes))
        .map(|(gateway, sandbox)| Users::new(gateway, sandbox, random.fork()))
        .collect();
    let mut warm = Vec::new();
    for round in 1..=ROUNDS {
        let start = Instant::now();
        while start.elapsed() < length / ROUNDS {
            for users in &mut crowds {
                users.act();
                sleep(PACE);
            }
        }
        crowds.iter_mut().for_each(Users::leave);
        let now = Footprint::when_steady(|| crowds.iter().map(Users::footprint).collect());
        for (place, (provider, now)) in PROVIDERS.iter().zip(&now).enumerate() {
            println!("- round {round} of {ROUNDS}, {provider}: {now}");
            assert!(now.processes.is_empty(), "{provider}: left over: {:?}", now.processes);
            if let Some(warm) = warm.get(place) {
                check_growth(provider, warm, now);
            }
        }
        if round == WARM_UP {
            warm = now;
        }
    }
    for ((provider, users), sandbox) in PROVIDERS.iter().zip(&crowds).zip(&sandboxes) {
        println!("- {provider} went through {}", users.tally);
        let log = sandbox.log();
        let alarm = log.lines().find(|line| line.contains(" ERROR ") || line.contains(" WARN "));
        assert_eq!(alarm, None, "{provider} logged trouble");
    }
    println!("Nothing grew, and no message was lost or delivered twice.");
}

fn sandbox(provider: &str, random: Rng) -> Sandbox {
    let mut sandbox = Sandbox::unconfigured();
    sandbox.set("PATH", "/usr/bin:/bin");
    // Otherwise glibc keeps such a reserve for each of up to eight heaps a core.
    sandbox.set("MALLOC_ARENA_MAX", "1");
    let endpoint = match provider {
        "codex" => format!("provider_command = \"'{}'\"", agent::program().display()),
        _ => format!("base_url = '{}'", sandbox.server.base_url()),
    };
    sandbox.configure(format!(
        "default_profile = 'p'\n[profiles.p]\nprovider = '{provider}'\nmodel = 'any'\n{endpoint}"
    ));
    model::install(&sandbox.server, random);
    sandbox
}

fn check_growth(provider: &str, warm: &Footprint, now: &Footprint) {
    for (what, has_grown) in [
        ("descriptors", now.descriptors > warm.descriptors),
        ("threads", now.threads > warm.threads),
        ("memory", now.memory_kib > warm.memory_kib + SLACK_KIB),
    ] {
        assert!(!has_grown, "{provider}: growth in {what} since the warm-up, which left {warm}");
    }
}
