//! Work in an unusual place: another pool, a destructor, or behind a screen.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use fastrand::Rng;
use ws_pool::prelude::*;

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

/// Does the work while a panic unwinds. It must see no outer cancellation.
pub(super) fn destructor(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    struct OnDrop<F: FnMut()>(F);
    impl<F: FnMut()> Drop for OnDrop<F> {
        fn drop(&mut self) {
            self.0();
        }
    }
    // A second panic on one thread cannot be told from the first, so its work would get no shield.
    if std::thread::panicking() || random.u8(..16) > 0 {
        return node.join(round, random);
    }
    let mut outcome = None;
    let mut work = || catch_unwind(AssertUnwindSafe(|| shielded(node, round).join(round, random)));
    let _caught = catch_unwind(AssertUnwindSafe(|| {
        let _guard = OnDrop(|| outcome = Some(work()));
        // A join catches its first closure's panic, so the pool learns of it. Otherwise a plain join
        // in the destructor may go unshielded, a limit that docs/pool.md states.
        ws_pool::join(|| resume_unwind(Box::new(())), || ());
    }));
    outcome.expect("the guard was dropped").unwrap_or_else(|payload| resume_unwind(payload))
}

pub(super) fn shield(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    ws_pool::uncancellable(|| shielded(node, round).join(round, random))
}

/// Submissions descend from nobody, so `shutdown_now` reaches those all the same.
fn shielded(node: Node, round: &Round) -> Node {
    Node { is_cancellable: round.settings.cancels_everything(), ..node }
}

pub(super) fn until_cancelled(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    let stoppable = |part: Node| Task(part, Ticket::new(part.seed, true));
    let tasks = Vec::from_iter(node.parts(random).into_iter().map(stoppable));
    let sum: u64 = tasks.into_par_iter().until_cancelled().map(|task| task.run(round).value).sum();
    if sum != node.expected() && !ws_pool::is_cancelled() {
        fail("a stream ended early though nobody had cancelled it");
    }
    node.expected()
}
