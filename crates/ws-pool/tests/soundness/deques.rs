//! Deques in safe Rust that break their contract.
//!
//! A join's closures still run once each. A fork runs once or is dropped, and then its joiner hears.

use std::any::Any;
use std::cell::Cell;
use std::collections::VecDeque;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;

use ws_pool::deque::{Deque, Owner, Steal, Stealer};
use ws_pool::{JoinError, Pool, fork, scope};
use ws_testkit::{Drops, Panics, WORKERS, message, raise, watchdog_for};

use crate::sum_borrowed;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fault {
    PanicsOnCreate,
    PanicsOnEntry,
    PanicsHoldingAnItem,
    DropsItems,
    DropsItemsOnAnotherThread,
    SwapsEnds,
    LiesAboutLength,
    UsesThePool,
    /// All the deques, even of different pools, are one.
    SharesItems,
}

const LAST_FAULTY_CALL: usize = 2000;

type Items = Arc<Mutex<VecDeque<Box<dyn Any + Send>>>>;

#[derive(Clone)]
struct Faulty {
    fault: Fault,
    calls: Arc<AtomicUsize>,
    items: Items,
}

struct End<T>(Faulty, PhantomData<fn(T) -> T>);

impl Deque for Faulty {
    type Owner<T: Send + 'static> = End<T>;
    type Stealer<T: Send + 'static> = End<T>;

    fn create<T: Send + 'static>(&self) -> (End<T>, End<T>) {
        let deque = match self.fault {
            Fault::PanicsOnCreate => raise("deque"),
            Fault::SharesItems => self.clone(),
            _ => Self { items: Items::default(), ..self.clone() },
        };
        (End(deque.clone(), PhantomData), End(deque, PhantomData))
    }
}

impl<T: Send + 'static> End<T> {
    /// The fault strikes in one call of seven, for a while. A deque that for ever made work, or
    /// claimed to have some, would keep its pool from ending.
    fn strikes(&self, fault: Fault) -> bool {
        let is_due = |call: usize| call <= LAST_FAULTY_CALL && call.is_multiple_of(7);
        self.0.fault == fault && is_due(self.0.calls.fetch_add(1, Relaxed))
    }

    fn enter(&self) {
        thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });
        if self.strikes(Fault::PanicsOnEntry) {
            raise("deque");
        }
        if self.strikes(Fault::UsesThePool) && ws_pool::in_pool() && !IS_INSIDE.replace(true) {
            sum_borrowed(2);
            IS_INSIDE.set(false);
        }
    }

    fn mishandle(&self, item: T) -> Option<T> {
        if self.strikes(Fault::PanicsHoldingAnItem) {
            raise("deque");
        } else if self.strikes(Fault::DropsItemsOnAnotherThread) {
            thread::spawn(move || drop(item)).join().unwrap();
            None
        } else {
            (!self.strikes(Fault::DropsItems)).then_some(item)
        }
    }

    fn remove(&self, newest: bool) -> Option<T> {
        let mut items = self.0.items.lock().unwrap();
        let item = if newest != self.strikes(Fault::SwapsEnds) {
            items.pop_back()
        } else {
            items.pop_front()
        };
        drop(items);
        self.mishandle(*item?.downcast().unwrap())
    }
}

impl<T: Send + 'static> Owner<T> for End<T> {
    fn push(&mut self, item: T) {
        self.enter();
        if let Some(item) = self.mishandle(item) {
            self.0.items.lock().unwrap().push_back(Box::new(item));
        }
    }

    fn pop(&mut self) -> Option<T> {
        self.enter();
        self.remove(true)
    }
}

impl<T: Send + 'static> Stealer<T> for End<T> {
    fn steal(&self) -> Steal<T> {
        self.enter();
        self.remove(false).map_or(Steal::Empty, Steal::Taken)
    }

    fn len(&self) -> usize {
        if self.strikes(Fault::LiesAboutLength) {
            usize::MAX
        } else {
            self.0.items.lock().unwrap().len()
        }
    }
}

