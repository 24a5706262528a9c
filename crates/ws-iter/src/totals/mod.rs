//! The operations that combine all items into one value, in an order that does not depend on timing.

mod arithmetic;
mod reduce;

use std::mem::{self, needs_drop};

use crate::ParallelIterator;
use crate::accumulate::consume;
use crate::driver::{Grouping, Place, Sink, Start, Stop};
pub(crate) use arithmetic::{product, sum};
pub(crate) use reduce::{extreme, reduce, select, try_reduce};

/// A way to combine items of type `T`.
trait Total<T>: Sync {
    /// What has been made of some adjacent items.
    type Value: Send;

    /// With [`Grouping::OpenLeaves`], two calls of `add` must give what one would.
    fn grouping() -> Grouping;

    /// The value of no items. Only the first leaf needs a user's identity, which may be costly.
    fn start(&self, is_first: bool) -> Self::Value;

    /// Adds the items that follow those of `value`.
    fn add(&self, value: Self::Value, items: impl Iterator<Item = T>) -> Self::Value;

    fn merge(&self, left: Self::Value, right: Self::Value) -> Self::Value;

    /// See [`Sink::checked`].
    #[inline(always)]
    fn checked<I: Iterator>(items: I, _: Place<'_>) -> impl Iterator<Item = I::Item> {
        items
    }

    fn has_failed(&self, _: &Self::Value) -> bool {
        false
    }
}

/// Whether values of this type are likely to be cheap to keep and to combine.
const fn is_small<T>() -> bool {
    !needs_drop::<T>() && size_of::<T>() <= 64
}

/// The grouping for items `T` that are combined into a `V`.
#[inline(always)]
fn grouping<T, V>() -> Grouping {
    macro_rules! is_one_of {
        ($($type:ty),*) => { $(typeid::of::<V>() == typeid::of::<$type>())||* };
    }
    // An associative operation on these has no rounding to hide.
    if is_one_of!((), bool, u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize) {
        Grouping::Any
    } else if is_small::<T>() && is_small::<V>() {
        Grouping::OpenLeaves
    } else {
        Grouping::Leaves
    }
}

#[inline]
fn total<I: ParallelIterator, A: Total<I::Item>>(stream: I, total: A) -> A::Value {
    let sink = Totalling(total);
    let mut all = consume(stream, &sink);
    sink.take_value(&mut all, true)
}

#[derive(Default)]
enum Partial<T, V> {
    #[default]
    Nothing,
    /// The later items of a leaf that was cut. They wait for the value of the earlier ones.
    Waiting(Vec<T>),
    Value(V),
}

struct Totalling<A>(A);

impl<A> Totalling<A> {
    /// Items are left waiting only if a stop has skipped those before them.
    #[inline]
    fn take_value<T>(&self, partial: &mut Partial<T, A::Value>, is_first: bool) -> A::Value
    where
        A: Total<T>,
    {
        match mem::take(partial) {
            Partial::Value(value) => value,
            Partial::Nothing => self.0.start(is_first),
            Partial::Waiting(items) => self.add_waiting(self.0.start(is_first), items),
        }
    }

    #[inline(never)]
    fn add_waiting<T>(&self, value: A::Value, items: Vec<T>) -> A::Value
    where
        A: Total<T>,
    {
        if const { is_small::<T>() } { self.0.add(value, items.into_iter()) } else { value }
    }
}

impl<T: Send, A: Total<T>> Sink<T> for Totalling<A> {
    type Acc = Partial<T, A::Value>;

    #[inline(always)]
    fn grouping() -> Grouping {
        A::grouping()
    }

    #[inline(always)]
    fn checked<I: Iterator>(items: I, at: Place<'_>) -> impl Iterator<Item = I::Item> {
        A::checked(items, at)
    }

    #[inline]
    fn feed(&self, acc: &mut Self::Acc, items: impl Iterator<Item = T>, at: Place<'_>) {
        if const { is_small::<T>() }
            && A::grouping() == Grouping::OpenLeaves
            && at.accumulator == Start::Inside
        {
            let mut waiting =
                if let Partial::Waiting(it) = acc { mem::take(it) } else { Vec::new() };
            waiting.extend(items);
            *acc = Partial::Waiting(waiting);
        } else {
            let value = self.take_value(acc, at.accumulator == Start::First);
            *acc = Partial::Value(self.0.add(value, items));
        }
    }

    fn merge(&self, left: &mut Self::Acc, right: &mut Self::Acc) {
        match (&mut *left, &mut *right) {
            (_, Partial::Nothing) => {}
            (Partial::Nothing, _) => mem::swap(left, right),
            (Partial::Waiting(items), Partial::Waiting(later)) => items.append(later),
            (_, Partial::Waiting(later)) => {
                let value = self.take_value(left, false);
                *left = Partial::Value(self.add_waiting(value, mem::take(later)));
            }
            (_, Partial::Value(_)) => {
                let value = self.take_value(left, false);
                *left = Partial::Value(self.0.merge(value, self.take_value(right, false)));
            }
        }
    }

    fn stop(&self, acc: &Self::Acc) -> Option<Stop> {
        matches!(acc, Partial::Value(value) if self.0.has_failed(value)).then_some(Stop::All)
    }
}
