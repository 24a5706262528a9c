//! Models of turns, sleep and wake. See `docs/protocols/sleep.md`.
#![cfg(loom)]

mod loom_support;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use loom_support::{
    Signal, SpinOnce, check, config, job, outsider, start_one_thief, start_sleepers, submit,
    submit_and_wait, unexplored, visit,
};
use ws_deque::{Deque, Locked, LockedOwner, LockedStealer, Steal, Stealer};
use ws_sched::policy::NeverPark;
use ws_sched::{Config, Local};
use ws_sync::loom;

#[test]
fn a_submission_races_a_starting_thread() {
    check(2, config::<1, 0>, |pool| submit_and_wait(pool));
}

#[test]
fn a_submission_races_going_to_sleep() {
    check(3, config::<1, 0>, |pool| {
        start_sleepers(pool);
        submit_and_wait(pool);
        submit_and_wait(pool);
    });
}

fn spinning<const PARALLELISM: usize>() -> Config {
    let mut config = config::<PARALLELISM, 0>();
    config.parking = Box::new(SpinOnce);
    config
}

#[test]
fn a_submission_races_a_spinner() {
    check(3, spinning::<1>, |pool| {
        start_sleepers(pool);
        submit_and_wait(pool);
        submit_and_wait(pool);
    });
}

/// No last look before sleeping makes up for a lost call, so the spinner would spin without end.
#[test]
fn a_submission_races_a_spinner_that_never_sleeps() {
    let config = || {
        let mut config = config::<1, 0>();
        config.parking = Box::new(NeverPark);
        config
    };
    check(2, config, |pool| {
        start_sleepers(pool);
        submit_and_wait(pool);
        submit_and_wait(pool);
    });
}

/// The thief unmarks the deque that it has drained, as the owner pushes again.
#[test]
fn a_push_races_unmarking_and_going_to_sleep() {
    check(2, config::<1, 0>, |pool| {
        start_one_thief(pool);
        visit(pool, |_| {
            let stolen = <[Signal; 2]>::default();
            stolen.iter().for_each(|stolen| pool.fork(job(stolen.setter())));
            stolen.iter().for_each(Signal::wait);
        });
    });
}

#[test]
fn a_freed_turn_races_a_submission() {
    check(2, config::<1, 0>, |pool| {
        start_sleepers(pool);
        let submitter = visit(pool, |_| outsider(pool, submit_and_wait));
        submitter.join().unwrap();
    });
}

#[test]
fn a_new_turn_races_a_submission() {
    check(2, config::<1, 0>, |pool| {
        start_sleepers(pool);
        visit(pool, |_| {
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
        visit(pool, |_| {
            let also_ran = ran.clone();
            let second = outsider(pool, move |pool| visit(pool, |_| also_ran.wait()));
            submit(pool, ran.setter());
            second.join().unwrap();
        });
    });
}

/// The second submission calls nobody if the queue is still marked for the first.
#[test]
fn a_notified_thread_that_leaves_a_job_notifies_the_next() {
    check(2, config::<2, 0>, |pool| {
        start_sleepers(pool);
        let second_ran = Signal::default();
        let awaited = second_ran.clone();
        submit(pool, move || awaited.wait());
        submit(pool, second_ran.setter());
        second_ran.wait();
    });
}

/// A shutdown stands in for the end of the keep-alive.
#[test]
fn a_job_for_one_worker_races_its_retirement() {
    check(2, config::<1, 0>, |pool| {
        start_sleepers(pool);
        let ran = Signal::default();
        pool.shutdown();
        pool.send_to(0, job(ran.setter()));
        ran.wait();
    });
}

#[test]
fn a_job_for_one_worker_races_going_to_sleep() {
    check(3, config::<1, 0>, |pool| {
        start_sleepers(pool);
        for ran in [Signal::default(), Signal::default()] {
            pool.send_to(0, job(ran.setter()));
            ran.wait();
        }
    });
}

/// A deque whose thieves lose their first races, and so become the searcher.
struct Slippery<D>(D, Arc<dyn Fn() -> bool + Send + Sync>);

impl Deque for Slippery<Locked> {
    type Owner<T: Send + 'static> = LockedOwner<T>;
    type Stealer<T: Send + 'static> = Slippery<LockedStealer<T>>;

    fn create<T: Send + 'static>(&self) -> (Self::Owner<T>, Self::Stealer<T>) {
        let (owner, stealer) = self.0.create();
        (owner, Slippery(stealer, Arc::clone(&self.1)))
    }
}

impl<T: Send + 'static> Stealer<T> for Slippery<LockedStealer<T>> {
    fn steal(&self) -> Steal<T> {
        if (self.1)() { Steal::Retry } else { self.0.steal() }
    }

    fn len(&self) -> usize {
        self.0.len()
    }
}

/// The submission calls nobody while there is a searcher, and each job needs the other to run.
#[test]
fn a_searcher_that_leaves_notifies_threads_for_all_marks() {
    let config = || {
        let (mut config, has_missed) = (config::<2, 0>(), Signal::default());
        config.extensions.push(Box::new(has_missed.clone()));
        let steals = AtomicUsize::new(0);
        // A look tries the place of its call, and then sweeps.
        let must_miss = move || match steals.fetch_add(1, Ordering::Relaxed) {
            0 => true,
            1 => (has_missed.set(), true).1,
            _ => false,
        };
        config.set_deque(Slippery(Locked, Arc::new(must_miss)));
        config
    };
    check(1, config, |pool| {
        start_sleepers(pool);
        pool.set_parallelism(3).unwrap();
        let [forked, submitted] = <[Signal; 2]>::default();
        let meet = |own: &Signal, other: &Signal| {
            let (arrive, other) = (own.setter(), other.clone());
            move || (arrive(), other.wait()).1
        };
        visit(pool, |_| {
            loom::stop_exploring();
            pool.fork(job(meet(&forked, &submitted)));
            pool.extension::<Signal>().unwrap().wait();
            loom::explore();
            submit(pool, meet(&submitted, &forked));
            forked.wait();
            submitted.wait();
        });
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

/// The worker measures a marked deque on its way to sleep, and that call forks while a guest has the
/// turn, so the fork wakes nobody.
#[test]
fn a_deque_forks_while_its_thread_goes_to_sleep() {
    let config = move || {
        let (mut config, calls) = (config::<1, 0>(), AtomicUsize::new(0));
        let signals = <[Signal; 4]>::default();
        config.extensions.push(Box::new(signals.clone()));
        let [measuring, arrived, forked, ran] = signals;
        let hook = move || {
            Local::with_current(|local| {
                if let Some(worker) = local.filter(|local| local.worker_index().is_some())
                    && calls.fetch_add(1, Ordering::Relaxed) == 0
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
        let same_pool = Arc::clone(pool);
        submit(pool, move || same_pool.fork(job(|| ())));
        measuring.wait();
        visit(pool, |_| {
            arrived.set();
            forked.wait();
        });
        ran.wait();
    });
}

/// The only turn is taken by a task that waits for the errand. The other worker may be asleep, on its way
/// there, or not yet started.
#[test]
fn an_errand_races_a_worker_going_to_sleep() {
    check(2, config::<1, 2>, |pool| {
        let (started, first, second) = (Signal::default(), Signal::default(), Signal::default());
        unexplored(|| {
            let (start, awaited) = (started.setter(), second.clone());
            submit(pool, move || (start(), awaited.wait()).0);
            started.wait();
        });
        for errand in [first, second] {
            assert!(pool.sleep.start_at_once(job(errand.setter())).is_ok());
            errand.wait();
        }
    });
}
