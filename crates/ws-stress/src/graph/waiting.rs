//! Tasks that wait without a thread.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use ws_pool::{JoinError, JoinHandle, TaskState, all_of, any_of, fork, fork_after, fork_async};

use super::{Node, Task};
use crate::ledger::{Sum, Ticket};
use crate::round::Round;
use crate::watchdog::fail;

/// A closure that a prerequisite's panic may skip.
fn skippable(part: Node, round: &Arc<Round>) -> impl FnOnce() -> Sum + Send + use<> {
    let (task, round) = (Task(part, Ticket::new(part.seed, true)), Arc::clone(round));
    move || task.run(&round)
}

/// The joiner of a race or a future needs another thread. The workers may all be stuck at the lock, so its
/// holder needs a spare.
pub(super) fn may_wait_for_workers(node: Node, round: &Round, random: &mut Rng) -> bool {
    random.u8(..8) == 0 && (!node.is_under_lock || round.settings.has_ample_threads())
}

/// Each link adds a part. The head is a promise, whose keeping may race the join.
pub(super) fn chain(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    if random.u8(..4) > 0 {
        return node.join(round, random);
    }
    let (promise, head) = ws_pool::promise();
    let last = node.parts(random).into_iter().fold(head, |last, part| {
        let task = skippable(part, round);
        last.then(move |sum: Sum| Sum::new(part.seed, sum.value + task().value))
    });
    let keep = || drop(promise.complete(Sum::new(node.seed, 0)));
    node.settle(ws_pool::join(keep, || last.try_join()).1)
}

/// A random graph, one of whose tasks may be cancelled.
pub(super) fn dependents(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    if random.u8(..4) > 0 {
        return node.join(round, random);
    }
    let cancels = random.u8(..4) == 0;
    let node = if cancels { node.cancellable() } else { node };
    let mut handles = Vec::<JoinHandle<Sum>>::new();
    for part in node.parts(random) {
        let earlier = |_| handles[random.usize(..handles.len())].completion();
        let before = Vec::from_iter((0..handles.len().min(part.seed as usize % 4)).map(earlier));
        let (task, seen) = (skippable(part, round), before.clone());
        handles.push(fork_after(before, move || {
            if seen.iter().any(|it| it.state() != TaskState::Succeeded) {
                fail("a task started before its prerequisites had succeeded");
            }
            task()
        }));
    }
    if cancels {
        handles[random.usize(..handles.len())].cancel();
    }
    let has_panics = round.settings.panics;
    let add = move |sums: Vec<Sum>| Sum::new(node.seed, sums.iter().map(|sum| sum.value).sum());
    match all_of(handles).then(add).try_join() {
        // A dependent of the task that panicked can be the first to tell.
        Err(JoinError::Cancelled) if has_panics => node.expected(),
        outcome => node.settle(outcome),
    }
}

pub(super) fn race(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    if !may_wait_for_workers(node, round, random) {
        return node.join(round, random);
    }
    let enter = |part: Node| {
        let task = part.closure(round);
        fork(move || (part, task()))
    };
    match any_of(node.cancellable().halves(random).map(enter)).try_join() {
        Ok((winner, sum)) => winner.settle(Ok(sum)),
        Err(error) => node.settle(Err(error)),
    };
    node.expected()
}

pub(super) fn future(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    if !may_wait_for_workers(node, round, random) {
        return node.join(round, random);
    }
    let cancels = random.u8(..4) == 0;
    let node = if cancels { node.cancellable() } else { node };
    let [awaited, own] = node.halves(random);
    let (first, second) = (awaited.closure(round), own.closure(round));
    let handle = fork_async(async move {
        let value = awaited.settle(fork(first).await);
        Sum::new(node.seed, value + second().value)
    });
    if cancels {
        std::thread::yield_now();
        handle.cancel();
    }
    node.settle(handle.try_join())
}

/// One half is scheduled, beside a periodic task that is soon cancelled.
pub(super) fn timer(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    let is_wanted = random.u8(..16) == 0;
    let Some(pool) = round.pool.upgrade().filter(|pool| is_wanted && pool.is_current()) else {
        return node.join(round, random);
    };
    let ([later, kept], delay) = (node.halves(random), Duration::from_micros(random.u64(..200)));
    let (kept, ticket) = (kept.task(), Ticket::new(node.seed, true));
    let tick = move || _ = &ticket;
    let periodic = pool.schedule_at_fixed_rate(delay / 2, Duration::from_micros(50), tick);
    let later = later.submitted(round);
    let scheduled = pool.schedule(delay, later.closure(round));
    drop(pool);
    let wait = || match scheduled {
        Ok(handle) => later.settle(handle.try_join()),
        Err(refused) => refused.into_task()().value,
    };
    let stop = || {
        if periodic.is_ok_and(|handle| !handle.cancel() || handle.try_join().is_ok()) {
            fail("a periodic task ended, and not as cancelled");
        }
    };
    let (value, (sum, ())) = ws_pool::join(wait, || ws_pool::join(|| kept.run(round), stop));
    value + sum.value
}
