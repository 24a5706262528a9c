//! What a thread has learnt about looking for work. Times are readings of the clock, in nanoseconds.

use std::cell::Cell;

/// Even where it has not paid, a thread that has just been woken looks for this long.
const SHORTEST_SPIN: u64 = 4_000;
/// About what it takes from waking a thread until that one has woken another.
pub(crate) const WAKE_UP: u64 = 25_000;
/// A stolen job that takes less than this has cost its owner about as much as it saved.
const WORTHWHILE_JOB: u64 = 8_000;
const LONGEST_HOLD_OFF: u64 = 8_000;

/// The longest gap between jobs that is worth spinning through: what it would take to wake the
/// pool again, one doubling after another.
#[inline]
pub(crate) fn longest_spin(parallelism: usize) -> u64 {
    WAKE_UP * u64::from(parallelism.ilog2().max(2))
}

#[derive(Default)]
pub(crate) struct SpinHistory {
    spin: Cell<u64>,
    idle_since: Cell<Option<u64>>,
    has_slept: Cell<bool>,
    was_gap_long: Cell<bool>,
    /// When it took the job that it is running, if that may turn out too small.
    stole_at: Cell<Option<u64>>,
    /// Notifications and steals in a row that were not worth it.
    misses: Cell<u32>,
}

impl SpinHistory {
    /// How long to look for work before sleeping.
    pub(crate) fn spin(&self) -> u64 {
        self.spin.get().max(SHORTEST_SPIN)
    }

    /// How long to leave other threads' deques alone. An owner of very short jobs pays for each
    /// visit, so a thread that keeps missing comes seldom.
    pub(crate) fn hold_off(&self) -> Option<u64> {
        self.misses.get().checked_sub(2).map(|more| (500 << more.min(8)).min(LONGEST_HOLD_OFF))
    }

    pub(crate) fn holds_off_longest(&self) -> bool {
        self.hold_off() == Some(LONGEST_HOLD_OFF)
    }

    pub(crate) fn missed(&self) {
        self.misses.set(self.misses.get().saturating_add(1));
    }

    pub(crate) fn slept(&self) {
        self.has_slept.set(true);
        self.misses.set(0);
    }

    pub(crate) fn ran_dry(&self, now: u64) {
        match self.stole_at.take() {
            Some(then) if now.saturating_sub(then) < WORTHWHILE_JOB => self.missed(),
            _ if self.idle_since.get().is_none() => self.misses.set(0),
            _ => {}
        }
        self.idle_since.set(self.idle_since.get().or(Some(now)));
    }

    /// `is_short` says that the job came from a deque that had few.
    pub(crate) fn found_work(&self, now: u64, is_short: bool, longest_spin: u64) {
        self.stole_at.set(is_short.then_some(now));
        self.end_gap(now, longest_spin);
    }

    /// The job was gone. Had the thread been asleep, its owner would have paid for a wake-up all the
    /// same, so the gap counts as one between jobs.
    pub(crate) fn notified_in_vain(&self, now: u64, longest_spin: u64) {
        self.missed();
        self.end_gap(now, longest_spin);
        self.idle_since.set(Some(now));
    }

    fn end_gap(&self, now: u64, longest_spin: u64) {
        // Had the pool not slept, the job would have come sooner.
        let delay = if self.has_slept.take() { longest_spin / 2 } else { 0 };
        let Some(since) = self.idle_since.take() else { return };
        let (gap, spin) = (now.saturating_sub(since), self.spin.get());
        let is_long = gap > longest_spin + delay;
        self.spin.set(match (self.was_gap_long.replace(is_long), is_long) {
            (true, true) => spin / 4,
            // One long gap may only be the pause between two computations.
            (false, true) => spin - spin / 4,
            (_, false) => (2 * gap).min(longest_spin).max(spin - spin / 32),
        });
    }

    /// The thread goes on with work of its own, which says nothing about the pool's.
    pub(crate) fn stopped_looking(&self) {
        self.idle_since.set(None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spin_after(history: &SpinHistory, gap: u64) -> u64 {
        history.ran_dry(0);
        history.found_work(gap, false, 100_000);
        history.spin()
    }

    #[test]
    fn spinning_covers_short_gaps_at_once_and_gives_up_on_long_ones() {
        let history = SpinHistory::default();
        let gaps = [30_000, 1_000, 90_000, 2_000_000, 2_000_000, 2_000_000, 2_000_000];
        let spins = [60_000, 58_125, 100_000, 75_000, 18_750, 4_687, SHORTEST_SPIN];
        assert_eq!(gaps.map(|gap| spin_after(&history, gap)), spins);
    }

    #[test]
    fn calls_in_vain_keep_a_thread_awake_only_if_they_come_often() {
        let spin_after_calls = |gap: u64| {
            let history = SpinHistory::default();
            history.ran_dry(0);
            (1..5).for_each(|call| history.notified_in_vain(call * gap, 100_000));
            history.spin()
        };
        assert_eq!([10_000, 2_000_000].map(spin_after_calls), [20_000, SHORTEST_SPIN]);
    }

    #[test]
    fn tiny_stolen_jobs_make_a_thief_hold_off_and_one_good_one_ends_that() {
        let history = SpinHistory::default();
        let hold_off_after = |job| {
            history.found_work(0, true, 100_000);
            history.ran_dry(job);
            history.hold_off().unwrap_or(0)
        };
        let jobs = [100, 100, 100, 100, 100, 100, 100, 50_000];
        assert_eq!(jobs.map(hold_off_after), [0, 500, 1_000, 2_000, 4_000, 8_000, 8_000, 0]);
    }
}
