//! What `current_thread_index` promises to programs that keep unsynchronised state by it.

use std::collections::HashSet;
use std::sync::Mutex;
use std::thread;

use rayon_core::{ThreadPoolBuilder, current_num_threads, current_thread_index};
use ws_pool::{Pool, Priority};
use ws_testkit::{Gate, Latch, in_own_process, watchdog};

use crate::{each_kind_of_pool, for_each_leaf, nap};

/// Panics if two tasks use one slot at once, or if a task's index changes.
fn use_slot(slots: &[Mutex<()>], between: impl Fn()) {
    let index = current_thread_index().unwrap();
    assert_eq!(slots.len(), current_num_threads());
    for _ in 0..2 {
        let slot = slots[index].try_lock().expect("two running tasks share an index");
        ws_pool::blocking(thread::yield_now);
        drop(slot);
        between();
        assert_eq!(current_thread_index(), Some(index));
    }
}

fn use_slots_in_nested_joins(slots: &[Mutex<()>]) {
    for_each_leaf(3, &|| use_slot(slots, || for_each_leaf(2, &|| use_slot(slots, || ()))));
}

#[test]
fn no_two_running_tasks_share_one_whatever_calls_in_or_broadcasts() {
    each_kind_of_pool(3, |pool| {
        let slots = <[Mutex<()>; 3]>::default();
        let call = || {
            pool.install(|| use_slots_in_nested_joins(&slots));
            pool.in_place_scope(|scope| {
                (0..20).for_each(|_| scope.spawn(|_| use_slot(&slots, || ())))
            });
            let indices = pool.install(|| {
                pool.broadcast(|_| (use_slot(&slots, || ()), current_thread_index()).1)
            });
            assert_eq!(indices, [0, 1, 2].map(Some));
        };
        thread::scope(|callers| (0..6).for_each(|_| _ = callers.spawn(call)));
    });
}

#[test]
fn nor_do_the_guests_spares_and_requests_of_a_native_pool() {
    watchdog(|| {
        let (pool, slots) =
            (Pool::builder().parallelism(2).build().unwrap(), <[Mutex<()>; 2]>::default());
        let wait_for_a_fork =
            || ws_pool::fork(|| ws_pool::blocking(nap)).join_cancellable().unwrap();
        let task = || (use_slots_in_nested_joins(&slots), use_slot(&slots, wait_for_a_fork)).0;
        thread::scope(|callers| {
            for priority in [Priority::Low, Priority::Normal, Priority::High] {
                callers.spawn(|| pool.invoke(task));
                let request = pool.task().priority(priority);
                callers.spawn(move || request.invoke(task).unwrap());
            }
        });
    });
}

#[test]
fn a_task_may_ask_while_it_holds_a_lock_that_all_others_want() {
    in_own_process(|| {
        let seen = Mutex::new(HashSet::new());
        let call = || {
            for_each_leaf(10, &|| _ = seen.lock().unwrap().insert(current_thread_index().unwrap()))
        };
        thread::scope(|callers| (0..8).for_each(|_| _ = callers.spawn(call)));
        assert!(seen.into_inner().unwrap().into_iter().all(|index| index < current_num_threads()));
    });
}

#[test]
fn a_broadcast_from_a_task_that_has_one_runs_on_all_at_once() {
    each_kind_of_pool(3, |pool| {
        pool.install(|| {
            let (own, all) = (current_thread_index(), Latch::new(3));
            let threads = pool.broadcast(|_| (all.meet(), thread::current().id()).1);
            assert_eq!((HashSet::<_>::from_iter(threads).len(), current_thread_index()), (3, own));
        });
    });
}

#[test]
fn a_named_thread_always_has_the_index_in_its_name() {
    let pool =
        ThreadPoolBuilder::new().num_threads(3).thread_name(|it| it.to_string()).build().unwrap();
    let check =
        || assert_eq!(thread::current().name().unwrap().parse().ok(), current_thread_index());
    watchdog(|| pool.install(|| for_each_leaf(5, &|| (check(), nap()).1)));
}

#[test]
fn the_bound_stays_when_a_native_pool_is_resized() {
    let pool = Pool::builder().parallelism(2).build().unwrap();
    assert_eq!(pool.invoke(current_num_threads), 2);
    pool.set_parallelism(8).unwrap();
    watchdog(|| pool.invoke(|| use_slots_in_nested_joins(&<[Mutex<()>; 2]>::default())));
}

/// Each pool has one index, and the two threads take them in opposite orders.
#[test]
fn two_tasks_that_have_an_index_may_each_call_into_the_others_pool() {
    watchdog(|| {
        let pools = [(); 2].map(|()| ws_pool::Pool::builder().parallelism(1).build().unwrap());
        let both = ws_testkit::Latch::new(2);
        let cross = |from: usize| {
            pools[from].invoke(|| {
                assert_eq!(rayon_core::current_thread_index(), Some(0));
                both.meet();
                pools[1 - from].invoke(rayon_core::current_thread_index)
            })
        };
        std::thread::scope(|threads| {
            let other = threads.spawn(|| cross(1));
            assert_eq!([cross(0), other.join().unwrap()], [Some(0); 2]);
        });
    });
}

#[test]
fn a_task_that_waits_for_room_lends_its_index_to_the_queued_ones() {
    let pool = Pool::builder().parallelism(1).submission_capacity(1).build().unwrap();
    watchdog(|| {
        pool.invoke(|| {
            assert_eq!(current_thread_index(), Some(0));
            let handles = [(); 5].map(|()| pool.submit(current_thread_index).unwrap());
            assert_eq!(handles.map(|handle| handle.join()), [Some(0); 5]);
        });
    });
}

/// One thread runs both tasks. The first borrows the only index, and the second ends only after the lender has gone on.
#[test]
fn a_borrowed_index_is_not_kept_for_the_threads_next_task() {
    type Endless = Box<dyn FnOnce() + Send>;
    let ways: [fn(Endless); 2] = [
        |endless| {
            let [first, second] = [Box::new(borrow), endless].map(ws_pool::fork);
            // The joiner hands a pair over in this order.
            ws_pool::any_of([first, second]).join();
        },
        |endless| {
            let (promise, kept) = ws_pool::promise();
            drop(ws_pool::fork(move || (borrow(), promise.complete(()))).then(|_| endless()));
            kept.join();
        },
    ];
    fn borrow() {
        assert_eq!(current_thread_index(), Some(0));
    }
    for way in ways {
        watchdog(|| {
            let (pool, went_on) = (Pool::builder().parallelism(1).build().unwrap(), Gate::new());
            let awaited = went_on.clone();
            pool.invoke(|| {
                borrow();
                way(Box::new(move || ws_pool::blocking(|| awaited.wait())));
                borrow();
                went_on.open();
            });
        });
    }
}
