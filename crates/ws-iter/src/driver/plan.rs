//! What a stream's adapters ask of the driver.

/// What holds for a whole stream, wherever in the chain it was asked for.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub(crate) deterministic: bool,
    pub(crate) until_cancelled: bool,
}

impl Plan {
    pub(crate) const ADAPTIVE: Plan = Plan { deterministic: false, until_cancelled: false };

    /// The plan that honours both.
    #[inline]
    pub(crate) const fn and(self, other: Plan) -> Plan {
        Plan {
            deterministic: self.deterministic || other.deterministic,
            until_cancelled: self.until_cancelled || other.until_cancelled,
        }
    }
}

/// What `with_min_len` and `with_max_len` ask of one source, counted in its own items.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    /// At least 1. Wins over `max`.
    pub(crate) min: usize,
    pub(crate) max: usize,
}

impl Limits {
    pub(crate) const NONE: Limits = Limits { min: 1, max: usize::MAX };

    /// The limits that honour both.
    #[inline]
    pub(crate) fn and(self, other: Limits) -> Limits {
        Limits { min: self.min.max(other.min), max: self.max.min(other.max) }
    }

    /// The same limits, for items that each stand for `size` of these.
    #[inline]
    pub(crate) fn in_groups_of(self, size: usize) -> Limits {
        let max = if self.max == usize::MAX { self.max } else { self.max / size };
        Limits { min: self.min.div_ceil(size), max }
    }
}
