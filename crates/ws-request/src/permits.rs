//! The permits of a request that has `max_threads`. This is a plain state machine, which its owner locks.
//!
//! A thread keeps its permit while it blocks or is parked in a join, so the limit is exact. It gives way only
//! when all holders are parked in joins, and one of them waits for something that may need another thread.

use std::collections::VecDeque;

use ws_sched::{Absence, Patience};

pub(crate) struct Permits {
    limit: usize,
    /// The holders that are not parked in a join. Those that block are among them.
    awake: usize,
    /// The other holders, by [`Absence`].
    absent: [usize; 3],
    /// Permits beyond the limit, made to break a deadlock. Each lasts until a holder leaves.
    extra: usize,
    /// The seats that must have a permit to go on.
    waiting: VecDeque<usize>,
    patience: Option<Patience>,
}

impl Permits {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, awake: 0, absent: [0; 3], extra: 0, waiting: VecDeque::new(), patience: None }
    }

    fn closed_to_newcomers(&self) -> usize {
        let [own_work, other_work, _no_work] = self.absent;
        if self.awake == 0 && other_work > 0 { 0 } else { self.awake + own_work + other_work }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.closed_to_newcomers() >= self.limit
    }

    /// Whether a holder should give its permit up when its task ends.
    pub(crate) fn is_crowded(&self) -> bool {
        self.closed_to_newcomers() > self.limit || !self.waiting.is_empty()
    }

    /// For a thread that could do other work.
    pub(crate) fn try_take(&mut self) -> bool {
        let is_free = !self.is_full();
        self.awake += usize::from(is_free);
        is_free
    }

    /// For a holder that leaves, for an `absence` or for good.
    pub(crate) fn give_up(&mut self, absence: Option<Absence>) {
        self.awake -= 1;
        match absence {
            Some(absence) => self.absent[absence as usize] += 1,
            None => self.extra = self.extra.saturating_sub(1),
        }
    }

    /// For a thread that must have a permit. It is back from an `absence`, or has none yet.
    pub(crate) fn join_queue(&mut self, seat: usize, absence: Option<Absence>) {
        absence.inspect(|&absence| self.absent[absence as usize] -= 1);
        if self.waiting.is_empty() {
            self.patience = Some(Patience::default());
        }
        self.waiting.push_back(seat);
    }

    /// How many wait ahead of this seat, unless it has its permit.
    pub(crate) fn position(&self, seat: usize) -> Option<usize> {
        self.waiting.iter().position(|&other| other == seat)
    }

    /// Makes an extra permit for the first that waits, if the holders `are_stuck` or nothing has moved for long.
    pub(crate) fn break_deadlock(&mut self, are_stuck: bool) {
        let runs_out = |patience: &mut Patience| are_stuck || patience.runs_out();
        self.extra +=
            usize::from(!self.waiting.is_empty() && self.patience.as_mut().is_some_and(runs_out));
    }

    /// Gives the free permits to those that wait. Returns the seats to unpark: those, and the next, which
    /// now watches for a deadlock.
    pub(crate) fn hand_out(&mut self) -> Vec<usize> {
        let free = (self.limit + self.extra).saturating_sub(self.awake).min(self.waiting.len());
        let mut woken = Vec::from_iter(self.waiting.drain(..free));
        if free > 0 {
            self.awake += free;
            self.patience.as_mut().map(Patience::renew);
            woken.extend(self.waiting.front());
        }
        woken
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_newcomer_enters_only_when_every_holder_waits_and_one_for_other_work() {
        let mut permits = Permits::new(2);
        assert_eq!([(); 3].map(|()| permits.try_take()), [true, true, false]);
        permits.give_up(Some(Absence::OtherWork));
        assert!(permits.is_full());
        permits.give_up(Some(Absence::OwnWork));
        assert_eq!([(); 2].map(|()| permits.try_take()), [true, false]);
    }

    #[test]
    fn holders_that_come_back_wait_in_order_and_a_deadlock_makes_one_extra() {
        let mut permits = Permits::new(1);
        for _ in 0..2 {
            assert!(permits.try_take());
            permits.give_up(Some(Absence::OtherWork));
        }
        assert!(permits.try_take());
        [7, 8].into_iter().for_each(|seat| permits.join_queue(seat, Some(Absence::OtherWork)));
        assert!(permits.hand_out().is_empty() && permits.is_crowded());
        permits.break_deadlock(true);
        assert_eq!((permits.hand_out(), permits.position(8)), (vec![7, 8], Some(0)));
        permits.give_up(None);
        assert!(permits.hand_out().is_empty());
        permits.give_up(None);
        assert_eq!(permits.hand_out(), [8]);
    }
}
