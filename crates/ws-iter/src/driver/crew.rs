//! How a stream with scratch state is shared out.
//!
//! A thief returns to the pool when its piece is done, and may come back for another. State that is
//! not `Send` would have to be dropped and made again in between. Here a thread joins a crew instead,
//! and leaves only when no piece is left. What a member has yet to run lies in its *share*, from which
//! the others cut their next piece. Shares only shrink, so a thread that has left finds nothing later.

use std::sync::Arc;

use ws_sync::Mutex;

use super::branch::{fresh, merge};
use super::erased::join;
use super::{Driver, Pace, Piece, Sink};
use crate::Source;
use crate::lock::lock_patiently;

/// More accumulators than this are merged in parallel.
const SEQUENTIAL_MERGES: usize = 8;

type Share<S> = Arc<Mutex<Option<Piece<S>>>>;

/// A block to run, and the share that goes on from it.
type Claim<S> = (Piece<S>, Share<S>);

/// An accumulator, and a position among its items.
type Stretch<A> = (usize, Box<A>);

struct Crew<'a, S: Source, K: Sink<S::Item>> {
    driver: &'a Driver<'a, S, K>,
    /// Each share under its length when it was last seen, the longest last. Locked once per theft,
    /// and before any share.
    shares: Mutex<Vec<(usize, Share<S>)>>,
    finished: Mutex<Vec<Stretch<K::Acc>>>,
}

pub(super) fn run<S, K>(driver: &Driver<'_, S, K>, piece: Piece<S>, acc: &mut K::Acc)
where
    S: Source,
    K: Sink<S::Item>,
{
    let crew = Crew { driver, shares: Mutex::default(), finished: Mutex::default() };
    let pace = driver.new_pace();
    let first = crew.publish(piece, pace.block(), &mut crew.shares.lock());
    crew.serve(first, pace);
    let mut stretches = std::mem::take(&mut *crew.finished.lock());
    stretches.sort_unstable_by_key(|stretch| stretch.0);
    if K::ORDER.is_backward() {
        let mut earlier = fresh();
        crew.merge_into(&mut earlier, &mut stretches);
        merge(driver.sink, acc, &mut earlier, true);
    } else {
        crew.merge_into(acc, &mut stretches);
    }
}

impl<S: Source, K: Sink<S::Item>> Crew<'_, S, K> {
    /// Works as a member, with two places on offer, so that the crew grows as a tree. It has no fixed
    /// size, since spares stand in for members that block.
    fn serve(&self, claim: Claim<S>, pace: Pace) {
        let recruit = |is_stolen: bool| {
            if is_stolen {
                self.driver.cutter.whole.stop_on_unwind(|| {
                    let pace = self.driver.new_pace();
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
        self.driver.attend(first, |first| {
            let mut claim = (first, share);
            let mut stretches = Vec::new();
            loop {
                self.work_off(claim, &mut pace, &mut stretches);
                // What this thread's items cost says little of another's.
                pace = self.driver.new_pace();
                let Some(next) = self.steal(pace.block()) else { break };
                claim = next;
            }
            self.finished.lock().append(&mut stretches);
        });
    }

    fn work_off(&self, (first, share): Claim<S>, pace: &mut Pace, out: &mut Vec<Stretch<K::Acc>>) {
        let (mut next, known) = (Some(first), out.len());
        while let Some(block) = next.filter(|block| !self.driver.place(block).is_skipped()) {
            if out.len() == known || self.driver.cutter.whole.plan().deterministic {
                out.push((block.start, fresh()));
            }
            let (_, acc) = out.last_mut().expect("a stretch is open");
            self.driver.paced(block, acc, pace);
            let mut rest = lock_patiently(&share);
            next = rest.take().map(|piece| self.take_block(piece, pace.block(), &mut rest));
        }
        let unwanted = lock_patiently(&share).take();
        drop(unwanted);
    }

    /// Returns the next block of `piece`, and leaves what follows in `rest`.
    fn take_block(
        &self,
        mut piece: Piece<S>,
        block: usize,
        rest: &mut Option<Piece<S>>,
    ) -> Piece<S> {
        if !self.driver.cutter.is_one_block(piece.len, block) {
            let len = block.min(piece.len - self.driver.cutter.whole.plan().min_len);
            *rest = Some(Driver::<S, K>::keep(&mut piece, len));
        }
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
            let kept = self.left_to_owner(piece, block);
            let taken = if kept == 0 { slot.take()? } else { Driver::<S, K>::keep(piece, kept) };
            file(&mut shares, kept, &share);
            drop(slot);
            return Some(self.publish(taken, block, &mut shares));
        }
    }

    fn left_to_owner(&self, piece: &Piece<S>, block: usize) -> usize {
        let (half, plan) = (piece.len / 2, self.driver.cutter.whole.plan());
        match half {
            // Whole blocks, and never one of the last two, whose lengths depend on each other.
            _ if plan.deterministic && half / 2 < block => 0,
            _ if plan.deterministic => half - half % block,
            _ if half < plan.min_len => 0,
            _ if K::ORDER.is_search() => self.driver.cutter.step(piece.positions(), block),
            _ => half,
        }
    }

    fn merge_into(&self, acc: &mut K::Acc, stretches: &mut [Stretch<K::Acc>]) {
        let sink = self.driver.sink;
        if stretches.len() <= SEQUENTIAL_MERGES {
            return stretches.iter_mut().for_each(|(_, next)| merge(sink, acc, next, false));
        }
        let (left, right) = stretches.split_at_mut(stretches.len() / 2);
        let ((_, middle), right) = right.split_first_mut().expect("both halves have stretches");
        join(|| self.merge_into(acc, left), |_| self.merge_into(middle, right));
        merge(sink, acc, middle, false);
    }
}

fn file<S>(shares: &mut Vec<(usize, Share<S>)>, len: usize, share: &Share<S>) {
    if len > 0 {
        shares.insert(shares.partition_point(|other| other.0 < len), (len, Arc::clone(share)));
    }
}
