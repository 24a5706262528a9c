//! One run of a graph: a scope, each of whose tasks runs nodes for as long as it finds any ready.

use std::sync::atomic::{AtomicBool, Ordering};

use ws_forkjoin::{
    JoinError, Scope, attempt, cancellation_point, in_current_pool, is_cancelled, scope,
    with_current_scheduler,
};
use ws_sync::Mutex;

use super::nodes::{Nodes, Record};
use super::ready::{Entry, Offer, Ready, Taker};
use super::watch::Watch;
use super::work::Held;
use super::{Failure, GraphError, Growth, Outcome, order};

/// A node with more dependents shares them as it goes, so that other threads need not wait for all.
const SHARE_EVERY: usize = 1024;
/// A node with this many prerequisites is counted down in batches, or they would contend for it.
const CROWD: u32 = 64;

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
    has_ranks: bool,
) -> Result<(), GraphError<E>> {
    in_current_pool(|| {
        let run = Run {
            nodes,
            ready: Ready::new(has_ranks),
            watch: Watch::begin(),
            keeps_going,
            is_stopped: AtomicBool::new(false),
            is_cancelled: AtomicBool::new(false),
            failures: Mutex::default(),
        };
        let roots = roots.into_iter().map(|root| Entry::new(root, nodes[root].rank)).collect();
        let ended = attempt(|| scope(|scope| run.work(scope, |_| roots)));
        run.conclude(ended)
    })
}

impl<E: Send> Run<'_, '_, E> {
    /// The body of each task.
    fn work<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        first: impl FnOnce(&Taker<'_>) -> Vec<Entry>,
    ) {
        if self.is_stopped.load(Ordering::Relaxed) {
            return;
        }
        let offer = &|lane| self.offer(scope, lane);
        let taker = self.ready.here(offer);
        let _between_nodes = self.watch.as_ref().map(Watch::between_nodes);
        Runner { run: self, offer, released: first(&taker), taker, owed: None }.work();
    }

    fn offer<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>, lane: usize) {
        scope.fork(move || self.work(scope, |taker| taker.accept(lane)));
    }
}

impl<E> Run<'_, '_, E> {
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
        let mut lists = vec![self.nodes[node].progress.close(outcome)];
        while let Some(first_edge) = lists.pop() {
            let skip = |after: u32| self.nodes[after].progress.close(Outcome::Skipped);
            lists.extend(self.nodes.dependents(first_edge).map(skip));
        }
    }

    #[cold]
    fn fail(&self, node: u32, failure: impl FnOnce(String) -> Failure<E>) {
        if !self.keeps_going {
            self.is_stopped.store(true, Ordering::Relaxed);
        }
        let failure = failure(self.nodes[node].name.to_string());
        self.failures.lock().push(failure);
        self.give_up(node, Outcome::Failed);
    }

    #[cold]
    fn cancel(&self) {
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
            cancellation_point();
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
        Failure::Panic { panic, .. } => scheduler.report_panic(panic.into_payload()),
        Failure::Error { error, .. } => _ = scheduler.contain(|| drop(error)),
    });
}

/// One task's state.
struct Runner<'a, 'env, E> {
    run: &'a Run<'a, 'env, E>,
    offer: Offer<'a>,
    taker: Taker<'a>,
    /// The nodes that the last one has made ready.
    released: Vec<Entry>,
    /// A node with a crowd of prerequisites, and how many of them have yet to be counted off.
    owed: Option<(u32, u32)>,
}

impl<'env, E> Runner<'_, 'env, E> {
    fn work(mut self) {
        while let Some(node) = self.next() {
            if is_cancelled() {
                return self.run.cancel();
            }
            if self.run.is_stopped.load(Ordering::Relaxed) {
                return;
            }
            self.step(node);
        }
    }

    /// A count stays owed only while the next node is another prerequisite of the same dependent,
    /// which therefore is not kept waiting.
    #[inline]
    fn next(&mut self) -> Option<u32> {
        let nodes = self.run.nodes;
        let next = self.taker.next(&mut self.released).map(Entry::index);
        let Some((crowded, _)) = self.owed else { return next };
        let leads_there = |node: u32| {
            nodes.dependents(nodes[node].first_edge).take(4).any(|after| after == crowded)
        };
        if next.is_some_and(leads_there) {
            return next;
        }
        self.settle();
        if self.released.is_empty() {
            return next;
        }
        self.released.extend(next.map(|node| Entry::new(node, nodes[node].rank)));
        self.taker.next(&mut self.released).map(Entry::index)
    }

    #[inline]
    fn step(&mut self, node: u32) {
        let Run { nodes, watch, .. } = self.run;
        let record = &nodes[node];
        let work = record.work.as_deref().expect("a run starts only with every node defined");
        if let Held::Other(other) = work.held() {
            // It has been called, and what it stands for has now succeeded.
            work.shorten(nodes.holder(other));
            return self.succeed(node, record);
        }
        let growth = Growth::new(self.run, self.offer, record.rank);
        let call = || attempt(|| work.call(&growth));
        let result = match watch {
            None => call(),
            Some(watch) => watch.around(node, &record.name, call),
        };
        match result {
            // It may have seen the cancellation and returned half a result.
            Ok(Ok(_)) if is_cancelled() => self.run.cancel(),
            Ok(Ok(None)) => self.succeed(node, record),
            Ok(Ok(Some(other))) => {
                record.progress.wait_again();
                if self.run.depend(other, node) {
                    self.released.push(Entry::new(node, record.rank));
                }
            }
            Ok(Err(error)) => self.run.fail(node, |node| Failure::Error { node, error }),
            Err(JoinError::Panicked(panic)) => {
                self.run.fail(node, |node| Failure::Panic { node, panic });
            }
            Err(_) => self.run.cancel(),
        }
    }

    #[inline]
    fn succeed(&mut self, node: u32, record: &Record<'env, E>) {
        let Run { nodes, watch, .. } = self.run;
        for after in nodes.dependents(record.progress.close(Outcome::Succeeded)) {
            if let Some(watch) = watch {
                watch.follow(node, after);
            }
            match &mut self.owed {
                Some((crowded, count)) if *crowded == after => *count += 1,
                None if nodes[after].prerequisites >= CROWD => self.owed = Some((after, 1)),
                _ => self.release(after, 1),
            }
        }
    }

    fn settle(&mut self) {
        if let Some((crowded, count)) = self.owed.take() {
            self.release(crowded, count);
        }
    }

    #[inline]
    fn release(&mut self, node: u32, count: u32) {
        let record = &self.run.nodes[node];
        if record.progress.release(count) {
            if self.released.len() >= SHARE_EVERY {
                self.taker.share(&mut self.released);
            }
            self.released.push(Entry::new(node, record.rank));
        }
    }
}
