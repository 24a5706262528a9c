//! The ways to fork, other than a plain join.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use fastrand::Rng;
use ws_pool::prelude::*;
use ws_pool::{InvokeAnyError, Scope};

use super::{Node, Task, flows, rayon, requests, surroundings, waiting};
use crate::ledger::{Sum, Ticket};
use crate::round::Round;
use crate::watchdog::fail;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Shape {
    Scope,
    ScopedHandles,
    TryScope,
    InvokeAny,
    Handles,
    Detach,
    Cancel,
    Shared,
    Await,
    Submit,
    Stream,
    Block,
    Lock,
    OtherPool,
    BackAndForth,
    Terminated,
    Destructor,
    Shield,
    Unaware,
    StoppableStream,
    StoppableJoin,
    Graph,
    Completers,
    Chain,
    Dependents,
    Race,
    Future,
    Timer,
    SubmitRequest,
    InvokeRequest,
    Swap,
    RayonJoin,
    RayonScope,
}

impl Shape {
    pub(crate) const ALL: [Self; 33] = [
        Self::Scope,
        Self::ScopedHandles,
        Self::TryScope,
        Self::InvokeAny,
        Self::Handles,
        Self::Detach,
        Self::Cancel,
        Self::Shared,
        Self::Await,
        Self::Submit,
        Self::Stream,
        Self::Block,
        Self::Lock,
        Self::OtherPool,
        Self::BackAndForth,
        Self::Terminated,
        Self::Destructor,
        Self::Shield,
        Self::Unaware,
        Self::StoppableStream,
        Self::StoppableJoin,
        Self::Graph,
        Self::Completers,
        Self::Chain,
        Self::Dependents,
        Self::Race,
        Self::Future,
        Self::Timer,
        Self::SubmitRequest,
        Self::InvokeRequest,
        Self::Swap,
        Self::RayonJoin,
        Self::RayonScope,
    ];

    pub(super) fn compute(self, node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
        let compute = match self {
            Self::Scope => scope,
            Self::ScopedHandles => scoped_handles,
            Self::TryScope => try_scope,
            Self::InvokeAny => invoke_any,
            Self::Handles => handles,
            Self::Detach => detach,
            Self::Cancel => cancel,
            Self::Shared => shared,
            Self::Await => await_handle,
            Self::Submit => submit,
            Self::Stream => stream,
            Self::Block => block,
            Self::Lock => lock,
            Self::OtherPool => surroundings::other_pool,
            Self::BackAndForth => surroundings::back_and_forth,
            Self::Terminated => surroundings::terminated,
            Self::Destructor => surroundings::destructor,
            Self::Shield => surroundings::shield,
            Self::Unaware => surroundings::unaware,
            Self::StoppableStream => surroundings::stoppable_stream,
            Self::StoppableJoin => surroundings::stoppable_join,
            Self::Graph => flows::graph,
            Self::Completers => flows::completers,
            Self::Chain => waiting::chain,
            Self::Dependents => waiting::dependents,
            Self::Race => waiting::race,
            Self::Future => waiting::future,
            Self::Timer => waiting::timer,
            Self::SubmitRequest => requests::submitted,
            Self::InvokeRequest => requests::invoked,
            Self::Swap => requests::swapped,
            Self::RayonJoin => rayon::join,
            Self::RayonScope => rayon::scope,
        };
        compute(node, round, random)
    }
}

/// Tasks that nobody joins, and that fork each other into the scope.
fn scope(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    fn spread<'s>(scope: &'s Scope<'s, '_>, nodes: &'s [Node], visit: &'s (impl Fn(Node) + Sync)) {
        for chunk in nodes.chunks(nodes.len().div_ceil(64)) {
            scope.fork(move || match chunk {
                [node] => visit(*node),
                _ => spread(scope, chunk, visit),
            });
        }
    }
    let (parts, total) = (node.parts(random), AtomicU64::new(0));
    let visit = |part: Node| _ = total.fetch_add(part.task().run(round).value, Relaxed);
    ws_pool::scope(|scope| spread(scope, &parts, &visit));
    total.into_inner()
}

fn scoped_handles(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    ws_pool::scope(|scope| {
        let fork = |part: Node| {
            let part = if random.u8(..8) == 0 { part.cancellable() } else { part };
            let task = part.task();
            (part, scope.fork(|| task.run(round)))
        };
        let mut handles =
            Vec::from_iter(node.parts(&mut Rng::with_seed(node.seed)).into_iter().map(fork));
        random.shuffle(&mut handles);
        let finish = |(part, handle): (Node, ws_pool::ScopedJoinHandle<'_, Sum>)| {
            if !part.may_be_dropped {
                return handle.join().value;
            }
            if random.u8(..4) == 0 {
                handle.cancel();
            }
            part.settle(handle.try_join())
        };
        handles.into_iter().map(finish).sum()
    })
}

fn try_scope(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    let (parts, total) = (node.cancellable().parts(random), &AtomicU64::new(0));
    let failing = random.usize(..parts.len() * 2);
    let outcome = ws_pool::try_scope(|scope| {
        for (index, task) in parts.iter().map(|part| part.task()).enumerate() {
            scope.fork(move || {
                total.fetch_add(task.run(round).value, Relaxed);
                if index == failing { Err(index) } else { Ok(()) }
            });
        }
        Ok(())
    });
    match outcome {
        Ok(()) if failing >= parts.len() => total.load(Relaxed),
        Err(index) if index == failing => node.expected(),
        _ => fail("a scope lost its error"),
    }
}

