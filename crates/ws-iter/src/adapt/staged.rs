//! A stream followed by a [`Stage`].

use super::sieve;
use super::stage::{OneToOne, Stage};
use super::staging::Staging;
use crate::driver::{
    Attendance, Grouping, Limits, Order, Place, Plan, Run, Sink, accumulator_of, attending,
    checked_as,
};
use crate::plumbing::{UnindexedConsumer, drive_unindexed, indexed_plumbing};
use crate::sealed::Key;
use crate::source::{Effects, SourceCallback};
use crate::{IndexedParallelIterator, ParallelIterator, Source};

/// The stream of `map`, `filter` and the other adapters that work item by item.
#[derive(Clone, Debug)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct Staged<I, S> {
    pub(crate) base: I,
    pub(crate) stage: S,
}

impl<I: ParallelIterator, S: Stage<I::Item>> ParallelIterator for Staged<I, S> {
    type Item = S::Out;
    const PLAN: Plan = I::PLAN;
    const MAY_KNOW_LEN: bool = S::ONE_TO_ONE && I::MAY_KNOW_LEN;
    drive_unindexed!();

    #[inline]
    fn drive_sink<K: Sink<S::Out>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        let Staged { base, stage } = self;
        let sink = StagedSink { stage: &stage, sink };
        if const { S::GATED } {
            let gate = at.new_gate(false);
            // Lets a stage that wants no items say so, since none may ever come.
            drop(stage.apply(std::iter::empty(), at.before(&gate)));
            base.drive_sink(&sink, acc, at.before(&gate));
        } else if const { S::EFFECTS.has_scratch() } {
            attending(|attendance| stage.attend(attendance), || base.drive_sink(&sink, acc, at));
        } else {
            base.drive_sink(&sink, acc, at);
        }
    }

    fn drive_by_position<C: UnindexedConsumer<S::Out>>(self, consumer: C, _: Key) -> C::Result {
        let run = Run::new(Plan::ADAPTIVE);
        self.base.drive_unindexed(Staging { stage: &self.stage, at: &run.whole(), then: consumer })
    }

    fn opt_len(&self) -> Option<usize> {
        if S::ONE_TO_ONE { self.base.opt_len() } else { None }
    }
}

#[diagnostic::do_not_recommend]
impl<I, S> IndexedParallelIterator for Staged<I, S>
where
    I: IndexedParallelIterator,
    S: Stage<I::Item> + OneToOne,
{
    indexed_plumbing!();

    fn checked_len(&self, _: Key) -> Option<usize> {
        self.base.checked_len(Key)
    }

    #[inline]
    fn with_source<CB: SourceCallback<S::Out>>(self, at: &Place<'_>, then: CB) -> CB::Output {
        self.base.with_source(at, Staging { stage: &self.stage, at, then })
    }
}

struct StagedSink<'a, S, K> {
    stage: &'a S,
    sink: &'a K,
}

impl<T, S: Stage<T>, K: Sink<S::Out>> Sink<T> for StagedSink<'_, S, K> {
    accumulator_of!(K at sink);
    const ORDER: Order = K::ORDER;
    const SCRATCH: bool = K::SCRATCH || S::EFFECTS.has_scratch();
    const GATHERS: bool = K::GATHERS && !S::GATED;
    const IS_IN_PLACE: bool = K::IS_IN_PLACE;
    const GATED: bool = K::GATED || S::GATED;
    checked_as!(K);

    #[inline(always)]
    fn grouping() -> Grouping {
        if S::EXPANDS { K::grouping().expanded() } else { K::grouping() }
    }

    #[inline]
    fn feed(&self, acc: &mut K::Acc, items: impl Iterator<Item = T>, at: Place<'_>) {
        if const { S::SIFTS && K::GATHERS && sieve::suits::<S::Out>() } {
            sieve::sift(items.map(sifting(self.stage)), &mut gathering(self.sink, acc, at));
        } else if !(S::GATED && at.is_gate_closed()) {
            let onward = if S::GATED { at.past_gate() } else { at };
            self.sink.feed(acc, S::checked::<K>(self.stage.apply(items, at), onward), onward);
        }
    }

    fn attend(&self, attendance: Attendance) {
        self.stage.attend(attendance);
        self.sink.attend(attendance);
    }
}

fn sifting<T, S: Stage<T>>(stage: &S) -> impl Fn(T) -> Option<S::Out> {
    move |item| stage.sift(item)
}

fn gathering<T, K: Sink<T>>(
    sink: &K,
    acc: &mut K::Acc,
    at: Place<'_>,
) -> impl FnMut(sieve::Batch<'_, T>) {
    move |batch| sink.feed(acc, batch.into_items(), at)
}

impl<T, S: Stage<T>, CB: SourceCallback<S::Out>> SourceCallback<T> for Staging<'_, S, CB> {
    type Output = CB::Output;

    #[inline]
    fn call<B: Source<Item = T>>(self, source: B) -> CB::Output {
        self.then.call(StagedSource { source, stage: self.stage, at: self.at })
    }
}

struct StagedSource<'a, B, S> {
    source: B,
    stage: &'a S,
    at: &'a Place<'a>,
}

impl<B: Source, S: Stage<B::Item>> Source for StagedSource<'_, B, S> {
    type Item = S::Out;
    const EFFECTS: Effects = B::EFFECTS.and(S::EFFECTS);

    fn len(&self) -> usize {
        self.source.len()
    }

    fn split_off(&mut self, at: usize) -> Self {
        StagedSource { source: self.source.split_off(at), ..*self }
    }

    #[inline]
    fn into_items(self) -> impl Iterator<Item = S::Out> {
        self.stage.apply(self.source.into_items(), *self.at)
    }

    #[inline]
    fn into_reversed(self, _: Key) -> impl Iterator<Item = S::Out> {
        self.stage.apply(self.source.into_reversed(Key), *self.at)
    }

    fn limits(&self, _: Key) -> Limits {
        self.source.limits(Key)
    }

    fn attend(&self, attendance: Attendance, _: Key) {
        self.stage.attend(attendance);
        self.source.attend(attendance, Key);
    }
}
