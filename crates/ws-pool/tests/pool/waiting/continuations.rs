//! What a dependent gets from its prerequisites, and where their failures go.

use ws_pool::{Completion, TaskState, all_of, any_of, fork, fork_after, fork_async, promise};
use ws_testkit::{Drops, Gate, each_pool, each_pool_of, raise, watchdog};

use super::*;
use crate::support::*;

#[test]
fn the_calls_combine_outside_every_pool() {
    fn is_shareable<T: Clone + Send + Sync>(_: &T) {}
    watchdog(|| {
        let (promise, c) = promise::<u32>();
        let b: JoinHandle<u32> = fork(|| 1).then(|x| x + 1);
        is_shareable::<Completion>(&b.completion());
        let d = fork_after([b.completion(), c.completion()], || "linked");
        let e = fork_async(async move { d.await.is_ok() });
        promise.complete(7);
        assert_eq!((e.join(), b.join(), c.join()), (true, 2, 7));
    });
}

#[test]
fn a_thousand_tasks_wait_for_one_and_hold_no_thread() {
    each_pool_of(&[1, 2], |pool| {
        let ((promise, gate), runs) = (promise_in(pool), Counter::default());
        let waiting =
            Vec::from_iter((0..1000).map(|_| fork_after([gate.completion()], runs.adder())));
        assert!(pool.await_quiescence(FOR_EVER));
        assert_eq!((runs.get(), waiting[0].state()), (0, TaskState::Queued));
        assert_eq!(pool.stats().threads_started, 0);
        promise.complete(());
        all_of(waiting).join();
        assert_eq!(runs.get(), 1000);
        assert!(pool.stats().threads_started <= pool.parallelism() as u64);
    });
}

#[test]
fn a_task_waits_for_each_prerequisite_however_often_it_is_named() {
    each_pool(|pool| {
        let [(first, a), (second, b)] = [(); 2].map(|()| promise_in(pool));
        let last = fork_after([&a, &b, &a].map(JoinHandle::completion), || 7);
        first.complete(());
        assert!(pool.await_quiescence(FOR_EVER) && !last.is_finished());
        second.complete(());
        assert_eq!(outcome(last).unwrap(), 7);
        assert_eq!(outcome(fork_after([a.completion()], || 8)).unwrap(), 8);
        assert_eq!(outcome(pool.invoke(|| fork_after([], || 9))).unwrap(), 9);
    });
}

#[test]
fn a_panic_passes_down_a_chain_to_its_joiner_and_skips_the_closures() {
    expecting_unjoined(&[], |pool| {
        let drops = Drops::new();
        let mut last = pool.submit::<(), _>(|| raise("head")).unwrap();
        for held in [(); 5].map(|()| drops.track()) {
            last = last.then(move |()| unreachable!("{held:?}"));
        }
        assert_panicked(last.try_join(), "head");
        assert_eq!(drops.live(), 0);
    });
}

#[test]
fn the_panic_of_a_chain_that_is_dropped_or_cancelled_goes_to_the_handler_once() {
    expecting_unjoined(&["head"], |pool| drop(chain(pool.submit(|| raise("head")).unwrap(), 3)));
    expecting_unjoined(&["head"], |pool| {
        let busy = occupy(pool);
        let last = chain(pool.submit(|| raise("head")).unwrap(), 3);
        assert!(last.cancel());
        assert_cancelled(last.try_join());
        drop(busy);
    });
}

#[test]
fn a_skipped_closure_that_panics_as_it_drops_hides_no_panic() {
    expecting_unjoined(&["bomb"], |pool| {
        let bomb = Drops::new().bomb();
        let last = pool.submit::<(), _>(|| raise("head")).unwrap().then(|()| drop(bomb));
        assert_panicked(last.try_join(), "head");
    });
}

#[test]
fn one_failure_cancels_those_that_wait_and_keeps_its_panic() {
    expecting_unjoined(&[], |pool| {
        let (_unkept, never) = promise_in::<()>(pool);
        let failing = pool.submit::<(), _>(|| raise("mine")).unwrap();
        let direct = fork_after([never.completion(), failing.completion()], || unreachable!());
        assert_cancelled::<()>(fork_after([direct.completion()], || unreachable!()).try_join());
        assert_cancelled::<()>(direct.try_join());
        assert_cancelled(fork_after([failing.completion()], || ()).try_join());
        assert_panicked(failing.try_join(), "mine");
    });
}

