//! Handles that are forgotten, or passed around.

use std::sync::{Mutex, mpsc};
use std::{mem, thread};

use ws_pool::{JoinHandle, scope, try_scope};
use ws_testkit::{
    Drops, Gate, WORKERS, each_builder, each_pool, each_pool_of, message, payload_of,
};

/// Never drops `value`, as `mem::forget` does, but keeps its bytes where a leak checker sees them.
fn forget<T>(value: T) {
    static FORGOTTEN: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    let place = Box::into_raw(Box::new(mem::ManuallyDrop::new(value)));
    FORGOTTEN.lock().unwrap().push(place.addr());
}

#[test]
fn a_scope_waits_for_tasks_whose_handles_are_forgotten() {
    each_pool(|pool| {
        let (mut slots, drops) = (vec![0; 100], Drops::new());
        let fill = |slot: &mut u8| {
            thread::yield_now();
            *slot += 1;
            drops.track()
        };
        pool.invoke(|| {
            scope(|scope| slots.iter_mut().for_each(|slot| forget(scope.fork(|| fill(slot)))));
            try_scope(|scope| {
                slots.iter_mut().for_each(|slot| forget(scope.fork(|| Ok(fill(slot)))));
                Ok::<_, ()>(())
            })
        })
        .unwrap();
        assert_eq!(slots, [2; 100]);
        // A result may borrow, so it is never dropped after its scope.
        assert_eq!(drops.dropped(), 0);
    });
}

#[test]
fn a_pool_ends_although_a_detached_handle_is_forgotten() {
    each_builder(&WORKERS, |builder, _| {
        let (pool, drops) = (builder.build().unwrap(), Drops::new());
        let captured = drops.track();
        forget(pool.submit(move || drop(captured)).unwrap());
        drop(pool);
        assert_eq!(drops.dropped(), 1);
    });
}

#[test]
fn a_handle_outlives_its_pool() {
    each_builder(&WORKERS, |builder, _| {
        let handle = builder.build().unwrap().submit(|| String::from("kept")).unwrap();
        assert_eq!(handle.join(), "kept");
    });
}

#[test]
fn an_unclaimed_result_is_dropped_inside_its_scope_and_may_fork() {
    struct OnDrop<F: FnOnce()>(Option<F>);
    impl<F: FnOnce()> Drop for OnDrop<F> {
        fn drop(&mut self) {
            self.0.take().unwrap()();
        }
    }
    each_pool(|pool| {
        let mut slots = vec![false; 100];
        pool.invoke(|| {
            scope(|scope| {
                for slot in &mut slots {
                    scope
                        .fork(move || OnDrop(Some(move || drop(scope.fork(move || *slot = true)))));
                }
            });
        });
        assert_eq!(slots, [true; 100]);
    });
}

#[test]
fn a_scope_waits_for_tasks_that_other_tasks_and_plain_threads_claim() {
    each_pool(|pool| {
        let mut slots = vec![0; 40];
        pool.invoke(|| {
            scope(|scope| {
                let (for_tasks, for_threads) = slots.split_at_mut(36);
                for slot in for_tasks {
                    let handle = scope.fork(move || scope.fork(|| *slot += 1));
                    scope.fork(|| handle.join().join());
                }
                thread::scope(|threads| {
                    for slot in for_threads {
                        threads.spawn(move || {
                            scope.fork(move || drop(scope.fork(|| *slot += 1))).join()
                        });
                    }
                });
            });
        });
        assert_eq!(slots, [1; 40]);
    });
}

#[test]
fn a_task_that_joins_itself_panics() {
    each_pool_of(&[2], |pool| {
        let ((send_handle, own_handle), refused) = (mpsc::channel::<JoinHandle<()>>(), Gate::new());
        let opener = refused.clone();
        let handle = pool.submit(move || {
            let handle = own_handle.recv().unwrap();
            let payload = payload_of(|| ws_testkit::stolen_join(|| (), || handle.join()));
            assert!(message(&payload).contains("joined itself"));
            opener.open();
        });
        send_handle.send(handle.unwrap()).unwrap();
        refused.wait();
    });
}
