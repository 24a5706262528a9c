//! Models of the parker. Loom reports a sleeper that nobody wakes as a deadlock.
#![cfg(loom)]

use std::sync::Arc;

use loom::thread;
use ws_sync::Parker;
use ws_sync::atomic::{AtomicBool, Ordering};
use ws_sync::clock::Deadline;

/// The flags are relaxed, so only the parker can make them visible.
fn sleep_until_all_have_called(wakers: usize) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(move || {
        let parker = Arc::new(Parker::default());
        let flags = Vec::from_iter((0..wakers).map(|_| Arc::new(AtomicBool::new(false))));
        for flag in &flags {
            let (flag, parker) = (Arc::clone(flag), Arc::clone(&parker));
            thread::spawn(move || {
                flag.store(true, Ordering::Relaxed);
                parker.unpark();
            });
        }
        while !flags.iter().all(|flag| flag.load(Ordering::Relaxed)) {
            parker.park(Deadline::NEVER);
        }
    });
}

#[test]
fn a_wake_up_is_never_lost() {
    sleep_until_all_have_called(1);
}

#[test]
fn merged_wake_ups_show_what_both_wakers_did() {
    sleep_until_all_have_called(2);
}
