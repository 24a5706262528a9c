//! `sum` and `product`, which leave the arithmetic to the result's type.

use std::iter;
use std::marker::PhantomData;

use super::{Total, grouping, is_small, total};
use crate::ParallelIterator;
use crate::driver::Grouping;

/// Each addition of floats takes a few cycles, in which the processor could start about this many.
const LANES: usize = 4;

/// Defines the total of an `Iterator` method.
macro_rules! totals {
    ($($name:ident $method:ident),*) => {$(
        struct $name<S>(PhantomData<fn() -> S>);

        impl<T, S: iter::$name<T> + iter::$name + Send> Total<T> for $name<S> {
            type Value = S;

            #[inline(always)]
            fn grouping() -> Grouping {
                grouping::<T, S>()
            }

            #[inline]
            fn start(&self, _: bool) -> S {
                iter::empty::<T>().$method()
            }

            #[inline]
            fn add(&self, value: S, items: impl Iterator<Item = T>) -> S {
                let merge = |left, right| Total::<T>::merge(self, left, right);
                if const { is_small::<T>() && is_small::<S>() } {
                    items.fold(value, |value, item| merge(value, iter::once(item).$method()))
                } else {
                    merge(value, items.$method())
                }
            }

            #[inline]
            fn merge(&self, left: S, right: S) -> S {
                [left, right].into_iter().$method()
            }
        }
    )*};
}

totals!(Sum sum, Product product);

#[inline]
pub(crate) fn sum<I: ParallelIterator, S>(stream: I) -> S
where
    S: iter::Sum<I::Item> + iter::Sum + Send,
{
    if const { is_small::<S>() && size_of::<S>() <= size_of::<f64>() } {
        total(stream, LaneSum(Sum(PhantomData))).into_sum()
    } else {
        total(stream, Sum(PhantomData))
    }
}

/// It has no lanes, since factors that cancel out might overflow in lanes of their own.
#[inline]
pub(crate) fn product<I: ParallelIterator, P>(stream: I) -> P
where
    P: iter::Product<I::Item> + iter::Product + Send,
{
    total(stream, Product(PhantomData))
}

/// Running sums, to which floats are added in turn: the first is next. Any other type uses only that one.
struct Lanes<S>([Lane<S>; LANES]);

/// Side by side, `f32`s would be packed into one register, and each addition would wait for the last again.
#[repr(align(8))]
struct Lane<S>(S);

#[inline(always)]
fn is_float<S>() -> bool {
    typeid::of::<S>() == typeid::of::<f64>() || typeid::of::<S>() == typeid::of::<f32>()
}

#[inline(always)]
fn zero<S: iter::Sum>() -> S {
    iter::empty().sum()
}

#[inline(always)]
fn plus<S: iter::Sum>(left: S, right: S) -> S {
    [left, right].into_iter().sum()
}

impl<S: iter::Sum> Lanes<S> {
    #[inline(always)]
    fn new(first: S) -> Self {
        Lanes([Lane(first), Lane(zero()), Lane(zero()), Lane(zero())])
    }

    #[inline(always)]
    fn into_sum(self) -> S {
        let [Lane(a), Lane(b), Lane(c), Lane(d)] = self.0;
        if is_float::<S>() { plus(plus(a, c), plus(b, d)) } else { a }
    }

    /// Rotating the sums, where an index would do, keeps them in registers.
    #[inline(always)]
    fn and<T>(self, item: T) -> Self
    where
        S: iter::Sum<T>,
    {
        let [a, b, c, d] = self.0;
        Lanes([b, c, d, Lane(plus(a.0, iter::once(item).sum()))])
    }
}

struct LaneSum<S>(Sum<S>);

impl<T, S: iter::Sum<T> + iter::Sum + Send> Total<T> for LaneSum<S> {
    type Value = Lanes<S>;

    #[inline(always)]
    fn grouping() -> Grouping {
        grouping::<T, S>()
    }

    #[inline]
    fn start(&self, is_first: bool) -> Lanes<S> {
        Lanes::new(Total::<T>::start(&self.0, is_first))
    }

    #[inline]
    fn add(&self, lanes: Lanes<S>, items: impl Iterator<Item = T>) -> Lanes<S> {
        if !is_float::<S>() {
            return Lanes::new(self.0.add(lanes.into_sum(), items));
        }
        items.fold(lanes, Lanes::and)
    }

    #[inline]
    fn merge(&self, left: Lanes<S>, right: Lanes<S>) -> Lanes<S> {
        Lanes::new(plus(left.into_sum(), right.into_sum()))
    }
}
