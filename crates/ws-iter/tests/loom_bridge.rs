//! A model of the readers of `par_bridge`. Loom reports an item that is held back as a deadlock.
#![cfg(loom)]

#[path = "../src/source/bridge/intake.rs"]
mod intake;
mod lock;
#[path = "../src/reading.rs"]
#[allow(dead_code, reason = "the model does not fit its batches")]
mod reading;

use std::sync::Arc;

use intake::{Appetite, Intake};
use lock::{Mutex, MutexGuard};
use ws_sync::loom::sync::Condvar;
use ws_sync::{loom, thread};

const ITEMS: usize = 2;

struct Greedy;

impl Appetite for Greedy {
    fn goes_on(&self) -> bool {
        true
    }

    fn end_batch(&mut self) {}

    fn begin_batch(&mut self) -> usize {
        usize::MAX
    }
}

/// The source gives an item, or ends, only when those before have been used.
#[test]
fn no_item_waits_for_a_later_one() {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(|| {
        let used = Arc::new((loom::sync::Mutex::new(0), Condvar::new()));
        let source = (0..).map_while({
            let used = Arc::clone(&used);
            move |item| {
                let mut count = used.0.lock().unwrap();
                while *count < item {
                    count = used.1.wait(count).unwrap();
                }
                (item < ITEMS).then_some(item)
            }
        });
        let intake = Arc::new(Intake::new(source, 2, |wait| wait()));
        let read = |index| {
            let (intake, used) = (Arc::clone(&intake), Arc::clone(&used));
            move || {
                let mut reader = intake.reader(index);
                while let Some(item) = reader.next(&mut Greedy) {
                    let mut count = used.0.lock().unwrap();
                    assert_eq!(item, *count);
                    *count += 1;
                    used.1.notify_one();
                }
            }
        };
        let other = thread::spawn(read(1));
        read(0)();
        other.join().unwrap();
        assert_eq!(*used.0.lock().unwrap(), ITEMS);
    });
}
