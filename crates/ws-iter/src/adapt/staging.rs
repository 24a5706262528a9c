//! A one-to-one stage in front of another crate's consumer, which may count on the items' positions.

use std::iter;

use super::stage::Stage;
use crate::driver::{Attending, Place};
use crate::plumbing::{Consumer, Folder, UnindexedConsumer};

/// A stage, and whatever takes its items.
pub(super) struct Staging<'a, S, N> {
    pub(super) stage: &'a S,
    pub(super) at: &'a Place<'a>,
    pub(super) then: N,
}

impl<'a, T, S: Stage<T>, C: Consumer<S::Out>> Consumer<T> for Staging<'a, S, C> {
    type Folder = StagedFolder<'a, S, C::Folder>;
    type Reducer = C::Reducer;
    type Result = C::Result;

    fn split_at(self, index: usize) -> (Self, Self, C::Reducer) {
        let Staging { stage, at, then } = self;
        let (left, right, reducer) = then.split_at(index);
        (Staging { stage, at, then: left }, Staging { stage, at, then: right }, reducer)
    }

    fn into_folder(self) -> Self::Folder {
        let Staging { stage, at, then } = self;
        let attend = || Attending::new(stage, |stage, now| stage.attend(now));
        let _attending = S::EFFECTS.has_scratch().then(attend);
        StagedFolder { stage, at, folder: then.into_folder(), _attending }
    }

    fn full(&self) -> bool {
        self.then.full()
    }
}

impl<T, S: Stage<T>, C: UnindexedConsumer<S::Out>> UnindexedConsumer<T> for Staging<'_, S, C> {
    fn split_off_left(&self) -> Self {
        Staging { then: self.then.split_off_left(), ..*self }
    }

    fn to_reducer(&self) -> C::Reducer {
        self.then.to_reducer()
    }
}

pub(super) struct StagedFolder<'a, S, F> {
    stage: &'a S,
    at: &'a Place<'a>,
    folder: F,
    _attending: Option<Attending<&'a S>>,
}

impl<T, S: Stage<T>, F: Folder<S::Out>> Folder<T> for StagedFolder<'_, S, F> {
    type Result = F::Result;

    #[inline]
    fn consume(self, item: T) -> Self {
        self.consume_iter(iter::once(item))
    }

    #[inline]
    fn consume_iter<I: IntoIterator<Item = T>>(mut self, items: I) -> Self {
        self.folder = self.folder.consume_iter(self.stage.apply(items.into_iter(), *self.at));
        self
    }

    fn complete(self) -> F::Result {
        self.folder.complete()
    }

    fn full(&self) -> bool {
        self.folder.full()
    }
}
