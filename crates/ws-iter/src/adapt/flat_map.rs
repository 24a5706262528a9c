//! A stream of streams, parallel at both levels.

use crate::driver::{Grouping, Place, Plan, Sink, accumulator_of, in_front_of};
use crate::plumbing::drive_unindexed;
use crate::sealed::Key;
use crate::{IntoParallelIterator, ParallelIterator};

/// The stream of `flat_map`.
#[derive(Clone)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct FlatMap<I, F> {
    pub(crate) base: I,
    pub(crate) f: F,
}

impl<I: std::fmt::Debug, F> std::fmt::Debug for FlatMap<I, F> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FlatMap").field("base", &self.base).finish_non_exhaustive()
    }
}

impl<I: ParallelIterator, F, Inner: IntoParallelIterator> ParallelIterator for FlatMap<I, F>
where
    F: Fn(I::Item) -> Inner + Sync + Send,
{
    type Item = Inner::Item;
    const PLAN: Plan = plan_of::<I, Inner>();
    const MAY_KNOW_LEN: bool = false;
    drive_unindexed!();

    fn drive_sink<K: Sink<Inner::Item>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        self.base.drive_sink(&Flattening { f: &self.f, sink }, acc, at);
    }
}

/// The stream of `flatten`.
#[derive(Clone, Debug)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct Flatten<I>(pub(crate) I);

impl<I: ParallelIterator<Item: IntoParallelIterator>> ParallelIterator for Flatten<I> {
    type Item = <I::Item as IntoParallelIterator>::Item;
    const PLAN: Plan = plan_of::<I, I::Item>();
    const MAY_KNOW_LEN: bool = false;
    drive_unindexed!();

    fn drive_sink<K: Sink<Self::Item>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        self.0.flat_map(std::convert::identity).drive_sink(sink, acc, at);
    }
}

/// A deterministic inner stream makes the outer one so too, since they share their accumulators.
const fn plan_of<Outer: ParallelIterator, Inner: IntoParallelIterator>() -> Plan {
    Outer::PLAN.and(Plan { until_cancelled: false, ..Inner::Iter::PLAN })
}

/// Makes a stream of each item, and drives that into the sink behind it.
struct Flattening<'a, F, K> {
    f: &'a F,
    sink: &'a K,
}

impl<T, Inner, F, K> Sink<T> for Flattening<'_, F, K>
where
    Inner: IntoParallelIterator,
    F: Fn(T) -> Inner + Sync,
    K: Sink<Inner::Item>,
{
    accumulator_of!(K at sink);
    in_front_of!(K at sink);

    #[inline(always)]
    fn grouping() -> Grouping {
        if Inner::streams_at_most_one(Key) { K::grouping() } else { K::grouping().expanded() }
    }

    #[inline]
    fn feed(&self, acc: &mut K::Acc, items: impl Iterator<Item = T>, at: Place<'_>) {
        if Inner::streams_at_most_one(Key) {
            return self.sink.feed(acc, items.filter_map(only_item_of(self.f)), at);
        }
        for item in items {
            let (stream, run) = ((self.f)(item).into_par_iter(), at.nested(Inner::Iter::PLAN));
            stream.drive_sink(self.sink, acc, run.whole().with_quick(at.quick));
            if at.is_skipped() || self.sink.stop(acc).is_some() {
                break;
            }
        }
    }
}

#[inline]
fn only_item_of<T, I: IntoParallelIterator>(f: &impl Fn(T) -> I) -> impl Fn(T) -> Option<I::Item> {
    move |item| I::only_streamed_item(f(item), Key)
}
