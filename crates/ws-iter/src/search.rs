//! Looking for any, the first or the last match.

use std::marker::PhantomData;

use crate::ParallelIterator;
use crate::accumulate::consume;
use crate::driver::{Order, Place, Sink, Stop};

/// Which match is wanted. A type, so that only that way of searching is compiled.
pub(crate) trait Wanted: Sync {
    const ORDER: Order;
}

macro_rules! wanted {
    ($($order:ident)*) => {$(
        pub(crate) struct $order;

        impl Wanted for $order {
            const ORDER: Order = Order::$order;
        }
    )*};
}

wanted!(Any First Last);

/// Finds a value that `matcher` makes of an item.
pub(crate) fn find_map<I: ParallelIterator, R: Send, W: Wanted>(
    stream: I,
    _: W,
    matcher: impl Fn(I::Item) -> Option<R> + Sync,
) -> Option<R> {
    consume(stream, &Search::<_, W>(matcher, PhantomData))
}

struct Search<F, W>(F, PhantomData<W>);

impl<T, R: Send, F: Fn(T) -> Option<R> + Sync, W: Wanted> Sink<T> for Search<F, W> {
    type Acc = Option<R>;
    const ORDER: Order = W::ORDER;

    #[inline(always)]
    fn checked<I: Iterator>(items: I, at: Place<'_>) -> impl Iterator<Item = I::Item> {
        at.until_stopped(items)
    }

    #[inline]
    fn feed(&self, found: &mut Option<R>, mut items: impl Iterator<Item = T>, at: Place<'_>) {
        if const { W::ORDER.is_backward() } {
            // Reported here, since `stop` would say that the items after `found` are needless.
            if let Some(last) = items.filter_map(&self.0).last() {
                *found = Some(last);
                at.stop(Stop::Earlier);
            }
        } else if found.is_none() {
            *found = items.find_map(&self.0);
        }
    }

    fn merge(&self, left: &mut Option<R>, right: &mut Option<R>) {
        if left.is_none() || W::ORDER.is_backward() && right.is_some() {
            *left = right.take();
        }
    }

    fn stop(&self, found: &Option<R>) -> Option<Stop> {
        found.as_ref().and(match W::ORDER {
            Order::Any => Some(Stop::All),
            Order::First => Some(Stop::Later),
            Order::Last => None,
        })
    }
}
