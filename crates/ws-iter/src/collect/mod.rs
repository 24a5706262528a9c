//! Gathering a stream's items, in order.

#[allow(unsafe_code)]
mod in_place;
mod pairs;
#[allow(unsafe_code)]
mod same_type;
mod targets;
mod until_error;

use std::marker::PhantomData;

use crate::accumulate::consume;
use crate::driver::{Place, Sink};
use crate::sealed::Key;
use crate::{IntoParallelIterator, ParallelIterator};
pub(crate) use pairs::unzip_into;
pub(crate) use same_type::as_random_state;

/// A target of [`collect`](ParallelIterator::collect).
///
/// The result is what adding the items in turn gives: of equal keys the first stays, with the last value.
/// `Result` and `Option` stop the stream at a failure, and return one of the failures. A pair of
/// targets takes pairs, or [`Either`](crate::Either).
pub trait FromParallelIterator<T: Send> {
    /// Gathers the items of `stream`.
    fn from_par_iter<I: IntoParallelIterator<Item = T>>(stream: I) -> Self;

    /// As `from_par_iter`, which a `Vec` can do without a copy.
    #[doc(hidden)]
    fn from_gathered(items: Vec<T>, _: Key) -> Self
    where
        Self: Sized,
    {
        Self::from_par_iter(items)
    }
}

/// A collection that a stream's items can be added to.
///
/// ```
/// # use ws_iter as ws_pool;
/// use ws_pool::prelude::*;
///
/// let mut squares = vec![0];
/// squares.par_extend((1..4).into_par_iter().map(|n| n * n));
/// assert_eq!(squares, [0, 1, 4, 9]);
/// ```
pub trait ParallelExtend<T: Send> {
    /// Adds the items of `stream`, in order.
    fn par_extend<I: IntoParallelIterator<Item = T>>(&mut self, stream: I);

    /// As `par_extend`, which an empty `Vec` can do without a copy.
    #[doc(hidden)]
    fn extend_with_vec(&mut self, items: Vec<T>, _: Key) {
        self.par_extend(items);
    }
}

/// Has each thread `push` its adjacent items into a container, and lists those in order.
fn pieces<I, C>(stream: I, push: impl Fn(&mut C, I::Item) + Sync) -> Vec<C>
where
    I: ParallelIterator,
    C: Default + Send,
{
    consume(stream, &Pieces(push, PhantomData))
}

struct Pieces<F, C>(F, PhantomData<fn() -> C>);

/// Adds a block to a container.
trait Fill<C, T>: Sync {
    fn fill(&self, container: &mut C, items: impl Iterator<Item = T>);

    /// Takes the container for a block of about `len` items: the last, or one that is to follow it.
    #[inline]
    fn next_container(&self, pieces: &mut Vec<C>, _len: usize) -> C
    where
        C: Default,
    {
        pieces.pop().unwrap_or_default()
    }
}

impl<C, T, F: Fn(&mut C, T) + Sync> Fill<C, T> for F {
    #[inline]
    fn fill(&self, container: &mut C, items: impl Iterator<Item = T>) {
        items.for_each(|item| self(container, item));
    }
}

/// The most memory that a piece of a `Vec` starts with.
const PIECE_BYTES: usize = 1 << 20;

/// Fills a `Vec`, whose `extend` is quicker than pushing only for a block of known length.
struct IntoVec;

impl<T> Fill<Vec<T>, T> for IntoVec {
    #[inline]
    fn fill(&self, vec: &mut Vec<T>, items: impl Iterator<Item = T>) {
        match items.size_hint() {
            (least, Some(most)) if least == most => vec.extend(items),
            _ => items.for_each(|item| vec.push(item)),
        }
    }

    /// Where the pieces will be joined anyway, a full one is not copied to make it grow.
    #[inline]
    fn next_container(&self, pieces: &mut Vec<Vec<T>>, len: usize) -> Vec<T> {
        let room = PIECE_BYTES / size_of::<T>().max(1);
        let is_full = |last: &Vec<T>| last.len() >= room / 2 && last.capacity() - last.len() < len;
        if pieces.last().is_some_and(is_full) && ws_forkjoin::current_parallelism() > 1 {
            return Vec::with_capacity(room);
        }
        pieces.pop().unwrap_or_default()
    }
}

struct ByExtend;

impl<C: Extend<T>, T> Fill<C, T> for ByExtend {
    #[inline]
    fn fill(&self, container: &mut C, items: impl Iterator<Item = T>) {
        container.extend(items);
    }
}

impl<T, C: Default + Send, F: Fill<C, T>> Sink<T> for Pieces<F, C> {
    type Acc = Vec<C>;
    const GATHERS: bool = true;

    #[inline]
    fn feed(&self, pieces: &mut Vec<C>, items: impl Iterator<Item = T>, at: Place<'_>) {
        // A local, whose length the loop can keep in a register.
        let mut piece = self.0.next_container(pieces, at.positions().len());
        self.0.fill(&mut piece, items);
        pieces.push(piece);
    }

    fn merge(&self, left: &mut Vec<C>, right: &mut Vec<C>) {
        left.append(right);
    }
}

/// As [`pieces`], for containers that take a whole block at once.
fn filled<I: ParallelIterator, C: Default + Send>(
    stream: I,
    fill: impl Fill<C, I::Item>,
) -> Vec<C> {
    consume(stream, &Pieces(fill, PhantomData))
}

/// The items in order, in one `Vec` or several. None is empty.
pub(crate) fn vecs<I: ParallelIterator>(stream: I) -> Vec<Vec<I::Item>> {
    let mut vecs = if const { I::MAY_KNOW_LEN } && stream.opt_len().is_some() {
        vec![stream.collect()]
    } else {
        filled(stream, IntoVec)
    };
    vecs.retain(|items| !items.is_empty());
    vecs
}
