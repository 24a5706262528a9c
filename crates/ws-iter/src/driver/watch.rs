//! Stopping inside a block whose length the driver cannot know.

use super::{MAX_BLOCK, Pace, Place};

/// Counts the items of a long inner loop, and looks for a stop as often as the driver would.
pub(crate) struct Watch<'a> {
    at: Place<'a>,
    /// Made at the first look, so that a short loop reads no clock.
    pace: Option<Pace>,
    allowed: usize,
    done: usize,
}

impl<'a> Watch<'a> {
    #[inline]
    pub(crate) fn new(at: Place<'a>) -> Self {
        Watch { at, pace: None, allowed: at.quick.max(1), done: 0 }
    }

    /// The most items to run at once. At least 1.
    #[inline]
    pub(crate) fn allowed(&self) -> usize {
        self.allowed
    }

    /// Notes that `items` have been run, and says whether more are wanted.
    #[inline]
    pub(crate) fn goes_on_after(&mut self, items: usize) -> bool {
        self.done += items;
        self.done < self.allowed || self.look()
    }

    #[inline(never)]
    fn look(&mut self) -> bool {
        let done = std::mem::take(&mut self.done);
        match &mut self.pace {
            Some(pace) => pace.record(done),
            None => self.pace = Some(Pace::new(1, MAX_BLOCK)),
        }
        self.allowed = self.pace.as_ref().map_or(1, Pace::block).max(self.at.quick);
        !self.at.is_skipped()
    }
}
