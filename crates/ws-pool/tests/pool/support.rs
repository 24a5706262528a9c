use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use ws_pool::{JoinError, JoinHandle, Pool, PoolBuilder};
use ws_testkit::{Gate, Latch, spin_until};

/// For a wait that must succeed. The watchdog ends it if it does not.
pub(crate) const FOR_EVER: Duration = Duration::MAX;
/// For a wait that must time out.
pub(crate) const BRIEFLY: Duration = Duration::from_millis(5);
pub(crate) const AN_HOUR: Duration = Duration::from_secs(3600);

pub(crate) struct OnDrop<F: FnMut()>(pub(crate) F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

pub(crate) fn sized(workers: usize) -> PoolBuilder {
    Pool::builder().parallelism(workers)
}

pub(crate) fn fib(n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let (a, b) = ws_pool::join(|| fib(n - 1), || fib(n - 2));
    a + b
}

/// Waits for a task without running it, as a plain join might.
pub(crate) fn outcome<T>(handle: JoinHandle<T>) -> Result<T, JoinError> {
    handle.join_timeout(FOR_EVER).expect("it cannot time out")
}

pub(crate) fn on_worker<T: Send + 'static>(
    pool: &Pool,
    task: impl FnOnce() -> T + Send + 'static,
) -> T {
    outcome(pool.submit(task).unwrap()).unwrap()
}

#[track_caller]
pub(crate) fn assert_cancelled<T>(outcome: Result<T, JoinError>) {
    assert!(matches!(outcome, Err(JoinError::Cancelled)), "it ended as {:?}", outcome.map(drop));
}

/// Submits `task`, and returns once a worker is about to call it.
pub(crate) fn start<T: Send + 'static>(
    pool: &Pool,
    task: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    let started = Gate::new();
    let handle = pool.submit(with!(started => {
        started.open();
        task()
    }));
    started.wait();
    handle.unwrap()
}

pub(crate) fn until_cancelled() {
    spin_until(ws_pool::is_cancelled);
}

/// Keeps every worker in a task until it is dropped.
#[must_use]
pub(crate) struct Occupied(Gate);

pub(crate) fn occupy(pool: &Pool) -> Occupied {
    let gate = Gate::new();
    for _ in 0..pool.parallelism() {
        start(pool, with!(gate => gate.wait()));
    }
    Occupied(gate)
}

impl Drop for Occupied {
    fn drop(&mut self) {
        self.0.open();
    }
}

/// Returns once `count` of the pool's tasks have each been inside `wait` at the same time.
pub(crate) fn meet(pool: &Pool, count: usize, wait: fn(&Latch)) {
    let latch = Latch::new(count);
    let submit = |_| pool.submit(with!(latch => wait(&latch))).unwrap();
    for handle in Vec::from_iter((0..count).map(submit)) {
        outcome(handle).unwrap();
    }
}

pub(crate) fn meet_blocking(latch: &Latch) {
    ws_pool::blocking(|| latch.meet());
}

/// Clones share the count.
#[derive(Clone, Default)]
pub(crate) struct Counter(Arc<AtomicUsize>);

impl Counter {
    /// Returns the earlier count.
    pub(crate) fn add(&self) -> usize {
        self.0.fetch_add(1, SeqCst)
    }

    pub(crate) fn adder(&self) -> impl FnOnce() + Send + use<> {
        let counter = self.clone();
        move || _ = counter.add()
    }

    pub(crate) fn get(&self) -> usize {
        self.0.load(SeqCst)
    }
}

/// A closure with no arguments, that owns clones of these variables.
macro_rules! with {
    ($($name:ident),+ => $body:expr) => {{
        $(let $name = $name.clone();)+
        move || $body
    }};
}
pub(crate) use with;
