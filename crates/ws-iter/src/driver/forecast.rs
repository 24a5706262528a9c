//! What a loop will cost, going by its last calls on this thread.
//!
//! Timing a loop's items takes about as long as a short loop does, so only a loop that is known can be split
//! well from its first item on. A forecast is only a hint: loops may push each other out.

use std::cell::Cell;
use std::ops::RangeInclusive;

use super::pace::BLOCK_TIME;

/// A block's items were cheap together with the streams that they led to, so such a stream of this
/// length is not worth splitting. It may not be longer: those streams may all have been empty.
pub(super) const QUICK_LEN: usize = 32;
/// An item that takes no longer may share a block with another.
pub(super) const CHEAP_ITEM: u64 = BLOCK_TIME.as_nanos() as u64 / 2;

const SLOTS: usize = 64;
/// Both are prime, so that no short cycle of calls hides a long one.
const CALLS_PER_READING: u32 = 7;
const INLINE_CALLS_PER_READING: u32 = 61;
/// A forecast rises at once, and falls by this many nanoseconds at each reading. So a loop that has been long
/// once is treated with care until the care has cost about as much as a wrong guess would.
const DECAY: u64 = 14_000;
/// No more is remembered, since a long call may only have been preempted.
const LONGEST_MEMORY: u64 = 1_000_000;
/// Shares that differ by less than this are even, since to move work between them would take as long.
const EVEN: u64 = 2_000;
/// From processors that share a cache to ones on different sockets. Anything longer was a wake-up.
const ROUND_TRIPS: RangeInclusive<u64> = 350..=2_000;

/// What some of a loop's shares took, in nanoseconds. It is all zeros if they were not timed.
#[derive(Clone, Copy, Default)]
pub(super) struct Times {
    total: u64,
    longest: u64,
    shares: u64,
    /// When the first of them began.
    started: u64,
    /// How much later the second began, if another thread ran it.
    latency: Option<u64>,
}

impl Times {
    /// For one thread that has run so many shares since `started`.
    #[inline]
    pub(super) fn new(started: u64, ended: u64, shares: usize) -> Self {
        let (total, shares) = (ended.saturating_sub(started), shares as u64);
        Times { total, longest: total / shares, shares, started, latency: None }
    }

    /// For shares that thieves could take from, whose times do not show how even they were.
    #[inline]
    pub(super) fn balanced(self) -> Self {
        Times { longest: 0, ..self }
    }

    #[inline]
    pub(super) fn and(self, later: Self, was_stolen: bool) -> Self {
        let (total, shares) = (self.total + later.total, self.shares + later.shares);
        let latency =
            self.latency.or(was_stolen.then(|| later.started.saturating_sub(self.started)));
        Times { total, longest: self.longest.max(later.longest), shares, latency, ..self }
    }
}

/// A loop is known by its code, and by its length to within a factor of two.
#[derive(Clone, Copy)]
pub(super) struct Forecast {
    key: usize,
    /// Since the last reading.
    calls: u32,
    /// Zero if that is not known.
    nanos_per_item: f32,
    /// About what uneven shares have lately cost, less the decay since.
    imbalance: u32,
    /// How long a share takes to reach another thread, and its result to come back.
    round_trip: u32,
}

thread_local! {
    /// Whether the thread is in a block of several items, which are therefore cheap, inner loops and all.
    static IS_IN_CHEAP_ITEM: Cell<bool> = const { Cell::new(false) };
    static KNOWN: [Cell<Forecast>; SLOTS] = const { [const { Cell::new(Forecast::new(0)) }; SLOTS] };
}

impl Forecast {
    const fn new(key: usize) -> Self {
        Forecast {
            key,
            calls: 0,
            nanos_per_item: 0.0,
            imbalance: 0,
            round_trip: *ROUND_TRIPS.start() as u32,
        }
    }

    #[inline]
    pub(super) fn of(code: usize, len: usize) -> Self {
        let key = code ^ (len.leading_zeros() as usize).rotate_right(usize::BITS.ilog2() + 1);
        let known = KNOWN.with(|known| known[slot(key)].get());
        if known.key == key { known } else { Forecast::new(key) }
    }

    /// Whether to run a loop as part of the cheap item that calls it, which counts as a call.
    #[inline]
    pub(super) fn runs_inline(code: usize, len: usize) -> bool {
        if !is_in_cheap_item() {
            return false;
        }
        let forecast = Self::of(code, len);
        let is_inline = forecast.calls < INLINE_CALLS_PER_READING
            && forecast.nanos(len).is_some_and(|nanos| nanos <= CHEAP_ITEM);
        if is_inline {
            let counted = Forecast { calls: forecast.calls + 1, ..forecast };
            KNOWN.with(|known| known[slot(forecast.key)].set(counted));
        }
        is_inline
    }

