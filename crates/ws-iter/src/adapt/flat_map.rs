//! A stream of streams, parallel at both levels.

use crate::driver::{Place, Plan, Sink, accumulator_of, in_front_of};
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
    const MAY_KNOW_LEN: bool = false;

    fn drive<K: Sink<Inner::Item>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        self.base.drive(&Flattening { f: &self.f, sink }, acc, at);
    }

    fn plan(&self, _: Key) -> Plan {
        self.base.plan(Key)
    }
}

/// The stream of `flatten`.
#[derive(Clone, Debug)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct Flatten<I>(pub(crate) I);

impl<I: ParallelIterator<Item: IntoParallelIterator>> ParallelIterator for Flatten<I> {
    type Item = <I::Item as IntoParallelIterator>::Item;
    const MAY_KNOW_LEN: bool = false;

    fn drive<K: Sink<Self::Item>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        self.0.flat_map(std::convert::identity).drive(sink, acc, at);
    }

    fn plan(&self, _: Key) -> Plan {
        self.0.plan(Key)
    }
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

    #[inline]
    fn feed(&self, acc: &mut K::Acc, items: impl Iterator<Item = T>, at: Place<'_>) {
        if Inner::streams_at_most_one(Key) {
            return self.sink.feed(
                acc,
                items.filter_map(|item| Inner::only_streamed_item((self.f)(item), Key)),
                at,
            );
        }
        let mut quick = at.quick;
        for item in items {
            let stream = (self.f)(item).into_par_iter();
            let plan = stream.plan(Key);
            let run = at.nested(plan);
            let whole = run.whole().with_quick(if plan.is_free() { quick } else { 0 });
            stream.drive(self.sink, acc, whole);
            if at.is_skipped() || self.sink.stop(acc).is_some() {
                break;
            }
            // Streams like one that was short are likely to be so too, for the rest of this block.
            if quick > 0 {
                quick = quick.max(run.short_len() + run.short_len() / 2);
            }
        }
    }
}
