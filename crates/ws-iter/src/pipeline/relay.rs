//! Threads that take batches from the front of one source, and merge their results in that order.
//!
//! Each batch has a *ticket*. The batch that is due runs on the stream's own accumulator. Any other gets a fresh
//! one and leaves it behind, for whoever finishes the batch before it. So no thread waits until it is due, and one that
//! finds nothing to do leaves. The threads that have come and not left are the *members*.
//!
//! The source may wait for input at any call. So a reader puts each piece on a *tray* at once, and reads another
//! only while some other thread is a member. That one is at work on earlier items, or else comes for the tray before
//! it leaves.

use std::collections::VecDeque;
use std::mem;

use ws_sync::clock;

use super::ticket::{Sequencer, Ticket};
// The model has a lock of its own.
use super::{Mutex, MutexGuard};
use crate::reading::{Fused, LONGEST_BATCH, next_batch, spin_for};

/// This bounds the memory, and so lets a slow step hold the readers back.
const BATCHES_PER_THREAD: usize = 4;

/// Where the items come from.
pub(crate) trait Input: Send {
    /// One item or more.
    type Piece: Send;

    /// Whether a piece is a single item, for which the source may wait.
    const MAY_WAIT: bool;

    /// The next piece and its length, which is at least 1.
    fn read(&mut self, wanted: usize) -> Option<(Self::Piece, usize)>;
}

/// Reads pieces as they are asked for, until `len` has reached `wanted`.
#[inline]
pub(super) fn read_batch<I: Input>(
    input: &mut Fused<I>,
    wanted: usize,
    len: &mut usize,
) -> impl Iterator<Item = I::Piece> {
    std::iter::from_fn(move || {
        let (piece, count) = (*len < wanted).then(|| input.read(|it| it.read(wanted - *len)))??;
        *len += count;
        Some(piece)
    })
}

/// What becomes of the pieces.
pub(super) trait Steps<P>: Sync {
    type Acc: Default + Send;

    /// Whether any more items are wanted.
    fn goes_on(&self) -> bool;

    fn run(&self, pieces: impl Iterator<Item = P>, acc: &mut Self::Acc, ticket: Ticket<'_>);

    fn merge(&self, left: &mut Self::Acc, right: &mut Self::Acc);
}

pub(super) struct Relay<'a, I: Input, A> {
    /// Locked before `state`.
    source: Mutex<Fused<I>>,
    state: Mutex<State<'a, I::Piece, A>>,
    pub(super) sequencer: Sequencer,
    threads: usize,
}

struct State<'a, P, A> {
    /// Pieces that have been read, and have no ticket yet.
    tray: Vec<P>,
    tray_len: usize,
    /// The ticket that is due, or would be but for a panic.
    current: u64,
    /// For each ticket from that one on, its result if that is finished and not yet due.
    results: VecDeque<Option<Box<A>>>,
    /// `None` while the batch that is due has it.
    acc: Option<&'a mut A>,
    members: usize,
    /// Threads that have been asked for, and have yet to come.
    invited: usize,
    batch: usize,
}

/// The right to run a batch, with the stream's accumulator if that batch is due.
struct Claim<'a, A>(u64, Option<&'a mut A>);

impl<'a, I: Input, A: Default + Send> Relay<'a, I, A> {
    /// The caller counts as invited.
    pub(super) fn new(source: Fused<I>, acc: &'a mut A, threads: usize, batch: usize) -> Self {
        let (tray, results) = Default::default();
        let state = State {
            tray,
            tray_len: 0,
            current: 0,
            results,
            acc: Some(acc),
            members: 0,
            invited: 1,
            batch,
        };
        Relay {
            source: Mutex::new(source),
            state: Mutex::new(state),
            sequencer: Sequencer::new(),
            threads,
        }
    }

    /// Works as a member for as long as that helps. `invite` must have some thread call this again.
    pub(super) fn serve(&self, steps: &impl Steps<I::Piece, Acc = A>, invite: &dyn Fn()) {
        {
            let mut state = self.state.lock();
            (state.invited, state.members) = (state.invited - 1, state.members + 1);
        }
        let mut pieces = Vec::new();
        while self.run_batch(steps, invite, &mut pieces) {}
    }

