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

    /// Whether `into_option` yields the items. Then `flat_map` needs no stream for them.
    #[doc(hidden)]
    fn is_optional(_: Key) -> bool
    where
        Self: Sized,
    {
        false
    }

    /// The only item, if the type `is_optional`.
    #[doc(hidden)]
    fn into_option(self, _: Key) -> Option<Self::Item>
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
