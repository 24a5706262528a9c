//! Tasks that a pool cannot see through by itself: promises, futures, and dependents of another pool's tasks.
//!
//! They are in no queue, and keep the pool neither from being quiescent nor from terminating. The pool lists
//! them only to cancel them when it stops.

use std::cell::Cell;
use std::sync::Arc;

use crossbeam_utils::CachePadded;
use ws_sched::{Event, Local, Scheduler, Service};
use ws_sync::Mutex;

use crate::task::{Node, NodeRef, bit};

const SHARDS: usize = if cfg!(loom) { 1 } else { 16 };

/// The least room that a purge leaves.
const FEW: usize = 4;

/// A list that sheds tasks that are done. Each method returns what it has taken out, to be dropped after
/// any lock.
#[derive(Default)]
struct Shard {
    listed: Vec<NodeRef>,
    /// How many are known to be done.
    done: usize,
}

impl Shard {
    fn push(&mut self, task: NodeRef) -> Vec<NodeRef> {
        // Purging only before the list grows costs each a constant.
        let done =
            if self.listed.len() == self.listed.capacity() { self.purge() } else { Vec::new() };
        self.listed.push(task);
        done
    }

    fn note_done(&mut self) -> Vec<NodeRef> {
        self.done += 1;
        // Purging only when most are done costs each a constant, and leaves none once all are.
        if self.done > self.listed.len() / 2 { self.purge() } else { Vec::new() }
    }

    fn purge(&mut self) -> Vec<NodeRef> {
        let done = Vec::from_iter(self.listed.extract_if(.., |task| task.status.is_done()));
        let room = FEW.max(self.listed.len());
        self.listed.shrink_to(self.listed.len() + room);
        self.listed.reserve_exact(room);
        self.done = 0;
        done
    }
}

struct OutsideTasks([CachePadded<Mutex<Shard>>; SHARDS]);

impl OutsideTasks {
    /// By page, so that what one thread makes in a row stays together.
    fn shard(&self, task: &Node) -> &Mutex<Shard> {
        &self.0[(task.address() >> 12) % SHARDS]
    }

    fn take_all(&self) -> Vec<NodeRef> {
        self.0.iter().flat_map(|shard| std::mem::take(&mut *shard.lock()).listed).collect()
    }

    fn list(&self, pool: &Scheduler, task: NodeRef) {
        // `on_event` takes this lock after each change of state: it finds the task, or we see the change.
        let mut shard = self.shard(&task).lock();
        if pool.lifecycle.is_cancelled() {
            drop(shard);
            task.stop_with(pool, false);
            shard = self.shard(&task).lock();
        }
        if pool.lifecycle.has_terminated() {
            drop(shard);
            // A guest that still comes may see its own work through.
            if !Local::is_attached_to(pool) {
                task.stop_with(pool, true);
            }
            return;
        }
        let _done = shard.push(task);
        drop(shard);
    }
}

impl Service for OutsideTasks {
    fn new(_: &Scheduler) -> Arc<Self> {
        Arc::new(Self(std::array::from_fn(|_| CachePadded::default())))
    }

    fn on_event(&self, pool: &Scheduler, event: Event) {
        match event {
            Event::ShutDown => {}
            // What a task has forked outlasts a cancellation, but not the pool.
            Event::Discarding if !pool.lifecycle.has_terminated() => {
                self.take_all().into_iter().for_each(|task| self.list(pool, task));
            }
            Event::Discarding | Event::Terminated => {
                self.take_all().into_iter().for_each(|task| task.stop_with(pool, true));
            }
            Event::Idle => {
                // Before anybody can arrive, whose tasks must not be among these.
                let taken = Cell::new(Vec::new());
                pool.lifecycle.if_drained(&|| taken.set(self.take_all()));
                for task in taken.take() {
                    task.stop_with(pool, true);
                    // A promise outlasts that.
                    if !task.status.is_done() {
                        self.list(pool, task);
                    }
                }
            }
        }
    }
}

impl NodeRef {
    /// For a task that waits for something outside its pool. Has that find it when it stops, which the
    /// global one never does.
    pub(crate) fn heed_pool(&self) {
        let pool = self.pool();
        if !pool.is_permanent() && self.status.raise(bit::IN_POOL) & bit::IN_POOL == 0 {
            pool.service::<OutsideTasks>().list(pool, self.clone());
        }
    }

    /// Ends it and its dependents, as far as they end with the pool.
    fn stop_with(&self, pool: &Scheduler, is_final: bool) {
        let mut reached = vec![self.clone()];
        self.with_edges(|edges| reached.extend(edges.dependents.iter().cloned()));
        reached.retain(|node| node.is_in(pool) && node.ends_with(pool, is_final));
        reached.iter().for_each(NodeRef::give_up);
    }
}

impl Node {
    pub(super) fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// For a listed task, which this frees sooner.
    pub(super) fn note_outside_task_done(&self) {
        // Dropped after the lock.
        let _done = self.pool().service::<OutsideTasks>().shard(self).lock().note_done();
    }

    /// Whether its pool ends it as it stops, or as it runs out of work for good if `is_final`.
    fn ends_with(&self, pool: &Scheduler, is_final: bool) -> bool {
        let word = self.status.load();
        if word & bit::PROMISED == 0 {
            return is_final || pool.lifecycle.is_cancelled() && word & bit::FORKED == 0;
        }
        // A promise needs no thread, so only `shutdown_now` concerns it. That spares one which is part
        // of the work of a running task.
        let is_spared = self
            .shared
            .token
            .as_ref()
            .is_some_and(|token| token.is_shielded() || !is_final && token.has_running_code());
        pool.lifecycle.is_cancelled() && !is_spared
    }
}
