//! Tasks that use rayon's interface, in whichever pool they find themselves.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fastrand::Rng;

use super::Node;
use crate::round::Round;
use crate::watchdog::fail;

/// Runs a leaf's work, and checks that no other running leaf of the round's pool has its index.
pub(super) fn with_index(round: &Round, work: impl FnOnce()) {
    let is_in_own_pool = || round.pool.upgrade().is_some_and(|pool| pool.is_current());
    if !(round.settings.asks_for_indices && is_in_own_pool()) {
        return work();
    }
    let index = rayon_core::current_thread_index().unwrap_or_else(|| fail("a task has no index"));
    if index >= rayon_core::current_num_threads() || round.indices[index].swap(true, Relaxed) {
        fail(format_args!("index {index} is out of range, or two running tasks have it"));
    }
    work();
    round.indices[index].store(false, Relaxed);
}

pub(super) fn join(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    let [left, right] = node.halves(random).map(Node::task);
    let (left, right) = rayon_core::join(|| left.run(round), || right.run(round));
    left.value + right.value
}

pub(super) fn scope(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    let (sum, tasks) = (&AtomicU64::new(0), node.parts(random).into_iter().map(Node::task));
    let run = |task: super::Task| _ = sum.fetch_add(task.run(round).value, Relaxed);
    if random.bool() {
        rayon_core::scope(|scope| tasks.for_each(|task| scope.spawn(move |_| run(task))));
    } else {
        rayon_core::scope_fifo(|scope| tasks.for_each(|task| scope.spawn_fifo(move |_| run(task))));
    }
    sum.load(Relaxed)
}
