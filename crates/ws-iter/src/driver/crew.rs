//! How a stream with scratch state is shared out.
//!
//! A thief returns to the pool when its piece is done, and may come back for another. State that is
//! not `Send` would have to be dropped and made again in between. Here a thread joins a crew instead,
//! and leaves only when no piece is left. What a member has yet to run lies in its *share*, from which
//! the others cut their next piece. Shares only shrink, so a thread that has left finds nothing later.

use std::sync::Arc;

use ws_sync::Mutex;

use super::branch::fresh;
use super::erased::join;
use super::forecast::in_block;
use super::{Driver, Pace, Piece, Sink, Stretch};
use crate::Source;
use crate::lock::lock_patiently;

/// More accumulators than this are merged in parallel.
const SEQUENTIAL_MERGES: usize = 8;

type Share<S> = Arc<Mutex<Option<Piece<S>>>>;

/// A block to run, and the share that goes on from it.
type Claim<S> = (Piece<S>, Share<S>);

struct Crew<'a, S: Source, K: Sink<S::Item>> {
    driver: &'a Driver<'a, S, K>,
    /// Each share under its length when it was last seen, the longest last. Locked once per theft,
    /// and before any share.
    shares: Mutex<Vec<(usize, Share<S>)>>,
    finished: Mutex<Vec<Box<Stretch<K::Acc>>>>,
}

pub(super) fn run<S, K>(driver: &Driver<'_, S, K>, piece: Piece<S>, stretch: &mut Stretch<K::Acc>)
where
    S: Source,
    K: Sink<S::Item>,
{
    let crew = Crew { driver, shares: Mutex::default(), finished: Mutex::default() };
    let pace = driver.cutter.new_pace();
    let first = crew.publish(piece, pace.block(), &mut crew.shares.lock());
    crew.serve(first, pace);
    let mut stretches = std::mem::take(&mut *crew.finished.lock());
    stretches.sort_unstable_by_key(|stretch| stretch.grains.start);
    if K::ORDER.is_backward() {
        stretches.reverse();
    }
    crew.merge_into(stretch, &mut stretches);
}

impl<S: Source, K: Sink<S::Item>> Crew<'_, S, K> {
    /// Works as a member, with two places on offer, so that the crew grows as a tree. It has no fixed
    /// size, since spares stand in for members that block.
    fn serve(&self, claim: Claim<S>, pace: Pace) {
        let recruit = |is_stolen: bool| {
            if is_stolen {
                self.driver.cutter.whole.stop_on_unwind(|| {
                    let pace = self.driver.cutter.new_pace();
                    if let Some(claim) = self.steal(pace.block()) {
                        self.serve(claim, pace);
                    }
                });
            }
        };
        let work = || self.driver.cutter.whole.stop_on_unwind(|| self.stay(claim, pace));
        join(|| join(work, recruit), recruit);
    }

    fn stay(&self, (first, share): Claim<S>, mut pace: Pace) {
        self.driver.attend(first, &mut |first| {
            let mut claim = (first, Arc::clone(&share));
            let mut stretches = Vec::new();
            loop {
                stretches.push(self.work_off(claim, &mut pace));
                // What this thread's items cost says little of another's.
                pace = self.driver.cutter.new_pace();
                let Some(next) = self.steal(pace.block()) else { break };
                claim = next;
            }
            self.finished.lock().append(&mut stretches);
        });
    }

    fn work_off(&self, (first, share): Claim<S>, pace: &mut Pace) -> Box<Stretch<K::Acc>> {
        let (mut next, mut stretch) = (Some(first), fresh());
        while let Some(block) = next.filter(|block| !self.driver.place(block).is_skipped()) {
            let len = block.len;
            in_block(len > 1, |quick| self.driver.feed(block, &mut stretch, quick));
            pace.record(len);
            let mut rest = lock_patiently(&share);
            next = rest.take().map(|piece| self.take_block(piece, pace.block(), &mut rest));
        }
        let unwanted = lock_patiently(&share).take();
        drop(unwanted);
        stretch
    }

    /// Returns the next block of `piece`, and leaves what follows in `rest`.
    fn take_block(
        &self,
        mut piece: Piece<S>,
        block: usize,
        rest: &mut Option<Piece<S>>,
    ) -> Piece<S> {
        *rest = self.driver.keep(&mut piece, block);
        piece
    }

    /// Makes a share of all but the first block of `piece`.
    fn publish(&self, piece: Piece<S>, block: usize, to: &mut Vec<(usize, Share<S>)>) -> Claim<S> {
        let mut rest = None;
        let first = self.take_block(piece, block, &mut rest);
        let len = rest.as_ref().map_or(0, |rest| rest.len);
        let share = Arc::new(Mutex::new(rest));
        file(to, len, &share);
        (first, share)
    }

    /// Cuts a piece from about the longest share, unless all are empty.
    fn steal(&self, block: usize) -> Option<Claim<S>> {
        let mut shares = lock_patiently(&self.shares);
        loop {
            let (last_seen, share) = shares.pop()?;
            let mut slot = lock_patiently(&share);
            let Some(piece) = slot.as_mut().filter(|piece| !self.driver.place(piece).is_skipped())
            else {
                continue;
            };
            if piece.len < last_seen / 2 {
                file(&mut shares, piece.len, &share);
                continue;
            }
            let kept = match K::ORDER.is_search() {
                true => self.driver.cutter.step(piece.grains(), block),
                false => piece.len / 2,
            };
            let taken = if kept == 0 { slot.take()? } else { self.driver.keep(piece, kept)? };
            file(&mut shares, kept, &share);
            drop(slot);
            return Some(self.publish(taken, block, &mut shares));
        }
    }

    fn merge_into(&self, first: &mut Stretch<K::Acc>, others: &mut [Box<Stretch<K::Acc>>]) {
        if others.len() <= SEQUENTIAL_MERGES {
            return others.iter_mut().for_each(|next| self.driver.append(first, next));
        }
        let (left, right) = others.split_at_mut(others.len() / 2);
        let (middle, right) = right.split_first_mut().expect("both halves have stretches");
        join(|| self.merge_into(first, left), |_| self.merge_into(middle, right));
        self.driver.append(first, middle);
    }
}

fn file<S>(shares: &mut Vec<(usize, Share<S>)>, len: usize, share: &Share<S>) {
    if len > 0 {
        shares.insert(shares.partition_point(|other| other.0 < len), (len, Arc::clone(share)));
    }
}
