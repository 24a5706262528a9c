//! Requests that meet each other.

use std::sync::mpsc::{self, Receiver, Sender};
use std::{io, thread};

use ws_testkit::watchdog;

use super::*;

/// Each thread runs a fork of the other's request, and so needs a permit in both. If they took those in
/// opposite orders, each change of hands would take until one tired of waiting.
#[test]
fn two_threads_in_the_same_two_teams_never_wait_for_each_other() {
    const CHANGES: usize = 2000;
    let pool = sized(2).spawn_handler(|_| Err(io::ErrorKind::WouldBlock.into())).build().unwrap();
    let changes = Arc::new(AtomicUsize::new(0));
    let cross = |side, ours: Sender<JoinHandle<()>>, theirs: Receiver<JoinHandle<()>>| {
        let take_turns = with!(changes => {
            while changes.load(SeqCst) < CHANGES {
                _ = changes.fetch_update(SeqCst, SeqCst, |it| (it % 2 == side).then_some(it + 1));
                ws_pool::blocking(|| ());
            }
        });
        pool.task().max_threads(1).invoke(move || {
            ours.send(ws_pool::fork(take_turns)).unwrap();
            theirs.recv().unwrap().join();
        })
    };
    let [(first, from_first), (second, from_second)] = [(); 2].map(|()| mpsc::channel());
    watchdog(|| {
        thread::scope(|threads| {
            threads.spawn(|| cross(0, first, from_second).unwrap());
            cross(1, second, from_first).unwrap();
        });
    });
}

#[test]
fn a_member_that_sleeps_in_another_pool_frees_its_permit() {
    let [pool, other] = [(); 2].map(|()| sized(2).build().unwrap());
    let (stolen, forked) = (Gate::new(), Gate::new());
    let needs_the_fork = || {
        stolen.open();
        ws_pool::blocking(|| forked.wait());
    };
    let outer = || {
        ws_pool::fork(with!(forked => forked.open()));
        other.task().max_threads(2).invoke(|| ws_pool::join(|| stolen.wait(), needs_the_fork))
    };
    watchdog(|| pool.task().max_threads(1).invoke(outer)).unwrap().unwrap();
}

#[test]
fn a_member_that_comes_back_through_another_pool_keeps_out_no_fork_of_its_thief() {
    watchdog(|| {
        let (pool, other) = (sized(2).build().unwrap(), sized(1).build().unwrap());
        let (is_stolen, is_back) = (Gate::new(), Gate::new());
        let first = || (is_stolen.wait(), is_back.open());
        let stolen = || {
            is_stolen.open();
            is_back.wait();
            ws_testkit::spin_until(|| pool.stats().blocked == 1);
            outcome(ws_pool::fork(|| 7)).unwrap()
        };
        let there_and_back = || other.invoke(|| pool.invoke(|| ws_pool::join(first, stolen).1));
        assert_eq!(pool.task().max_threads(2).invoke(there_and_back).unwrap(), 7);
    });
}
