//! Many seeds, on every core. The result does not depend on how many cores there are.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::thread;

use crate::coverage::Coverage;
use crate::env::Env;
use crate::oracle::{Invariant, Verdict};
use crate::world::World;

/// What a number of seeds came to.
#[derive(Default)]
pub struct Campaign {
    /// What occurred in all of them together.
    pub coverage: Coverage,
    /// The seeds that broke each invariant, lowest first.
    pub failures: BTreeMap<Invariant, Vec<u64>>,
}

impl Campaign {
    /// Runs the seeds from 0 up to `seeds`.
    pub fn run(seeds: u64) -> Self {
        let threads = thread::available_parallelism().map_or(1, NonZero::get);
        let mut whole = Self::default();
        thread::scope(|scope| {
            let share = |first| scope.spawn(move || Self::of((first..seeds).step_by(threads)));
            for share in (0..threads as u64).map(share).collect::<Vec<_>>() {
                whole.add(share.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
        });
        whole
    }

    fn of(seeds: impl Iterator<Item = u64>) -> Self {
        let mut campaign = Self::default();
        for seed in seeds {
            let mut world = World::new(Env::new(seed, false));
            if let Err(violation) = world.run() {
                campaign.failures.entry(violation.invariant).or_default().push(seed);
            }
            campaign.coverage.add(world.env.coverage);
        }
        campaign
    }

    fn add(&mut self, other: Self) {
        self.coverage.add(other.coverage);
        for (invariant, seeds) in other.failures {
            let all = self.failures.entry(invariant).or_default();
            all.extend(seeds);
            all.sort_unstable();
        }
    }
}

/// Runs one seed, and gives its trace too.
pub fn replay(seed: u64) -> (Vec<String>, Verdict) {
    let mut world = World::new(Env::new(seed, true));
    let verdict = world.run();
    (world.env.trace.unwrap_or_default(), verdict)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_decides_its_whole_run() {
        for seed in 0..10 {
            assert_eq!(replay(seed), replay(seed));
            assert_ne!(replay(seed).0, replay(seed + 1).0);
        }
    }

    #[test]
    fn a_traced_run_is_the_run_that_it_replays() {
        for seed in 0..10 {
            let [plain, traced] = [false, true].map(|is_traced| {
                let mut world = World::new(Env::new(seed, is_traced));
                (world.run(), world.store.records().to_vec())
            });
            assert_eq!(plain, traced);
        }
    }
}
