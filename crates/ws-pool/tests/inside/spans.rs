//! `propagate_spans`. Each request has a subscriber that is local to its own thread.

use std::sync::mpsc;
use std::thread;

use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, Id, Span, dispatcher, info_span};
use tracing_subscriber::layer::SubscriberExt;
use ws_pool::prelude::*;
use ws_pool::{Pool, blocking, fork, invoke_all_settled, join, scope};
use ws_testkit::{Gate, Latch, each_builder, in_own_process, payload_of, raise, watchdog};

fn current() -> Option<Id> {
    Span::current().id()
}

/// Runs `request` on two threads at once, each inside its own span. It gets a check for leaves.
fn two_requests(request: impl Fn(&Pool, Leaf) + Sync) {
    let subscriber = Dispatch::new(tracing_subscriber::registry());
    each_builder(&[1, 3], |builder, _| {
        let (pool, both) = (builder.propagate_spans(true).build().unwrap(), Latch::new(2));
        let serve = || {
            let _subscriber = dispatcher::set_default(&subscriber);
            let span = info_span!("request").entered();
            let leaf = Leaf(span.id().unwrap().into_u64());
            both.meet();
            request(&pool, leaf);
            leaf.check();
        };
        thread::scope(|s| drop([s.spawn(serve), s.spawn(serve)]));
    });
}

#[derive(Clone, Copy)]
struct Leaf(u64);

impl Leaf {
    fn check(self) {
        assert_eq!(current(), Some(Id::from_u64(self.0)));
    }

    fn tree(self, depth: u32) {
        if depth > 0 {
            join(|| self.tree(depth - 1), || self.tree(depth - 1));
        }
        self.check();
    }

    /// Checks on two threads, if two tasks share the latch.
    fn meet(self, both: &Latch) {
        blocking(|| both.meet());
        self.tree(3);
    }
}

#[test]
fn joins_stolen_or_not() {
    two_requests(|pool, leaf| {
        let both = Latch::new(2);
        pool.invoke(|| leaf.tree(6));
        pool.invoke(|| join(|| leaf.meet(&both), || leaf.meet(&both)));
    });
}

#[test]
fn scopes_and_bulk_calls() {
    two_requests(|pool, leaf| {
        let (both, again) = (Latch::new(2), Latch::new(2));
        pool.invoke(|| {
            scope(|s| {
                s.fork(|| leaf.meet(&both));
                s.fork(|| drop(s.fork(|| leaf.meet(&both))));
            });
            _ = invoke_all_settled([|| leaf.meet(&again); 2]);
        });
    });
}

#[test]
fn forks_and_submissions() {
    two_requests(|pool, leaf| {
        let all = Latch::new(3);
        let task = || {
            let all = all.clone();
            move || leaf.meet(&all)
        };
        let handles = [pool.invoke(|| fork(task())), pool.submit(task()).unwrap()];
        let (sender, seen) = mpsc::channel();
        let executed = task();
        pool.execute(move || sender.send((executed(), current())).unwrap()).unwrap();
        assert_eq!(seen.recv().unwrap().1, current());
        handles.into_iter().for_each(|handle| handle.join());
    });
}

#[test]
fn streams() {
    two_requests(|pool, leaf| {
        let both = Latch::new(2);
        pool.invoke(|| {
            (0..2).into_par_iter().for_each(|_| leaf.meet(&both));
            (0..2000).into_par_iter().for_each(|_| leaf.check());
        });
    });
}

#[test]
fn a_span_entered_inside_a_task_goes_to_its_children() {
    two_requests(|pool, leaf| {
        let both = Latch::new(2);
        pool.invoke(|| {
            info_span!("step").in_scope(|| {
                let inner = Leaf(current().unwrap().into_u64());
                assert_ne!(inner.0, leaf.0);
                join(|| inner.meet(&both), || inner.meet(&both));
            });
            leaf.tree(2);
        });
    });
}

#[test]
fn the_callers_span_is_restored_after_a_panic() {
    two_requests(|pool, leaf| {
        let both = Latch::new(2);
        let fail = || {
            leaf.meet(&both);
            raise("failed")
        };
        pool.invoke(|| {
            payload_of(|| {
                info_span!("doomed").in_scope(|| join::<_, _, (), ()>(|| (), || raise("failed")))
            });
            payload_of(|| join(fail, || leaf.meet(&both)));
            leaf.tree(2);
        });
    });
}

