//! Whether cheap items go quicker on the consumer alone, or shared with the pool.
//!
//! Only trying can tell. Most of the cost of sharing is hidden in the user's own code: in cache
//! misses, and in an allocator that gets memory back on another thread than it gave it to. So the
//! two ways take rounds: a long one for the leader, and a short trial for the other.

use std::mem;
use std::time::Duration;

use super::batch::Timing;

const TRIAL: Duration = Duration::from_millis(1);
/// The leader's pace is looked at this often, since the items may change.
const STINT: Duration = Duration::from_millis(8);
/// The leader goes on for this many times what the last trial lost, up to a limit.
const LEAD_PER_LOSS: u32 = 100;
const LONGEST_LEAD: Duration = Duration::from_millis(500);

pub(super) struct Contest {
    is_solo: bool,
    /// How much longer the leader goes on while it beats `rival`. `None` in a trial.
    lead: Option<Duration>,
    stint: Timing,
    /// The other way's last stint.
    rival: Timing,
}

impl Contest {
    pub(super) fn new() -> Self {
        let (stint, rival) = Default::default();
        Contest { is_solo: true, lead: Some(Duration::ZERO), stint, rival }
    }

    /// Whether this round is the consumer's alone.
    #[inline]
    pub(super) fn is_solo(&self) -> bool {
        self.is_solo
    }

    #[inline]
    pub(super) fn is_round_over(&self) -> bool {
        self.stint.time >= if self.lead.is_some() && self.rival.items > 0 { STINT } else { TRIAL }
    }

    pub(super) fn record(&mut self, timing: Timing) {
        self.stint += timing;
        if self.is_round_over()
            && let Some(lead) = self.lead.and_then(|lead| lead.checked_sub(self.stint.time))
            && self.loss().is_zero()
        {
            (self.lead, self.stint) = (Some(lead), Timing::default());
        }
    }

    pub(super) fn next_round(&mut self) {
        let (loss, was_trial) = (self.loss(), self.lead.is_none());
        let last = mem::take(&mut self.stint);
        self.lead = was_trial.then(|| LONGEST_LEAD.min(loss * LEAD_PER_LOSS));
        let has_won_trial = was_trial && loss.is_zero();
        if !has_won_trial {
            (self.is_solo, self.rival) = (!self.is_solo, last);
        }
    }

    /// How much sooner the other way would have done this stint's items.
    fn loss(&self) -> Duration {
        let scale = self.stint.items as f64 / self.rival.items.max(1) as f64;
        self.stint.time.saturating_sub(self.rival.time.mul_f64(scale))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The nanoseconds of a mean item, given those of one alone and of one shared.
    fn mean_cost(contest: &mut Contest, solo: u64, shared: u64) -> u64 {
        let lap = |_| {
            if contest.is_round_over() {
                contest.next_round();
            }
            let nanos = if contest.is_solo() { solo } else { shared };
            contest.record(Timing { items: 1000, time: Duration::from_micros(nanos) });
            nanos
        };
        (0..10_000).map(lap).sum::<u64>() / 10_000
    }

    #[test]
    fn the_quicker_way_leads_even_after_the_items_change() {
        let mut contest = Contest::new();
        for (solo, shared) in [(1000, 2500), (4000, 1000), (1000, 1100), (1100, 1000)] {
            let mean = mean_cost(&mut contest, solo, shared);
            assert!(mean < 1060, "{mean} ns, for {solo} alone and {shared} shared");
        }
    }
}
