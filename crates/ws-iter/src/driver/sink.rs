//! Where a stream's items go.

use super::{Grouping, Place};
use crate::Source;

/// Takes a stream's items, a block at a time. Public only within a private module, so that no other crate
/// can implement the methods that take one.
///
/// Accumulators are only ever lent, so that a large one is not copied through the driver's frames.
pub trait Sink<T>: Sync {
    /// What has been made of a stretch of adjacent items. The default stands for none.
    type Acc: Default + Send;

    /// Which end of the stream matters most.
    const ORDER: Order = Order::Any;

    /// Whether it keeps state for each thread that [attends](Self::attend).
    const SCRATCH: bool = false;

    /// Whether it only stores the items, so that a block may come in several calls, each a little late.
    const GATHERS: bool = false;

    /// Whether it puts each item at its position, and so needs places of the outermost run.
    const IS_IN_PLACE: bool = false;

    /// Whether it uses the items one after another, so that the stream is run as a [pipeline](crate::pipeline).
    const IN_ORDER: bool = false;

    /// Whether its place has a gate that may close, or is skipped once the task is cancelled.
    const GATED: bool = false;

    /// How the result depends on which items share an accumulator.
    #[inline(always)]
    fn grouping() -> Grouping {
        Grouping::Any
    }

    /// Wraps items where they are made, so that they end at a stop or a cancellation if the sink wants that.
    /// A check in `feed` would be too late: the adapters before it may be slow, and let nothing through.
    #[inline(always)]
    fn checked<I: Iterator>(items: I, _: Place<'_>) -> impl Iterator<Item = I::Item> {
        items
    }

    /// Adds the block that follows the items of `acc`.
    fn feed(&self, acc: &mut Self::Acc, items: impl Iterator<Item = T>, at: Place<'_>);

    /// Moves the stretch that follows `left` into it.
    fn merge(&self, left: &mut Self::Acc, right: &mut Self::Acc);

    /// For a sink that is [`IN_ORDER`](Self::IN_ORDER): runs a source into `front`, which leads to this sink.
    ///
    /// The compiler walks through even the calls that a constant rules out. Made from the driver, this one would add
    /// half to the time that any stream takes to compile.
    fn run_pipeline<S: Source, K: Sink<S::Item>>(_: S, _front: &K, _: &mut K::Acc, _: Place<'_>) {
        unreachable!("the sink is not in order");
    }

    /// For a sink that is [`IN_ORDER`](Self::IN_ORDER): all items before those of `acc` have been used.
    fn catch_up(&self, _acc: &mut Self::Acc) {}

    /// Which items `acc` has made needless, if any. Those that follow it always are.
    fn stop(&self, _acc: &Self::Acc) -> Option<Stop> {
        None
    }

    /// Notes that the calling thread begins or ends its part in the stream.
    fn attend(&self, _: Attendance) {}
}

/// The items of a [`Sink`] that stands in front of the sink `$K`, at `self.$field`.
macro_rules! in_front_of {
    ($K:ident at $field:tt) => {
        const ORDER: $crate::driver::Order = $K::ORDER;
        const SCRATCH: bool = $K::SCRATCH;
        const GATED: bool = $K::GATED;
        $crate::driver::checked_as!($K);

        fn attend(&self, attendance: $crate::driver::Attendance) {
            self.$field.attend(attendance);
        }
    };
}

/// The items of a [`Sink`] that uses the accumulator of the sink `$K`, at `self.$field`.
macro_rules! accumulator_of {
    ($K:ident at $field:tt) => {
        type Acc = $K::Acc;
        $crate::driver::in_order_as!($K);

        fn catch_up(&self, acc: &mut $K::Acc) {
            self.$field.catch_up(acc);
        }

        fn merge(&self, left: &mut $K::Acc, right: &mut $K::Acc) {
            self.$field.merge(left, right);
        }

        fn stop(&self, acc: &$K::Acc) -> Option<$crate::driver::Stop> {
            self.$field.stop(acc)
        }
    };
}

/// [`Sink::IN_ORDER`] for a sink that stands in front of the sink `$K`.
macro_rules! in_order_as {
    ($K:ident) => {
        const IN_ORDER: bool = $K::IN_ORDER;

        fn run_pipeline<Src, Front>(source: Src, front: &Front, acc: &mut Front::Acc, at: Place<'_>)
        where
            Src: $crate::Source,
            Front: Sink<Src::Item>,
        {
            $K::run_pipeline(source, front, acc, at);
        }
    };
}

/// [`Sink::checked`] for a sink that stands in front of the sink `$K`.
macro_rules! checked_as {
    ($K:ident) => {
        #[inline(always)]
        fn checked<It: Iterator>(items: It, at: Place<'_>) -> impl Iterator<Item = It::Item> {
            $K::checked(items, at)
        }
    };
}

pub(crate) use {accumulator_of, checked_as, in_front_of, in_order_as};

/// Feeds `sink`, and tells the other threads if that has settled the result.
#[inline]
pub(crate) fn deliver<T, K: Sink<T>>(
    sink: &K,
    acc: &mut K::Acc,
    items: impl Iterator<Item = T>,
    at: Place<'_>,
) {
    sink.feed(acc, K::checked(items, at), at);
    if let Some(stop) = sink.stop(acc) {
        at.stop(stop);
    }
}

/// The end of a stream that a search wants its match from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    /// Neither: all items are equally urgent.
    Any,
    /// The front.
    First,
    /// The back.
    Last,
}

impl Order {
    pub(crate) const fn is_search(self) -> bool {
        !matches!(self, Order::Any)
    }

    pub(crate) const fn is_backward(self) -> bool {
        matches!(self, Order::Last)
    }
}

/// The items that a result has made needless.
#[derive(Clone, Copy, Debug)]
pub enum Stop {
    /// Those after it: an earlier one could still replace the result.
    Later,
    /// Those before it: a later one could still replace the result.
    Earlier,
    /// All of them.
    All,
}

/// A thread's coming and going. The two nest, and always pair up.
#[derive(Clone, Copy, Debug)]
pub enum Attendance {
    /// It may run blocks from now on.
    Arrive,
    /// It runs no more.
    Leave,
}

/// The time between a thread's arrival at `host` and its leave.
pub(crate) struct Attending<H> {
    host: H,
    attend: fn(&H, Attendance),
}

impl<H> Attending<H> {
    #[inline]
    pub(crate) fn new(host: H, attend: fn(&H, Attendance)) -> Self {
        attend(&host, Attendance::Arrive);
        Attending { host, attend }
    }
}

impl<H> Drop for Attending<H> {
    #[inline]
    fn drop(&mut self) {
        (self.attend)(&self.host, Attendance::Leave);
    }
}

/// Runs `work` between an arrival and a leave, even if it unwinds.
pub(crate) fn attending<R>(attend: impl Fn(Attendance), work: impl FnOnce() -> R) -> R {
    let _attending = Attending::new(attend, |attend, now| attend(now));
    work()
}
