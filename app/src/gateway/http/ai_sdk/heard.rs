//! Which of the latest replies a page may lack the end of. One that is forgotten is merely replayed.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use crate::{InputId, SessionId};

const MOST: usize = 4096;

type Reply = (SessionId, InputId);

#[derive(Clone, Default)]
pub struct Heard(Arc<Mutex<VecDeque<(Reply, Hearers)>>>);

pub enum Hearing {
    Whole,
    Part,
}

#[derive(Default)]
struct Hearers {
    has_whole: bool,
    /// How many have had a part, and have not resumed since.
    cut_off: usize,
}

impl Heard {
    pub fn note(&self, reply: &Reply, hearing: Hearing) {
        self.with(reply, |hearers| match hearing {
            Hearing::Whole => hearers.has_whole = true,
            Hearing::Part => hearers.cut_off += 1,
        });
    }

    /// Whether somebody who resumes may lack some of it.
    pub fn take_missed(&self, reply: &Reply) -> bool {
        self.with(reply, |hearers| {
            let is_missed = !hearers.has_whole || hearers.cut_off > 0;
            hearers.cut_off = hearers.cut_off.saturating_sub(1);
            is_missed
        })
    }

    fn with<T>(&self, reply: &Reply, change: impl FnOnce(&mut Hearers) -> T) -> T {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = all.iter().position(|(known, _)| known == reply).and_then(|at| all.remove(at));
        let mut hearers = known.map(|it| it.1).unwrap_or_default();
        let result = change(&mut hearers);
        all.truncate(MOST - 1);
        all.push_front((reply.clone(), hearers));
        result
    }
}
