//! Tasks with a priority, a limit or a timeout, and handles that pass between them.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use fastrand::Rng;
use ws_pool::{
    CancelOnDrop, JoinError, JoinHandle, Pool, Priority, RejectReason, Submission, TaskBuilder,
};

use super::Node;
use crate::ledger::Sum;
use crate::round::{Round, check_refusal};
use crate::settings::pick;
use crate::watchdog::fail;

/// What one request asks for.
#[derive(Clone, Copy)]
struct Terms {
    priority: Option<Priority>,
    limit: Option<usize>,
    timeout: Option<Duration>,
    drawn: Instant,
}

impl Terms {
    fn draw(round: &Round, random: &mut Rng) -> Self {
        let wanted = round.settings.requests.expect("the round has requests");
        let priority = pick(random, Priority::ALL);
        let limit = if random.u8(..64) == 0 { 0 } else { pick(random, &[1, 1, 2, 2, 3]) };
        let timeout = Duration::from_micros(pick(random, &[0, 20, 200, 2_000, 3_600_000_000]));
        Self {
            priority: (wanted.priorities && random.u8(..4) > 0).then_some(priority),
            limit: (wanted.limits && random.bool()).then_some(limit),
            timeout: (wanted.overload || wanted.timeouts && random.u8(..4) == 0).then_some(timeout),
            drawn: Instant::now(),
        }
    }

    fn in_pool(self, pool: &Pool) -> TaskBuilder<'_> {
        let task = self.priority.into_iter().fold(pool.task(), TaskBuilder::priority);
        let task = self.limit.into_iter().fold(task, TaskBuilder::max_threads);
        self.timeout.into_iter().fold(task, TaskBuilder::timeout)
    }

    /// The node as the request's first task. It keeps the limit of any team that it has.
    fn first_task(self, node: Node, round: &Round) -> Node {
        let team = self.limit.map_or(node.team, |limit| round.teams.add(limit, node.team));
        let may_not_run = self.timeout.is_some() || self.limit == Some(0);
        Node { team, ..if may_not_run { node.cancellable() } else { node } }
    }

    fn check_timed_out(self) {
        if self.timeout.is_none_or(|timeout| self.drawn.elapsed() < timeout) {
            fail("a request timed out before its time");
        }
    }

    fn check_refusal(self, reason: &RejectReason, round: &Round) {
        match reason {
            RejectReason::TimedOut => self.check_timed_out(),
            RejectReason::ZeroThreads if self.limit != Some(0) => fail(reason),
            _ => check_refusal(reason, &round.settings),
        }
    }

    fn settle(self, node: Node, outcome: Result<Sum, JoinError>) {
        match &outcome {
            Err(JoinError::TimedOut) => self.check_timed_out(),
            Err(JoinError::Rejected(reason)) if self.limit != Some(0) => fail(reason),
            Ok(_) if self.limit == Some(0) => fail("a request ran on no threads"),
            _ => {}
        }
        node.settle(outcome);
    }
}

enum Held {
    Handle(JoinHandle<Sum>),
    Guard(CancelOnDrop<Sum>),
}

/// A request that has been accepted.
pub(crate) struct Submitted {
    node: Node,
    terms: Terms,
    held: Held,
    has_started: Arc<AtomicBool>,
}

impl Submitted {
    pub(crate) fn finish(self) {
        let outcome = match (self.held, self.node.seed % 16) {
            (Held::Handle(handle), 0) => {
                let outcome = handle.join_timeout(Duration::from_micros(20));
                outcome.unwrap_or_else(JoinHandle::try_join)
            }
            (Held::Handle(_), 1) | (Held::Guard(_), 0..8) => return,
            (Held::Handle(handle), _) => handle.try_join(),
            (Held::Guard(guard), _) => guard.try_join(),
        };
        // Nobody has called `cancel`, so a task that has started keeps its value unless it asks.
        let may_be_dropped = !self.has_started.load(Relaxed);
        self.terms.settle(Node { may_be_dropped, ..self.node }, outcome);
    }
}

fn poll_once<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    Pin::new(future).poll(&mut Context::from_waker(Waker::noop()))
}

