//! Threads that take batches from the front of one source, and merge their results in that order.
//!
//! Each batch has a *ticket*. The batch whose turn it is runs on the stream's own accumulator. Any other gets a fresh
//! one and leaves it behind, for whoever finishes the batch before it. So no thread waits for its turn, and one that
//! finds nothing to do leaves.
//!
//! The source may wait for input at any call. So a reader puts each piece on a *tray* at once, and reads another
//! only while some other thread is a member. That one is at work on earlier items, or else comes for the tray before
//! it leaves.

use std::collections::VecDeque;
use std::mem;

use ws_sync::{back_off, clock};

use super::turn::{Line, Turn};
// The model has a lock of its own.
use super::{Mutex, MutexGuard};

/// How often a thread tries for the source before it leaves: for about 50 µs.
const PATIENCE: u32 = if cfg!(loom) { 1 } else { 28 };
/// What reading a batch and using it should take.
pub(super) const BATCH_NANOS: u64 = 32_000;
/// Items of which so many fit in that time cost less than sharing them would.
const LONGEST_BATCH: usize = 256;
/// This bounds the memory, and so lets a slow step hold the readers back.
const BATCHES_PER_THREAD: usize = 4;

/// Where the items come from.
pub(crate) trait Intake: Send {
    /// One item or more.
    type Piece: Send;

    /// Whether a piece is a single item, for which the source may wait.
    const MAY_WAIT: bool;

    /// The next piece and its length, which is at least 1.
    fn read(&mut self, wanted: usize) -> Option<(Self::Piece, usize)>;
}

/// What becomes of them.
pub(super) trait Steps<P>: Sync {
    type Acc: Default + Send;

    /// Whether any more items are wanted.
    fn goes_on(&self) -> bool;

    fn run(&self, pieces: impl Iterator<Item = P>, acc: &mut Self::Acc, turn: Turn<'_>);

    fn merge(&self, left: &mut Self::Acc, right: &mut Self::Acc);
}

pub(super) struct Relay<'a, I: Intake, A> {
    /// Locked before `state`.
    source: Mutex<Source<I>>,
    state: Mutex<State<'a, I::Piece, A>>,
    pub(super) line: Line,
    threads: usize,
}

struct State<'a, P, A> {
    /// Pieces that have been read, and have no ticket yet.
    tray: Vec<P>,
    tray_len: usize,
    /// The ticket whose turn it is, or would be but for a panic.
    current: u64,
    /// For each ticket from that one on, its result if that is waiting for its turn.
    results: VecDeque<Option<Box<A>>>,
    /// `None` while the thread whose turn it is has it.
    acc: Option<&'a mut A>,
    members: usize,
    /// Threads that have been asked for, and have yet to come.
    invited: usize,
    batch: usize,
}

/// The right to run a batch, with the stream's accumulator if it is that batch's turn.
struct Ticket<'a, A>(u64, Option<&'a mut A>);

