//! The clock, the dice and the trace, which every part of a run shares.

use fastrand::Rng;

use crate::config::{Config, one_of};
use crate::coverage::{Coverage, Fault, Situation};

/// Longer than every wait of the machine but the one for an idle provider.
const LONGEST_STALL: u64 = 45_000;

/// A run's only source of time and chance.
pub struct Env {
    /// Milliseconds since the run began.
    pub now: u64,
    /// The settings that the seed picked.
    pub config: Config,
    /// What has occurred so far.
    pub coverage: Coverage,
    /// What happened, line by line, if anybody wants to read it.
    pub trace: Option<Vec<String>>,
    /// The time that slow tools have been given, since the last fault or else since the start.
    pub tool_ms: u64,
    rng: Rng,
    serial: u32,
    /// Per thousand chances, in the order of [`Fault::ALL`].
    rates: Vec<u32>,
}

impl Env {
    /// Draws the settings and the rates. Half of the faults are off, so that none hides another.
    pub fn new(seed: u64, is_traced: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let config = Config::draw(&mut rng);
        let rate = |fault: &Fault| match fault {
            // A compaction meets a message only where the host has given up on one of the two.
            Fault::LostAnswer | Fault::SlowOpening | Fault::StuckCompaction
                if config.is_compaction_heavy =>
            {
                fault.usual_rate() * 3
            }
            _ => fault.usual_rate() * one_of(&mut rng, [0, 0, 0, 1, 3, 9]) / 3,
        };
        let rates: Vec<u32> = Fault::ALL.iter().map(rate).collect();
        let trace = is_traced.then(|| {
            let on = Fault::ALL.iter().zip(&rates).filter(|(_, rate)| **rate > 0);
            let on: Vec<String> = on.map(|(fault, rate)| format!("{fault:?} {rate}")).collect();
            vec![format!("{config:?}"), format!("faults per thousand: {}", on.join(", "))]
        });
        Self {
            now: 0,
            config,
            coverage: Coverage::default(),
            trace,
            tool_ms: 0,
            rng,
            serial: 0,
            rates,
        }
    }

    /// Whether `fault` happens at this chance.
    pub fn strikes(&mut self, fault: Fault) -> bool {
        let rate = self.rates.get(fault as usize).copied().unwrap_or(0);
        let strikes = rate > 0 && self.rng.u32(..1000) < rate;
        if strikes {
            self.coverage.struck(fault);
            self.note("fault", || format!("{fault:?}"));
        }
        strikes
    }

    /// Turns every fault off.
    pub fn heal(&mut self) {
        self.rates.clear();
        self.tool_ms = 0;
        self.note("fault", || "none from here on".to_owned());
    }

    /// Counts `situation` if it `holds`.
    pub fn count_if(&mut self, holds: bool, situation: Situation) {
        if holds {
            self.count(situation);
        }
    }

    /// Counts `situation`.
    pub fn count(&mut self, situation: Situation) {
        self.coverage.reached(situation);
    }

    /// Adds a line to the trace. It is worded only if there is a trace.
    pub fn note(&mut self, who: &str, what: impl FnOnce() -> String) {
        if let Some(trace) = &mut self.trace {
            let (seconds, millis) = (self.now / 1000, self.now % 1000);
            trace.push(format!("{seconds:>5}.{millis:03}  {who:<9} {}", what()));
        }
    }

    /// A number that this run has not had before.
    pub fn serial_number(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }

    /// True once in `times`, on average.
    pub fn one_in(&mut self, times: u32) -> bool {
        self.rng.u32(..times) == 0
    }

    /// A number from 0 to `most`.
    pub fn up_to(&mut self, most: usize) -> usize {
        self.rng.u64(..=most as u64) as usize
    }

    /// Any of `choices`.
    pub fn one_of<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        one_of(&mut self.rng, choices)
    }

    /// Any of `items`, mostly one of the last.
    pub fn recent<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        let last = items.len().checked_sub(1)?;
        let reach = if self.one_in(4) { last } else { last.min(1) };
        items.get(last - self.up_to(reach))
    }

    /// A time at most `millis` from now.
    pub fn within(&mut self, millis: u64) -> u64 {
        self.now + self.rng.u64(..=millis)
    }

    /// Like [`within`](Self::within), but far later if `fault` strikes.
    pub fn within_unless(&mut self, millis: u64, fault: Fault) -> u64 {
        let longest = match self.strikes(fault) {
            true => self.one_of([8000, LONGEST_STALL]),
            false => millis,
        };
        self.within(longest)
    }
}
