//! Work that waits for something outside the pool, and so is in no queue.
//!
//! It keeps the pool neither from being quiescent nor from terminating. The pool lists it only to
//! cancel it when it stops.

use crossbeam_utils::CachePadded;
use ws_sync::Mutex;

use crate::{Local, PoolState, Scheduler};

const SHARDS: usize = if cfg!(loom) { 1 } else { 16 };
/// The least room that a sifting leaves.
const FEW: usize = 4;

/// Work that is not ready. No method may unwind.
pub trait Dormant: Send {
    /// Whether it needs nothing more from the pool. It runs no users' code.
    fn is_over(&self) -> bool;

    /// Its timer is due.
    fn wake(&self);

    /// The pool is stopping, or will not run it at all if `is_final`. It may be told more than once.
    fn give_up(&self, pool: &Scheduler, is_final: bool);
}

/// A list that sheds work that is over. Each method returns what it has taken out, to be dropped after
/// any lock.
#[derive(Default)]
struct DormantList {
    listed: Vec<Work>,
    /// How many are known to be over.
    over: usize,
}

type Work = Box<dyn Dormant>;

impl DormantList {
    fn push(&mut self, work: Work) -> Vec<Work> {
        // Sifting only before the list grows costs each a constant.
        let over =
            if self.listed.len() == self.listed.capacity() { self.sift() } else { Vec::new() };
        self.listed.push(work);
        over
    }

    fn note_over(&mut self) -> Vec<Work> {
        self.over += 1;
        // Sifting only when most are over costs each a constant, and leaves none once all are.
        if self.over > self.listed.len() / 2 { self.sift() } else { Vec::new() }
    }

    fn take_all(&mut self) -> Vec<Work> {
        std::mem::take(self).listed
    }

    fn sift(&mut self) -> Vec<Work> {
        let over = Vec::from_iter(self.listed.extract_if(.., |work| work.is_over()));
        let room = FEW.max(self.listed.len());
        self.listed.shrink_to(self.listed.len() + room);
        self.listed.reserve_exact(room);
        self.over = 0;
        over
    }
}

type Shard = CachePadded<Mutex<DormantList>>;

pub(crate) struct Dormitory([Shard; SHARDS]);

impl Default for Dormitory {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Shard::default()))
    }
}

impl Dormitory {
    /// By shard.
    pub(super) fn take_all(&self) -> Vec<Vec<Work>> {
        self.0.iter().map(|shard| shard.lock().take_all()).collect()
    }

    /// By page, so that what one thread makes in a row stays together.
    fn shard(&self, address: usize) -> &Shard {
        &self.0[(address >> 12) % SHARDS]
    }
}

impl Scheduler {
    /// Has `work` told when the pool stops or terminates, which the global one never does. Its
    /// `address` picks a lock.
    pub fn list_dormant(&self, address: usize, work: impl Dormant + 'static) {
        if !self.is_global() {
            self.list_in(self.dormitory.shard(address), Box::new(work));
        }
    }

    /// Says that listed work is over, which frees it sooner.
    pub fn note_dormant_over(&self, address: usize) {
        if !self.is_global() {
            // Dropped after the lock.
            let _over = self.dormitory.shard(address).lock().note_over();
        }
    }

    fn list_in(&self, shard: &Shard, work: Work) {
        // `give_up_dormant` takes this lock after each change of state: it finds the work, or we see
        // the change.
        let mut listed = shard.lock();
        if self.life.is_cancelled() {
            drop(listed);
            work.give_up(self, false);
            listed = shard.lock();
        }
        if self.life.state() == PoolState::Terminated {
            drop(listed);
            // A guest that still comes may see its own work through.
            if !Local::is_attached_to(self) {
                work.give_up(self, true);
            }
            return;
        }
        let _over = listed.push(work);
        drop(listed);
    }

    /// For what was taken from a pool that had drained. A promise outlasts that, and is listed again.
    pub(super) fn give_up_for_good(&self, taken: Vec<Vec<Work>>) {
        for (shard, listed) in self.dormitory.0.iter().zip(taken) {
            for work in listed {
                work.give_up(self, true);
                if !work.is_over() {
                    self.list_in(shard, work);
                }
            }
        }
    }

    /// Call after the pool has been cancelled, and after it has terminated.
    pub(super) fn give_up_dormant(&self) {
        let is_final = self.life.state() == PoolState::Terminated;
        for shard in &self.dormitory.0 {
            let listed = shard.lock().take_all();
            for work in listed {
                // What a task has forked outlasts a cancellation, but not the pool.
                if is_final { work.give_up(self, true) } else { self.list_in(shard, work) }
            }
        }
    }
}
