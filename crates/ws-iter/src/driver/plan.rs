//! What a stream's adapters ask of the driver.

/// How a stream is to be split, and how it ends when it is cancelled.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub(crate) deterministic: bool,
    pub(crate) until_cancelled: bool,
    /// At least 1. Wins over `max_len`.
    pub(crate) min_len: usize,
    pub(crate) max_len: usize,
}

impl Plan {
    pub(crate) const ADAPTIVE: Plan =
        Plan { deterministic: false, until_cancelled: false, min_len: 1, max_len: usize::MAX };

    /// The plan that honours both.
    #[inline]
    pub(crate) fn and(self, other: Plan) -> Plan {
        Plan {
            deterministic: self.deterministic || other.deterministic,
            until_cancelled: self.until_cancelled || other.until_cancelled,
            min_len: self.min_len.max(other.min_len),
            max_len: self.max_len.min(other.max_len),
        }
    }

    /// Whether the clock alone decides how long a block is.
    #[inline]
    pub(crate) fn is_free(self) -> bool {
        !self.deterministic && self.min_len == 1 && self.max_len == usize::MAX
    }
}
