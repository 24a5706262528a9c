//! `try_join` and `try_scope`.

use ws_pool::{is_cancelled, join, scope, try_join, try_scope};
use ws_testkit::{Gate, Latch, WORKERS, raise, spin_until};

use crate::panics::{assert_panics, expect_handled};

type Outcome = Result<(), &'static str>;

#[test]
fn try_join_gives_both_values_or_the_first_error() {
    expect_handled(&WORKERS, [], |_, drops| {
        assert_eq!(try_join(|| Ok::<_, ()>(1), || Ok("two")), Ok((1, "two")));
        assert_eq!(try_join(|| Outcome::Err("a"), || Ok(drops.track())).unwrap_err(), "a");
        assert_eq!(try_join(|| Ok(drops.track()), || Outcome::Err("b")).unwrap_err(), "b");
    });
}

#[test]
fn try_join_drops_an_unstarted_second_half_after_an_error() {
    expect_handled(&[1], [], |_, drops| {
        let captured = drops.track();
        assert_eq!(try_join(|| Outcome::Err("a"), || -> Outcome { raise(captured) }), Err("a"));
    });
}

#[test]
fn try_join_waits_for_a_started_second_half() {
    expect_handled(&[2, 8], [], |_, _| {
        let fail_with = |b: fn() -> Outcome| {
            let both = Latch::new(2);
            let after_meeting = |half: fn() -> Outcome| {
                both.meet();
                half()
            };
            try_join(|| after_meeting(|| Err("a")), || after_meeting(b))
        };
        assert_eq!(fail_with(|| Err("b")), Err("a"));
        assert_panics("b", || fail_with(|| raise("b")));
    });
}

#[test]
fn try_scope_gives_the_value_or_the_error_of_its_body_or_a_task() {
    expect_handled(&WORKERS, [], |_, _| {
        assert_eq!(try_scope(|scope| Ok::<_, ()>(scope.fork(|| Ok(20)).join() + 1)), Ok(21));
        assert_eq!(try_scope(|_| Outcome::Err("body")), Err("body"));
        let unjoined = try_scope(|scope| {
            scope.fork(|| Outcome::Err("task"));
            Ok(())
        });
        assert_eq!(unjoined, Err("task"));
        let joined = try_scope(|scope| -> Outcome {
            scope.fork(|| Outcome::Err("task")).join();
            raise("the join returned")
        });
        assert_eq!(joined, Err("task"));
    });
}

#[test]
fn an_error_skips_the_tasks_that_have_not_started() {
    expect_handled(&WORKERS, [], |_, drops| {
        let outcome = try_scope(|scope| {
            assert!(scope.fork(|| Outcome::Err("first")).try_join().is_err());
            for _ in 0..100 {
                let captured = drops.track();
                scope.fork(|| -> Outcome { raise(captured) });
            }
            Outcome::Err("second")
        });
        assert_eq!(outcome, Err("first"));
    });
}

#[test]
fn an_error_shows_in_running_descendants_and_nowhere_else() {
    expect_handled(&[2, 8], [], |_, _| {
        let started = Gate::new();
        let watch = || {
            started.open();
            spin_until(is_cancelled);
        };
        let outcome = try_scope(|tasks| {
            tasks.fork(|| Ok(scope(|inner| inner.fork(|| join(watch, watch)).join())));
            started.wait();
            Outcome::Err("body")
        });
        assert_eq!((outcome, is_cancelled()), (Err("body"), false));
    });
}

#[test]
fn an_inner_error_leaves_the_outer_scope_running() {
    expect_handled(&WORKERS, [], |_, _| {
        let outcome = try_scope(|outer| {
            let sibling = outer.fork(|| Ok(1));
            assert_eq!(try_scope(|_| Outcome::Err("inner")), Err("inner"));
            Ok::<_, ()>(sibling.join())
        });
        assert_eq!(outcome, Ok(1));
    });
}

#[test]
fn a_panic_takes_precedence_even_over_an_error_that_panics_when_dropped() {
    expect_handled(&WORKERS, ["bomb"], |_, drops| {
        assert_panics("body", || {
            try_scope(|scope| -> Result<(), _> {
                assert!(scope.fork(|| Err::<(), _>(drops.bomb())).try_join().is_err());
                raise("body")
            })
        });
    });
}