#[test]
fn a_promise_and_its_handle_each_hear_when_the_other_gives_up() {
    each_pool(|pool| {
        let (promise, handle) = promise_in(pool);
        let last = chain(handle, 3);
        drop(promise);
        assert_cancelled(outcome(last));

        let (promise, handle) = promise_in(pool);
        assert!(!promise.is_cancelled() && handle.cancel() && promise.is_cancelled());
        assert_eq!(promise.complete(7), Some(7));
        assert_cancelled(handle.try_join());

        let (drops, (promise, _)) = (Drops::new(), promise_in(pool));
        assert!(promise.complete(drops.track()).is_none());
        assert_eq!(drops.live(), 0);
    });
}

#[test]
fn a_cancelled_dependent_is_dropped_and_its_prerequisite_runs_on() {
    each_pool(|pool| {
        let (drops, (promise, head)) = (Drops::new(), promise_in(pool));
        let held = drops.track();
        let dependent = fork_after([head.completion()], || drop(held));
        assert!(dependent.cancel());
        assert_cancelled(outcome(dependent));
        assert_eq!(drops.live(), 0);
        promise.complete(7);
        assert_eq!(head.join(), 7);
    });
}

#[test]
fn a_completion_keeps_no_value() {
    each_pool(|pool| {
        let drops = Drops::new();
        let completion = pool.submit(with!(drops => drops.track())).unwrap().completion();
        assert!(pool.await_quiescence(FOR_EVER));
        assert_eq!((completion.state(), drops.dropped()), (TaskState::Succeeded, 1));
    });
}

#[test]
fn all_of_keeps_the_order_and_fails_as_soon_as_one_does() {
    expecting_unjoined(&["second"], |pool| {
        let squares = all_of((0..50).map(|n| pool.submit(move || n * n).unwrap()));
        assert_eq!(squares.join(), Vec::from_iter((0..50).map(|n| n * n)));
        assert_eq!(pool.invoke(|| all_of::<u8>([]).join()), []);

        let (promise, gate) = promise_in(pool);
        let late = gate.then(|()| raise("second"));
        let both = all_of::<()>([late, pool.submit(|| raise("first")).unwrap()]);
        assert_panicked(both.try_join(), "first");
        promise.complete(());
    });
}

#[test]
fn any_of_gives_the_first_to_end_and_cancels_the_rest() {
    expecting_unjoined(&[], |pool| {
        let busy = occupy(pool);
        let [(a, first), (b, second), (c, third)] = [(); 3].map(|()| promise_in(pool));
        let any = any_of([first, second, third]);
        b.complete("b");
        a.complete("a");
        drop(busy);
        assert_eq!((any.join(), c.is_cancelled()), ("b", true));

        let (_unkept, never) = promise_in::<()>(pool);
        assert_panicked(any_of([never, pool.submit(|| raise("it")).unwrap()]).try_join(), "it");
        assert_cancelled(pool.invoke(|| any_of::<u8>([]).try_join()));
    });
}

#[test]
fn a_dependent_runs_in_the_current_pool_or_else_in_its_prerequisites() {
    watchdog(|| {
        let (three, five) = (sized(3).build().unwrap(), sized(5).build().unwrap());
        let ask = |()| ws_pool::current_parallelism();
        assert_eq!(three.submit(|| ()).unwrap().then(ask).join(), 3);
        let (promise, head) = promise_in(&three);
        let crossing = five.invoke(|| head.then(ask));
        promise.complete(());
        assert_eq!(outcome(crossing).unwrap(), 5);
    });
}

#[test]
fn a_cancelled_task_can_stop_waiting_for_its_dependent() {
    each_pool(|pool| {
        let ((_unkept, never), made) = (promise_in::<usize>(pool), Gate::new());
        let parent = start(
            pool,
            with!(made => {
                let child = chain(never, 2);
                made.open();
                child.join_cancellable()
            }),
        );
        made.wait();
        parent.cancel();
        assert_cancelled(outcome(parent));
    });
}
