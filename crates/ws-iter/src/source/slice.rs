//! The items of a slice.

use std::mem;

use super::{Source, Stream};
use crate::IntoParallelIterator;
use crate::sealed::Key;

/// Defines the source for one kind of reference.
macro_rules! items {
    ($name:ident, $bound:ident, $split_at:ident, $iter:ident $(, $mut:tt)?) => {
        #[doc = concat!("The source of `par_", stringify!($iter), "` on a slice.")]
        #[derive(Debug)]
        pub struct $name<'a, T>(pub(super) &'a $($mut)? [T]);

        impl<'a, T: $bound> Source for $name<'a, T> {
            type Item = &'a $($mut)? T;

            fn len(&self) -> usize {
                self.0.len()
            }

            fn split_off(&mut self, at: usize) -> Self {
                let (front, back) = mem::take(&mut self.0).$split_at(at);
                self.0 = front;
                $name(back)
            }

            fn into_items(self) -> impl Iterator<Item = Self::Item> {
                self.0.$iter()
            }

            fn into_reversed(self, _: Key) -> impl Iterator<Item = Self::Item> {
                self.0.$iter().rev()
            }
        }

        items!(@into $name, $bound, [], [T] $(, $mut)?);
        items!(@into $name, $bound, [], Vec<T> $(, $mut)?);
        items!(@into $name, $bound, [], Box<[T]> $(, $mut)?);
        items!(@into $name, $bound, [const N: usize], [T; N] $(, $mut)?);
    };
    (@into $name:ident, $bound:ident, [$($generics:tt)*], $owner:ty $(, $mut:tt)?) => {
        impl<'a, T: $bound, $($generics)*> IntoParallelIterator for &'a $($mut)? $owner {
            type Iter = Stream<$name<'a, T>>;
            type Item = &'a $($mut)? T;

            fn into_par_iter(self) -> Self::Iter {
                $name(self).into_stream()
            }
        }
    };
}

items!(Slice, Sync, split_at, iter);
items!(SliceMut, Send, split_at_mut, iter_mut, mut);

// Derived, it would ask for `T: Clone`.
impl<T> Clone for Slice<'_, T> {
    fn clone(&self) -> Self {
        Slice(self.0)
    }
}