impl<'a, I: Intake, A: Default + Send> Relay<'a, I, A> {
    /// The caller counts as invited.
    pub(super) fn new(source: I, acc: &'a mut A, threads: usize, batch: usize) -> Self {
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
            source: Mutex::new(Source { intake: source, has_ended: false }),
            state: Mutex::new(state),
            line: Line::new(),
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
        let mut source =
            (0..PATIENCE).find_map(|it| self.source.try_lock().or_else(|| (back_off(it), None).1));
        let (started, goes_on) = (clock::nanos(), steps.goes_on());
        let mut state = self.state.lock();
        // Whoever stays behind in each of these cases is a member, and will come here again.
        let is_one_too_many = state.members > 1 && state.batch >= LONGEST_BATCH;
        let is_full = state.results.len() >= BATCHES_PER_THREAD * self.threads;
        let reader =
            source.as_mut().filter(|it| !it.has_ended && goes_on && !is_one_too_many && !is_full);
        if let Some(reader) = reader {
            if I::MAY_WAIT && state.members == 1 && state.batch > 1 {
                // Nobody could take from the tray, so each item is used before the next is read.
                let (ticket, wanted, mut len) = (Self::ticket(&mut state), state.batch, 0);
                self.unlock_and_invite(state, invite);
                let next = || {
                    let (piece, count) = (len < wanted).then(|| reader.read(wanted - len))??;
                    len += count;
                    Some(piece)
                };
                let own = self.run(steps, ticket, std::iter::from_fn(next));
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
        let (ticket, len) = (Self::ticket(&mut state), mem::take(&mut state.tray_len));
        drop(source);
        self.unlock_and_invite(state, invite);
        let own = self.run(steps, ticket, pieces.drain(..));
        self.finish(steps, own, (started, len));
        true
    }

    fn fill_tray<'s>(
        &'s self,
        source: &mut Source<I>,
        mut state: MutexGuard<'s, State<'a, I::Piece, A>>,
    ) -> MutexGuard<'s, State<'a, I::Piece, A>> {
        let mut wanted = state.batch;
        loop {
            drop(state);
            let next = source.read(wanted);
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

    fn ticket(state: &mut State<'a, I::Piece, A>) -> Ticket<'a, A> {
        let earlier = state.results.len();
        state.results.push_back(None);
        Ticket(state.current + earlier as u64, state.acc.take_if(|_| earlier == 0))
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

    /// Gives the ticket back, with the fresh accumulator if it had none.
    fn run(
        &self,
        steps: &impl Steps<I::Piece, Acc = A>,
        mut ticket: Ticket<'a, A>,
        pieces: impl Iterator<Item = I::Piece>,
    ) -> (Ticket<'a, A>, Option<Box<A>>) {
        let mut fresh: Option<Box<A>> = None;
        let acc = ticket.1.as_deref_mut().unwrap_or_else(|| fresh.insert(Box::default()).as_mut());
        steps.run(pieces, acc, Turn::new(&self.line, ticket.0));
        (ticket, fresh)
    }

    /// Leaves the result behind, or merges it and all that have been waiting for it.
    fn finish(
        &self,
        steps: &impl Steps<I::Piece, Acc = A>,
        (Ticket(number, acc), mut result): (Ticket<'a, A>, Option<Box<A>>),
        (started, len): (u64, usize),
    ) {
        let batch = next_batch(len, clock::nanos().saturating_sub(started));
        let mut state = self.state.lock();
        state.batch = batch.unwrap_or(state.batch);
        let earlier = (number - state.current) as usize;
        if earlier > 0 {
            state.results[earlier] = result;
            return;
        }
        let acc = acc.or_else(|| state.acc.take()).expect("it is put back as the turn passes");
        loop {
            if let Some(mut later) = result {
                drop(state);
                steps.merge(acc, &mut later);
                drop(later);
                state = self.state.lock();
            }
            state.results.pop_front();
            state.current += 1;
            self.line.advance();
            result = state.results.front_mut().and_then(Option::take);
            if result.is_none() {
                state.acc = Some(acc);
                return;
            }
        }
    }
}

struct Source<I> {
    intake: I,
    has_ended: bool,
}

impl<I: Intake> Source<I> {
    #[inline]
    fn read(&mut self, wanted: usize) -> Option<(I::Piece, usize)> {
        // Set first, so that a source that panics is not called again either.
        if mem::replace(&mut self.has_ended, true) {
            return None;
        }
        self.intake.read(wanted).inspect(|_| self.has_ended = false)
    }
}

/// The length for the next batch, if one of `len` items took so long.
pub(super) fn next_batch(len: usize, nanos: u64) -> Option<usize> {
    let fitting =
        (len as u64 * BATCH_NANOS / nanos.max(1)).min(4 * len as u64).min(LONGEST_BATCH as u64);
    // A model's search must not depend on the clock.
    (len > 0 && !cfg!(loom)).then_some(fitting.max(1) as usize)
}