/// Returns how many forks were dropped unrun.
fn work() -> usize {
    let (mut runs, drops) = (vec![0; 30], Drops::new());
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        scope(|scope| {
            for count in &mut runs {
                let captured = drops.track();
                scope.fork(move || {
                    sum_borrowed(4);
                    *count += 1;
                    captured
                });
            }
        });
    }));
    assert!(drops.live() == 0 && runs.iter().all(|&count| count <= 1));
    let skipped = runs.iter().filter(|&&count| count == 0).count();
    let complaint = outcome.err().as_ref().map(message);
    assert_eq!(
        complaint.as_deref(),
        (skipped > 0).then_some("needed the result of a task that was cancelled")
    );

    sum_borrowed(100);

    let outcomes = [(); 10].map(|()| fork(|| sum_borrowed(4))).map(|handle| handle.try_join());
    assert!(outcomes.iter().all(|outcome| matches!(outcome, Ok(()) | Err(JoinError::Cancelled))));
    skipped + outcomes.iter().filter(|outcome| outcome.is_err()).count()
}

/// Runs two pools at once. `loses` says whether the fault may cost forks.
fn survive(fault: Fault, loses: bool, panics: bool) {
    // With no spare, a waiter has to find a misplaced job by itself.
    for (workers, spares) in WORKERS.into_iter().flat_map(|workers| [(workers, 256), (workers, 0)])
    {
        watchdog_for(&format!("{fault:?} with {workers} workers and {spares} spares"), || {
            let deque = Faulty { fault, calls: Arc::default(), items: Items::default() };
            let handled = Panics::new();
            let pools = [(); 2].map(|()| {
                let builder =
                    Pool::builder().parallelism(workers).max_spares(spares).deque(deque.clone());
                builder.panic_handler(handled.handler()).build().unwrap()
            });
            let lost = thread::scope(|threads| {
                let other = threads.spawn(|| pools[0].invoke(work));
                pools[1].invoke(work) + other.join().unwrap()
            });
            deque.calls.store(LAST_FAULTY_CALL + 1, Relaxed);
            drop(pools);
            assert_eq!(lost > 0, loses);
            let mut messages = handled.messages();
            messages.dedup();
            assert_eq!(messages, Vec::from_iter(panics.then_some("deque")));
        });
    }
}

#[test]
fn one_that_cannot_be_created_is_replaced() {
    survive(Fault::PanicsOnCreate, false, true);
}

#[test]
fn one_that_panics_on_entry() {
    survive(Fault::PanicsOnEntry, true, true);
}

#[test]
fn one_that_panics_with_an_item_in_hand() {
    survive(Fault::PanicsHoldingAnItem, true, true);
}

#[test]
fn one_that_drops_items() {
    survive(Fault::DropsItems, true, false);
    survive(Fault::DropsItemsOnAnotherThread, true, false);
}

#[test]
fn one_that_reorders_items() {
    survive(Fault::SwapsEnds, false, false);
}

#[test]
fn one_that_lies_about_its_length() {
    survive(Fault::LiesAboutLength, false, false);
}

#[test]
fn one_that_uses_the_pool() {
    survive(Fault::UsesThePool, false, false);
}

/// Such deques may stall a pool that has thieves, so here one thread moves between two pools.
#[test]
fn ones_that_swap_items_between_lanes_and_pools() {
    watchdog_for("SharesItems", || {
        let deque =
            Faulty { fault: Fault::SharesItems, calls: Arc::default(), items: Items::default() };
        let [a, b] =
            [(); 2].map(|()| Pool::builder().parallelism(1).deque(deque.clone()).build().unwrap());
        let mut runs = [0; 2];
        let [forked, joined] = &mut runs;
        a.invoke(|| {
            scope(|scope| {
                // Each of these forks lies on top of a job that another deque expects to pop.
                let fork_once = move || drop(scope.fork(move || *forked += 1));
                let fork_from_b = || b.invoke(|| ws_pool::join(fork_once, || sum_borrowed(4)));
                ws_pool::join(fork_from_b, || *joined += 1);
            });
        });
        assert_eq!(runs, [1, 1]);
    });
}
