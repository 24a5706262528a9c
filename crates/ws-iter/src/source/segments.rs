//! A string or a slice whose items are found only by reading it: characters, lines, words, runs.
//!
//! The source's positions are the haystack's bytes or elements. A piece holds the segments that start
//! at its positions, so it may reach far beyond them, or hold nothing.

use std::mem;
use std::ops::Range;

use super::Source;
use crate::ParallelIterator;
use crate::driver::{Place, Sink, drive};
use crate::plumbing::drive_unindexed;

/// A reference to a string or a slice.
pub trait Haystack: Default + Send {
    /// The number of bytes or elements.
    fn positions(&self) -> usize;

    /// What lies before `at`, and the rest.
    fn cut(self, at: usize) -> (Self, Self);
}

macro_rules! haystacks {
    ($([$($generics:tt)*] $type:ty, $split_at:ident;)*) => {$(
        impl<$($generics)*> Haystack for $type {
            #[inline]
            fn positions(&self) -> usize {
                self.len()
            }

            #[inline]
            fn cut(self, at: usize) -> (Self, Self) {
                self.$split_at(at)
            }
        }
    )*};
}

haystacks! {
    [] &str, split_at;
    [T: Sync] &[T], split_at;
    [T: Send] &mut [T], split_at_mut;
}

/// Whole segments of a haystack.
#[derive(Debug)]
pub struct Part<H> {
    pub(super) data: H,
    /// Where it starts in the haystack.
    pub(super) offset: usize,
    /// Where in `data` the cuts have begun to look for the next segment. None starts from there on.
    pub(super) searched_from: usize,
    /// Whether it has the haystack's last segment, which may be an empty one.
    pub(super) is_last: bool,
}

/// How a haystack falls into segments.
pub trait Rule<H>: Send + Sync {
    /// What is made of them.
    type Item: Send;

    /// The first position in `range` at which a segment starts. The range is not empty, and lies
    /// strictly inside `data`.
    fn next_start(&self, data: &H, range: Range<usize>) -> Option<usize>;

    /// The items of a part, in order.
    fn items(&self, part: Part<H>) -> impl Iterator<Item = Self::Item>;
}

/// The stream of `par_chars`, `par_split`, `par_chunk_by` and the like.
#[derive(Clone, Debug)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct Segmented<H, R> {
    pub(crate) haystack: H,
    pub(crate) rule: R,
}

impl<H: Haystack, R: Rule<H>> ParallelIterator for Segmented<H, R> {
    type Item = R::Item;
    const MAY_KNOW_LEN: bool = false;
    drive_unindexed!();

    fn drive_sink<K: Sink<R::Item>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        let len = self.haystack.positions().max(1);
        let part = Part { data: self.haystack, offset: 0, searched_from: len, is_last: true };
        drive(Segments { part, positions: 0..len, rule: &self.rule }, sink, acc, at);
    }
}

struct Segments<'r, H, R> {
    part: Part<H>,
    positions: Range<usize>,
    rule: &'r R,
}

impl<H: Haystack, R: Rule<H>> Segments<'_, H, R> {
    /// Where in the part the first segment at or after `position` starts. It reads no further than
    /// this piece's positions, so all cuts together read a long segment about once.
    fn first_start(&self, position: usize) -> Option<usize> {
        let Part { data, offset, .. } = &self.part;
        let Some(from @ 1..) = position.checked_sub(*offset) else { return Some(0) };
        let range = from..data.positions().min(self.positions.end - offset);
        if range.is_empty() { None } else { self.rule.next_start(data, range) }
    }
}

impl<H: Haystack, R: Rule<H>> Source for Segments<'_, H, R> {
    type Item = R::Item;

    fn len(&self) -> usize {
        self.positions.len()
    }

    fn split_off(&mut self, at: usize) -> Self {
        let middle = self.positions.start + at;
        let mut part = Part { data: H::default(), offset: 0, searched_from: 0, is_last: false };
        if let Some(start) = self.first_start(middle) {
            (self.part.data, part.data) = mem::take(&mut self.part.data).cut(start);
            part.offset = self.part.offset + start;
            part.is_last = mem::take(&mut self.part.is_last);
        }
        let positions = middle..mem::replace(&mut self.positions.end, middle);
        Segments { part, positions, rule: self.rule }
    }

    #[inline]
    fn into_items(self) -> impl Iterator<Item = R::Item> {
        let searched_from = self.positions.end.saturating_sub(self.part.offset);
        self.rule.items(Part { searched_from, ..self.part })
    }
}