    /// Returns false once the thread has left.
    fn run_batch(
        &self,
        steps: &impl Steps<I::Piece, Acc = A>,
        invite: &dyn Fn(),
        pieces: &mut Vec<I::Piece>,
    ) -> bool {
        let mut source = self.source.try_lock().or_else(|| spin_for(|| self.source.try_lock()));
        let (started, goes_on) = (clock::nanos(), steps.goes_on());
        let mut state = self.state.lock();
        // Whoever stays behind in each of these cases is a member, and will come here again.
        let is_one_too_many = state.members > 1 && state.batch >= LONGEST_BATCH;
        let is_full = state.results.len() >= BATCHES_PER_THREAD * self.threads;
        let reader =
            source.as_mut().filter(|it| !it.has_ended() && goes_on && !is_one_too_many && !is_full);
        if let Some(reader) = reader {
            if I::MAY_WAIT && state.members == 1 && state.batch > 1 {
                // Nobody could take from the tray, so each item is used before the next is read.
                let (claim, wanted, mut len) = (Self::claim(&mut state), state.batch, 0);
                self.unlock_and_invite(state, invite);
                let own = self.run(steps, claim, read_batch(reader, wanted, &mut len));
                drop(source);
                self.finish(steps, own, (started, len));
                return true;
            }
            state = self.fill_tray(reader, state);
        } else if state.tray.is_empty() {
            // The reader may have gone while this thread held no lock.
            let stays = source.is_none() && state.members == 1;
            state.members -= usize::from(!stays);
            // Before the state is unlocked, so that only members ever hold the source.
            drop(source);
            return stays;
        }
        if state.tray.is_empty() {
            return true;
        }
        mem::swap(pieces, &mut state.tray);
        let (claim, len) = (Self::claim(&mut state), mem::take(&mut state.tray_len));
        drop(source);
        self.unlock_and_invite(state, invite);
        let own = self.run(steps, claim, pieces.drain(..));
        self.finish(steps, own, (started, len));
        true
    }

    fn fill_tray<'s>(
        &'s self,
        source: &mut Fused<I>,
        mut state: MutexGuard<'s, State<'a, I::Piece, A>>,
    ) -> MutexGuard<'s, State<'a, I::Piece, A>> {
        let mut wanted = state.batch;
        loop {
            drop(state);
            let next = source.read(|input| input.read(wanted));
            state = self.state.lock();
            let Some((piece, len)) = next else { return state };
            state.tray.push(piece);
            state.tray_len += len;
            wanted = wanted.saturating_sub(len);
            if wanted == 0 || state.members == 1 {
                return state;
            }
        }
    }

    fn claim(state: &mut State<'a, I::Piece, A>) -> Claim<'a, A> {
        let earlier = state.results.len();
        state.results.push_back(None);
        Claim(state.current + earlier as u64, state.acc.take_if(|_| earlier == 0))
    }

    fn unlock_and_invite(
        &self,
        mut state: MutexGuard<'_, State<'a, I::Piece, A>>,
        invite: &dyn Fn(),
    ) {
        let has_room = 2 * state.results.len() <= BATCHES_PER_THREAD * self.threads;
        if has_room && state.batch < LONGEST_BATCH && state.members + state.invited < self.threads {
            state.invited += 1;
            drop(state);
            invite();
        }
    }

    /// Gives the claim back, with the fresh accumulator if it had none.
    fn run(
        &self,
        steps: &impl Steps<I::Piece, Acc = A>,
        mut claim: Claim<'a, A>,
        pieces: impl Iterator<Item = I::Piece>,
    ) -> (Claim<'a, A>, Option<Box<A>>) {
        let mut fresh: Option<Box<A>> = None;
        let acc = claim.1.as_deref_mut().unwrap_or_else(|| fresh.insert(Box::default()).as_mut());
        steps.run(pieces, acc, Ticket::new(&self.sequencer, claim.0));
        (claim, fresh)
    }

    /// Leaves the result behind, or merges it and all that have been waiting for it.
    fn finish(
        &self,
        steps: &impl Steps<I::Piece, Acc = A>,
        (Claim(number, acc), mut result): (Claim<'a, A>, Option<Box<A>>),
        (started, len): (u64, usize),
    ) {
        let nanos = clock::nanos().saturating_sub(started);
        let mut state = self.state.lock();
        // A model's search must not depend on the clock.
        if len > 0 && !cfg!(loom) {
            state.batch = next_batch(len, len, nanos);
        }
        let earlier = (number - state.current) as usize;
        if earlier > 0 {
            state.results[earlier] = result;
            return;
        }
        let acc =
            acc.or_else(|| state.acc.take()).expect("it is put back as the next ticket falls due");
        loop {
            if let Some(mut later) = result {
                drop(state);
                steps.merge(acc, &mut later);
                drop(later);
                state = self.state.lock();
            }
            state.results.pop_front();
            state.current += 1;
            self.sequencer.advance();
            result = state.results.front_mut().and_then(Option::take);
            if result.is_none() {
                state.acc = Some(acc);
                return;
            }
        }
    }
}
