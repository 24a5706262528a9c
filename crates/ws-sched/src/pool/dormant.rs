//! Work that waits for something outside the pool, and so is in no queue.
//!
//! It keeps the pool neither from being quiescent nor from terminating. The pool lists it only to
//! cancel it when it stops.

use crossbeam_utils::CachePadded;
use ws_sync::Mutex;

use crate::{Local, PoolState, Scheduler};

const SHARDS: usize = if cfg!(loom) { 1 } else { 16 };

/// Work that is not ready. No method may unwind.
pub trait Dormant: Send {
    /// Whether it needs nothing more from the pool. It runs no users' code.
    fn is_over(&self) -> bool;

    /// Its timer is due, or its token has been cancelled.
    fn wake(&self);

    /// The pool is stopping, or will not run it at all if `is_final`. It may be told more than once.
    fn give_up(&self, pool: &Scheduler, is_final: bool);
}

/// A list that does not grow with work that is over.
#[derive(Default)]
pub(crate) struct DormantList(pub(crate) Vec<Box<dyn Dormant>>);

impl DormantList {
    /// Returns what it has sifted out, to be dropped after any lock.
    pub(crate) fn push(&mut self, work: Box<dyn Dormant>) -> Self {
        let (listed, mut over) = (&mut self.0, Vec::new());
        // Sifting only before the list grows costs each a constant.
        if listed.len() == listed.capacity() {
            over.extend(listed.extract_if(.., |work| work.is_over()));
            let len = listed.len();
            listed.shrink_to(2 * len);
            listed.reserve_exact(len);
        }
        listed.push(work);
        Self(over)
    }
}

type Shard = CachePadded<Mutex<DormantList>>;

pub(crate) struct Dormitory([Shard; SHARDS]);

impl Default for Dormitory {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Shard::default()))
    }
}

impl Scheduler {
    /// Has `work` told when the pool stops or terminates, which the global one never does.
    pub fn list_dormant(&self, work: impl Dormant + 'static) {
        if !self.is_global() {
            self.list_boxed(Box::new(work));
        }
    }

    fn list_boxed(&self, work: Box<dyn Dormant>) {
        let seat = Local::with_attached_to(self, |local| local.map_or(0, |it| it.seat_id().index));
        let shard = &self.dormitory.0[seat % SHARDS];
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

    /// Call after the pool has been cancelled, and after it has terminated.
    pub(super) fn give_up_dormant(&self) {
        let is_final = self.life.state() == PoolState::Terminated;
        for shard in &self.dormitory.0 {
            let listed = std::mem::take(&mut *shard.lock());
            for work in listed.0 {
                // What is shielded outlasts a cancellation, but not the pool.
                if is_final { work.give_up(self, true) } else { self.list_boxed(work) }
            }
        }
    }
}
