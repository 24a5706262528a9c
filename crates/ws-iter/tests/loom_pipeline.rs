//! Models of the threads of a pipeline. Loom reports an item that is held back as a deadlock.
#![cfg(loom)]

mod lock;
#[path = "../src/reading.rs"]
mod reading;
#[path = "../src/pipeline/relay.rs"]
mod relay;
#[path = "../src/pipeline/ticket.rs"]
#[allow(dead_code, reason = "the model has no inner streams")]
mod ticket;

use std::sync::Arc;

use lock::{Mutex, MutexGuard};
use reading::Fused;
use relay::{Input, Relay, Steps};
use ticket::{Sequencer, Ticket};
use ws_sync::atomic::{AtomicBool, Ordering::Relaxed};
use ws_sync::loom::sync::Condvar;
use ws_sync::{loom, thread};

/// The first thread may take one batch of two before the other has come.
const ITEMS: usize = 4;

/// The items that have been written, in order.
#[derive(Default)]
struct Output(loom::sync::Mutex<usize>, Condvar);

impl Output {
    fn write(&self, item: usize) {
        let mut count = self.0.lock().unwrap();
        assert_eq!(item, *count);
        *count += 1;
        self.1.notify_all();
    }
}

/// It gives its last item only once the others have been written.
struct Live(std::ops::Range<usize>, Arc<Output>);

impl Input for Live {
    type Piece = usize;
    const MAY_WAIT: bool = true;

    fn read(&mut self, _: usize) -> Option<(usize, usize)> {
        let item = self.0.next()?;
        if item == ITEMS - 1 {
            let mut count = self.1.0.lock().unwrap();
            while *count < item {
                count = self.1.1.wait(count).unwrap();
            }
        }
        Some((item, 1))
    }
}

/// An accumulator keeps its items, but for the stream's own, which is `None`.
struct Kept(Option<Vec<usize>>);

impl Default for Kept {
    fn default() -> Self {
        Kept(Some(Vec::new()))
    }
}

impl Steps<usize> for Output {
    type Acc = Kept;

    fn goes_on(&self) -> bool {
        true
    }

    fn run(&self, items: impl Iterator<Item = usize>, acc: &mut Kept, _: Ticket<'_>) {
        match &mut acc.0 {
            Some(kept) => kept.extend(items),
            None => items.for_each(|item| self.write(item)),
        }
    }

    fn merge(&self, left: &mut Kept, right: &mut Kept) {
        assert!(left.0.is_none());
        right.0.iter().flatten().for_each(|&item| self.write(item));
    }
}

#[test]
fn every_item_is_written_in_order_and_none_waits_for_a_later_one() {
    for batch in [1, 2] {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(3);
        model.check(move || {
            let (output, acc) = (Arc::new(Output::default()), Box::leak(Box::new(Kept(None))));
            let relay = Arc::new(Relay::new(
                Fused::new(Live(0..ITEMS, Arc::clone(&output))),
                acc,
                2,
                batch,
            ));
            let helpers = std::sync::Mutex::new(Vec::new());
            relay.serve(&*output, &|| {
                let (relay, output) = (Arc::clone(&relay), Arc::clone(&output));
                // Loom allows few threads. An invitation need never be taken up.
                if helpers.lock().unwrap().is_empty() {
                    let helper = thread::spawn(move || relay.serve(&*output, &|| ()));
                    helpers.lock().unwrap().push(helper);
                }
            });
            helpers.into_inner().unwrap().into_iter().for_each(|helper| helper.join().unwrap());
            assert_eq!(*output.0.lock().unwrap(), ITEMS);
        });
    }
}

#[test]
fn a_batch_that_waits_is_woken_when_due_or_by_a_panic() {
    for is_abandoned in [false, true] {
        loom::model(move || {
            let shared = Arc::new((Sequencer::new(), AtomicBool::new(false)));
            let same = Arc::clone(&shared);
            let later = thread::spawn(move || {
                let ticket = Ticket::new(&same.0, 1);
                if !ticket.is_due() {
                    ticket.sleep();
                }
                assert!(ticket.is_due() != is_abandoned && same.1.load(Relaxed));
            });
            shared.1.store(true, Relaxed);
            if is_abandoned {
                shared.0.abandon()
            } else {
                shared.0.advance()
            }
            later.join().unwrap();
        });
    }
}
