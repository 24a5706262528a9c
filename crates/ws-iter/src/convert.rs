//! `into_par_iter`, `par_iter` and `par_iter_mut`.

use crate::ParallelIterator;
use crate::sealed::Key;

/// A value that can become a parallel stream.
pub trait IntoParallelIterator {
    /// The stream.
    type Iter: ParallelIterator<Item = Self::Item>;
    /// Its items.
    type Item: Send;

    /// Turns `self` into a stream.
    fn into_par_iter(self) -> Self::Iter;

    /// Whether `only_streamed_item` yields the items. Then `flat_map` needs no stream for them.
    #[doc(hidden)]
    fn streams_at_most_one(_: Key) -> bool
    where
        Self: Sized,
    {
        false
    }

    /// The item, if there is at most one. Not a method, which could clash with one of the user's.
    #[doc(hidden)]
    fn only_streamed_item(_this: Self, _: Key) -> Option<Self::Item>
    where
        Self: Sized,
    {
        None
    }
}

impl<I: ParallelIterator> IntoParallelIterator for I {
    type Iter = I;
    type Item = I::Item;

    fn into_par_iter(self) -> I {
        self
    }

    fn streams_at_most_one(_: Key) -> bool {
        I::AT_MOST_ONE
    }

    fn only_streamed_item(this: I, _: Key) -> Option<I::Item> {
        I::only_item(this, Key)
    }
}

/// Provides `par_iter` wherever `&Self` is [`IntoParallelIterator`].
pub trait IntoParallelRefIterator<'data> {
    /// The stream.
    type Iter: ParallelIterator<Item = Self::Item>;
    /// Its items, usually shared references.
    type Item: Send + 'data;

    /// Streams the contents by shared reference.
    fn par_iter(&'data self) -> Self::Iter;
}

impl<'data, C: ?Sized + 'data> IntoParallelRefIterator<'data> for C
where
    &'data C: IntoParallelIterator,
{
    type Iter = <&'data C as IntoParallelIterator>::Iter;
    type Item = <&'data C as IntoParallelIterator>::Item;

    fn par_iter(&'data self) -> Self::Iter {
        self.into_par_iter()
    }
}

/// Provides `par_iter_mut` wherever `&mut Self` is [`IntoParallelIterator`].
pub trait IntoParallelRefMutIterator<'data> {
    /// The stream.
    type Iter: ParallelIterator<Item = Self::Item>;
    /// Its items, usually mutable references.
    type Item: Send + 'data;

    /// Streams the contents by mutable reference.
    fn par_iter_mut(&'data mut self) -> Self::Iter;
}

impl<'data, C: ?Sized + 'data> IntoParallelRefMutIterator<'data> for C
where
    &'data mut C: IntoParallelIterator,
{
    type Iter = <&'data mut C as IntoParallelIterator>::Iter;
    type Item = <&'data mut C as IntoParallelIterator>::Item;

    fn par_iter_mut(&'data mut self) -> Self::Iter {
        self.into_par_iter()
    }
}
