//! Limits on how many items stay together.

use super::reshape::Reshape;
use crate::driver::{Attendance, Limits, Place};
use crate::sealed::Key;
use crate::source::Effects;
use crate::{IndexedParallelIterator, Source};

/// The shape of `with_min_len` and `with_max_len`.
#[derive(Clone, Debug)]
pub struct Limit<const IS_MAX: bool>(pub(crate) Limits);

impl<T: Send, const IS_MAX: bool> Reshape<T> for Limit<IS_MAX> {
    type Out = T;

    fn len(&self, base: &impl IndexedParallelIterator) -> Option<usize> {
        base.checked_len(Key)
    }

    fn apply<'a>(
        &'a self,
        source: impl Source<Item = T>,
        _: &'a Place<'a>,
        _: bool,
    ) -> impl Source<Item = T> {
        Limited(source, &self.0)
    }
}

struct Limited<'a, S>(S, &'a Limits);

impl<S: Source> Source for Limited<'_, S> {
    type Item = S::Item;
    const EFFECTS: Effects = S::EFFECTS;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn split_off(&mut self, at: usize) -> Self {
        Limited(self.0.split_off(at), self.1)
    }

    #[inline]
    fn into_items(self) -> impl Iterator<Item = S::Item> {
        self.0.into_items()
    }

    #[inline]
    fn into_reversed(self, _: Key) -> impl Iterator<Item = S::Item> {
        self.0.into_reversed(Key)
    }

    fn limits(&self, _: Key) -> Limits {
        self.0.limits(Key).and(*self.1)
    }

    fn attend(&self, attendance: Attendance, _: Key) {
        self.0.attend(attendance, Key);
    }
}
