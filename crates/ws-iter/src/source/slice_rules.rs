//! The ways in which a slice falls into segments.

use std::ops::Range;

use super::segments::{Part, Rule};

/// The rule of `par_split`.
#[derive(Clone)]
pub struct Split<P>(pub(crate) P);

/// The rule of `par_split_inclusive`.
#[derive(Clone)]
pub struct SplitInclusive<P>(pub(crate) P);

/// The rule of `par_chunk_by`.
#[derive(Clone)]
pub struct ChunkBy<P>(pub(crate) P);

opaque_debug!(Split<P>, SplitInclusive<P>, ChunkBy<P>);

fn after_separator<T>(
    data: &[T],
    range: Range<usize>,
    is_separator: impl Fn(&T) -> bool,
) -> Option<usize> {
    Some(range.start + data[range.start - 1..range.end - 1].iter().position(is_separator)?)
}

macro_rules! rules {
    ($bound:ident, $split:ident, $split_inclusive:ident, $chunk_by:ident $(, $mut:tt)?) => {
        impl<'a, T: $bound, P: Fn(&T) -> bool + Send + Sync> Rule<&'a $($mut)? [T]> for Split<P> {
            type Item = &'a $($mut)? [T];

            fn next_start(&self, data: &Self::Item, range: Range<usize>) -> Option<usize> {
                after_separator(data, range, &self.0)
            }

            fn items(&self, part: Part<Self::Item>) -> impl Iterator<Item = Self::Item> {
                let mut segments = part.data.$split(&self.0);
                if !part.is_last {
                    // What follows the last separator belongs to the next part.
                    segments.next_back();
                }
                segments
            }
        }

        impl<'a, T: $bound, P> Rule<&'a $($mut)? [T]> for SplitInclusive<P>
        where
            P: Fn(&T) -> bool + Send + Sync,
        {
            type Item = &'a $($mut)? [T];

            fn next_start(&self, data: &Self::Item, range: Range<usize>) -> Option<usize> {
                after_separator(data, range, &self.0)
            }

            fn items(&self, part: Part<Self::Item>) -> impl Iterator<Item = Self::Item> {
                part.data.$split_inclusive(&self.0)
            }
        }

        impl<'a, T: $bound, P> Rule<&'a $($mut)? [T]> for ChunkBy<P>
        where
            P: Fn(&T, &T) -> bool + Send + Sync,
        {
            type Item = &'a $($mut)? [T];

            fn next_start(&self, data: &Self::Item, mut range: Range<usize>) -> Option<usize> {
                range.find(|&at| !self.0(&data[at - 1], &data[at]))
            }

            fn items(&self, part: Part<Self::Item>) -> impl Iterator<Item = Self::Item> {
                let (mut at, end) = (0, part.searched_from);
                part.data.$chunk_by(move |a, b| {
                    at += 1;
                    at >= end || self.0(a, b)
                })
            }
        }
    };
}

rules!(Sync, split, split_inclusive, chunk_by);
rules!(Send, split_mut, split_inclusive_mut, chunk_by_mut, mut);
