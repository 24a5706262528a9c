//! The only part of the driver that knows the types of a stream.
//!
//! Everything that decides where to cut works on a [`Work`], and so is compiled once for all streams.

use std::marker::PhantomData;
use std::mem;
use std::ops::Range;

use super::branch::{self, Terms};
use super::{Cutter, Place, Sink, Stretch, Tree, attending, crew, run_block};
use crate::Source;
use crate::sealed::Key;

/// What one thread does with a piece.
pub(super) type Task<'a> = &'a mut (dyn FnMut(&mut dyn Work) + Send);

/// A piece of the source, and the accumulators that it is fed to. It is used up from the end that is to run
/// first.
pub(super) trait Work: Send {
    /// Where the piece lies. Once it is used up, this is empty.
    fn grains(&self) -> Range<usize>;

    /// Runs `len` grains as one block, or all if there are no more, unless they are no longer wanted.
    fn feed(&mut self, len: usize, quick: usize);

    /// Runs `near` on `kept` grains, which are not all, while the others are on offer. A thief runs `stolen`
    /// on those. If none comes, they are what is left of the piece.
    fn offer(&mut self, kept: usize, terms: Terms<'_>, near: Task<'_>, stolen: Task<'_>);

    /// Runs `task` with the calling thread's scratch state, if there is any, kept meanwhile.
    fn attend(&mut self, task: Task<'_>);

    /// For a stream with scratch state: runs the piece on as many threads as will come.
    fn run_in_crew(&mut self);

    /// Drops what is left of the whole source, and merges its accumulators into one.
    fn finish(&mut self);
}

/// A part of the source, and where its grains lie in the whole.
pub(super) struct Piece<S> {
    pub(super) source: S,
    pub(super) start: usize,
    pub(super) len: usize,
}

impl<S> Piece<S> {
    pub(super) fn grains(&self) -> Range<usize> {
        self.start..self.start + self.len
    }
}

/// Every thread reads it for each block, so it shares no cache line with the caller's accumulator.
#[repr(align(64))]
pub(super) struct Driver<'a, S, K> {
    pub(super) sink: &'a K,
    pub(super) cutter: Cutter<'a>,
    pub(super) source: PhantomData<fn(S)>,
}

impl<'a, S: Source, K: Sink<S::Item>> Driver<'a, S, K> {
    const BACKWARD: bool = K::ORDER.is_backward();
    pub(super) const SCRATCH: bool = K::SCRATCH || S::EFFECTS.has_scratch();

    #[inline]
    fn tree(&self) -> Tree<'_, K::Acc> {
        Tree { leaf: self.cutter.layout.leaf, merge: self }
    }

    /// Moves `other` into `stretch`, after which it was due to run.
    pub(super) fn append(&self, stretch: &mut Stretch<K::Acc>, other: &mut Stretch<K::Acc>) {
        if Self::BACKWARD {
            mem::swap(stretch, other);
        }
        stretch.append(other, &self.tree());
    }

    /// Runs `work` on `piece` with the calling thread's scratch state kept meanwhile.
    pub(super) fn attend(&self, mut piece: Piece<S>, work: &mut dyn FnMut(Piece<S>)) {
        let no_items = piece.source.split_off(self.place(&piece).positions().len());
        let attend = |attendance| {
            no_items.attend(attendance, Key);
            self.sink.attend(attendance);
        };
        attending(attend, || work(piece));
    }

    /// Keeps the `len` grains of `piece` that are to run first, and returns the others, if there are any.
    #[inline]
    pub(super) fn keep(&self, piece: &mut Piece<S>, len: usize) -> Option<Piece<S>> {
        let others = piece.len.checked_sub(len).filter(|&others| others > 0)?;
        let back = self.split_off(piece, if Self::BACKWARD { others } else { len });
        Some(if Self::BACKWARD { mem::replace(piece, back) } else { back })
    }

    /// `at` is less than the piece's length.
    #[inline]
    fn split_off(&self, piece: &mut Piece<S>, at: usize) -> Piece<S> {
        let source = piece.source.split_off(at * self.cutter.layout.grain);
        Piece { source, start: piece.start + at, len: mem::replace(&mut piece.len, at) - at }
    }

