//! Each panic reaches the joiner or the handler, once the other work has finished.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ws_pool::{Pool, join, scope};
use ws_testkit::{
    Drops, Gate, Panics, Tracked, WORKERS, each_builder, message, payload_of, raise, spin_until,
    stolen_join,
};

use crate::check_tree;

/// Runs `test` inside each pool. It returns the messages that the handler should have had.
pub(crate) fn expect_handled<const N: usize>(
    sizes: &[usize],
    handled: [&str; N],
    test: impl Fn(&Pool, &Drops) + Sync,
) {
    each_builder(sizes, |builder, _| {
        let (panics, drops) = (Panics::new(), Drops::new());
        let pool = builder.panic_handler(panics.handler()).build().unwrap();
        pool.invoke(|| {
            test(&pool, &drops);
            assert_eq!(drops.live(), 0);
            check_tree(64);
        });
        drop(pool);
        assert_eq!(panics.messages(), handled);
    });
}

/// The second half is stolen wherever there is a thief.
fn join_in<A: Send, B: Send>(
    pool: &Pool,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) {
    if pool.parallelism() == 1 { drop(join(a, b)) } else { drop(stolen_join(a, b)) }
}

#[track_caller]
pub(crate) fn assert_panics<T>(expected: &str, action: impl FnOnce() -> T) {
    assert_eq!(message(&payload_of(action)), expected);
}

#[test]
fn either_half_panics_and_the_other_result_is_dropped() {
    expect_handled(&WORKERS, [], |pool, drops| {
        assert_panics("a", || join_in(pool, || raise("a"), || drops.track()));
        assert_panics("b", || join_in(pool, || drops.track(), || raise("b")));
        assert_eq!(drops.dropped(), 2);
    });
}

#[test]
fn both_halves_panic() {
    expect_handled(&WORKERS, ["b"], |pool, _| {
        assert_panics("a", || join_in(pool, || raise("a"), || raise("b")));
    });
}

#[test]
fn a_panic_waits_for_the_stolen_half() {
    expect_handled(&[2, 8], [], |pool, _| {
        let mut finished = false;
        let outlast_the_panic = || {
            spin_until(|| pool.stats().guests.parks > 0);
            finished = true;
        };
        assert_panics("a", || stolen_join(|| raise("a"), outlast_the_panic));
        assert!(finished);
    });
}

#[test]
fn of_many_panics_in_a_tree_the_first_continues_and_none_is_lost() {
    expect_handled(&WORKERS, ["later"; 63], |_, _| {
        let leaf = |number| raise(if number == 0 { "first" } else { "later" });
        assert_panics("first", || ws_testkit::tree_sum(0..64, &leaf));
    });
}

#[test]
fn a_payload_keeps_its_type() {
    expect_handled(&WORKERS, [], |pool, _| {
        let from_join = payload_of(|| join_in(pool, || (), || raise(7_u8)));
        let from_scope = payload_of(|| scope(|scope| drop(scope.fork(|| raise(7_u8)))));
        assert_eq!([from_join.downcast_ref(), from_scope.downcast_ref()], [Some(&7_u8); 2]);
    });
}

#[test]
fn the_second_result_panics_as_the_first_panic_discards_it() {
    expect_handled(&WORKERS, ["bomb"], |pool, drops| {
        assert_panics("a", || join_in(pool, || raise("a"), || drops.bomb()));
    });
}

#[test]
fn the_first_result_panics_as_the_second_panic_discards_it() {
    expect_handled(&WORKERS, ["bomb"], |pool, drops| {
        assert_panics("b", || join_in(pool, || drops.bomb(), || raise("b")));
    });
}

#[test]
fn a_payload_panics_as_the_handler_drops_it() {
    expect_handled(&WORKERS, ["(not text)"; 2], |pool, drops| {
        assert_panics("a", || join_in(pool, || raise("a"), || raise(drops.bomb())));
        assert_panics("body", || {
            scope(|scope| {
                scope.fork(|| raise(drops.bomb()));
                raise("body")
            })
        });
    });
}

#[test]
fn the_default_handler_and_one_that_panics_both_survive_such_a_payload() {
    for handler_panics in [false, true] {
        each_builder(&WORKERS, |builder, _| {
            let builder = if handler_panics {
                builder.panic_handler(|payload| raise(payload))
            } else {
                builder
            };
            let (pool, drops) = (builder.build().unwrap(), Drops::new());
            assert_panics("a", || {
                pool.invoke(|| join_in(&pool, || raise("a"), || raise(drops.bomb())))
            });
            assert_eq!(drops.dropped(), 1);
        });
    }
}

#[test]
fn a_scope_finishes_every_task_and_continues_one_panic() {
    expect_handled(&WORKERS, ["task"; 9], |_, _| {
        let finished = &AtomicUsize::new(0);
        assert_panics("task", || {
            scope(|scope| {
                for number in 0..100 {
                    scope.fork(move || {
                        if number % 10 == 0 {
                            raise("task")
                        } else {
                            finished.fetch_add(1, Relaxed)
                        }
                    });
                }
            });
        });
        assert_eq!(finished.load(Relaxed), 90);
    });
}

#[test]
fn the_panic_of_a_scopes_body_comes_first_and_waits_for_the_tasks() {
    expect_handled(&WORKERS, ["task"], |_, _| {
        struct OpensOnDrop<'a>(&'a Gate);
        impl Drop for OpensOnDrop<'_> {
            fn drop(&mut self) {
                self.0.open();
            }
        }
        let unwinding = Gate::new();
        assert_panics("body", || {
            scope(|scope| {
                let _guard = OpensOnDrop(&unwinding);
                scope.fork(|| {
                    unwinding.wait();
                    raise("task")
                });
                raise("body")
            })
        });
    });
}

#[test]
fn a_joined_panic_is_the_joiners_alone() {
    expect_handled(&WORKERS, [], |_, _| {
        scope(|scope| {
            assert_panics("task", || scope.fork(|| raise("task")).join());
            let error = scope.fork(|| raise("task")).try_join().map(drop::<()>).unwrap_err();
            assert_eq!(error.to_string(), "the task panicked: task");
        });
    });
}

#[test]
fn unclaimed_results_that_panic_when_dropped_are_panics_of_the_scope() {
    expect_handled(&WORKERS, ["bomb"; 2], |_, drops| {
        assert_panics("bomb", || -> Tracked {
            scope(|scope| {
                scope.fork(|| drops.bomb());
                scope.fork(|| drops.bomb());
                drops.bomb()
            })
        });
    });
}

#[test]
fn a_destructor_may_join_and_catch_panics_during_a_panic() {
    struct Cleanup;
    impl Drop for Cleanup {
        fn drop(&mut self) {
            scope(|scope| drop(scope.fork(|| check_tree(64))));
            assert_panics("inner", || join(|| (), || raise("inner")));
        }
    }
    expect_handled(&WORKERS, [], |pool, _| {
        let fail = || {
            let _cleanup = Cleanup;
            raise("outer")
        };
        assert_panics("outer", || join_in(pool, || (), fail));
    });
}
