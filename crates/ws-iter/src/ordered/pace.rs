//! Whether to read ahead, and how many items to put in a batch.
//!
//! While a source waits for input, so does the thread that could yield results. No iterator says
//! whether its next item is at hand, so reading ahead has to be earned: the consumer first spends
//! its *patience* on waiting for each result before it reads on. Each wait of the source renews that.

use std::time::Duration;

use ws_forkjoin::current_parallelism;

use super::batch::Timing;

/// Bare WebAssembly has no clock to end a timed wait.
const HAS_CLOCK: bool = !cfg!(all(target_family = "wasm", target_os = "unknown"));
const FIRST_PATIENCE: Duration = Duration::from_millis(if HAS_CLOCK { 2 } else { 0 });
const MOST_PATIENCE: Duration = Duration::from_millis(100);
/// Patience is this part of the source's wait, and so adds no more than that to the whole time.
const WAIT_PER_PATIENCE: u32 = 8;
/// A source that takes this long for a batch has waited.
pub(super) const WAIT: Duration = Duration::from_millis(1);
/// One wait that is shorter may only mean that the system gave the core to another thread.
const CERTAIN_WAIT: Duration = Duration::from_millis(50);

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

pub(super) struct Pace {
    window: usize,
    batch: usize,
    patience: Duration,
    has_waited: bool,
    are_items_cheap: bool,
}

impl Pace {
    pub(super) fn new(window: usize) -> Self {
        Self::with_patience(window, FIRST_PATIENCE)
    }

    pub(super) fn with_patience(window: usize, patience: Duration) -> Self {
        Pace { window, batch: 1, patience, has_waited: false, are_items_cheap: false }
    }

    /// How long to wait for a result before reading ahead.
    #[inline]
    pub(super) fn patience(&self) -> Duration {
        self.patience
    }

    #[inline]
    pub(super) fn reads_ahead(&self) -> bool {
        self.patience.is_zero()
    }

    /// How many items to read next.
    #[inline]
    pub(super) fn batch(&self) -> usize {
        self.batch
    }

    pub(super) fn has_waited(&self) -> bool {
        self.has_waited
    }

    /// Whether the latest items took less time than waking a thread for them would.
    pub(super) fn are_items_cheap(&self) -> bool {
        self.are_items_cheap
    }

    pub(super) fn spend_patience(&mut self, time: Duration) {
        self.patience = self.patience.saturating_sub(time);
    }

    /// Notes how long the source took for a batch.
    pub(super) fn record_reading(&mut self, time: Duration) {
        if time < WAIT {
            return;
        }
        if self.has_waited || !self.reads_ahead() || time >= CERTAIN_WAIT {
            self.patience = self.patience.max(MOST_PATIENCE.min(time / WAIT_PER_PATIENCE));
            self.batch = 1;
        }
        self.has_waited = true;
    }

    /// Notes that an item took far longer than its batch was meant to.
    pub(super) fn record_slow_item(&mut self) {
        (self.batch, self.are_items_cheap) = (1, false);
    }

    pub(super) fn record_mapping(&mut self, Timing { items, time }: Timing) {
        if items == 0 {
            return;
        }
        let fitting = |limit: Duration| {
            let count = items as u128 * limit.as_nanos() / time.as_nanos().max(1);
            count.min(MAX_BATCH as u128) as usize
        };
        let most = fitting(BATCH_TIME);
        self.are_items_cheap = most > 0;
        if self.reads_ahead() && self.window >= LEAST_BATCHED_WINDOW {
            let share = self.window / BATCHES_PER_THREAD / current_parallelism();
            let wanted = share.clamp(fitting(LEAST_BATCH_TIME), most);
            let trusted = self.batch.max(2 * items);
            self.batch = wanted.min(trusted).clamp(1, self.window / FEWEST_BATCHES);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLI: Duration = Duration::from_millis(1);

    /// The pace after many items of so many nanoseconds.
    fn settled(window: usize, nanos: u64) -> Pace {
        let mut pace = Pace::new(window);
        pace.spend_patience(Duration::MAX);
        for _ in 0..20 {
            let items = pace.batch();
            pace.record_mapping(Timing { items, time: Duration::from_nanos(nanos * items as u64) });
        }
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
        assert_eq!(after(&[80]), (10 * MILLI, 1));
        assert_eq!(after(&[60_000, 8]), (MOST_PATIENCE, 1));
    }
}