#[test]
fn a_worker_leaves_the_span_of_a_task_that_panicked() {
    in_own_process(|| {
        tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
        let (sender, seen) = mpsc::channel();
        let builder = Pool::builder().parallelism(1).propagate_spans(true).panic_handler(drop);
        let pool =
            builder.on_thread_stop(move |_| sender.send(current()).unwrap()).build().unwrap();
        info_span!("request").in_scope(|| pool.execute(|| raise("failed")).unwrap());
        drop(pool);
        assert_eq!(seen.recv().unwrap(), None);
    });
}

#[test]
fn a_task_run_by_its_joiner_keeps_its_forkers_span() {
    let _subscriber = tracing::subscriber::set_default(tracing_subscriber::registry());
    let pool = Pool::builder().parallelism(1).propagate_spans(true).build().unwrap();
    watchdog(|| {
        pool.invoke(|| {
            scope(|s| {
                let forker = info_span!("forker");
                let handle = forker.in_scope(|| s.fork(current));
                assert_eq!(info_span!("joiner").in_scope(|| handle.join()), forker.id());
            });
        });
    });
}

#[test]
fn spans_stay_behind_by_default() {
    let _subscriber = tracing::subscriber::set_default(tracing_subscriber::registry());
    let (pool, stolen) = (Pool::builder().parallelism(2).build().unwrap(), Gate::new());
    let _span = info_span!("request").entered();
    let thief = || (current(), stolen.open()).0;
    assert_eq!(watchdog(|| pool.invoke(|| join(|| stolen.wait(), thief))).1, None);
}

#[test]
fn a_task_run_by_its_joiner_is_in_none_of_the_joiners_spans() {
    let _subscriber = tracing::subscriber::set_default(tracing_subscriber::registry());
    let pool = Pool::builder().parallelism(1).propagate_spans(true).build().unwrap();
    pool.invoke(|| {
        let spanless = fork(current);
        let outer = info_span!("outer").entered();
        let in_outer = fork(current);
        let inner = info_span!("inner").entered();
        assert_eq!((spanless.join(), in_outer.join(), current()), (None, outer.id(), inner.id()));
        drop(inner);
        assert_eq!(current(), outer.id());
    });
}

#[test]
fn spans_close_under_their_own_subscriber_whether_the_task_runs_or_not() {
    struct Closed(mpsc::Sender<Id>);
    impl<S: tracing::Subscriber> tracing_subscriber::Layer<S> for Closed {
        fn on_close(&self, id: Id, _: tracing_subscriber::layer::Context<'_, S>) {
            self.0.send(id).unwrap();
        }
    }
    for is_cancelled in [false, true] {
        let pool = Pool::builder().parallelism(1).propagate_spans(true).build().unwrap();
        let ((sender, closed), go) = (mpsc::channel(), Gate::new());
        let held = go.clone();
        pool.execute(move || held.wait()).unwrap();
        let subscriber = tracing_subscriber::registry().with(Closed(sender));
        let (handle, ids) = tracing::subscriber::with_default(subscriber, || {
            let (request, step) = (info_span!("request").entered(), info_span!("step").entered());
            (pool.submit(|| ()).unwrap(), [step.id().unwrap(), request.id().unwrap()])
        });
        assert!(closed.try_recv().is_err());
        let _kept_if_run = (!(is_cancelled && handle.cancel())).then_some(handle);
        go.open();
        drop(pool);
        assert_eq!(Vec::from_iter(closed.try_iter()), ids);
    }
}

#[test]
fn no_subscriber_is_set_or_hidden_while_there_is_none() {
    in_own_process(|| {
        let (pool, go) =
            (Pool::builder().parallelism(2).propagate_spans(true).build().unwrap(), Gate::new());
        pool.invoke(|| ws_testkit::stolen_join(|| (), || fork(|| ()).join()));
        // tracing falls back to `log` only until this is true.
        assert!(!dispatcher::has_been_set());

        let held = go.clone();
        let early = pool.submit(move || (held.wait(), info_span!("late").id()).1).unwrap();
        // This call begins with joins on the fast path.
        pool.invoke(|| {
            tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
            go.open();
            let span = info_span!("request").entered();
            assert_eq!(ws_testkit::stolen_join(|| (), current).1, span.id());
        });
        assert!(early.join().is_some());
    });
}

#[test]
fn work_that_its_forker_has_muted_stays_muted() {
    in_own_process(|| {
        tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
        let pool = Pool::builder().parallelism(1).propagate_spans(true).build().unwrap();
        let submit =
            || pool.submit(|| dispatcher::get_default(Dispatch::is::<NoSubscriber>)).unwrap();
        let muted = tracing::subscriber::with_default(NoSubscriber::new(), submit);
        assert!(muted.join() && !submit().join());
    });
}
