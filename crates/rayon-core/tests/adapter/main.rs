//! What rayon's own suites, which `cargo xtask compat` runs, leave unchecked.

mod beside_native;
mod errors;
mod indices;
mod lifecycle;
mod limits;
mod panics;
mod scheduling;

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use rayon_core::{ThreadPool, ThreadPoolBuilder};

fn pool_of(threads: usize) -> ThreadPool {
    ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

/// Calls `leaf` at each tip of a tree of joins.
fn for_each_leaf(depth: u32, leaf: &(impl Fn() + Sync)) {
    match depth {
        0 => leaf(),
        _ => {
            _ = rayon_core::join(
                || for_each_leaf(depth - 1, leaf),
                || for_each_leaf(depth - 1, leaf),
            )
        }
    }
}

/// A pool whose callers work, and one that has names and so keeps its tasks to its own threads.
fn each_kind_of_pool(threads: usize, test: impl Fn(&ThreadPool)) {
    let named =
        ThreadPoolBuilder::new().num_threads(threads).thread_name(|index| index.to_string());
    ws_testkit::watchdog_for("plain", || test(&pool_of(threads)));
    ws_testkit::watchdog_for("named", || test(&named.build().unwrap()));
}

/// Stands for input or output that a task does not declare.
fn nap() {
    std::thread::sleep(Duration::from_millis(3));
}

/// The most tasks that have been under way at once.
#[derive(Default)]
struct Peak(AtomicUsize, AtomicUsize);

impl Peak {
    fn during(&self, task: impl FnOnce()) {
        self.1.fetch_max(self.0.fetch_add(1, SeqCst) + 1, SeqCst);
        task();
        nap();
        self.0.fetch_sub(1, SeqCst);
    }

    fn highest(&self) -> usize {
        self.1.load(SeqCst)
    }
}
