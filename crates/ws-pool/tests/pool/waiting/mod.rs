//! Tasks that wait without a thread.

mod asynchronous;
mod continuations;
mod ending;
mod helping;
mod large;
mod timers;

use std::time::Duration;

use ws_pool::{JoinError, JoinHandle, Pool, Promise};
use ws_testkit::{Panics, each_builder};

fn promise_in<T: Send + 'static>(pool: &Pool) -> (Promise<T>, JoinHandle<T>) {
    pool.invoke(ws_pool::promise)
}

fn chain(head: JoinHandle<usize>, links: usize) -> JoinHandle<usize> {
    (0..links).fold(head, |last, _| last.then(|n| n + 1))
}

/// Calls `test` with pools of one worker and two, whose handlers must get just these panics.
fn expecting_unjoined(unjoined: &[&str], test: impl Fn(&Pool)) {
    each_builder(&[1, 2], |builder, _| {
        let panics = Panics::new();
        test(&builder.panic_handler(panics.handler()).build().unwrap());
        assert_eq!(panics.messages(), unjoined);
    });
}

#[track_caller]
fn assert_panicked<T>(outcome: Result<T, JoinError>, message: &str) {
    let is_it = matches!(&outcome, Err(JoinError::Panicked(p)) if p.message() == Some(message));
    assert!(is_it, "it ended as {:?}", outcome.map(drop));
}
