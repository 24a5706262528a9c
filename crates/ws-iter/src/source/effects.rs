//! What the driver and the adapters must know of a source at compile time.

/// What yielding a source's items involves. Each includes those before it.
#[derive(Clone, Copy, Debug)]
pub enum Effects {
    /// Nothing that anyone relies on, so items can be skipped unseen.
    None,
    /// Calls of the user's closures.
    Closures,
    /// State for each thread that attends.
    Scratch,
}

impl Effects {
    pub(crate) const fn and(self, other: Effects) -> Effects {
        if self as u8 >= other as u8 { self } else { other }
    }

    pub(crate) const fn has_closures(self) -> bool {
        !matches!(self, Effects::None)
    }

    pub(crate) const fn has_scratch(self) -> bool {
        matches!(self, Effects::Scratch)
    }
}
