//! Indexed streams side by side.

use super::Staged;
use super::stage::{OneToOne, Stage};
use crate::driver::{Attendance, Limits, Place, Plan};
use crate::indexed::driven_as_source;
use crate::plumbing::indexed_plumbing;
use crate::sealed::Key;
use crate::source::{Combine, Effects, SourceCallback, with_both};
use crate::{
    IndexedParallelIterator, IntoParallelIterator, IntoParallelRefIterator,
    IntoParallelRefMutIterator, ParallelIterator, Source,
};

/// The stream of `zip`.
#[derive(Clone, Debug)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct Zip<A, B> {
    pub(crate) left: A,
    pub(crate) right: B,
}

impl<A: IndexedParallelIterator, B: IndexedParallelIterator> ParallelIterator for Zip<A, B> {
    type Item = (A::Item, B::Item);
    const PLAN: Plan = A::PLAN.and(B::PLAN);
    driven_as_source!();
}

impl<A: IndexedParallelIterator, B: IndexedParallelIterator> IndexedParallelIterator for Zip<A, B> {
    indexed_plumbing!();

    fn checked_len(&self, _: Key) -> Option<usize> {
        self.left.checked_len(Key).into_iter().chain(self.right.checked_len(Key)).min()
    }

    #[inline]
    fn with_source<CB: SourceCallback<Self::Item>>(self, at: &Place<'_>, then: CB) -> CB::Output {
        with_both((self.left, self.right), SideBySide, at, then)
    }
}

struct SideBySide;

impl<A: Send, B: Send> Combine<A, B> for SideBySide {
    type Out = (A, B);

    #[inline]
    fn combine(a: impl Source<Item = A>, b: impl Source<Item = B>) -> impl Source<Item = (A, B)> {
        let mut pairs = Pairs(a, b);
        // Left on, the longer side's surplus would have a closure run on its first item.
        drop(pairs.split_off(pairs.len()));
        pairs
    }
}

/// Two sources of the same length.
struct Pairs<A, B>(A, B);

impl<A: Source, B: Source> Source for Pairs<A, B> {
    type Item = (A::Item, B::Item);
    const EFFECTS: Effects = A::EFFECTS.and(B::EFFECTS);

    fn len(&self) -> usize {
        self.0.len().min(self.1.len())
    }

    fn split_off(&mut self, at: usize) -> Self {
        Pairs(self.0.split_off(at), self.1.split_off(at))
    }

    #[inline]
    fn into_items(self) -> impl Iterator<Item = Self::Item> {
        self.0.into_items().zip(self.1.into_items())
    }

    #[inline]
    fn into_reversed(self, _: Key) -> impl Iterator<Item = Self::Item> {
        self.0.into_reversed(Key).zip(self.1.into_reversed(Key))
    }

    fn limits(&self, _: Key) -> Limits {
        self.0.limits(Key).and(self.1.limits(Key))
    }

    fn attend(&self, attendance: Attendance, _: Key) {
        self.0.attend(attendance, Key);
        self.1.attend(attendance, Key);
    }
}

/// The stream of a tuple of indexed streams.
#[derive(Clone, Debug)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct MultiZip<T>(T);

/// The stage that makes a tuple of `N` out of nested pairs.
struct Unnest<const N: usize>;

impl<const N: usize> OneToOne for Unnest<N> {}

/// `(a, (b, c))`, as a type or as a pattern.
macro_rules! nested {
    ($last:tt) => { $last };
    ($first:tt $($rest:tt)+) => { ($first, nested!($($rest)+)) };
}

macro_rules! zip_all {
    ($last:expr) => { $last };
    ($first:expr, $($rest:expr),+) => { Zip { left: $first, right: zip_all!($($rest),+) } };
}

/// Streams a tuple of indexed streams, or a reference to one, as tuples of their items.
macro_rules! tuples {
    ($($len:literal: $($T:ident $t:ident)+;)+) => {$(
        impl<$($T: Send),+> Stage<nested!($($T)+)> for Unnest<$len> {
            type Out = ($($T,)+);
            const ONE_TO_ONE: bool = true;
            const EFFECTS: Effects = Effects::NONE;

            #[inline]
            fn apply(
                &self,
                items: impl Iterator<Item = nested!($($T)+)>,
                _: Place<'_>,
            ) -> impl Iterator<Item = Self::Out> {
                items.map(|nested!($($t)+)| ($($t,)+))
            }
        }

        impl<$($T: IndexedParallelIterator),+> ParallelIterator for MultiZip<($($T,)+)> {
            type Item = ($($T::Item,)+);
            const PLAN: Plan = Plan::ADAPTIVE$(.and($T::PLAN))+;
            driven_as_source!();
        }

        impl<$($T: IndexedParallelIterator),+> IndexedParallelIterator for MultiZip<($($T,)+)> {
            indexed_plumbing!();

            fn checked_len(&self, _: Key) -> Option<usize> {
                let ($($t,)+) = &self.0;
                [$($t.checked_len(Key)),+].into_iter().flatten().min()
            }

            #[inline]
            fn with_source<CB>(self, at: &Place<'_>, then: CB) -> CB::Output
            where
                CB: SourceCallback<Self::Item>,
            {
                let ($($t,)+) = self.0;
                Staged { base: zip_all!($($t),+), stage: Unnest::<$len> }.with_source(at, then)
            }
        }

        tuples!(@into [], [IntoParallelIterator], into_par_iter, $($T $t)+);
        tuples!(@into [&'a], [IntoParallelRefIterator 'a], par_iter, $($T $t)+);
        tuples!(@into [&'a mut], [IntoParallelRefMutIterator 'a], par_iter_mut, $($T $t)+);
    )+};
    (@into [$($reference:tt)*], [$trait:ident], $method:ident, $($T:ident $t:ident)+) => {
        impl<$($T: $trait<Iter: IndexedParallelIterator>),+> IntoParallelIterator for ($($T,)+) {
            tuples!(@body $method, $($T $t)+);
        }
    };
    (@into [$($reference:tt)*], [$trait:ident $a:lifetime], $method:ident,
     $($T:ident $t:ident)+) => {
        impl<$a, $($T: $trait<$a, Iter: IndexedParallelIterator>),+> IntoParallelIterator
            for $($reference)* ($($T,)+)
        {
            tuples!(@body $method, $($T $t)+);
        }
    };
    (@body $method:ident, $($T:ident $t:ident)+) => {
        type Iter = MultiZip<($($T::Iter,)+)>;
        type Item = ($($T::Item,)+);

        fn into_par_iter(self) -> Self::Iter {
            let ($($t,)+) = self;
            MultiZip(($($t.$method(),)+))
        }
    };
}

tuples! {
    1: A a;
    2: A a B b;
    3: A a B b C c;
    4: A a B b C c D d;
    5: A a B b C c D d E e;
    6: A a B b C c D d E e F f;
    7: A a B b C c D d E e F f G g;
    8: A a B b C c D d E e F f G g H h;
    9: A a B b C c D d E e F f G g H h I i;
    10: A a B b C c D d E e F f G g H h I i J j;
    11: A a B b C c D d E e F f G g H h I i J j K k;
    12: A a B b C c D d E e F f G g H h I i J j K k L l;
}
