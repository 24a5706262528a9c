//! Models of when a graph drops a transient value (`src/graph/transients.rs`).
#![cfg(loom)]

#[path = "../src/graph/transients.rs"]
#[allow(dead_code, reason = "the models know which node is transient")]
mod transients;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use transients::{Credit, Transients};
use ws_sync::{loom, thread};

/// The transient node.
const SOURCE: u32 = 0;

/// Loom does not see these counts, so they add no ordering.
#[derive(Default)]
struct Run {
    transients: Transients,
    reads: AtomicUsize,
    drops: Arc<AtomicUsize>,
}

struct Value(Arc<AtomicUsize>);

impl Drop for Value {
    fn drop(&mut self) {
        self.0.fetch_add(1, Relaxed);
    }
}

impl Run {
    fn new(growing: u64) -> Arc<Self> {
        let mut run = Self::default();
        run.transients.add(SOURCE, None);
        run.transients.restart(3, growing);
        Arc::new(run)
    }

    fn make(&self, readers: &[u32]) {
        let value = Arc::new(Value(Arc::clone(&self.drops)));
        self.transients.put(SOURCE, value, readers.iter().copied());
    }

    fn read(&self) {
        let _value = self.transients.get(SOURCE).expect("the value went before a reader");
        self.reads.fetch_add(1, Relaxed);
    }

    /// A growing or grown node, as the only one of its task.
    fn counted_node(&self, work: impl FnOnce(&Credit)) {
        let credit = Credit::default();
        work(&credit);
        credit.count_success();
        self.transients.repay(&credit);
    }

    fn spawn(self: &Arc<Self>, task: fn(&Self)) -> thread::JoinHandle<()> {
        let run = Arc::clone(self);
        thread::spawn(move || task(&run))
    }

    fn reads_and_drops(&self) -> (usize, usize) {
        (self.reads.load(Relaxed), self.drops.load(Relaxed))
    }
}

#[test]
fn a_value_is_dropped_once_after_its_last_fixed_reader() {
    loom::model(|| {
        let run = Run::new(0);
        run.make(&[1, 2]);
        let other = run.spawn(|run| {
            run.read();
            run.transients.release(1);
        });
        run.read();
        run.transients.release(2);
        other.join().unwrap();
        assert_eq!(run.reads_and_drops(), (2, 1));
    });
}

/// The grown nodes may end, and be counted off, before the node that grew them.
#[test]
fn a_value_is_dropped_once_after_its_last_grown_reader() {
    loom::model(|| {
        let (run, mut grown) = (Run::new(1), Vec::new());
        run.make(&[]);
        run.counted_node(|credit| {
            for _ in 0..2 {
                run.transients.count_growth(credit);
                grown.push(run.spawn(|run| run.counted_node(|_| run.read())));
            }
        });
        grown.into_iter().for_each(|node| node.join().unwrap());
        assert_eq!(run.reads_and_drops(), (2, 1));
    });
}

#[test]
fn a_value_that_races_the_end_of_growth_is_not_left_reserved() {
    loom::model(|| {
        let run = Run::new(1);
        let growing = run.spawn(|run| run.counted_node(|_| ()));
        run.make(&[1]);
        run.read();
        run.transients.release(1);
        growing.join().unwrap();
        assert_eq!(run.reads_and_drops(), (1, 1));
    });
}
