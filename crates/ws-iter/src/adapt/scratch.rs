//! The adapters that lend scratch state to a closure.

use std::fmt;

use super::Staged;
use super::shelves::{Loan, Shelves};
use super::stage::{OneToOne, Stage};
use crate::driver::{Attendance, Place, Plan, Sink};
use crate::init::Init;
use crate::plumbing::{UnindexedConsumer, drive_unindexed, indexed_plumbing};
use crate::sealed::Key;
use crate::source::{Effects, SourceCallback};
use crate::{IndexedParallelIterator, ParallelIterator};

/// The stream of `map_init`. Unlike its stage, its type does not name the state's.
#[derive(Clone)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct MapInit<I, INIT, F> {
    pub(crate) base: I,
    pub(crate) init: INIT,
    pub(crate) f: F,
}

impl<I: fmt::Debug, INIT, F> fmt::Debug for MapInit<I, INIT, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MapInit").field("base", &self.base).finish_non_exhaustive()
    }
}

impl<I, INIT: Init, F> MapInit<I, INIT, F> {
    fn staged(self) -> Staged<I, Scratch<INIT, INIT::Value, F>> {
        Staged { base: self.base, stage: Scratch::new(self.init, self.f) }
    }
}

impl<I: ParallelIterator, INIT: Init, F, R: Send> ParallelIterator for MapInit<I, INIT, F>
where
    F: Fn(&mut INIT::Value, I::Item) -> R + Send + Sync,
{
    type Item = R;
    const PLAN: Plan = I::PLAN;
    const MAY_KNOW_LEN: bool = I::MAY_KNOW_LEN;
    drive_unindexed!();

    fn drive_sink<K: Sink<R>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        self.staged().drive_sink(sink, acc, at);
    }

    fn drive_by_position<C: UnindexedConsumer<R>>(self, consumer: C, _: Key) -> C::Result {
        self.staged().drive_by_position(consumer, Key)
    }

    fn opt_len(&self) -> Option<usize> {
        self.base.opt_len()
    }
}

#[diagnostic::do_not_recommend]
impl<I: IndexedParallelIterator, INIT: Init, F, R: Send> IndexedParallelIterator
    for MapInit<I, INIT, F>
where
    F: Fn(&mut INIT::Value, I::Item) -> R + Send + Sync,
{
    indexed_plumbing!();

    fn checked_len(&self, _: Key) -> Option<usize> {
        self.base.checked_len(Key)
    }

    fn with_source<CB: SourceCallback<R>>(self, at: &Place<'_>, then: CB) -> CB::Output {
        self.staged().with_source(at, then)
    }
}

/// The stage of `map_init` and `map_with`.
pub struct Scratch<INIT, T, F> {
    init: INIT,
    f: F,
    states: Shelves<T>,
}

opaque_debug!(Scratch<INIT, T, F>);

impl<INIT, T, F> Scratch<INIT, T, F> {
    pub(crate) fn new(init: INIT, f: F) -> Self {
        Scratch { init, f, states: Shelves::default() }
    }
}

impl<INIT: Clone, T, F: Clone> Clone for Scratch<INIT, T, F> {
    fn clone(&self) -> Self {
        Scratch::new(self.init.clone(), self.f.clone())
    }
}

impl<In, T, R: Send, INIT, F> Stage<In> for Scratch<INIT, T, F>
where
    INIT: Init<Value = T>,
    F: Fn(&mut T, In) -> R + Send + Sync,
{
    type Out = R;
    const ONE_TO_ONE: bool = true;
    const EFFECTS: Effects = Effects::CLOSURES.and(Effects::SCRATCH);

    #[inline]
    fn apply(&self, items: impl Iterator<Item = In>, _: Place<'_>) -> impl Iterator<Item = R> {
        Lending { items, stage: self, loan: self.states.loan() }
    }

    fn attend(&self, attendance: Attendance) {
        self.states.attend(attendance);
    }
}

impl<INIT, T, F> OneToOne for Scratch<INIT, T, F> {}

struct Lending<'a, I, INIT, T, F> {
    items: I,
    stage: &'a Scratch<INIT, T, F>,
    loan: Loan<'a, T>,
}

impl<I: Iterator, INIT: Init<Value = T>, T, R, F> Iterator for Lending<'_, I, INIT, T, F>
where
    F: Fn(&mut T, I::Item) -> R,
{
    type Item = R;

    #[inline]
    fn next(&mut self) -> Option<R> {
        let item = self.items.next()?;
        Some((self.stage.f)(self.loan.state(making(&self.stage.init)), item))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.items.size_hint()
    }

    /// After the first item, the loop need not ask whether it has the state.
    #[inline]
    fn fold<A, G: FnMut(A, R) -> A>(mut self, acc: A, mut step: G) -> A {
        let Some(first) = self.next() else { return acc };
        let (acc, state) = (step(acc, first), self.loan.state(making(&self.stage.init)));
        self.items.map(lending(state, &self.stage.f)).fold(acc, step)
    }
}

#[inline]
fn lending<T, In, R>(state: &mut T, f: &impl Fn(&mut T, In) -> R) -> impl FnMut(In) -> R {
    move |item| f(state, item)
}

#[inline]
fn making<INIT: Init>(init: &INIT) -> impl FnOnce() -> INIT::Value {
    move || init.make()
}