/// Submits the node in a random way. If the pool does not take it, it is invoked or dropped.
pub(crate) fn submit(
    node: Node,
    (pool, may_wait): (&Pool, bool),
    round: &Arc<Round>,
    random: &mut Rng,
) -> Option<Submitted> {
    let terms = Terms::draw(round, random);
    let (is_guarded, may_be_dropped) = (random.u8(..4) == 0, random.u8(..8) == 0);
    let node = terms.first_task(node.submitted(round), round);
    let node = if is_guarded || may_be_dropped { node.cancellable() } else { node };
    let (request, work, has_started) =
        (terms.in_pool(pool), node.closure(round), Arc::<AtomicBool>::default());
    let start = Arc::clone(&has_started);
    let task = move || (start.store(true, Relaxed), work()).1;
    let outcome = match random.u8(..4) {
        0 if may_wait => request.submit(task).map_err(Ok),
        0 | 1 => request.try_submit(task).map_err(Ok),
        _ => {
            let is_plain = terms.limit.is_none() && terms.timeout.is_none() && random.bool();
            let mut submission: Submission<_> =
                if is_plain { pool.submit_async(task) } else { request.submit_async(task) };
            match if random.u8(..4) > 0 { poll_once(&mut submission) } else { Poll::Pending } {
                Poll::Ready(outcome) => outcome.map_err(Ok),
                Poll::Pending if may_be_dropped => return None,
                // A task that blocks keeps its index, which the tasks that would make room may need.
                Poll::Pending if may_wait && !round.settings.asks_for_indices => {
                    ws_pool::blocking(|| pollster::block_on(submission)).map_err(Ok)
                }
                Poll::Pending => Err(Err(submission.into_task().expect("it has not completed"))),
            }
        }
    };
    let held = match outcome {
        Ok(handle) if is_guarded => Held::Guard(handle.cancel_on_drop()),
        Ok(handle) => Held::Handle(handle),
        Err(refused) => {
            let task = refused.map_or_else(
                |withdrawn| withdrawn,
                |refused| {
                    terms.check_refusal(refused.reason(), round);
                    refused.into_task()
                },
            );
            terms.settle(node, request.invoke(task));
            return None;
        }
    };
    Some(Submitted { node, terms, held, has_started })
}

pub(crate) fn invoke(node: Node, pool: &Pool, round: &Arc<Round>, random: &mut Rng) {
    let terms = Terms::draw(round, random);
    let node = if pool.is_current() { node } else { node.unlimited() };
    let node = terms.first_task(Node { seed: random.u64(..), ..node }, round);
    let (task, mut has_started) = (node.task(), false);
    let outcome = terms.in_pool(pool).invoke(|| {
        has_started = true;
        task.run(round)
    });
    terms.settle(Node { may_be_dropped: !has_started, ..node }, outcome);
}

/// Mostly the round's own pool, from wherever the task is.
fn choose_pool(node: Node, round: &Round, random: &mut Rng) -> Option<Arc<Pool>> {
    // A pool that takes no guests needs a worker for a stranger, and all may be waiting for the lock.
    let is_usable = |pool: &Arc<Pool>| pool.is_current() || !node.is_under_lock;
    round.settings.requests?;
    if random.u8(..8) > 0 {
        round.pool.upgrade().filter(is_usable)
    } else {
        round.veteran.upgrade()
    }
}

pub(super) fn submitted(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    let Some(pool) = choose_pool(node, round, random) else { return node.join(round, random) };
    let [given, kept] = node.halves(random);
    let permit = if random.u8(..8) == 0 { node.permit_to_await(round) } else { None };
    let submitted = submit(given, (&pool, permit.is_some()), round, random);
    drop((pool, permit));
    let sum = kept.task().run(round);
    submitted.into_iter().for_each(Submitted::finish);
    given.expected() + sum.value
}

pub(super) fn invoked(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    let Some(pool) = choose_pool(node, round, random) else { return node.join(round, random) };
    if random.u8(..16) == 0 {
        invoke(Node { has_no_workers: true, ..node }, &round.terminated, round, random);
    } else {
        invoke(node, &pool, round, random);
    }
    node.expected()
}

/// Leaves a fork for a stranger to join, and joins the one that was left before, in whichever request
/// and pool.
pub(super) fn swapped(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    if node.is_under_lock {
        return node.join(round, random);
    }
    let [left, kept] = node.halves(random);
    // So it waits neither for the lock nor for a stranger, who could be waiting for it.
    let left = Node { is_under_lock: true, ..left };
    let earlier = round.swap_stray(Some((left, ws_pool::fork(left.closure(round)))));
    if let Some((stray, handle)) = earlier {
        stray.settle(handle.try_join());
    }
    left.expected() + kept.task().run(round).value
}
