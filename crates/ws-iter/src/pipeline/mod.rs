//! Running a stream from its front, for a sink that wants the items [in order](Sink::IN_ORDER).
//!
//! The driver gives each thread a distant part of the source, whose results would all have to be kept until they are
//! due. Here threads take short batches one after another, so only a few results wait.

mod relay;
mod ticket;
mod writer;

use ws_forkjoin::{Scope, current_parallelism, scope, waiting_aside};
use ws_sync::{Mutex, MutexGuard, clock};

use crate::Source;
use crate::driver::{Attendance, Limits, Place, Sink, attending, deliver, in_current_pool};
use crate::reading::{BATCH_NANOS, Fused, next_batch};
use crate::sealed::Key;
use crate::source::take_front;
use relay::{Input, Relay, Steps, read_batch};
pub(crate) use ticket::Ticket;
pub(crate) use writer::try_for_each;

/// Adds the items of `source` to `acc`.
fn of_source<S, K>(mut source: S, sink: &K, acc: &mut K::Acc, at: Place<'_>)
where
    S: Source,
    K: Sink<S::Item>,
{
    let no_items = S::EFFECTS.has_scratch().then(|| Mutex::new(source.split_off(source.len())));
    let attend = |now| no_items.iter().for_each(|source| source.lock().attend(now, Key));
    let blocks = Blocks { limits: source.limits(Key), front: source, later: Vec::new() };
    run(blocks, &Feeding { sink, at, items_of: S::into_items, attend }, acc);
}

/// Adds `items` to `acc`.
pub(crate) fn of_iterator<I, K>(items: I, sink: &K, acc: &mut K::Acc, at: Place<'_>)
where
    I: Iterator<Item: Send> + Send,
    K: Sink<I::Item>,
{
    run(OneByOne(items), &Feeding { sink, at, items_of: std::iter::once, attend: drop }, acc);
}

/// As [`of_iterator`], for one that may wait for input. An inner stream must then keep no results meanwhile, so it
/// starts only once its batch is due.
pub(crate) fn of_live<I, K>(items: I, sink: &K, acc: &mut K::Acc, at: Place<'_>)
where
    I: Iterator<Item: Send> + Send,
    K: Sink<I::Item>,
{
    if let Some(ticket) = at.ticket() {
        if !wait_until_due(ticket) {
            return;
        }
        sink.catch_up(acc);
    }
    of_iterator(items, sink, acc, at);
}

/// Returns false if a panic has ended the stream instead.
pub(crate) fn wait_until_due(ticket: Ticket<'_>) -> bool {
    if !ticket.is_due() {
        waiting_aside(|| ticket.sleep());
    }
    ticket.is_due()
}

struct OneByOne<I>(I);

impl<I: Iterator<Item: Send> + Send> Input for OneByOne<I> {
    type Piece = I::Item;
    const MAY_WAIT: bool = true;

    #[inline]
    fn read(&mut self, _: usize) -> Option<(I::Item, usize)> {
        Some((self.0.next()?, 1))
    }
}

struct Blocks<S> {
    front: S,
    /// The rest, from the last part to the next, if its cuts are slow. Halving first keeps them from being quadratic.
    later: Vec<S>,
    limits: Limits,
}

impl<S: Source> Input for Blocks<S> {
    type Piece = S;
    const MAY_WAIT: bool = false;

    fn read(&mut self, wanted: usize) -> Option<(S, usize)> {
        let wanted = wanted.min(self.limits.max).max(self.limits.min);
        if self.front.len() == 0 {
            self.front = self.later.pop()?;
        }
        while S::EFFECTS.has_slow_cuts() && self.front.len() / 4 > wanted {
            self.later.push(self.front.split_off(self.front.len() / 2));
        }
        let len = wanted.min(self.front.len());
        Some((take_front(&mut self.front, len), len))
    }
}

/// Gives a sink the items of each piece.
struct Feeding<'a, K, F, A> {
    sink: &'a K,
    at: Place<'a>,
    items_of: F,
    /// For the source's scratch state.
    attend: A,
}

impl<K, F, A> Feeding<'_, K, F, A> {
    fn attending<T>(&self, work: impl FnOnce())
    where
        K: Sink<T>,
        A: Fn(Attendance),
    {
        attending(|now| ((self.attend)(now), self.sink.attend(now)).1, work);
    }

    /// What ends the writing ends all of the stream, since nothing before it is left to do.
    fn stop_if_settled<T>(&self, acc: &K::Acc)
    where
        K: Sink<T>,
    {
        if self.sink.stop(acc).is_some() {
            self.at.stop_all();
        }
    }
}

impl<P, I: Iterator, K: Sink<I::Item>, F, A: Sync> Steps<P> for Feeding<'_, K, F, A>
where
    F: Fn(P) -> I + Sync,
{
    type Acc = K::Acc;

    fn goes_on(&self) -> bool {
        !self.at.is_skipped()
    }

    #[inline]
    fn run(&self, pieces: impl Iterator<Item = P>, acc: &mut K::Acc, ticket: Ticket<'_>) {
        let run = self.at.nested_in(Some(&ticket));
        deliver(self.sink, acc, pieces.flat_map(&self.items_of), run.whole());
        self.stop_if_settled(acc);
    }

    fn merge(&self, left: &mut K::Acc, right: &mut K::Acc) {
        self.sink.merge(left, right);
        self.stop_if_settled(left);
    }
}

fn run<S: Input, I, K, F, A>(source: S, steps: &Feeding<'_, K, F, A>, acc: &mut K::Acc)
where
    I: Iterator,
    K: Sink<I::Item>,
    F: Fn(S::Piece) -> I + Sync,
    A: Fn(Attendance) + Sync,
{
    let (Feeding { sink, at, .. }, mut source, mut batch) = (steps, Fused::new(source), 1);
    if at.ticket().is_none_or(Ticket::is_of_batch) {
        // An inner stream is mostly short, and its results would have to wait anyway until its batch is due.
        let (began, mut has_ended) = (clock::nanos(), false);
        let mut lap_began = began;
        steps.attending(|| {
            while lap_began < began + BATCH_NANOS || !at.ticket().is_some_and(Ticket::is_due) {
                let mut len = 0;
                let pieces = read_batch(&mut source, batch, &mut len);
                deliver(*sink, acc, pieces.flat_map(&steps.items_of), *at);
                has_ended = source.has_ended() || at.is_skipped() || sink.stop(acc).is_some();
                if has_ended {
                    return;
                }
                let last = std::mem::replace(&mut lap_began, clock::nanos());
                batch = next_batch(batch, len, lap_began.saturating_sub(last));
            }
        });
        if has_ended {
            return;
        }
    }
    sink.catch_up(acc);
    in_current_pool(|| {
        let relay = Relay::new(source, acc, current_parallelism(), batch);
        let serve = |invite: &dyn Fn()| {
            let abandon = Abandon(&relay.sequencer, *at);
            steps.attending(|| relay.serve(steps, invite));
            std::mem::forget(abandon);
        };
        scope(|scope| join_in(scope, &serve));
    });
}

/// Ends the stream if a member unwinds.
struct Abandon<'a>(&'a ticket::Sequencer, Place<'a>);

impl Drop for Abandon<'_> {
    fn drop(&mut self) {
        self.1.stop_all();
        self.0.abandon();
    }
}

fn join_in<'scope>(scope: &'scope Scope<'scope, '_>, serve: &'scope (dyn Fn(&dyn Fn()) + Sync)) {
    serve(&|| drop(scope.fork(move || join_in(scope, serve))));
}
