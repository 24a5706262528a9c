//! Whether to read ahead, how many items to put in a batch, and when to use no task at all.
//!
//! While a source waits for input, so does the thread that could yield results. No iterator says
//! whether its next item is at hand, so reading ahead has to be earned: the consumer first spends
//! its *patience* on having each result before it reads on. Each wait of the source renews that.
//!
//! Cheap items are mapped *solo*, by the consumer as it reads them, for as long as it is patient,
//! and after that whenever the [`Contest`] finds it quicker.

use std::time::Duration;

use ws_forkjoin::current_parallelism;

use super::batch::Timing;
use super::contest::Contest;

/// Bare WebAssembly has no clock to end a timed wait.
const HAS_CLOCK: bool = !cfg!(all(target_family = "wasm", target_os = "unknown"));
const FIRST_PATIENCE: Duration = Duration::from_millis(2);
/// A source that knows of no end is more likely to be live.
const FIRST_PATIENCE_IF_ENDLESS: Duration = Duration::from_millis(10);
const MOST_PATIENCE: Duration = Duration::from_secs(1);
/// A source that takes this long for a batch has waited.
pub(super) const WAIT: Duration = Duration::from_millis(1);
/// One wait that is shorter may only mean that the system gave the core to another thread.
const LONG_WAIT: Duration = Duration::from_millis(50);
/// Patience is this part of the source's wait, and so adds no more than that to the whole time.
const WAIT_PER_PATIENCE: u32 = 8;
/// People notice a result that is held back through a long wait.
const LONG_WAIT_PER_PATIENCE: u32 = 2;

/// What a batch should take, to make up for its task and for moving it to another core.
pub(super) const BATCH_TIME: Duration = Duration::from_micros(64);
/// A batch is not made shorter than this so as to have some for every thread.
const LEAST_BATCH_TIME: Duration = Duration::from_micros(8);
const BATCHES_PER_THREAD: usize = 4;
/// One is read, one is mapped, one is yielded, and one takes up the slack.
const FEWEST_BATCHES: usize = 4;
/// A smaller window is refilled item by item.
const LEAST_BATCHED_WINDOW: usize = 32;
const MAX_BATCH: usize = 1024;

/// Items that take longer than this on average are always shared. It leaves room for an allocator
/// that makes them five times slower when they are.
const CHEAP: Duration = Duration::from_micros(24);
/// The items in that average, when they are mapped one at a time and when in parallel.
const SERIAL_SAMPLE: u32 = 64;
const PARALLEL_SAMPLE: u32 = 1024;
/// A *lap* is the solo items between readings of the clock, which costs as much as an item may.
const LAP_TIME: Duration = Duration::from_micros(8);
/// If the items turn slow, this many may run before the pool gets any.
const LONGEST_LAP: u32 = 64;
/// After a slow lap, each item is timed for this part of its time, to see if the items were slow.
const LAP_PER_WARINESS: u32 = 8;

pub(super) struct Pace {
    window: usize,
    batch: usize,
    patience: Duration,
    has_waited: bool,
    was_quick: bool,
    sample: Timing,
    are_items_cheap: bool,
    lap: usize,
    wariness: Duration,
    contest: Contest,
}

impl Pace {
    pub(super) fn new(window: usize, may_be_endless: bool) -> Self {
        let patience = if may_be_endless { FIRST_PATIENCE_IF_ENDLESS } else { FIRST_PATIENCE };
        Self::with_patience(window, if HAS_CLOCK { patience } else { Duration::ZERO })
    }

    pub(super) fn with_patience(window: usize, patience: Duration) -> Self {
        Pace {
            window,
            batch: 1,
            patience,
            has_waited: false,
            was_quick: false,
            sample: Timing::default(),
            are_items_cheap: false,
            lap: 1,
            wariness: Duration::ZERO,
            contest: Contest::new(),
        }
    }

    /// How long to wait for a result before reading ahead.
    pub(super) fn patience(&self) -> Duration {
        self.patience
    }

    #[inline]
    pub(super) fn is_patient(&self) -> bool {
        !self.patience.is_zero()
    }

    /// Whether the window should be left to empty, for `goes_solo` to be asked.
    #[inline]
    pub(super) fn may_go_solo(&self) -> bool {
        self.are_items_cheap
            && (self.is_patient() || self.contest.is_solo() || self.contest.is_round_over())
    }

    /// With an empty window: whether the consumer is to map the next items itself.
    pub(super) fn goes_solo(&mut self) -> bool {
        if self.are_items_cheap && !self.is_patient() && self.contest.is_round_over() {
            let was_solo = self.contest.is_solo();
            let round = self.contest.next_round();
            if was_solo {
                self.fit_batch(round);
            }
        }
        self.may_go_solo()
    }

    /// Whether the next solo item is to be timed by itself.
    pub(super) fn is_wary(&self) -> bool {
        !self.wariness.is_zero()
    }

    /// How many items to map solo next.
    pub(super) fn lap(&self) -> usize {
        self.lap
    }

    /// How many items to read next.
    #[inline]
    pub(super) fn batch(&self) -> usize {
        if self.is_patient() { 1 } else { self.batch }
    }

    pub(super) fn has_waited(&self) -> bool {
        self.has_waited
    }

    /// Whether the latest items were not worth waking a thread for. In a pool of one, none are.
    pub(super) fn was_quick(&self) -> bool {
        self.was_quick
    }

    pub(super) fn spend_patience(&mut self, time: Duration) {
        self.patience = self.patience.saturating_sub(time);
    }

