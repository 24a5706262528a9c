//! One run of a graph: a scope, and what its tasks share.

use std::sync::atomic::{AtomicBool, Ordering};

use ws_forkjoin::{
    JoinError, Scope, attempt, in_current_pool, is_cancelled, scope, with_current_scheduler,
};
use ws_sync::Mutex;

use super::nodes::Nodes;
use super::queue::Entry;
use super::ready::{Ready, Taker, lane_count};
use super::runner::Runner;
use super::watch::Watch;
use super::{Failure, GraphError, Outcome, order};

pub(super) struct Run<'a, 'env, E> {
    pub(super) nodes: &'a Nodes<'env, E>,
    pub(super) ready: Ready,
    pub(super) watch: Option<Watch>,
    keeps_going: bool,
    /// Relaxed, both: they publish nothing, and the scope's end orders the last reading.
    is_stopped: AtomicBool,
    is_cancelled: AtomicBool,
    failures: Mutex<Vec<Failure<E>>>,
}

pub(super) fn run<E: Send>(
    nodes: &Nodes<'_, E>,
    roots: Vec<u32>,
    keeps_going: bool,
) -> Result<(), GraphError<E>> {
    in_current_pool(|| {
        let run = Run {
            nodes,
            ready: Ready::new(lane_count(), !nodes.ranks.is_empty()),
            watch: Watch::begin(),
            keeps_going,
            is_stopped: AtomicBool::new(false),
            is_cancelled: AtomicBool::new(false),
            failures: Mutex::default(),
        };
        let mut roots = roots.into_iter().map(|root| Entry::new(root, nodes.rank(root))).collect();
        let ended = attempt(|| scope(|scope| run.work(scope, |taker| taker.next(&mut roots))));
        run.conclude(ended)
    })
}

impl<E: Send> Run<'_, '_, E> {
    /// The body of each task.
    fn work<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        first: impl FnOnce(&mut Taker<'_>) -> Option<Entry>,
    ) {
        if is_cancelled() {
            self.cancel();
        }
        if self.is_stopped() {
            return;
        }
        let offer = &|lane| self.offer(scope, lane);
        let _between_nodes = self.watch.as_ref().map(Watch::between_nodes);
        let mut runner = Runner::new(self, offer);
        let first = first(&mut runner.taker);
        runner.work(first);
    }

    fn offer<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>, lane: usize) {
        scope.fork(move || self.work(scope, |taker| taker.accept(lane)));
    }
}

impl<E> Run<'_, '_, E> {
    #[inline]
    pub(super) fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::Relaxed)
    }

    /// Makes a grown edge. Returns whether `before` has succeeded, so that nobody will count it off.
    pub(super) fn depend(&self, before: u32, after: u32) -> bool {
        let outcome = self.nodes.add_grown_edge(before, after);
        match (outcome, &self.watch) {
            (Outcome::Succeeded, Some(watch)) => watch.follow(before, after),
            (Outcome::Failed | Outcome::Skipped, _) => self.give_up(after, Outcome::Skipped),
            _ => {}
        }
        outcome == Outcome::Succeeded
    }

    /// Ends a node, and skips all that depends on it. None of those can start, for want of this one.
    #[cold]
    fn give_up(&self, node: u32, outcome: Outcome) {
        let end = |node, outcome| Some((node, self.nodes.progress(node).close(outcome)?));
        let mut ended = Vec::from_iter(end(node, outcome));
        while let Some((node, first_grown)) = ended.pop() {
            let dependents = self.nodes.dependents(node, first_grown);
            ended.extend(dependents.filter_map(|after| end(after, Outcome::Skipped)));
        }
    }

    #[cold]
    pub(super) fn fail(&self, node: u32, failure: impl FnOnce(String) -> Failure<E>) {
        if !self.keeps_going {
            self.is_stopped.store(true, Ordering::Relaxed);
        }
        let failure = failure(self.nodes.name(node).to_owned());
        self.failures.lock().push(failure);
        self.give_up(node, Outcome::Failed);
    }

    #[cold]
    pub(super) fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
        self.is_stopped.store(true, Ordering::Relaxed);
    }

    fn conclude(self, ended: Result<(), JoinError>) -> Result<(), GraphError<E>> {
        let failures = std::mem::take(&mut *self.failures.lock());
        if ended.is_err() || self.is_cancelled.into_inner() {
            failures.into_iter().for_each(abandon);
            if let Err(JoinError::Panicked(panic)) = ended {
                panic.resume();
            }
            return Err(GraphError::Cancelled);
        }
        if !failures.is_empty() {
            return Err(GraphError::Failed(failures));
        }
        // Nothing stopped the run, so a node that is still unfinished waits for a cycle.
        if self.nodes.has_grown() {
            order::dependents_first(self.nodes).map_err(GraphError::Cycle)?;
        }
        Ok(())
    }
}

/// Disposes of a failure that the caller will not get.
fn abandon<E>(failure: Failure<E>) {
    with_current_scheduler(|scheduler| match failure {
        Failure::Panic { panic, .. } => scheduler.panics().report(panic.into_payload()),
        Failure::Error { error, .. } => _ = scheduler.panics().contain(|| drop(error)),
    });
}