fn invoke_any(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    let attempts = node.cancellable().parts(random).into_iter().map(|part| {
        let (task, succeeds) = (part.task(), random.u8(..4) == 0);
        move || if succeeds { Ok((part, task.run(round))) } else { Err(task.run(round)) }
    });
    match ws_pool::invoke_any(attempts) {
        Ok((winner, sum)) => winner.check(sum.value),
        Err(InvokeAnyError::Failed(_)) => {}
        Err(InvokeAnyError::Panicked(panic)) => panic.resume(),
        Err(_) => fail("no task was run"),
    }
    node.expected()
}

/// Joined in any order, in any way, and half of them perhaps by a thief.
fn handles(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    let fork = |part: Node| (part, ws_pool::fork(part.closure(round)));
    let mut handles = Vec::from_iter(node.parts(random).into_iter().map(fork));
    random.shuffle(&mut handles);
    let finish = |(part, handle): (Node, ws_pool::JoinHandle<Sum>)| match part.seed % 256 {
        0 => part.settle(
            handle.join_timeout(Duration::from_micros(20)).unwrap_or_else(|late| late.try_join()),
        ),
        1..128 => part.settle(handle.try_join()),
        _ => handle.join().value,
    };
    let others = handles.split_off(handles.len() / 2);
    let finish_all = |handles: Vec<_>| handles.into_iter().map(finish).sum::<u64>();
    let (some, others) = ws_pool::join(|| finish_all(handles), || finish_all(others));
    some + others
}

/// Leaves a fork behind, on top of whatever its ancestors have queued.
fn detach(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    let [detached, kept] = node.halves(random);
    drop(ws_pool::fork(detached.closure(round)));
    detached.expected() + kept.task().run(round).value
}

fn cancel(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    let [doomed, kept] = node.halves(random);
    let doomed = doomed.cancellable();
    let handle = ws_pool::fork(doomed.closure(round));
    let sum = kept.task().run(round);
    let was_cancelled = handle.cancel();
    let outcome = handle.try_join();
    if was_cancelled != matches!(outcome, Err(ws_pool::JoinError::Cancelled)) {
        fail("`cancel` and the join disagree on the outcome");
    }
    doomed.settle(outcome) + sum.value
}

fn shared(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    let [awaited, kept] = node.halves(random);
    let task = awaited.closure(round);
    // A shared panic is only lent, so the ledger could not see it arrive.
    let handle = ws_pool::fork(move || {
        awaited.catching(|| task().value);
        Sum::new(awaited.seed, awaited.expected())
    });
    let (handle, kept) = (handle.shared(), kept.task());
    let wait = || handle.try_join().ok().map(|sum| sum.value);
    let ((sum, one), other) = ws_pool::join(|| (kept.run(round), wait()), wait);
    match one {
        _ if one != other => fail("two waiters got different outcomes"),
        Some(value) => awaited.check(value),
        None => awaited.check_cancellable(),
    }
    awaited.expected() + sum.value
}

/// Blocks on a future, which only another thread can complete.
fn await_handle(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    let Some(permit) = (random.u8(..16) == 0).then(|| node.permit_to_await(round)).flatten() else {
        return node.join(round, random);
    };
    let child = Node { seed: random.u64(..), ..node };
    let handle = ws_pool::fork(child.closure(round));
    let outcome = ws_pool::blocking(|| pollster::block_on(handle));
    drop(permit);
    child.settle(outcome)
}

fn submit(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    let Some(pool) = round.pool.upgrade().filter(|pool| pool.is_current()) else {
        return node.join(round, random);
    };
    let [submitted, kept] = node.halves(random);
    let submitted = submitted.submitted(round);
    let outcome = pool.try_submit(submitted.closure(round));
    drop(pool);
    let first = match outcome {
        Ok(handle) => Ok(handle),
        Err(refused) => Err(refused.into_task()().value),
    };
    let sum = kept.task().run(round);
    first.map_or_else(|value| value, |handle| submitted.settle(handle.try_join())) + sum.value
}

fn stream(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    // A panic or a find stops the stream, which drops the other items.
    let stoppable = |part: Node| Task(part, Ticket::new(part.seed, true));
    let tasks = Vec::from_iter(node.parts(random).into_iter().map(stoppable));
    let last = tasks[tasks.len() - 1].0;
    let sums = tasks.into_par_iter().map(|task| task.run(round));
    match random.u8(..3) {
        0 => sums.map(|sum| sum.value).sum(),
        1 => sums.collect::<Vec<_>>().iter().map(|sum| sum.value).sum(),
        _ if sums.any(|sum| sum.value == last.expected()) => node.expected(),
        _ => fail("a stream missed an item"),
    }
}

/// Forks and joins while the thread has given its turn back.
fn block(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    if random.u8(..16) > 0 {
        return node.join(round, random);
    }
    ws_pool::blocking(|| node.join(round, random))
}

/// A waiter that ran an unrelated task here would soon wait for its own lock.
fn lock(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    let _held =
        (!node.is_under_lock).then(|| round.lock.lock().unwrap_or_else(PoisonError::into_inner));
    Node { is_under_lock: true, ..node }.join(round, random)
}