    /// Notes the time that passed, for whatever reason, while the pool was given so many items.
    pub(super) fn record_sharing(&mut self, timing: Timing) {
        if self.are_items_cheap && !self.is_patient() && !self.contest.is_solo() {
            self.contest.record(timing);
        }
    }

    /// Notes the time that passed over some solo items, of which `mapping` is known to be theirs.
    pub(super) fn record_lap(&mut self, lap: Timing, mapping: Option<Duration>) {
        self.lap = lap.fitting(LAP_TIME).clamp(1, LONGEST_LAP as usize);
        self.wariness = self.wariness.saturating_sub(lap.time);
        if lap.time > CHEAP * lap.items as u32 {
            self.wariness = self.wariness.max(lap.time / LAP_PER_WARINESS);
        }
        let unexplained = lap.time.saturating_sub(mapping.unwrap_or_default());
        self.record_reading(unexplained);
        if unexplained < WAIT {
            self.spend_patience(lap.time);
            if self.contest.is_solo() {
                self.contest.record(lap);
            }
        }
        if let Some(time) = mapping {
            self.judge(Timing { items: 1, time }, SERIAL_SAMPLE);
            if !self.are_items_cheap {
                // A lap of such items has passed for a wait.
                self.spend_patience(time * LONGEST_LAP);
                self.record_slow_item();
            }
        }
    }

    /// Notes how long the source took for a batch.
    pub(super) fn record_reading(&mut self, time: Duration) {
        if time >= LONG_WAIT {
            self.patience = self.patience.max(MOST_PATIENCE.min(time / LONG_WAIT_PER_PATIENCE));
        } else if time >= WAIT && (self.has_waited || self.is_patient()) {
            self.patience = self.patience.max(time / WAIT_PER_PATIENCE);
        }
        self.has_waited |= time >= WAIT;
    }

    /// Notes that an item took far longer than those before it.
    pub(super) fn record_slow_item(&mut self) {
        (self.batch, self.was_quick) = (1, false);
    }

    /// Notes what a task did.
    pub(super) fn record_mapping(&mut self, timing: Timing) {
        if timing.items > 0 {
            self.was_quick = timing.fitting(BATCH_TIME) > 0 || current_parallelism() == 1;
            self.judge(timing, if self.is_patient() { SERIAL_SAMPLE } else { PARALLEL_SAMPLE });
            self.fit_batch(timing);
        }
    }

    /// Decides whether the items are cheap, as soon as a sample of `count` shows it.
    fn judge(&mut self, timing: Timing, count: u32) {
        self.sample += timing;
        let is_within = self.sample.time <= CHEAP * count;
        if !is_within || self.sample.items >= count as usize {
            (self.are_items_cheap, self.sample) = (is_within, Timing::default());
        }
    }

    fn fit_batch(&mut self, timing: Timing) {
        if self.window >= LEAST_BATCHED_WINDOW {
            let share = self.window / BATCHES_PER_THREAD / current_parallelism();
            let wanted = share.clamp(timing.fitting(LEAST_BATCH_TIME), timing.fitting(BATCH_TIME));
            let trusted = self.batch.max(timing.items.saturating_mul(2));
            self.batch = wanted.min(trusted).clamp(1, MAX_BATCH.min(self.window / FEWEST_BATCHES));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLI: Duration = Duration::from_millis(1);

    fn timing(items: usize, nanos: u64) -> Timing {
        Timing { items, time: Duration::from_nanos(nanos * items as u64) }
    }

    /// The pace after many items of so many nanoseconds.
    fn settled(window: usize, nanos: u64) -> Pace {
        let mut pace = Pace::with_patience(window, Duration::ZERO);
        (0..2000).for_each(|_| pace.record_mapping(timing(pace.batch(), nanos)));
        pace
    }

    #[test]
    fn only_cheap_items_in_a_large_window_are_batched() {
        assert_eq!(settled(1024, 10).batch(), 256);
        assert_eq!(settled(usize::MAX, 1000).batch(), 64);
        assert_eq!(settled(usize::MAX, 0).batch(), MAX_BATCH);
        assert_eq!(settled(1024, 100_000).batch(), 1);
        assert_eq!(settled(16, 10).batch(), 1);
    }

    #[test]
    fn a_long_wait_or_a_second_one_ends_the_reading_ahead() {
        let after = |waits: &[u32]| {
            let mut pace = settled(1024, 10);
            waits.iter().for_each(|&millis| pace.record_reading(millis * MILLI));
            (pace.patience(), pace.batch())
        };
        assert_eq!(after(&[0, 8, 0]), (Duration::ZERO, 256));
        assert_eq!(after(&[8, 8]), (MILLI, 1));
        assert_eq!(after(&[80]), (40 * MILLI, 1));
        assert_eq!(after(&[60_000, 8]), (MOST_PATIENCE, 1));
    }

    #[test]
    fn a_slow_lap_is_a_wait_unless_the_next_item_is_slow_too() {
        assert!(!settled(16, 50_000).goes_solo());
        for (next_item, is_wait) in [(Duration::from_nanos(50), true), (10 * MILLI, false)] {
            let mut pace = settled(16, 10);
            assert!(pace.goes_solo() && !pace.is_wary());
            pace.record_lap(timing(16, 10_000_000), None);
            assert!(pace.goes_solo() && pace.is_wary());
            pace.record_lap(Timing { items: 1, time: next_item }, Some(next_item));
            assert_eq!((pace.is_patient(), pace.goes_solo()), (is_wait, is_wait));
        }
    }
}
