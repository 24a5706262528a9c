//! A stream with a request about how it is split.

use crate::driver::{Place, Plan, Sink};
use crate::sealed::Key;
use crate::{IndexedParallelIterator, ParallelIterator, Source};

/// The stream of `deterministic`, `until_cancelled`, `with_min_len`, `with_max_len` and `panic_fuse`.
#[derive(Clone, Debug)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct Planned<I> {
    pub(crate) base: I,
    pub(crate) plan: Plan,
}

impl<I: ParallelIterator> ParallelIterator for Planned<I> {
    type Item = I::Item;
    const MAY_KNOW_LEN: bool = I::MAY_KNOW_LEN;

    fn drive<K: Sink<I::Item>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        self.base.drive(sink, acc, at);
    }

    fn plan(&self, _: Key) -> Plan {
        self.plan.and(self.base.plan(Key))
    }

    fn opt_len(&self) -> Option<usize> {
        self.base.opt_len()
    }
}

#[diagnostic::do_not_recommend]
impl<I: IndexedParallelIterator> IndexedParallelIterator for Planned<I> {
    fn checked_len(&self, _: Key) -> Option<usize> {
        self.base.checked_len(Key)
    }

    fn open<'a>(&'a mut self, at: &'a Place<'a>) -> impl Source<Item = I::Item> {
        self.base.open(at)
    }
}
