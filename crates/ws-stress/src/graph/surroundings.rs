//! Work in an unusual place: another pool, a destructor, or code that does or does not ask
//! whether it is cancelled.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use fastrand::Rng;
use ws_pool::Cancelled;
use ws_pool::prelude::*;

use super::waiting::may_wait_for_workers;
use super::{Node, Task};
use crate::ledger::Ticket;
use crate::round::Round;
use crate::watchdog::fail;

pub(super) fn other_pool(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    let veteran = round.veteran.upgrade().expect("it outlives every round");
    veteran.invoke(|| node.unlimited().join(round, random))
}

/// Into the other pool, and from one half of the work back into the round's own.
pub(super) fn back_and_forth(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    // A pool that takes no guests needs a worker for this, and all may be waiting for the lock.
    let own = round.pool.upgrade().filter(|_| !node.is_under_lock);
    let (Some(own), Some(veteran)) = (own, round.veteran.upgrade()) else {
        return node.join(round, random);
    };
    let [there, back] = node.unlimited().halves(random).map(Node::task);
    let both = || ws_pool::join(|| there.run(round), || own.invoke(|| back.run(round)));
    let (there, back) = veteran.invoke(both);
    there.value + back.value
}

/// Its guests run all their own work. One that ran another's would soon wait for its own lock.
pub(super) fn terminated(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    round
        .terminated
        .invoke(|| Node { has_no_workers: true, ..node.unlimited() }.join(round, random))
}

/// Does the work while a panic unwinds.
pub(super) fn destructor(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    struct OnDrop<F: FnMut()>(F);
    impl<F: FnMut()> Drop for OnDrop<F> {
        fn drop(&mut self) {
            self.0();
        }
    }
    if random.u8(..16) > 0 {
        return node.join(round, random);
    }
    let mut outcome = None;
    let mut work = || catch_unwind(AssertUnwindSafe(|| unaware(node, round, random)));
    let _caught = catch_unwind(AssertUnwindSafe(|| {
        let _guard = OnDrop(|| outcome = Some(work()));
        resume_unwind(Box::new(()))
    }));
    outcome.expect("the guard was dropped").unwrap_or_else(|payload| resume_unwind(payload))
}

/// A library that knows nothing of cancellation, which must never make it unwind.
pub(super) fn unaware(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    let work = || Node { asks: false, ..node }.join(round, random);
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        if payload.is::<Cancelled>() {
            fail("a cancellation unwound out of code that never asked");
        }
        resume_unwind(payload)
    })
}

pub(super) fn shield(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    ws_pool::uncancellable(|| shielded(node, round).join(round, random))
}

/// Submissions descend from nobody, so `shutdown_now` reaches those all the same.
fn shielded(node: Node, round: &Round) -> Node {
    Node { is_cancellable: round.settings.cancels_everything(), ..node }
}

pub(super) fn stoppable_stream(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    if !node.may_ask() {
        return node.join(round, random);
    }
    let stoppable = |part: Node| Task(part, Ticket::new(part.seed, true));
    let tasks = Vec::from_iter(node.parts(random).into_iter().map(stoppable));
    let values = tasks.into_par_iter().map(|task| task.run(round).value);
    let is_short = match random.bool() {
        true => values.until_cancelled().sum::<u64>() != node.expected(),
        false => values.cancellable().sum::<Result<_, _>>().map(|sum| node.check(sum)).is_err(),
    };
    if is_short && !ws_pool::is_cancelled() {
        fail("a stream ended early though nobody had cancelled it");
    }
    node.expected()
}

/// Waits for a fork, scoped or detached, only until the caller is cancelled.
pub(super) fn stoppable_join(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    if !(node.may_ask() && may_wait_for_workers(node, round, random)) {
        return node.join(round, random);
    }
    let [awaited, kept] = node.halves(random);
    let task = awaited.closure(round);
    let outcome = match random.bool() {
        true => ws_pool::fork(task).join_cancellable(),
        false => ws_pool::scope(|scope| scope.fork(task).join_cancellable()),
    };
    awaited.settle(outcome) + kept.task().run(round).value
}
