//! What the driver and the adapters must know of a source at compile time.

/// What using a source involves.
#[derive(Clone, Copy, Debug)]
pub struct Effects(u8);

impl Effects {
    /// Nothing that anyone relies on, so items can be skipped unseen.
    pub(crate) const NONE: Effects = Effects(0);
    /// Calls of the user's closures.
    pub(crate) const CLOSURES: Effects = Effects(1);
    /// State for each thread that attends.
    pub(crate) const SCRATCH: Effects = Effects(2);
    /// Cuts that may take as long as the piece is. Another crate's producer expects only to be halved.
    pub(crate) const SLOW_CUTS: Effects = Effects(4);

    pub(crate) const fn and(self, other: Effects) -> Effects {
        Effects(self.0 | other.0)
    }

    pub(crate) const fn has_closures(self) -> bool {
        self.0 & Self::CLOSURES.0 != 0
    }

    pub(crate) const fn has_scratch(self) -> bool {
        self.0 & Self::SCRATCH.0 != 0
    }

    pub(crate) const fn has_slow_cuts(self) -> bool {
        self.0 & Self::SLOW_CUTS.0 != 0
    }
}
