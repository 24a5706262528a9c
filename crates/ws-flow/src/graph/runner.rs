//! One task of a run. It runs node after node, until it finds none ready or its time is up.

use ws_forkjoin::{Context, JoinError, attempt};
use ws_sync::clock;

use super::limits::Permits;
use super::progress::NONE;
use super::queue::Entry;
use super::ready::{Offer, Taker};
use super::run::Run;
use super::transients::{Credit, Shared};
use super::work::{Held, Work};
use super::{Failure, Growth, Outcome};

/// A node with more dependents shares them as it goes, so that other threads need not wait for all.
const SHARE_EVERY: usize = 1024;
/// A node that waits for this many is counted down in batches, or they would contend for it.
const CROWD: u32 = 64;
/// Only between tasks does a worker take other work, or step down when it is one too many.
const SLICE_NANOS: u64 = 1_000_000;
/// The clock is read after each of a task's first nodes, and then after one in this many.
const NODES_PER_READING: u32 = 16;

pub(super) struct Runner<'a, 'env, E> {
    run: &'a Run<'a, 'env, E>,
    offer: Offer<'a>,
    /// It tells whether the last node has heard of a failure, since no other is run after one.
    context: &'a Context<'a>,
    pub(super) taker: Taker<'a>,
    /// The nodes that the last one has made ready.
    released: Vec<Entry>,
    /// A node with a crowd of prerequisites, and how many of them have yet to be counted off.
    owed: Option<(u32, u32)>,
    credit: Credit,
}

impl<'a, 'env, E> Runner<'a, 'env, E> {
    pub(super) fn new(
        run: &'a Run<'a, 'env, E>,
        offer: Offer<'a>,
        context: &'a Context<'a>,
    ) -> Self {
        Self {
            run,
            offer,
            context,
            taker: run.ready.here(offer),
            released: Vec::new(),
            owed: None,
            credit: Credit::default(),
        }
    }

    pub(super) fn work(mut self, mut next: Option<Entry>) {
        let (ends_at, mut count) = (clock::nanos() + SLICE_NANOS, 0_u32);
        while let Some(entry) = next
            && !self.run.is_stopped()
        {
            self.step(entry);
            count = count.wrapping_add(1);
            if (count < NODES_PER_READING || count.is_multiple_of(NODES_PER_READING))
                && clock::nanos() >= ends_at
            {
                self.settle();
                self.taker.share(&mut self.released);
                break;
            }
            next = self.next();
        }
        self.run.transients.repay(&self.credit);
    }

    /// A count stays owed only while the next node is another prerequisite of the same dependent,
    /// which therefore is not kept waiting.
    #[inline]
    fn next(&mut self) -> Option<Entry> {
        let next = self.taker.next(&mut self.released);
        let Some((crowded, _)) = self.owed else { return next };
        let leads_there = |entry: Entry| {
            self.run
                .nodes
                .wiring
                .dependents(entry.node())
                .iter()
                .rev()
                .take(4)
                .any(|&it| it == crowded)
        };
        if next.is_some_and(leads_there) {
            return next;
        }
        self.settle();
        if self.released.is_empty() {
            return next;
        }
        self.released.extend(next);
        self.taker.next(&mut self.released)
    }

    #[inline]
    fn step(&mut self, entry: Entry) {
        let (nodes, node) = (self.run.nodes, entry.node());
        let work = nodes.work(node).expect("a run starts only with every node defined");
        if nodes.can_grow()
            && let Held::Other(other) = work.held()
        {
            // It has been called, and what it stands for has now succeeded.
            work.shorten(nodes.holder(other));
            if !self.run.transients.is_empty() {
                self.release_transients(node);
            }
            return self.succeed(node);
        }
        let permits = &self.run.permits;
        match (!permits.is_empty()).then(|| nodes.limit(node)).flatten() {
            None => self.call(entry, work),
            Some(limit) => self.call_limited(entry, work, &permits[limit as usize]),
        }
    }

    /// The call notes a failure before the permit goes back, so no node takes the place of one that has stopped the run.
    #[inline(never)]
    fn call_limited(&mut self, entry: Entry, work: &dyn Work<'env, E>, permits: &Permits) {
        let woken = permits.with_permit(entry, || {
            if !self.run.is_stopped() {
                self.call(entry, work);
            }
        });
        self.released.extend(woken);
    }