    #[inline]
    pub(super) fn is_known(self) -> bool {
        self.nanos_per_item > 0.0
    }

    /// The work in `len` items.
    #[inline]
    pub(super) fn nanos(self, len: usize) -> Option<u64> {
        self.is_known().then_some((self.nanos_per_item * len as f32) as u64)
    }

    /// The most threads that `len` items are worth. Each costs the caller more than a round trip.
    #[inline]
    pub(super) fn worthwhile_threads(self, len: usize) -> usize {
        let threads = self.nanos_per_item * len as f32 / (1.5 * self.round_trip as f32);
        if self.is_known() { threads as usize } else { usize::MAX }
    }

    /// How many items take a round trip, or none if that is not known.
    #[inline]
    pub(super) fn lead(self) -> usize {
        let items = self.round_trip as f32 / self.nanos_per_item;
        if self.is_known() { usize::from(items as u16) } else { 0 }
    }

    /// Whether to time this call.
    #[inline]
    pub(super) fn is_due(self) -> bool {
        self.calls == 0 || self.calls >= CALLS_PER_READING
    }

    /// Whether its shares have lately taken about equally long.
    #[inline]
    pub(super) fn is_even(self) -> bool {
        self.imbalance == 0
    }

    /// Notes a call. A coarse clock mostly shows no time, which teaches nothing.
    #[inline]
    pub(super) fn record(mut self, len: usize, times: Times) {
        let Times { total, longest, shares, latency, .. } = times;
        if total > 0 {
            let decayed = |old: u64| old.min(LONGEST_MEMORY).saturating_sub(DECAY);
            let nanos = self.nanos(len).map_or(total + DECAY, decayed).max(total);
            self.nanos_per_item = nanos as f32 / len as f32;
            let old = u64::from(self.round_trip);
            let new = latency.map_or(0, |latency| 2 * latency.min(old));
            self.round_trip =
                ((15 * old + new) / 16).clamp(*ROUND_TRIPS.start(), *ROUND_TRIPS.end()) as u32;
            // Shares that are balanced as they run show nothing, so this must outlast the calls that it has cost.
            let lost = longest.saturating_sub(total / shares + EVEN) * u64::from(CALLS_PER_READING);
            self.imbalance = decayed(self.imbalance.into())
                .max(lost.saturating_mul(8).min(LONGEST_MEMORY))
                as u32;
        }
        self.calls = if self.is_due() { 1 } else { self.calls + 1 };
        KNOWN.with(|known| known[slot(self.key)].set(self));
    }
}

#[inline]
pub(super) fn is_in_cheap_item() -> bool {
    IS_IN_CHEAP_ITEM.get()
}

/// Runs a block. If its items `are_cheap`, the short loops that they call are not worth a join.
#[inline]
pub(super) fn in_block(are_cheap: bool, block: impl FnOnce(usize)) {
    struct Restore(bool);
    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            IS_IN_CHEAP_ITEM.set(self.0);
        }
    }
    let _restore = Restore(IS_IN_CHEAP_ITEM.replace(are_cheap));
    block(if are_cheap { QUICK_LEN } else { 0 });
}

#[inline]
fn slot(key: usize) -> usize {
    ((key as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - SLOTS.ilog2())) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The forecast after so many calls that each take `nanos`.
    fn after(calls: usize, nanos: u64) -> Option<u64> {
        for _ in 0..calls {
            let forecast = Forecast::of(16, 1024);
            forecast.record(1024, Times::new(0, if forecast.is_due() { nanos } else { 0 }, 1));
        }
        Forecast::of(16, 1024).nanos(1024)
    }

    #[test]
    fn one_reading_is_not_trusted_and_two_are() {
        assert_eq!([after(0, 0), after(7, 500), after(1, 500)], [None, Some(14_500), Some(500)]);
        assert_eq!(
            [(32, 1024), (16, 2048)].map(|(code, len)| Forecast::of(code, len).calls),
            [0, 0]
        );
    }

    #[test]
    fn a_long_call_is_remembered_for_a_while() {
        after(14, 500);
        assert_eq!(after(7, 1 << 30), Some(1 << 30));
        assert_eq!([after(70, 500), after(490, 500)], [Some(860_000), Some(500)]);
    }

    #[test]
    fn uneven_shares_are_remembered_and_a_little_noise_is_not() {
        let is_even_after = |near, far| {
            Forecast::of(16, 1024)
                .record(1024, Times::new(0, near, 1).and(Times::new(0, far, 1), true));
            Forecast::of(16, 1024).is_even()
        };
        assert!(is_even_after(20_000, 23_000) && !is_even_after(10_000, 30_000));
        assert_eq!((1..).find(|_| is_even_after(20_000, 20_000)), Some(32));
    }

    #[test]
    fn a_clock_that_stands_still_teaches_nothing() {
        assert_eq!(after(100, 0), None);
    }
}
