//! Priorities, limits, deadlines and submitting from async code.

mod deadlines;
mod limits;
mod mixed;
mod priorities;
mod room;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use ws_pool::prelude::*;
use ws_pool::{JoinError, JoinHandle, Pool, Priority, TaskBuilder};
use ws_testkit::Gate;

use crate::support::*;

fn at(pool: &Pool, priority: Priority) -> TaskBuilder<'_> {
    pool.task().priority(priority)
}

/// Submits `task`, and returns once a worker is about to call it.
fn begin<T: Send + 'static>(
    request: TaskBuilder<'_>,
    task: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    let started = Gate::new();
    let handle = request.submit(with!(started => {
        started.open();
        task()
    }));
    started.wait();
    handle.unwrap()
}

/// Work for every thread, which calls `leaf` again and again and ends only when it is cancelled.
type Endless = fn(leaf: &(dyn Fn() + Sync));

const ENDLESS: [Endless; 3] = [stream, recursion, flood];

fn stream(leaf: &(dyn Fn() + Sync)) {
    (0..usize::MAX).into_par_iter().map(|_| leaf()).cancellable().for_each(drop);
}

fn recursion(leaf: &(dyn Fn() + Sync)) {
    fn split(depth: u32, leaf: &(dyn Fn() + Sync)) {
        // Unlike a cancellation point, this never pauses.
        if depth == 0 {
            leaf();
        } else if !ws_pool::is_cancelled() {
            ws_pool::join(|| split(depth - 1, leaf), || split(depth - 1, leaf));
        }
    }
    split(60, leaf);
}

fn flood(leaf: &(dyn Fn() + Sync)) {
    while !ws_pool::is_cancelled() {
        ws_pool::scope(|scope| (0..1000).for_each(|_| drop(scope.fork(leaf))));
    }
}

/// The most threads that have been inside [`Peak::during`] at once.
#[derive(Clone, Default)]
struct Peak(Arc<[AtomicUsize; 2]>);

impl Peak {
    fn during<R>(&self, code: impl FnOnce() -> R) -> R {
        let [now, most] = &*self.0;
        most.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
        let result = code();
        now.fetch_sub(1, SeqCst);
        result
    }

    /// A leaf that gives other threads a chance to overlap with it.
    fn touch(&self) {
        self.during(std::thread::yield_now);
    }

    fn most(&self) -> usize {
        self.0[1].load(SeqCst)
    }
}

#[track_caller]
fn assert_timed_out<T>(outcome: Result<T, JoinError>) {
    assert!(matches!(outcome, Err(JoinError::TimedOut)), "it ended as {:?}", outcome.map(drop));
}
