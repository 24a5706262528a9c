//! The adapters that are a sequential adapter applied to each block.

use crate::driver::{Attendance, Place, Sink};
use crate::source::Effects;

/// Turns a block's items into others.
pub trait Stage<T>: Send + Sync {
    /// The items that come out.
    type Out: Send;

    /// Whether exactly one item comes out for each that goes in.
    const ONE_TO_ONE: bool = false;

    /// Whether several items may come out for one that goes in.
    const EXPANDS: bool = false;

    /// Whether it may close the gate of the place that it is given, to end the stream before it.
    const GATED: bool = false;

    /// Whether [`sift`](Self::sift) does for one item what `apply` does.
    const SIFTS: bool = false;

    /// What running it involves.
    const EFFECTS: Effects = Effects::CLOSURES;

    /// Adapts one block.
    ///
    /// A closure that is written inside this method has the type of `items` in its own, which would double
    /// the size of a stream's types with each adapter. So the stages make theirs in other functions.
    fn apply(
        &self,
        items: impl Iterator<Item = T>,
        at: Place<'_>,
    ) -> impl Iterator<Item = Self::Out>;

    /// What comes out for one item.
    fn sift(&self, _: T) -> Option<Self::Out> {
        None
    }

    /// A stage that makes items of its own passes them through [`Sink::checked`].
    #[inline(always)]
    fn checked<K: Sink<Self::Out>>(
        items: impl Iterator<Item = Self::Out>,
        _: Place<'_>,
    ) -> impl Iterator<Item = Self::Out> {
        items
    }

    /// Notes that the calling thread begins or ends its part in the stream.
    fn attend(&self, _: Attendance) {}
}

/// Marks the stages whose `ONE_TO_ONE` is true: they keep a stream indexed.
pub trait OneToOne {}

/// Defines a stage from its closure's bound and what it does with a block.
macro_rules! stage {
    ($method:literal, $name:ident<$($generics:ident $(: $bound:ident)?),*>, [$($closure:tt)*],
     $in:ty => $out:ty, |$items:ident, $f:ident| $apply:expr $(, sifting |$item:pat_param| $sift:expr)?) => {
        #[doc = concat!("The stage of `", $method, "`.")]
        #[derive(Clone)]
        pub struct $name<F>(pub(crate) F);

        opaque_debug!($name<F>);

        impl<$($generics $(: $bound)?,)* F: Send + Sync + $($closure)*> Stage<$in> for $name<F> {
            type Out = $out;
            const ONE_TO_ONE: bool = !<Self as Stage<$in>>::SIFTS;
            $(
                const SIFTS: bool = true;

                #[inline(always)]
                fn sift(&self, $item: $in) -> Option<$out> {
                    let $f = &self.0;
                    $sift
                }
            )?

            #[inline]
            fn apply(
                &self,
                $items: impl Iterator<Item = $in>,
                _: Place<'_>,
            ) -> impl Iterator<Item = $out> {
                let $f = &self.0;
                $apply
            }
        }
    };
}

stage!("map", Map<T, R: Send>, [Fn(T) -> R], T => R, |items, f| items.map(calling(f)));
stage! {
    "inspect", Inspect<T: Send>, [Fn(&T)], T => T,
    // Unlike `Iterator::inspect`, `map` keeps a zipped loop vectorisable.
    |items, f| items.map(inspecting(f))
}
stage! {
    "update", Update<T: Send>, [Fn(&mut T)], T => T,
    |items, f| items.map(updating(f))
}
stage! {
    "filter", Filter<T: Send>, [Fn(&T) -> bool], T => T,
    |items, f| items.filter(testing(f)), sifting |item| f(&item).then_some(item)
}
stage! {
    "filter_map", FilterMap<T, R: Send>, [Fn(T) -> Option<R>], T => R,
    |items, f| items.filter_map(calling(f)), sifting |item| f(item)
}
stage! {
    "positions", Positions<T>, [Fn(T) -> bool], (usize, T) => usize,
    |items, f| items.filter_map(position_if(f)), sifting |item| position_if(f)(item)
}

/// A call of `&F` itself goes through a function in another codegen unit, which keeps a longer closure from
/// being inlined into its loop.
pub(crate) fn calling<T, R>(f: &impl Fn(T) -> R) -> impl Fn(T) -> R {
    move |item| f(item)
}

fn testing<T>(f: &impl Fn(&T) -> bool) -> impl Fn(&T) -> bool {
    move |item| f(item)
}

fn inspecting<T>(f: &impl Fn(&T)) -> impl Fn(T) -> T {
    move |item| (f(&item), item).1
}

fn updating<T>(f: &impl Fn(&mut T)) -> impl Fn(T) -> T {
    move |mut item| (f(&mut item), item).1
}

fn position_if<T>(f: &impl Fn(T) -> bool) -> impl Fn((usize, T)) -> Option<usize> {
    move |(position, item)| f(item).then_some(position)
}

/// The stage of `cloned` and `copied`.
#[derive(Clone, Debug)]
pub struct Cloned;

impl<'a, T: Clone + Send> Stage<&'a T> for Cloned {
    type Out = T;
    const ONE_TO_ONE: bool = true;
    const EFFECTS: Effects = Effects::NONE;

    #[inline]
    fn apply(&self, items: impl Iterator<Item = &'a T>, _: Place<'_>) -> impl Iterator<Item = T> {
        items.cloned()
    }
}

impl<F> OneToOne for Map<F> {}
impl<F> OneToOne for Inspect<F> {}
impl<F> OneToOne for Update<F> {}
impl OneToOne for Cloned {}
