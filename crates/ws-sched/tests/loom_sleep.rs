//! Models of turns, sleep and wake. See `docs/protocols/sleep.md`.
#![cfg(loom)]

mod loom_support;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use loom_support::{
    Signal, check, config, job, outsider, start_one_thief, start_sleepers, submit, submit_and_wait,
};
use ws_deque::{Deque, Locked, LockedOwner, LockedStealer, Split, Steal, Stealer};
use ws_sched::Local;

#[test]
fn a_submission_races_a_starting_thread() {
    check(3, config::<1, 0>, |pool| submit_and_wait(pool));
}

#[test]
fn a_submission_races_going_to_sleep() {
    check(3, config::<1, 0>, |pool| {
        start_sleepers(pool);
        submit_and_wait(pool);
        submit_and_wait(pool);
    });
}

/// The first steal leaves the deque empty with its gate open, so the second push may be private.
fn push_races_going_to_sleep(deque: Split) {
    let config = move || {
        let mut config = config::<1, 0>();
        config.set_deque(deque);
        config
    };
    check(2, config, |pool| {
        start_one_thief(pool);
        pool.enter(|_| {
            for stolen in [Signal::default(), Signal::default()] {
                pool.fork(job(stolen.setter()));
                stolen.wait();
            }
        });
    });
}

#[test]
fn an_unfenced_push_races_going_to_sleep() {
    push_races_going_to_sleep(Split::new());
}

#[test]
fn a_fenced_push_races_going_to_sleep() {
    push_races_going_to_sleep(Split::fenced());
}

#[test]
fn a_freed_turn_races_a_submission() {
    check(2, config::<1, 0>, |pool| {
        start_sleepers(pool);
        let submitter = pool.enter(|_| outsider(pool, submit_and_wait));
        submitter.join().unwrap();
    });
}

#[test]
fn a_new_turn_races_a_submission() {
    check(2, config::<1, 0>, |pool| {
        start_sleepers(pool);
        pool.enter(|_| {
            let submitter = outsider(pool, submit_and_wait);
            pool.set_parallelism(2).unwrap();
            submitter.join().unwrap();
        });
    });
}

#[test]
fn a_second_guest_lets_a_worker_run() {
    check(2, config::<1, 0>, |pool| {
        start_sleepers(pool);
        let ran = Signal::default();
        pool.enter(|_| {
            let also_ran = ran.clone();
            let second = outsider(pool, move |pool| pool.enter(|_| also_ran.wait()));
            submit(pool, ran.setter());
            second.join().unwrap();
        });
    });
}

/// The second submission wakes nobody while the first one's worker is still searching.
#[test]
fn a_searcher_that_finds_work_wakes_the_next() {
    check(2, config::<2, 0>, |pool| {
        start_sleepers(pool);
        let second_ran = Signal::default();
        let awaited = second_ran.clone();
        submit(pool, move || awaited.wait());
        submit(pool, second_ran.setter());
        second_ran.wait();
    });
}

#[test]
fn mail_races_going_to_sleep() {
    check(3, config::<1, 0>, |pool| {
        start_sleepers(pool);
        for ran in [Signal::default(), Signal::default()] {
            pool.send_to(0, job(ran.setter()));
            ran.wait();
        }
    });
}

/// One worker lists its seat and pushes, while the other unlists its own in the same word and
/// covers. Mail wakes them, since a searcher that finds a job would cover as well.
#[test]
fn listing_a_seat_races_going_to_sleep() {
    check(1, config::<2, 0>, |pool| {
        start_sleepers(pool);
        let stolen = Signal::default();
        let (same_pool, awaited) = (Arc::clone(pool), stolen.clone());
        let fork_and_wait = move || {
            same_pool.fork(job(awaited.setter()));
            awaited.wait();
        };
        pool.send_to(1, job(|| ()));
        pool.send_to(0, job(fork_and_wait));
        stolen.wait();
    });
}

/// A deque that runs a hook each time its length has been measured.
struct Hooked<D>(D, Arc<dyn Fn() + Send + Sync>);

impl Deque for Hooked<Locked> {
    type Owner<T: Send + 'static> = LockedOwner<T>;
    type Stealer<T: Send + 'static> = Hooked<LockedStealer<T>>;

    fn create<T: Send + 'static>(&self) -> (Self::Owner<T>, Self::Stealer<T>) {
        let (owner, stealer) = self.0.create();
        (owner, Hooked(stealer, Arc::clone(&self.1)))
    }
}

impl<T: Send + 'static> Stealer<T> for Hooked<LockedStealer<T>> {
    fn steal(&self) -> Steal<T> {
        self.0.steal()
    }

    fn len(&self) -> usize {
        let len = self.0.len();
        (self.1)();
        len
    }
}

/// The worker measures its own two lanes before it unlists its seat, and then a guest's two in its
/// cover. One of those calls forks while the guest has the turn, so the fork wakes nobody.
#[test]
fn a_deque_forks_while_its_thread_goes_to_sleep() {
    for forking_call in 0..4 {
        let config = move || {
            let (mut config, calls) = (config::<1, 0>(), AtomicUsize::new(0));
            let signals = <[Signal; 4]>::default();
            config.extensions.push(Box::new(signals.clone()));
            let [measuring, arrived, forked, ran] = signals;
            let hook = move || {
                Local::with_current(|local| {
                    if let Some(worker) = local.filter(|local| local.worker_index().is_some())
                        && calls.fetch_add(1, Ordering::Relaxed) == forking_call
                    {
                        measuring.set();
                        arrived.wait();
                        worker.scheduler().fork(job(ran.setter()));
                        forked.set();
                    }
                });
            };
            config.set_deque(Hooked(Locked, Arc::new(hook)));
            config
        };
        check(1, config, |pool| {
            let [measuring, arrived, forked, ran] = pool.extension::<[Signal; 4]>().unwrap();
            pool.enter(|_| ());
            pool.prestart().unwrap();
            measuring.wait();
            pool.enter(|_| {
                arrived.set();
                forked.wait();
            });
            ran.wait();
        });
    }
}

#[test]
fn a_wait_for_room_races_a_take() {
    let config = || {
        let mut config = config::<1, 0>();
        config.submission_capacity = Some(1);
        config
    };
    check(3, config, |pool| {
        start_sleepers(pool);
        submit(pool, || ());
        submit_and_wait(pool);
    });
}
