//! How many threads a pool has, and whether to start another.
//!
//! This is a plain state machine. Its owner locks it, and acts on the answer after unlocking.

use crate::turns::Counts;

#[derive(Default)]
pub(crate) struct Crew {
    /// From the decision to start one until its index is free again.
    threads: usize,
    /// Those that have not yet reached their first park.
    starting: usize,
    /// Calls to start a thread that have not returned.
    launching: usize,
    /// By worker index.
    is_in_use: Vec<bool>,
    /// The threads that are no workers, such as the timer thread.
    pub(super) helpers: usize,
}

/// What a pool with a job and no idle thread knows of itself.
#[derive(Clone, Copy)]
pub(crate) struct Demand {
    pub(crate) counts: Counts,
    pub(crate) parallelism: usize,
    /// The most threads that it may have, spares included.
    pub(crate) limit: usize,
    pub(crate) min_runnable: Option<usize>,
}

/// What to do about a [`Demand`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hire {
    /// Start the worker with this index.
    Start(usize),
    /// Wake a worker that has parked meanwhile.
    WakeParked,
    /// Nothing: no turn is free, or a thread that is starting will look for work.
    Unneeded,
    /// Make do without.
    Impossible,
}

impl Crew {
    pub(crate) fn threads(&self) -> usize {
        self.threads
    }

    /// Whether a thread exists, or has been granted.
    pub(crate) fn has_launched_thread(&self) -> bool {
        self.threads > self.launching
    }

    pub(crate) fn is_starting_any(&self) -> bool {
        self.starting > 0
    }

    pub(crate) fn hire(&mut self, demand: Demand) -> Hire {
        let Demand { counts, parallelism, limit, min_runnable } = demand;
        let may_be_spare = min_runnable.is_none_or(|least| counts.taken() + self.starting < least);
        let is_allowed = self.threads < limit && (self.threads < parallelism || may_be_spare);
        let is_short = counts.free_turns(parallelism) > self.starting;
        match () {
            () if counts.wakeable(parallelism) > 0 => Hire::WakeParked,
            // One small job starts one thread, and a large one triples the pool at each step.
            () if is_short && is_allowed && self.starting <= 2 * counts.workers() => {
                Hire::Start(self.add())
            }
            () if is_short && self.starting == 0 => Hire::Impossible,
            () => Hire::Unneeded,
        }
    }

    /// Counts a thread that is about to be started, and returns its index.
    pub(crate) fn add(&mut self) -> usize {
        let index = self.is_in_use.iter().position(|&it| !it).unwrap_or(self.is_in_use.len());
        self.add_index(index);
        index
    }

    /// As [`add`](Self::add), for this very index. Returns false if a thread has it.
    pub(crate) fn add_index(&mut self, index: usize) -> bool {
        self.is_in_use.resize(self.is_in_use.len().max(index + 1), false);
        let is_free = !std::mem::replace(&mut self.is_in_use[index], true);
        for count in [&mut self.threads, &mut self.starting, &mut self.launching] {
            *count += usize::from(is_free);
        }
        is_free
    }

    /// The call to start a thread has returned, with or without one.
    pub(crate) fn launched(&mut self) {
        self.launching -= 1;
    }

    /// A thread is ready for work, or never will be.
    pub(crate) fn arrived(&mut self) {
        self.starting -= 1;
    }

    pub(crate) fn remove(&mut self, index: usize) {
        self.threads -= 1;
        self.is_in_use[index] = false;
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::turns::Turns;

    /// For a pool of 3 turns and 1 spare, in which this many workers are awake and asleep.
    fn demand(awake: usize, asleep: usize) -> Demand {
        let turns = Turns::new(3, 8, 8);
        (0..awake).for_each(|_| turns.add_awake());
        (0..asleep).for_each(|_| turns.add_parked());
        let counts = turns.load();
        Demand { counts, parallelism: 3, limit: 4, min_runnable: None }
    }

    fn with_threads(threads: usize) -> Crew {
        Crew { threads, is_in_use: vec![true; threads], ..Crew::default() }
    }

    #[test]
    fn more_threads_start_at_once_the_more_are_busy() {
        let starts = |awake| {
            let mut crew = with_threads(awake);
            let demand = Demand { parallelism: 20, limit: 30, ..demand(awake, 0) };
            (0..).find(|_| crew.hire(demand) == Hire::Unneeded).unwrap()
        };
        assert_eq!([0, 1, 4, 18].map(starts), [1, 3, 9, 2]);
    }

    #[test]
    fn a_sleeper_comes_before_a_new_thread_and_neither_without_a_turn() {
        assert_eq!(with_threads(2).hire(demand(1, 1)), Hire::WakeParked);
        assert_eq!(with_threads(4).hire(demand(3, 1)), Hire::Unneeded);
    }

    #[test]
    fn spares_stop_at_the_limit_and_at_min_runnable() {
        assert_eq!(with_threads(3).hire(demand(1, 0)), Hire::Start(3));
        assert_eq!(with_threads(4).hire(demand(1, 0)), Hire::Impossible);
        let at_least = |least| Demand { min_runnable: Some(least), ..demand(1, 0) };
        assert_eq!(with_threads(3).hire(at_least(1)), Hire::Impossible);
        assert_eq!(with_threads(3).hire(at_least(2)), Hire::Start(3));
    }

    #[test]
    fn the_lowest_free_index_is_used_again() {
        let mut crew = with_threads(4);
        crew.remove(2);
        crew.remove(1);
        assert_eq!([(); 3].map(|()| crew.add()), [1, 2, 4]);
    }
}
