//! Progress bars, from the `indicatif` crate.

use indicatif::{ProgressBar, ProgressStyle};

use super::Staged;
use super::stage::{OneToOne, Stage};
use crate::driver::{MAX_BLOCK, Pace, Place};
use crate::{IndexedParallelIterator, ParallelIterator};

/// Shows a stream's progress, as `indicatif`'s trait of this name does for rayon. It needs the
/// `indicatif` feature.
///
/// A bar counts the items that have passed it, so put it after the slow step. Cheap items are counted
/// a few microseconds' worth at a time.
///
/// ```
/// # use ws_iter as ws_pool;
/// use ws_pool::prelude::*;
///
/// let squares: Vec<u32> = (0..1000_u32).into_par_iter().map(|n| n * n).progress().collect();
/// assert_eq!(squares[999], 998_001);
/// ```
pub trait ParallelProgressIterator: ParallelIterator {
    /// Advances `bar` by one for each item.
    fn progress_with(self, bar: ProgressBar) -> Staged<Self, Progress> {
        Staged { base: self, stage: Progress(bar) }
    }

    /// Draws a bar for `len` items.
    fn progress_count(self, len: u64) -> Staged<Self, Progress> {
        self.progress_with(ProgressBar::new(len))
    }

    /// Draws a bar for all the items. A stream that is not indexed has `progress_count`.
    fn progress(self) -> Staged<Self, Progress>
    where
        Self: IndexedParallelIterator,
    {
        let len = self.len() as u64;
        self.progress_count(len)
    }

    /// As `progress`, in `style`.
    fn progress_with_style(self, style: ProgressStyle) -> Staged<Self, Progress>
    where
        Self: IndexedParallelIterator,
    {
        let bar = ProgressBar::new(self.len() as u64).with_style(style);
        self.progress_with(bar)
    }
}

impl<I: ParallelIterator> ParallelProgressIterator for I {}

/// The stage of `progress`.
#[derive(Clone, Debug)]
pub struct Progress(ProgressBar);

impl<T: Send> Stage<T> for Progress {
    type Out = T;
    const ONE_TO_ONE: bool = true;

    fn apply(&self, items: impl Iterator<Item = T>, _: Place<'_>) -> impl Iterator<Item = T> {
        let mut tally = Tally { bar: &self.0, pace: Pace::new(1, MAX_BLOCK), unshown: 0 };
        items.inspect(move |_| tally.count())
    }
}

impl OneToOne for Progress {}

/// One block's count, which keeps threads from contending for the bar over each item.
struct Tally<'a> {
    bar: &'a ProgressBar,
    pace: Pace,
    unshown: usize,
}

impl Tally<'_> {
    #[inline]
    fn count(&mut self) {
        self.unshown += 1;
        if self.unshown >= self.pace.block() {
            self.pace.record(self.unshown);
            self.bar.inc(std::mem::take(&mut self.unshown) as u64);
        }
    }
}

impl Drop for Tally<'_> {
    fn drop(&mut self) {
        if self.unshown > 0 {
            self.bar.inc(self.unshown as u64);
        }
    }
}
