//! The first cuts of a loop, which give each thread a share, and the way that a short share is run.
//!
//! A share that should be short is run as one block, with no joins. The loop's first item still runs with the
//! others on offer. So a loop whose items have become slow, or wait for each other, is split as any other.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ws_forkjoin::{in_current_pool, should_split};
use ws_sync::clock;

use super::MAX_BLOCK;
use super::branch::Terms;
use super::cut::{Cut, Cutter};
use super::forecast::{CHEAP_ITEM, Forecast, QUICK_LEN, Times, in_block, is_in_cheap_item};
use super::pace::{BLOCK_TIME, LONE_BLOCK_TIME};
use super::part::Work;

/// A first item that takes this many nanoseconds more than forecast shows that the loop is not short this time.
const SLOW_FIRST_ITEM: u64 = 500;

/// A share that takes longer is stolen as usual, and balanced as it runs.
const LONGEST_SHARE: u64 = LONE_BLOCK_TIME.as_nanos() as u64;

/// No more items than this are worth a forecast, unless they are to be dealt or run inline.
const FEW: usize = 4;

/// A vectorised loop is slower unless it starts at a multiple of about this many items.
const ALIGNMENT: usize = 16;

impl Cutter<'_> {
    /// Runs the whole source.
    pub(super) fn run(&self, work: &mut dyn Work) {
        in_current_pool(|| {
            let len = self.layout.grains;
            // Idle threads would rather take what this one has on offer already.
            let may_share = should_split();
            if !may_share && len <= FEW && !self.profile.has_scratch && !is_in_cheap_item() {
                self.run_one_by_one(work);
                return work.finish();
            }
            let forecast = Forecast::of(self.profile.code, len);
            let shares =
                match may_share && !self.profile.has_scratch && !self.profile.order.is_search() {
                    true => forecast.worthwhile_threads(len).clamp(1, self.threads.min(len)),
                    false => 1,
                };
            let is_short = forecast.nanos(len / shares).is_some_and(|it| it <= LONGEST_SHARE);
            let call = Call { cutter: self, forecast, may_share, shares, is_short };
            forecast.record(len, call.deal(work, 0..shares));
            work.finish();
        });
    }

    /// For a node's children in a recursion, where to plan the cuts would cost more than to make them all.
    fn run_one_by_one(&self, work: &mut dyn Work) {
        while work.grains().len() > 1 {
            work.offer(1, Terms::Plain, &mut |it| it.feed(1, 0), &mut |it| self.run_one_by_one(it));
        }
        work.feed(1, 0);
    }
}

/// What holds for all shares of one call of a loop.
struct Call<'a> {
    cutter: &'a Cutter<'a>,
    forecast: Forecast,
    may_share: bool,
    shares: usize,
    /// Whether the shares are short enough for workers to stand by for them.
    is_short: bool,
}

impl Call<'_> {
    /// Whether the pool has threads that get no share.
    fn has_idle_threads(&self) -> bool {
        self.shares < self.cutter.threads
    }

    /// Halves the `shares` until one is left.
    fn deal(&self, work: &mut dyn Work, shares: Range<usize>) -> Times {
        let piece = work.grains();
        if shares.len() == 1 || piece.len() == 1 {
            return self.run_shares(work, shares.len());
        }
        let middle = shares.start + shares.len() / 2;
        let (near, later) = (shares.start..middle, middle..shares.end);
        let even = piece.len() / shares.len() * near.len()
            + piece.len() % shares.len() * near.len() / shares.len();
        // The later shares are smaller by a round trip, so that all are back at the same time.
        let lead = self.forecast.lead() * near.len() * later.len() / shares.len();
        let (mut near_times, mut far_times) = (Times::default(), Times::default());
        let far = &mut |work: &mut dyn Work| {
            let times = self.deal(work, middle..shares.end);
            // A write to the caller's stack is a cache miss.
            if self.forecast.is_due() {
                far_times = times;
            }
        };
        work.offer(
            self.cutter.share(piece, even + lead.min(even / 2)),
            if self.is_short { Terms::Share(middle) } else { Terms::Plain },
            &mut |work| near_times = self.deal(work, near.clone()),
            far,
        );
        match work.grains().is_empty() {
            true => near_times.and(far_times, true),
            // If no thread came for the first of those shares, none is likely to come for the others.
            false => near_times.and(self.run_shares(work, later.len()), false),
        }
    }

    fn run_shares(&self, work: &mut dyn Work, shares: usize) -> Times {
        let started = self.forecast.is_due().then(clock::nanos);
        let is_one_block = self.is_one_block(work.grains().len());
        if is_one_block {
            work.attend(&mut |work| self.run_block(work));
        } else {
            self.run_paced(work);
        }
        let times =
            started.map_or_else(Times::default, |it| Times::new(it, clock::nanos(), shares));
        if is_one_block { times } else { times.balanced() }
    }

    fn is_one_block(&self, len: usize) -> bool {
        // To balance shares as they run costs a few microseconds, and gains nothing if they are even.
        let is_even = self.forecast.is_even() && !self.has_idle_threads();
        let longest = if is_even { LONE_BLOCK_TIME } else { BLOCK_TIME };
        // The length is bounded too, since a call that stopped early makes any number of items look quick.
        self.forecast.nanos(len).is_some_and(|nanos| nanos <= longest.as_nanos() as u64)
            && (2..=self.cutter.layout.max_block.min(MAX_BLOCK)).contains(&len)
    }

    fn run_paced(&self, work: &mut dyn Work) {
        let Cutter { profile, threads, .. } = self.cutter;
        match profile.order.is_search() && *threads > 1 {
            _ if profile.has_scratch => work.run_in_crew(),
            true => self.cutter.begin(work, Cut::Step),
            // Otherwise a thief would find all of a share but its first item, and then be robbed in turn.
            false if self.shares > 1 => self.cutter.begin(work, Cut::Half),
            false => self.cutter.begin(work, Cut::OnDemand),
        }
    }

    fn run_block(&self, work: &mut dyn Work) {
        let (piece, item) = (work.grains(), self.forecast.nanos(1).unwrap_or(0));
        // A search is never dealt, so this is the first share even if it runs backwards.
        let is_first = piece.start == 0;
        if is_first && !self.run_first_item(work, 2 * item + SLOW_FIRST_ITEM) {
            return self.run_paced(work);
        }
        in_block(item <= CHEAP_ITEM, |quick| {
            if is_first && piece.len() > 16 * ALIGNMENT {
                work.feed(ALIGNMENT - 1, quick);
            }
            work.feed(usize::MAX, quick);
        });
    }

    /// Returns false if it is known to have taken longer than `limit`.
    fn run_first_item(&self, work: &mut dyn Work, limit: u64) -> bool {
        // Little is lost by missing a slow item if there are few, or if all threads have other work.
        let is_timed = work.grains().len() > QUICK_LEN && self.has_idle_threads() && self.may_share;
        let was_quick = AtomicBool::new(false);
        let first = &mut |work: &mut dyn Work| {
            let started = is_timed.then(clock::nanos);
            work.feed(1, 0);
            // Relaxed: it only advises a thief.
            was_quick.store(started.is_none_or(|it| clock::nanos() <= it + limit), Relaxed);
        };
        work.offer(1, Terms::Unless(&was_quick), first, &mut |rest| self.run_paced(rest));
        was_quick.into_inner()
    }
}