    #[inline]
    pub(super) fn place(&self, piece: &Piece<S>) -> Place<'a> {
        self.cutter.place(piece.grains())
    }

    /// Runs a block, unless it is no longer wanted.
    #[inline]
    pub(super) fn feed(&self, piece: Piece<S>, stretch: &mut Stretch<K::Acc>, quick: usize) {
        if const { Self::BACKWARD } {
            branch::with_fresh(|earlier| {
                self.feed_leaves(piece, earlier, quick);
                self.append(stretch, earlier);
            });
        } else {
            self.feed_leaves(piece, stretch, quick);
        }
    }

    #[inline]
    fn feed_leaves(&self, mut piece: Piece<S>, stretch: &mut Stretch<K::Acc>, quick: usize) {
        let layout = &self.cutter.layout;
        loop {
            let in_leaf = layout.rest_of_leaf(piece.start);
            let next =
                if in_leaf < piece.len { Some(self.split_off(&mut piece, in_leaf)) } else { None };
            let at = self.place(&piece);
            if at.is_skipped() {
                return;
            }
            stretch.advance(piece.grains(), &self.tree());
            let at = at.with_quick(quick).starting(layout.start_at(stretch.grains.start));
            run_block(piece.source, self.sink, &mut stretch.last, at);
            let Some(next) = next else { return };
            piece = next;
        }
    }
}

impl<S: Source, K: Sink<S::Item>> super::stretch::Merge<K::Acc> for Driver<'_, S, K> {
    fn merge(&self, left: &mut K::Acc, right: &mut K::Acc) {
        self.sink.merge(left, right);
    }
}

pub(super) struct Part<'a, S: Source, K: Sink<S::Item>> {
    pub(super) driver: &'a Driver<'a, S, K>,
    pub(super) piece: Option<Piece<S>>,
    pub(super) stretch: &'a mut Stretch<K::Acc>,
}

impl<S: Source, K: Sink<S::Item>> Work for Part<'_, S, K> {
    fn grains(&self) -> Range<usize> {
        if let Some(piece) = &self.piece { piece.grains() } else { 0..0 }
    }

    fn feed(&mut self, len: usize, quick: usize) {
        if let Some(mut block) = self.piece.take() {
            self.piece = self.driver.keep(&mut block, len);
            self.driver.feed(block, self.stretch, quick);
        }
    }

    fn offer(&mut self, kept: usize, terms: Terms<'_>, near: Task<'_>, stolen: Task<'_>) {
        let (driver, mut piece) = (self.driver, self.piece.take());
        let Some(near_piece) = &mut piece else { return };
        let far = driver.keep(near_piece, kept);
        let near = |stretch: &mut _| near(&mut Part { driver, piece, stretch });
        let stolen = |piece, stretch: &mut _| {
            stolen(&mut Part { driver, piece, stretch });
            // Otherwise the last and largest merges would be left to whoever waits for this piece.
            stretch.carry(&driver.tree());
        };
        let append = |stretch: &mut _, other: &mut _| driver.append(stretch, other);
        let to = (&mut *self.stretch, append, &driver.cutter.whole);
        self.piece = branch::offer(to, terms, near, far, stolen).flatten();
    }

    fn attend(&mut self, task: Task<'_>) {
        if const { !Driver::<S, K>::SCRATCH } {
            task(self);
        } else if let Some(piece) = self.piece.take() {
            let (driver, stretch) = (self.driver, &mut *self.stretch);
            driver.attend(piece, &mut |it| task(&mut Part { driver, piece: Some(it), stretch }));
        }
    }

    fn run_in_crew(&mut self) {
        if const { Driver::<S, K>::SCRATCH }
            && let Some(piece) = self.piece.take()
        {
            crew::run(self.driver, piece, self.stretch);
        }
    }

    fn finish(&mut self) {
        self.piece = None;
        self.stretch.finish(&self.driver.tree());
    }
}
