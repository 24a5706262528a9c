//! How many items a thread takes at once.
//!
//! A block cannot be shared or interrupted, so it should be short; it costs a join and the start of
//! a loop, so it should not be tiny. Only a clock can tell which length is both.
//!
//! Some clocks tick only every few milliseconds, and some never. Items are therefore timed from one
//! move of the clock to the next, and in between a block is a small part of the work already done.

use std::time::Duration;

use ws_sync::clock;

/// What a block should take. The end of a loop over main memory costs about 300 ns, and a thief
/// waits 20 µs for an answer before it issues a barrier.
pub(super) const BLOCK_TIME: Duration = Duration::from_micros(8);
/// What it should take where no thief waits, so that only a stop has to.
pub(super) const LONE_BLOCK_TIME: Duration = Duration::from_micros(64);
/// An accumulator is moved a few times for each block, so a block takes at least this long for each
/// of its bytes.
const NANOS_PER_BYTE: u64 = 8;
/// How far one measurement is trusted.
const MAX_GROWTH: usize = 16;
/// Blocks between readings of the clock, once their length has settled.
const BLOCKS_PER_READING: usize = 8;
/// While the clock stands still, a block grows by one item for this many that have run. It then
/// takes at most that part of a tick, and the number of blocks is still logarithmic.
const UNTIMED_ITEMS_PER_STEP: usize = 8;
/// A longer reading is mostly work, even on a clock that ticks every 16 ms.
const LONGEST_DOUBTFUL_READING: Duration = Duration::from_millis(32);

/// Cheap items say nothing about those after them, so even they are cut this finely.
const BLOCKS_PER_THREAD: usize = 8;
/// Shorter blocks of cheap items would be mostly overhead, so a short source gets fewer.
const WORTHWHILE_BLOCK: usize = 256;
const FEWEST_BLOCKS_PER_THREAD: usize = 2;
pub(crate) const MAX_BLOCK: usize = 65_536;

/// The longest block for a source of `len` items.
#[inline]
pub(super) fn max_block(len: usize, threads: usize) -> usize {
    let share = len / threads;
    let block = (share / BLOCKS_PER_THREAD).max(WORTHWHILE_BLOCK);
    block.min(share / FEWEST_BLOCKS_PER_THREAD).min(MAX_BLOCK)
}

/// One thread's block length, fitted to what its latest items cost.
pub(crate) struct Pace {
    block: usize,
    block_nanos: u64,
    min: usize,
    max: usize,
    /// `None` if the limits leave no choice, which spares short streams the clock.
    last_reading: Option<Duration>,
    items_since_reading: usize,
    items_per_reading: usize,
    /// The items whose readings showed no time, since the clock last moved.
    untimed_items: usize,
    /// The items that its last move timed. 0 until it moves.
    timed_items: usize,
}

impl Pace {
    #[inline]
    pub(crate) fn new(min: usize, max: usize) -> Self {
        Pace {
            block: min,
            block_nanos: BLOCK_TIME.as_nanos() as u64,
            min,
            max,
            last_reading: (min < max).then(clock::now),
            items_since_reading: 0,
            items_per_reading: min,
            untimed_items: 0,
            timed_items: 0,
        }
    }

    /// Makes blocks longer in a pool of one.
    #[inline]
    pub(super) fn among(self, threads: usize) -> Self {
        if threads > 1 {
            self
        } else {
            Pace { block_nanos: LONE_BLOCK_TIME.as_nanos() as u64, ..self }
        }
    }

    /// Makes blocks long enough to pay for moving an accumulator of `bytes`.
    #[inline]
    pub(super) fn carrying(self, bytes: usize) -> Self {
        Pace { block_nanos: self.block_nanos.max(bytes as u64 * NANOS_PER_BYTE), ..self }
    }

    #[inline]
    pub(crate) fn block(&self) -> usize {
        self.block
    }

    /// Notes that a block of `items` has been run.
    #[inline]
    pub(crate) fn record(&mut self, items: usize) {
        self.record_by(clock::now, items);
    }

    #[inline]
    fn record_by(&mut self, clock: impl FnOnce() -> Duration, items: usize) {
        self.items_since_reading += items;
        if self.items_since_reading >= self.items_per_reading
            && let Some(last_reading) = self.last_reading
        {
            let now = clock();
            self.last_reading = Some(now);
            self.refit(now.saturating_sub(last_reading));
        }
    }

    fn refit(&mut self, elapsed: Duration) {
        let items = std::mem::take(&mut self.items_since_reading);
        if elapsed.is_zero() || self.untimed_items > 0 {
            return self.refit_coarsely(items, elapsed);
        }
        let trusted = self.block.saturating_mul(MAX_GROWTH);
        self.block = self.fitting(items, elapsed);
        self.timed_items = items;
        let blocks = if self.block == trusted { 1 } else { BLOCKS_PER_READING };
        self.items_per_reading = self.block.saturating_mul(blocks);
    }

    /// For a reading that shows no time, or the first after those that shows some.
    #[cold]
    fn refit_coarsely(&mut self, items: usize, elapsed: Duration) {
        self.untimed_items += items;
        if elapsed.is_zero() {
            // Only far more items than filled the last tick show that they have become cheaper.
            let surplus = self.untimed_items.saturating_sub(self.timed_items.saturating_mul(2));
            self.block = (surplus / UNTIMED_ITEMS_PER_STEP).clamp(self.block, self.max);
        } else {
            // Most of the first tick may have passed before this thread began.
            let is_doubtful = self.timed_items == 0 && elapsed <= LONGEST_DOUBTFUL_READING;
            self.timed_items = std::mem::take(&mut self.untimed_items);
            let fitting = self.fitting(self.timed_items, elapsed);
            self.block = if is_doubtful { fitting.max(self.block) } else { fitting };
        }
        // The sooner a tick is seen, the better it times the items on both sides of it.
        self.items_per_reading = self.block;
    }

    /// The next block's length, if `items` took `elapsed`.
    #[inline]
    fn fitting(&self, items: usize, elapsed: Duration) -> usize {
        let longest = self.block.saturating_mul(MAX_GROWTH).min(self.max);
        let (budget, nanos) = (items as u128 * u128::from(self.block_nanos), elapsed.as_nanos());
        // With cheap items the next block need not wait for the clock's answer, nor for a division.
        let fitting =
            if longest as u128 * nanos <= budget { longest } else { (budget / nanos) as usize };
        fitting.max(self.min)
    }
}

#[cfg(test)]
mod tests;
