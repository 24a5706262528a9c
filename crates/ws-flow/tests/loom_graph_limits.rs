//! Models of a graph's limits (`src/graph/limits.rs`).
#![cfg(loom)]

#[path = "../src/graph/limits.rs"]
mod limits;
#[path = "../src/graph/queue.rs"]
#[allow(dead_code, reason = "nobody steals the nodes that wait for a permit")]
mod queue;

use std::sync::Arc;

use limits::Permits;
use queue::Entry;
use ws_sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use ws_sync::{loom, thread};

/// Starts three nodes at once. Each thread goes on with the node that it wakes, as a runner does.
/// Checks that each node gets a permit exactly once.
fn contend(count: usize, work: impl Fn(u32) + Send + Sync + 'static) {
    let shared = Arc::new((Permits::new(count), work));
    let runner = |node| {
        let shared = Arc::clone(&shared);
        move || {
            let ((permits, work), mut admitted) = (&*shared, Vec::new());
            let mut next = Some(Entry::new(node, 0));
            while let Some(entry) = next {
                next = permits.with_permit(entry, || {
                    work(entry.node());
                    admitted.push(entry.node());
                });
            }
            admitted
        }
    };
    let others = [1, 2].map(|node| thread::spawn(runner(node)));
    let mut admitted = runner(0)();
    admitted.extend(others.into_iter().flat_map(|other| other.join().unwrap()));
    admitted.sort_unstable();
    assert_eq!(admitted, [0, 1, 2]);
}

#[test]
fn a_limit_is_never_exceeded_and_no_waiting_node_is_lost() {
    for count in [1, 2] {
        loom::model(move || {
            let running = AtomicUsize::new(0);
            contend(count, move |_| {
                assert!(running.fetch_add(1, Relaxed) < count);
                running.fetch_sub(1, Relaxed);
            });
        });
    }
}

/// The flag is relaxed, as the run's is, so only the permit makes it visible.
#[test]
fn a_node_that_fails_passes_on_its_permit_and_the_next_sees_the_failure() {
    loom::model(|| {
        let is_stopped = AtomicBool::new(false);
        // Loom does not see this one, so it tells what has really happened.
        let has_failed = std::sync::atomic::AtomicBool::new(false);
        contend(1, move |node| {
            assert_eq!(is_stopped.load(Relaxed), has_failed.load(Relaxed));
            if node == 1 {
                has_failed.store(true, Relaxed);
                is_stopped.store(true, Relaxed);
            }
        });
    });
}
