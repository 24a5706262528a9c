//! What becomes of a deferred task once it is ready: its job is queued, and then run or discarded.
//!
//! A task that is to be skipped goes the same way. So no chain recurses, and whoever completes a
//! promise or cancels a task runs none of its dependents' code.

use std::cell::RefCell;

use ws_sched::{Admission, Local};
use ws_sync::atomic::Ordering;

use super::Due;
use crate::task::{Claim, Node, NodeRef, bit};

/// Futures that wake each other would keep a worker from the rest of its deque. So one wake in this
/// many goes to the back of the pool's queue.
const WAKES_PER_YIELD: u32 = 16;

ws_sync::const_thread_local! {
    static UNSKIPPED: RefCell<Option<Vec<NodeRef>>> = RefCell::new(None);
}

impl Node {
    /// Clears `WAITING`, and returns whether the caller must queue a job.
    #[inline]
    pub(crate) fn make_ready(&self) -> bool {
        let is_waiting = |word| word & (bit::WAITING | bit::CLAIMED) == bit::WAITING;
        self.status.steer(|word| is_waiting(word).then_some(word & !bit::WAITING)).is_ok()
    }

    /// As [`make_ready`](Self::make_ready), and if it is running, it is ready again afterwards.
    pub(super) fn rouse(&self) -> bool {
        // It always writes, so that the next call of the closure sees what the waker did.
        let rouse = |word| {
            Some(if word & bit::CLAIMED == 0 { word & !bit::WAITING } else { word | bit::WOKEN })
        };
        self.status
            .steer(rouse)
            .is_ok_and(|word| word & (bit::WAITING | bit::CLAIMED) == bit::WAITING)
    }
}

impl Due {
    #[inline]
    pub(super) fn queue(self) {
        if self.0.make_ready() {
            self.0.queue();
        }
    }
}

impl NodeRef {
    /// For a resumable task.
    pub(super) fn wake(&self) {
        if self.rouse() {
            // Relaxed: only a count.
            let wakes = self.shared.count.fetch_add(1, Ordering::Relaxed);
            self.clone().queue_or_yield(wakes % WAKES_PER_YIELD == WAKES_PER_YIELD - 1);
        }
    }

    pub(super) fn wakes(&self) -> u32 {
        // Relaxed: only a count.
        self.shared.count.load(Ordering::Relaxed)
    }

    /// For a resumable task that has given its claim back.
    pub(crate) fn announce_suspension(&self, is_ready: bool) {
        if is_ready { self.clone().queue_or_yield(true) } else { self.tell_joiners() }
    }

    /// For whoever made it ready.
    #[inline]
    pub(super) fn queue(self) {
        self.queue_or_yield(false);
    }

    fn queue_or_yield(self, yields: bool) {
        // The attachment keeps the pool alive, so the job can have our reference.
        let unqueued = Local::with_current(|local| {
            let Some(local) = local.filter(|it| !yields && self.is_in(it.scheduler())) else {
                return Some(self);
            };
            self.tell_joiners();
            local.scheduler().fork(self.into_job());
            None
        });
        let Some(node) = unqueued else { return };
        match node.pool().readmit(yields) {
            Some(admission) => node.queue_admitted(admission),
            None => skip_refused(node.clone()),
        }
    }

    pub(crate) fn queue_admitted(&self, admission: Admission<'_>) {
        if admission.is_from_outside() && self.status.load() & bit::SUBMITTED == 0 {
            self.status.raise(bit::SUBMITTED);
        }
        admission.push(self.clone().into_job());
        self.tell_joiners();
    }
}

/// Cancels a task whose pool has terminated. Its dependents come here too, so this is a loop.
#[cold]
fn skip_refused(node: NodeRef) {
    let mut next = Some(node);
    // While the thread exits there is no list, and each is skipped at once.
    _ = UNSKIPPED.try_with(|list| match &mut *list.borrow_mut() {
        Some(list) => list.extend(next.take()),
        none => *none = Some(Vec::new()),
    });
    let Some(mut node) = next else { return };
    loop {
        if let Some(claim) = node.claim_if_ready() {
            claim.skip();
        }
        match UNSKIPPED.try_with(|list| list.borrow_mut().as_mut()?.pop()) {
            Ok(Some(next)) => node = next,
            _ => break,
        }
    }
    _ = UNSKIPPED.try_with(RefCell::take);
}

pub(crate) fn run_job(node: NodeRef) {
    let successor = in_job(|local| run_here(node.claim_if_ready()?, local));
    drop(node);
    successor.into_iter().for_each(run_successors);
}

/// For a job that has ended. A chain stays on one thread, and costs no push, no pop and no wake-up.
pub(crate) fn run_successors(first: Due) {
    in_job(|local| {
        let mut next = Some(first);
        while let Some(due) = next.take_if(|due| local.starts_successor(due.0.request())) {
            next = due.0.claim().and_then(|claim| run_here(claim, local));
        }
        next.into_iter().for_each(Due::queue);
    });
}

#[inline]
fn run_here(claim: Claim<'_>, local: &Local<'_>) -> Option<Due> {
    claim.run(local, false, &|next| next.is_in(local.scheduler()))
}

#[inline]
pub(crate) fn in_job<R>(code: impl FnOnce(&Local<'_>) -> R) -> R {
    Local::with_current(|local| code(local.expect("a job runs inside its pool")))
}

/// A pool discards a job when it stops, and when it has found it spent. If that task is ready again
/// by now, it has another job. One that is withdrawn is left to its canceller.
pub(crate) fn discard_job(node: NodeRef, is_by_pool: bool) {
    let word = node.status.load();
    if word & bit::WITHDRAWN != 0 || is_by_pool && !node.pool().lifecycle.is_cancelled() {
        return;
    }
    if is_by_pool && word & bit::FORKED != 0 {
        if node.is_ready() {
            node.queue();
        }
    } else if let Some(claim) = node.claim_if_ready() {
        claim.skip();
    }
}
