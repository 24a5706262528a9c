//! The ways for a task to ask whether it is cancelled, and which forks are told.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use ws_pool::prelude::*;
use ws_pool::{
    Cancelled, JoinError, Pool, blocking, check_cancelled, deadline, fork, invoke_any,
    is_cancelled, scope, try_scope, uncancellable,
};
use ws_testkit::{Gate, each_builder, each_pool, each_pool_of, spin_until, stolen_join, watchdog};

use crate::support::*;

type Cancel<'a> = &'a (dyn Fn() + Sync);

/// Runs `body` in a task that it can cancel, and fails unless it returns.
fn cancellable(pool: &Pool, body: impl FnOnce(Cancel<'_>) + Send) {
    let mut has_returned = false;
    let outcome = pool.invoke(|| {
        try_scope(|scope| {
            body(&|| (drop(scope.fork(|| Err::<(), _>(())).try_join()), until_cancelled()).1);
            has_returned = true;
            Ok(())
        })
    });
    assert_eq!((outcome, has_returned), (Err(()), true));
}

#[test]
fn nothing_behind_a_shield_sees_an_outer_cancellation() {
    each_builder(&[2], |builder, _| {
        let pool = Arc::new(builder.build().unwrap());
        let other = sized(2).build().unwrap();
        let task = start(
            &pool,
            with!(pool => scope(|outer| {
                until_cancelled();
                let check = || assert!(!is_cancelled());
                uncancellable(|| {
                    stolen_join(check, check);
                    fork(move || fork(check).join()).join();
                    outer.fork(check).join();
                    other.invoke(|| pool.invoke(|| fork(check).join()));
                    other.invoke(|| fork(with!(pool => pool.invoke(check))).join());
                let inner = fork(until_cancelled);
                    assert!(inner.cancel());
                });
                assert!(is_cancelled());
                raise_done();
            })),
        );
        pool.shutdown_now();
        assert_done(outcome(task));
    });
}

/// A cancelled task's value is dropped, but its panic is kept.
fn raise_done() {
    ws_testkit::raise("done");
}

#[track_caller]
fn assert_done(outcome: Result<(), ws_pool::JoinError>) {
    assert_eq!(outcome.unwrap_err().to_string(), "the task panicked: done");
}

#[test]
fn a_stream_ends_early_and_poisons_no_lock() {
    each_pool(|pool| {
        let seen = Mutex::new(Vec::new());
        cancellable(pool, |cancel| {
            let mut seen = seen.lock().unwrap();
            let stream = (0..1_000_000).into_par_iter().inspect(|_| cancel());
            *seen = stream.with_max_len(10).until_cancelled().collect();
        });
        let seen: Vec<u32> = seen.into_inner().unwrap();
        assert!(
            seen.is_sorted() && (1..=10 * pool.parallelism()).contains(&seen.len()),
            "{seen:?}"
        );
    });
}

#[test]
fn every_kind_of_stream_does() {
    each_pool(|pool| {
        let endless = || (0..usize::MAX >> 1).into_par_iter();
        let streams: [&(dyn Fn(Cancel<'_>) -> usize + Sync); 6] = [
            &|cancel| endless().until_cancelled().enumerate().map(|_| cancel()).count(),
            &|cancel| endless().deterministic().until_cancelled().map(|_| cancel()).count(),
            &|cancel| (0_u64..).par_bridge().until_cancelled().map(|_| cancel()).count(),
            &|cancel| endless().flat_map(|_| endless()).until_cancelled().map(|_| cancel()).count(),
            &|cancel| {
                (0..1)
                    .into_par_iter()
                    .flat_map(|_| endless().until_cancelled())
                    .map(|_| cancel())
                    .count()
            },
            &|cancel| endless().until_cancelled().map(|_| cancel()).prefix_scan(|(), ()| ()).len(),
        ];
        for stream in streams {
            cancellable(pool, |cancel| assert!(stream(cancel) > 0));
        }
        let whole: Vec<_> = pool.invoke(|| (0..999).into_par_iter().until_cancelled().collect());
        assert!(whole.into_iter().eq(0..999));
    });
}

#[test]
fn shutdown_now_reaches_forks_made_in_other_pools() {
    each_builder(&[2], |builder, _| {
        let [a, b, c] = [builder, sized(2), sized(2).guests(false)].map(|it| it.build().unwrap());
        let started = Counter::default();
        let search = with!(started => (started.add(), blocking(until_cancelled)).1);
        let forks = a.invoke(|| {
            let in_b = b.invoke(|| fork(search.clone()));
            let in_c = b.invoke(|| c.invoke(|| fork(search.clone())));
            let grandchild = b.invoke(|| fork(with!(search => fork(search))).join());
            [in_b, in_c, grandchild]
        });
        let unrelated = b.invoke(|| fork(search));
        spin_until(|| started.get() == 4);
        a.shutdown_now();
        drop(a);
        forks.into_iter().for_each(|handle| outcome(handle).unwrap());
        assert!(!unrelated.is_finished() && unrelated.cancel());
    });
}

#[test]
fn invoke_any_cancels_the_losers_forks_and_not_the_winners() {
    each_builder(&[2], |builder, _| {
        let pool = builder.build().unwrap();
        let (losers_fork, is_over) = (Mutex::new(None), Gate::new());
        let attempt = |wins: bool| {
            if wins {
                spin_until(|| losers_fork.lock().unwrap().is_some());
                return Ok(fork(with!(is_over => (blocking(|| is_over.wait()), is_cancelled()).1)));
            }
            *losers_fork.lock().unwrap() = Some(fork(|| blocking(until_cancelled)));
            until_cancelled();
            Err(())
        };
        let winners_fork =
            pool.invoke(|| invoke_any([true, false].map(|wins| move || attempt(wins))));
        is_over.open();
        assert!(!winners_fork.unwrap().join());
        outcome(losers_fork.into_inner().unwrap().unwrap()).unwrap();
    });
}

#[test]
fn check_cancelled_gives_an_error_only_in_a_cancelled_task() {
    assert_eq!(check_cancelled(), Ok(()));
    each_pool(|pool| {
        cancellable(pool, |cancel| {
            assert_eq!(check_cancelled(), Ok(()));
            cancel();
            assert_eq!(
                (check_cancelled(), uncancellable(check_cancelled)),
                (Err(Cancelled), Ok(()))
            );
        });
    });
}

#[test]
fn the_deadline_is_the_earliest_around_the_caller() {
    watchdog(|| {
        let (pool, other) = (sized(2).build().unwrap(), sized(1).build().unwrap());
        let [early, late] = [1, 2].map(|hours| Instant::now() + hours * AN_HOUR);
        let until = |end| pool.task().deadline(end);
        assert_eq!(
            [deadline(), pool.invoke(deadline), pool.task().invoke(deadline).unwrap()],
            [None; 3]
        );
        assert_eq!(until(late).submit(|| fork(deadline).join()).unwrap().join(), Some(late));
        assert_eq!(until(early).timeout(3 * AN_HOUR).invoke(deadline).unwrap(), Some(early));
        assert!(until(late).timeout(AN_HOUR).invoke(deadline).unwrap() < Some(late));
        for (outer, inner) in [(early, late), (late, early)] {
            let nested =
                || until(inner).invoke(|| other.invoke(|| (deadline(), uncancellable(deadline))));
            assert_eq!(until(outer).invoke(nested).unwrap().unwrap(), (Some(early), None));
        }
        assert!(matches!(until(Instant::now()).invoke(|| ()), Err(JoinError::TimedOut)));
    });
}

/// Each joins a task that cannot end before the gate opens.
const JOINS: [fn(&Gate); 5] = [
    |gate| assert_cancelled(fork(with!(gate => gate.wait())).join_cancellable()),
    |gate| assert_cancelled(fork(with!(gate => gate.wait())).then(drop).join_cancellable()),
    |gate| {
        let guard = fork(with!(gate => gate.wait())).cancel_on_drop();
        let completion = guard.completion();
        assert_cancelled(guard.join_cancellable());
        gate.open();
        assert_cancelled(ws_pool::fork_after([completion], || ()).try_join());
    },
    |gate| {
        let shared = fork(with!(gate => (gate.wait(), 7).1)).shared();
        assert!(matches!(shared.join_cancellable(), Err(JoinError::Cancelled)));
        gate.open();
        assert_eq!([shared.try_join().ok(), shared.join_cancellable().ok()], [Some(&7); 2]);
    },
    |gate| {
        scope(|scope| {
            (assert_cancelled(scope.fork(|| gate.wait()).join_cancellable()), gate.open()).0
        })
    },
];

#[test]
fn a_cancellable_join_ends_with_its_caller_though_no_other_worker_is_free() {
    for (join, by_shutdown) in JOINS.iter().flat_map(|join| [(*join, false), (*join, true)]) {
        each_builder(&[1], |builder, _| {
            let (pool, gate, has_left) = (builder.build().unwrap(), Gate::new(), Gate::new());
            let waiter = start(&pool, with!(gate, has_left => (join(&gate), has_left.open()).0));
            spin_until(|| pool.stats().blocked > 0);
            if by_shutdown {
                pool.shutdown_now()
            } else {
                assert!(waiter.cancel())
            }
            has_left.wait();
            gate.open();
            assert_cancelled(outcome(waiter));
        });
    }
}

#[test]
fn otherwise_it_is_a_join_with_any_number_of_threads_and_under_a_lock() {
    for spares in [0, 4] {
        each_builder(&[1], |builder, _| {
            let pool = builder.max_spares(spares).build().unwrap();
            let joins = || {
                assert_eq!(fork(|| fib(10)).then(|n| n + 1).join_cancellable().unwrap(), 56);
                assert_eq!(scope(|scope| scope.fork(|| fib(10)).join_cancellable().unwrap()), 55);
                let failed = scope(|scope| scope.fork(raise_done).join_cancellable());
                assert_done(failed);
                assert_done(fork(raise_done).join_cancellable());
            };
            on_worker(&pool, joins);
            let _busy = (spares > 0).then(|| occupy(&pool));
            pool.invoke(joins);
        });
    }
    assert_eq!(fork(|| 7).join_cancellable().unwrap(), 7);
}

#[test]
fn the_waiters_for_a_shared_task_leave_at_their_own_deadlines() {
    each_pool_of(&[2], |pool| {
        let gate = Gate::new();
        let table = pool.submit(with!(gate => (blocking(|| gate.wait()), 7).1)).unwrap().shared();
        let look_up = with!(table => table.join_cancellable().ok().copied());
        let patient = pool.task().timeout(AN_HOUR).submit(look_up.clone()).unwrap();
        assert!(matches!(pool.task().timeout(BRIEFLY).invoke(look_up), Err(JoinError::TimedOut)));
        gate.open();
        assert_eq!(patient.join(), Some(7));
    });
}