    #[inline(always)]
    fn call(&mut self, entry: Entry, work: &dyn Work<'env, E>) {
        let (Run { nodes, transients, watch, .. }, node) = (self.run, entry.node());
        let lent = if transients.is_empty() { Vec::new() } else { self.borrow_inputs(node, work) };
        let growth = Growth::new(self.run, self.offer, entry, &lent, &self.credit);
        let call = || attempt(|| work.call(&growth));
        let result = match watch {
            None => call(),
            Some(watch) => watch.around(node, nodes.name(node), call),
        };
        drop(lent);
        let token = self.context.token_if_made().inspect(|token| token.catch_up_with_clock());
        let has_heard_of_failure = token.is_some_and(|token| token.was_told());
        let is_cancelled = self.run.heeds_caller();
        match result {
            Err(JoinError::Panicked(panic)) => {
                self.run.fail(node, |node| Failure::Panic { node, panic });
            }
            Ok(Err(error)) if is_cancelled || !has_heard_of_failure => {
                self.run.fail(node, |node| Failure::Error { node, error });
            }
            // It may have returned half a result, or an error that says only that it has stopped.
            _ if is_cancelled || has_heard_of_failure => {}
            Ok(Ok(None)) => {
                if !transients.is_empty() {
                    self.release_transients(node);
                }
                self.succeed(node);
            }
            Ok(Ok(Some(other))) => {
                nodes.progress(node).wait_again();
                if self.run.depend(other, node) {
                    self.released.push(entry);
                }
            }
            _ => self.run.cancel(),
        }
    }

    #[inline(never)]
    fn borrow_inputs(&self, node: u32, work: &dyn Work<'env, E>) -> Vec<(u32, Shared)> {
        let (Run { nodes, transients, .. }, mut lent) = (self.run, Vec::new());
        // The task's credit may be all that keeps the values reserved, and this node may take long.
        if !self.is_counted(node) {
            transients.repay(&self.credit);
        }
        work.inputs(&mut |it| {
            lent.extend(transients.get(nodes.holder(it)).map(|value| (it, value)))
        });
        lent.sort_unstable_by_key(|lent| lent.0);
        lent
    }

    /// For a node that has succeeded. If it stands for a transient value, its own dependents hold that from now on.
    #[inline(never)]
    fn release_transients(&self, node: u32) {
        let Run { nodes, transients, .. } = self.run;
        let holder = nodes.holder(node);
        if holder != node
            && let Some(value) = transients.get(holder)
        {
            transients.put(holder, value, nodes.readers(node));
        }
        transients.release(node);
        if self.is_counted(node) {
            self.credit.count_success();
        }
    }

    /// Whether every transient value is reserved until this node has succeeded.
    fn is_counted(&self, node: u32) -> bool {
        node >= self.run.nodes.fixed_count() || self.run.nodes.is_growing(node)
    }

    #[inline(always)]
    fn succeed(&mut self, node: u32) {
        let nodes = self.run.nodes;
        self.run.report(node, Outcome::Succeeded);
        if nodes.can_grow() {
            let first_grown = nodes.progress(node).close(Outcome::Succeeded).unwrap_or(NONE);
            nodes.grown_dependents(first_grown).for_each(|after| self.follow(node, after));
        } else {
            nodes.progress(node).succeed_undisturbed();
        }
        for &after in nodes.wiring.dependents(node) {
            self.follow(node, after);
        }
    }

    #[inline(always)]
    fn follow(&mut self, before: u32, after: u32) {
        if let Some(watch) = &self.run.watch {
            watch.follow(before, after);
        }
        match &mut self.owed {
            Some((crowded, count)) if *crowded == after => *count += 1,
            None if self.run.nodes.progress(after).pending() >= CROWD => {
                self.owed = Some((after, 1))
            }
            _ => self.release(after, 1),
        }
    }

    fn settle(&mut self) {
        if let Some((crowded, count)) = self.owed.take() {
            self.release(crowded, count);
        }
    }

    #[inline(always)]
    fn release(&mut self, node: u32, count: u32) {
        let nodes = self.run.nodes;
        if nodes.progress(node).release(count) {
            if self.released.len() >= SHARE_EVERY {
                self.taker.share(&mut self.released);
            }
            self.released.push(Entry::new(node, nodes.rank(node)));
        }
    }
}
