//! Tests a [`Deque`] against what a pool relies on.
//!
//! ```
//! # mod ws_pool { pub use ws_deque as deque; }
//! use ws_pool::deque::{Locked, conformance::Kit};
//!
//! Kit::new().check(Locked)?;
//! # Ok::<(), ws_deque::conformance::Violation>(())
//! ```
//!
//! A check takes a fraction of a second. It samples races and cannot exhaust them, so also give
//! lock-free code to a model checker.
#![forbid(unsafe_code)]

mod in_turn;
mod racing;
mod trial;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::Deque;
use trial::{Trial, Verdict};

/// The settings of a check.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Kit {
    seed: u64,
    timeout: Duration,
}

impl Default for Kit {
    fn default() -> Self {
        Self::new()
    }
}

impl Kit {
    /// Seed 0, and 30 seconds for each rule.
    pub const fn new() -> Self {
        Self { seed: 0, timeout: Duration::from_secs(30) }
    }

    /// Chooses the sequences of operations. The timing of threads still varies.
    pub const fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// How long one rule may take before it counts as broken. A thread that is stuck inside the
    /// deque is then left behind.
    pub const fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Tries each [`Rule`] in order, on fresh deques of this kind.
    ///
    /// # Errors
    /// The first rule under which the deque gave a wrong answer, panicked or ran out of time.
    ///
    /// # Panics
    /// If no thread can be started.
    pub fn check<D: Deque>(self, deque: D) -> Result<(), Violation> {
        let deque = Arc::new(deque);
        let run = |rule, test: fn(&D, &Trial) -> Verdict| {
            let deque = Arc::clone(&deque);
            Trial::run(self, move |trial| test(&deque, trial)).map_err(|evidence| Violation {
                rule,
                evidence,
                seed: self.seed,
            })
        };
        run(Rule::PopsNewest, in_turn::pops_newest)?;
        run(Rule::AbsentOwner, in_turn::absent_owner)?;
        run(Rule::StealsOldest, in_turn::steals_oldest)?;
        run(Rule::ExactlyOnce, racing::exactly_once)?;
        run(Rule::Growth, racing::growth)?;
        run(Rule::Len, in_turn::len)?;
        run(Rule::Len, racing::len)?;
        run(Rule::Drops, in_turn::drops)?;
        run(Rule::ItemSizes, in_turn::item_sizes)
    }
}

/// One thing that a pool relies on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rule {
    /// `pop` returns the newest item, however many there are.
    PopsNewest,
    /// A thief can get every item without the owner's help.
    AbsentOwner,
    /// `steal` returns the oldest item, and leaves the rest in order.
    StealsOldest,
    /// When pops race steals for the last items, each item comes out once.
    ExactlyOnce,
    /// When steals race growth and shrinking, each item comes out once.
    Growth,
    /// `len` misses no item, and is zero once `pop` has found none.
    Len,
    /// Items are dropped only when they are left over, once, with the last of the two ends.
    Drops,
    /// Zero-sized, large and over-aligned items come out intact.
    ItemSizes,
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::PopsNewest => "pop returns the newest item",
            Self::AbsentOwner => "every item can be stolen while the owner is absent",
            Self::StealsOldest => "steal returns the oldest item and leaves the rest",
            Self::ExactlyOnce => "each item comes out once when pops race steals",
            Self::Growth => "each item comes out once when steals race growth",
            Self::Len => "len counts every item and returns to zero",
            Self::Drops => "left-over items are dropped once, with the last end",
            Self::ItemSizes => "items of any size come out intact",
        })
    }
}

/// A broken [`Rule`].
#[derive(Clone, Debug, thiserror::Error)]
#[error("the deque breaks the rule that {rule}: {evidence} (seed {seed})")]
#[non_exhaustive]
pub struct Violation {
    /// The rule.
    pub rule: Rule,
    /// What the deque did, for people to read.
    pub evidence: String,
    /// The [`Kit::seed`] in use.
    pub seed: u64,
}
