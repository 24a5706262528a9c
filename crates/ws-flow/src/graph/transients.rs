//! Values that are dropped once nothing can need them.
//!
//! Each fixed dependent holds such a value until it has succeeded, so a failed one still has it for a later `resume`.
//! A node that is yet to be grown may take any value, so all are also *reserved* until every growing and grown
//! node has succeeded. Tasks count those nodes against their own [`Credit`], so they seldom touch the run's count.

use std::any::Any;
use std::mem;
use std::sync::{Arc, Weak};

use ws_sync::Mutex;
use ws_sync::atomic::{AtomicBool, AtomicU64, Ordering};

pub(super) type Shared = Arc<dyn Any + Send + Sync>;

/// How much credit a task draws at a time.
const BATCH: u64 = 1 << 20;

#[derive(Default)]
struct Slot {
    value: Option<Weak<dyn Any + Send + Sync>>,
    reserved: Option<Shared>,
}

#[derive(Default)]
pub(super) struct Transients {
    /// By node, as far as the last that is transient.
    slots: Vec<Option<Mutex<Slot>>>,
    /// By fixed node, the values that it needs.
    held: Vec<Mutex<Vec<Shared>>>,
    /// The growing and grown nodes that have yet to succeed, plus all tasks' credit.
    count: AtomicU64,
    /// Relaxed: it is cleared before `end_reserve` locks any slot, and `put` reads it under a slot's lock.
    is_reserving: AtomicBool,
}

/// The part of the run's count that belongs to one task, and stands for no node.
///
/// Relaxed: other threads use it only within the call of a growing node, whose end orders them.
#[derive(Default)]
pub(super) struct Credit(AtomicU64);

impl Credit {
    /// Notes that a growing or grown node has succeeded.
    pub(super) fn count_success(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

impl Transients {
    /// Makes a node transient. A `value` that it has already is reserved until the next run starts.
    pub(super) fn add(&mut self, node: u32, value: Option<Shared>) {
        self.slots.resize_with(self.slots.len().max(node as usize + 1), || None);
        let slot = || Slot { value: value.as_ref().map(Arc::downgrade), reserved: value };
        self.slots[node as usize].get_or_insert_with(|| Mutex::new(slot()));
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    #[inline]
    pub(super) fn has(&self, node: u32) -> bool {
        self.slot(node).is_some()
    }

    #[inline]
    fn slot(&self, node: u32) -> Option<&Mutex<Slot>> {
        self.slots.get(node as usize)?.as_ref()
    }

    pub(super) fn get(&self, node: u32) -> Option<Shared> {
        self.slot(node)?.lock().value.as_ref()?.upgrade()
    }

    /// Lets go of every value, before a run in which so many of the `fixed` nodes are `growing`.
    pub(super) fn restart(&mut self, fixed: u32, growing: u64) {
        self.end_reserve();
        self.held = (0..fixed).map(|_| Mutex::default()).collect();
        self.count = AtomicU64::new(growing);
        self.is_reserving = AtomicBool::new(growing > 0);
    }

    /// Keeps a value for the fixed nodes that are its `readers`, and for any that may be grown.
    /// Its `holder` is the transient node that made it.
    pub(super) fn put(&self, holder: u32, value: Shared, readers: impl Iterator<Item = u32>) {
        readers.for_each(|reader| self.held[reader as usize].lock().push(Arc::clone(&value)));
        let mut slot = self.slot(holder).expect("the node is transient").lock();
        slot.value = Some(Arc::downgrade(&value));
        if self.is_reserving.load(Ordering::Relaxed) {
            slot.reserved = Some(Arc::clone(&value));
        }
    }

    /// Lets go of what a node holds, since it has succeeded.
    pub(super) fn release(&self, node: u32) {
        // Users' destructors run outside the lock.
        let _values = self.held.get(node as usize).map(|held| mem::take(&mut *held.lock()));
    }

    /// Notes that a node is being grown.
    pub(super) fn count_growth(&self, credit: &Credit) {
        let spend = |left: u64| left.checked_sub(1);
        if credit.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend).is_err() {
            // Relaxed: the growing node is still counted, so no `repay` can reach zero before this.
            self.count.fetch_add(BATCH, Ordering::Relaxed);
            credit.0.fetch_add(BATCH - 1, Ordering::Relaxed);
        }
    }

    /// Takes a task's credit off the count. That can wait while the task goes on to nodes that are counted themselves.
    pub(super) fn repay(&self, credit: &Credit) {
        let amount = credit.0.load(Ordering::Relaxed);
        if amount > 0 {
            credit.0.store(0, Ordering::Relaxed);
            // AcqRel: pairs with the other tasks' subtractions, so that the last comes after all their reading.
            if self.count.fetch_sub(amount, Ordering::AcqRel) == amount {
                self.end_reserve();
            }
        }
    }

    #[cold]
    fn end_reserve(&self) {
        self.is_reserving.store(false, Ordering::Relaxed);
        for slot in self.slots.iter().flatten() {
            // Users' destructors run outside the lock.
            let _value = slot.lock().reserved.take();
        }
    }
}
