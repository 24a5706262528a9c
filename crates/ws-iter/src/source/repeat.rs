//! Streams of no item, of one, and of the same one again and again.

use super::{Source, SourceCallback, Stream};
use crate::adapt::Zip;
use crate::driver::{Place, Sink, drive};
use crate::indexed::driven_as_source;
use crate::plumbing::{drive_unindexed, indexed_plumbing};
use crate::sealed::Key;
use crate::{Empty, IndexedParallelIterator, IntoParallelIterator, ParallelIterator};

/// A stream of no items.
pub fn empty<T: Send>() -> Empty<T> {
    Empty::new(Once(None))
}

/// A stream of one item.
pub fn once<T: Send>(item: T) -> Once<T> {
    Once(Some(item))
}

/// An endless stream of clones of `element`. End it with `take`, `zip`, a search or the like.
///
/// ```
/// # mod ws_pool { pub use ws_iter::{self as iter, prelude}; }
/// use ws_pool::{iter::repeat, prelude::*};
///
/// let tagged: Vec<_> = repeat("id").zip(1..3).collect();
/// assert_eq!(tagged, [("id", 1), ("id", 2)]);
/// ```
pub fn repeat<T: Clone + Send>(element: T) -> Repeat<T> {
    Repeat(element)
}

/// A stream of `n` items: `element` itself, and `n - 1` clones.
pub fn repeat_n<T: Clone + Send>(element: T, n: usize) -> Stream<Copies<T>> {
    Copies::new(element, n).into_stream()
}

/// An older name of [`repeat_n`].
#[deprecated(note = "use `repeat_n`")]
pub fn repeatn<T: Clone + Send>(element: T, n: usize) -> Stream<Copies<T>> {
    repeat_n(element, n)
}

/// The stream of [`once`].
#[derive(Clone, Debug)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct Once<T>(Option<T>);

impl<T: Send> ParallelIterator for Once<T> {
    type Item = T;
    const AT_MOST_ONE: bool = true;
    driven_as_source!();

    fn only_item(this: Self, _: Key) -> Option<T> {
        this.0
    }
}

impl<T: Send> IndexedParallelIterator for Once<T> {
    indexed_plumbing!();

    fn checked_len(&self, _: Key) -> Option<usize> {
        Some(self.0.iter().len())
    }

    #[inline]
    fn with_source<CB: SourceCallback<T>>(self, _: &Place<'_>, then: CB) -> CB::Output {
        then.call(Optional(self.0))
    }
}

struct Optional<T>(Option<T>);

impl<T: Send> Source for Optional<T> {
    type Item = T;

    fn len(&self) -> usize {
        self.0.iter().len()
    }

    fn split_off(&mut self, at: usize) -> Self {
        Optional(self.0.take_if(|_| at == 0))
    }

    fn into_items(self) -> impl Iterator<Item = T> {
        self.0.into_iter()
    }
}

/// The stream of [`repeat`].
#[derive(Clone, Debug)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct Repeat<T>(T);

impl<T: Clone + Send> Repeat<T> {
    /// The first `n` items, as an indexed stream.
    pub fn take(self, n: usize) -> Stream<Copies<T>> {
        repeat_n(self.0, n)
    }

    /// Pairs the element with each item of `other`.
    pub fn zip<Z>(self, other: Z) -> Zip<Stream<Copies<T>>, Z::Iter>
    where
        Z: IntoParallelIterator<Iter: IndexedParallelIterator>,
    {
        let other = other.into_par_iter();
        self.take(other.len()).zip(other)
    }
}

impl<T: Clone + Send> ParallelIterator for Repeat<T> {
    type Item = T;
    const MAY_KNOW_LEN: bool = false;
    drive_unindexed!();

    fn drive_sink<K: Sink<T>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        while !at.is_skipped() && sink.stop(acc).is_none() {
            drive(Copies::new(self.0.clone(), usize::MAX), sink, acc, at.nested(at.plan()).whole());
        }
    }
}

/// The source of `repeat_n`. `None` if it has no items. Boxed, since the driver's frames hold sources.
#[derive(Clone, Debug)]
pub struct Copies<T>(Option<(Box<T>, usize)>);

impl<T> Copies<T> {
    pub(crate) fn new(element: T, len: usize) -> Self {
        Copies((len > 0).then(|| (Box::new(element), len)))
    }
}

impl<T: Clone + Send> Source for Copies<T> {
    type Item = T;

    fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |&(_, len)| len)
    }

    fn split_off(&mut self, at: usize) -> Self {
        match &mut self.0 {
            _ if at == 0 => Copies(self.0.take()),
            Some((element, len)) if at < *len => {
                Copies::new(T::clone(element), std::mem::replace(len, at) - at)
            }
            _ => Copies(None),
        }
    }

    fn into_items(self) -> impl Iterator<Item = T> {
        let (mut element, len) = self.0.unzip();
        (0..len.unwrap_or(0)).rev().map(move |after| {
            let item = if after == 0 {
                element.take().map(|last| *last)
            } else {
                element.as_deref().cloned()
            };
            item.expect("the element is given up last")
        })
    }

    fn into_reversed(self, _: Key) -> impl Iterator<Item = T> {
        self.into_items()
    }
}
