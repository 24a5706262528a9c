//! Folding each run of a fixed number of items into one.

use std::iter;

use super::reshape::Reshape;
use crate::accumulate::Accumulate;
use crate::driver::{Attendance, Limits, Place, Watch};
use crate::sealed::Key;
use crate::source::{Effects, take_front};
use crate::{IndexedParallelIterator, Source};

/// A longer chunk is folded in parts, between which the stream can stop.
const LONGEST_UNWATCHED: usize = 256;

/// The shape of `chunks`, `fold_chunks` and `fold_chunks_with`.
#[derive(Clone, Debug)]
pub struct Chunks<A> {
    pub(crate) size: usize,
    pub(crate) fold: A,
}

impl<T, A: Accumulate<T>> Reshape<T> for Chunks<A> {
    type Out = A::Acc;

    fn len(&self, base: &impl IndexedParallelIterator) -> Option<usize> {
        Some(base.len().div_ceil(self.size))
    }

    fn apply<'a>(
        &'a self,
        source: impl Source<Item = T>,
        at: &'a Place<'a>,
        may_end_early: bool,
    ) -> impl Source<Item = A::Acc> {
        Chunked { source, shape: self, at, may_end_early }
    }
}

struct Chunked<'a, S, A> {
    source: S,
    shape: &'a Chunks<A>,
    at: &'a Place<'a>,
    may_end_early: bool,
}

impl<S: Source, A: Accumulate<S::Item>> Source for Chunked<'_, S, A> {
    type Item = A::Acc;
    const EFFECTS: Effects = S::EFFECTS.and(Effects::CLOSURES);

    fn len(&self) -> usize {
        self.source.len().div_ceil(self.shape.size)
    }

    fn split_off(&mut self, at: usize) -> Self {
        let at = at.saturating_mul(self.shape.size).min(self.source.len());
        Chunked { source: self.source.split_off(at), ..*self }
    }

    #[inline]
    fn into_items(self) -> impl Iterator<Item = A::Acc> {
        let Chunked { mut source, shape: &Chunks { size, ref fold }, at, may_end_early } = self;
        let (start, mut watch) = (fold.starter(), Watch::new(*at));
        let mut left = source.len();
        iter::from_fn(move || {
            let mut missing = Some(size.min(left)).filter(|&len| len > 0)?;
            left -= missing;
            let mut chunk = start();
            loop {
                let part = missing.min(watch.allowed().max(LONGEST_UNWATCHED));
                chunk = fold.add(chunk, take_front(&mut source, part).into_items());
                missing -= part;
                if missing == 0 {
                    return Some(chunk);
                }
                if !watch.goes_on_after(part) && may_end_early {
                    left = 0;
                    return None;
                }
            }
        })
    }

    fn limits(&self, _: Key) -> Limits {
        self.source.limits(Key).in_groups_of(self.shape.size)
    }

    fn attend(&self, attendance: Attendance, _: Key) {
        self.source.attend(attendance, Key);
    }
}

/// Puts the items in a `Vec` with room for so many.
#[derive(Clone, Debug)]
pub struct IntoVec(pub(crate) usize);

impl<T: Send> Accumulate<T> for IntoVec {
    type Acc = Vec<T>;

    fn start(&self) -> Vec<T> {
        Vec::with_capacity(self.0)
    }

    #[inline]
    fn add(&self, mut chunk: Vec<T>, items: impl Iterator<Item = T>) -> Vec<T> {
        chunk.extend(items);
        chunk
    }
}
