//! Models of priorities, limits, deadlines and waiting for room. See `docs/protocols/requests.md`.
#![cfg(loom)]

#[path = "../../ws-sched/tests/loom_support/mod.rs"]
mod loom_support;

use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use loom_support::{
    Signal, StartingGun, Tally, check, config, job_of, outsider, refuse_stuck_thread,
    start_one_thief, start_sleepers, thread, unexplored, with_a_stuck_thread,
    with_a_stuck_thread_and_no_guests, without_threads,
};
use ws_forkjoin::{
    JoinError, JoinHandle, Submission, Terms, fork, invoke_request, join, promised, submit,
    submit_request,
};
use ws_sched::{
    Activity, Config, Dormant, PoolState, Priority, RejectReason, Request, Scheduler, suspended,
};
use ws_sync::atomic::{AtomicBool, Ordering};
use ws_sync::clock::Deadline;
use ws_sync::loom;

fn request(pool: &Scheduler, priority: Priority) -> Arc<Request> {
    Request::new(pool, priority, None, None)
}

fn limited(pool: &Scheduler, max_threads: usize) -> Arc<Request> {
    Request::new(pool, Priority::Normal, Some(max_threads), None)
}

/// Runs `code` for the request, as a guest.
fn serve<R>(pool: &Scheduler, request: &Arc<Request>, code: impl FnOnce() -> R) -> R {
    pool.enter(|local| local.serve(Some(request), code))
}

/// As [`serve`], but loom follows one schedule until `code` starts, and after it ends.
fn explore_serving(pool: &Scheduler, request: &Arc<Request>, code: impl FnOnce()) {
    loom::stop_exploring();
    serve(pool, request, || {
        loom::explore();
        code();
        loom::stop_exploring();
    });
    loom::explore();
}

/// Queues the first job of a new request.
fn list(pool: &Scheduler, priority: Priority, code: impl FnOnce() + Send + 'static) {
    let request = request(pool, priority);
    pool.admit_as(priority, None).unwrap().push_first(&request, job_of(Some(&request), code));
}

/// Says whether a job has run. A pause orders no memory, so loom is not to ask that it does.
#[derive(Clone, Default)]
struct Ran(Arc<OnceLock<()>>);

impl Ran {
    fn setter(&self) -> impl FnOnce() + Send + use<> {
        let ran = self.clone();
        move || ran.0.set(()).unwrap()
    }

    fn require(&self) {
        assert!(self.0.get().is_some(), "the low task went on without its turn");
    }
}

/// The urgent job keeps its turn until the low one has gone on, which takes the new turn.
#[test]
fn displacing_races_a_new_turn() {
    check(1, config::<1, 0>, |pool| {
        start_sleepers(pool);
        explore_serving(pool, &request(pool, Priority::Low), || {
            let [started, went_on] = <[Signal; 2]>::default();
            let (start, awaited) = (started.setter(), went_on.clone());
            let widener = outsider(pool, |pool| pool.set_parallelism(2).unwrap());
            list(pool, Priority::High, move || (loom::stop_exploring(), start(), awaited.wait()).2);
            pool.enter(|local| local.give_way());
            went_on.set();
            started.wait();
            widener.join().unwrap();
            loom::explore();
        });
    });
}

#[test]
fn a_pause_races_the_end_of_the_urgent_job() {
    check(2, config::<1, 0>, |pool| {
        start_sleepers(pool);
        explore_serving(pool, &request(pool, Priority::Low), || {
            let urgent = Ran::default();
            list(pool, Priority::High, urgent.setter());
            pool.enter(|local| local.give_way());
            urgent.require();
        });
    });
}

/// The new request outranks the guest's new label, and not its old one. The guest never answers.
#[test]
fn listing_races_a_change_of_label() {
    check(2, config::<1, 0>, |pool| {
        start_sleepers(pool);
        let (low, ran) = (request(pool, Priority::Low), Signal::default());
        pool.enter(|local| {
            let run = ran.setter();
            let lister = outsider(pool, |pool| list(pool, Priority::Normal, run));
            local.serve(Some(&low), || {
                ran.wait();
                loom::stop_exploring();
            });
            lister.join().unwrap();
        });
        loom::explore();
    });
}

/// Wherever the question falls among the pushes and the pop, the first push after it pauses.
#[test]
fn asking_races_the_lane_going_private() {
    check(2, config::<1, 0>, |pool| {
        start_sleepers(pool);
        explore_serving(pool, &request(pool, Priority::Low), || {
            // It ends the spell of sharing, so that the next push makes the lane private.
            unexplored(|| join(|| (), || ()));
            let urgent = Ran::default();
            let run = urgent.setter();
            let asker = outsider(pool, |pool| list(pool, Priority::High, run));
            let has_paused = || {
                urgent.require();
                loom::stop_exploring();
            };
            join(|| (join(|| asker.join().unwrap(), || ()), join(has_paused, || ())), || ());
            loom::explore();
        });
    });
}

/// The spare that the first join calls finds nothing, and gives its turn back to the low job.
#[test]
fn a_join_calls_again_after_a_vain_call() {
    check(1, config::<1, 1>, |pool| {
        start_one_thief(pool);
        let [started, stolen] = <[Signal; 2]>::default();
        let (start, awaited) = (started.setter(), stolen.clone());
        unexplored(|| {
            list(pool, Priority::Low, move || (start(), awaited.wait()).1);
            started.wait();
        });
        explore_serving(pool, &request(pool, Priority::High), || {
            unexplored(|| {
                let parks = pool.stats().total().parks;
                join(|| (), || ());
                while pool.stats().total().parks == parks {
                    thread::yield_now();
                }
            });
            join(|| stolen.wait(), || (loom::stop_exploring(), stolen.set()));
            loom::explore();
        });
    });
}

/// The member that leaves the team stays in the pool, so that no freed turn brings the thief.
#[test]
fn opening_a_lane_races_its_mark() {
    check(2, config::<1, 0>, |pool| {
        start_one_thief(pool);
        let (team, stolen) = (limited(pool, 2), Signal::default());
        explore_serving(pool, &team, || {
            let (is_full, same_team) = (StartingGun::load(), Arc::clone(&team));
            let (fill, awaited) = (is_full.clone(), stolen.clone());
            let leaver = outsider(pool, move |pool| {
                pool.enter(|local| {
                    local.serve(Some(&same_team), || fill.fire());
                    awaited.wait();
                });
            });
            is_full.wait();
            pool.fork(job_of(Some(&team), stolen.setter()));
            stolen.wait();
            unexplored(|| leaver.join().unwrap());
        });
    });
}

#[test]
fn a_backlog_races_a_freed_berth() {
    check(1, config::<1, 0>, |pool| {
        start_one_thief(pool);
        let (team, ran) = (limited(pool, 1), Signal::default());
        let job = job_of(Some(&team), ran.setter());
        let poster = serve(pool, &team, || outsider(pool, |pool| pool.post(job)));
        ran.wait();
        unexplored(|| poster.join().unwrap());
    });
}

/// The team is full, so only the member that waits for the thief can take the thief's fork.
#[test]
fn a_push_in_a_closed_lane_races_a_member_going_to_sleep() {
    check(2, config::<1, 0>, |pool| {
        start_one_thief(pool);
        let (stolen, helped) = (StartingGun::load(), Signal::default());
        let help = || {
            loom::stop_exploring();
            helped.set();
        };
        let second = || {
            stolen.fire();
            join(|| helped.wait(), help);
        };
        let terms = Terms { max_threads: Some(2), ..Terms::default() };
        invoke_request(pool, terms, || join(|| stolen.wait(), second)).unwrap();
        loom::explore();
    });
}

#[test]
fn a_berth_is_handed_on_to_one_thread_at_a_time() {
    check(2, without_threads, |pool| {
        let (team, runs) = (limited(pool, 1), Tally::default());
        let (same_team, run) = (Arc::clone(&team), runs.adder());
        let other = serve(pool, &team, || {
            let other = outsider(pool, move |pool| serve(pool, &same_team, run));
            runs.add();
            other
        });
        serve(pool, &team, runs.adder());
        other.join().unwrap();
        assert_eq!(runs.get(), 3);
    });
}

/// The job can be taken while the berth is vacant. Only the berth orders the two additions.
#[test]
fn a_job_races_the_end_of_a_wait_for_the_only_berth() {
    check(2, with_a_stuck_thread, |pool| {
        let (team, runs) = (limited(pool, 1), Tally::default());
        let run_one = |pool: &Scheduler| pool.enter(|local| local.run_any_job());
        loom::stop_exploring();
        let taker = serve(pool, &team, || {
            let taker = suspended(Activity::Parked, || {
                pool.post(job_of(Some(&team), runs.adder()));
                loom::explore();
                outsider(pool, run_one)
            });
            runs.add();
            taker
        });
        unexplored(|| (taker.join().unwrap(), run_one(pool)));
        assert_eq!(runs.get(), 2);
    });
}

/// The thief waits until the fork has run, and the only other member waits for the thief.
#[test]
fn a_member_dozes_while_another_waits_for_a_fork() {
    check(1, config::<1, 0>, |pool| {
        start_one_thief(pool);
        let (stolen, forked) = (StartingGun::load(), Signal::default());
        let finish = forked.setter();
        let first = || {
            suspended(Activity::Parked, || stolen.wait());
            drop(fork(|| (loom::stop_exploring(), finish())));
        };
        let second = || suspended(Activity::Parked, || (stolen.fire(), forked.wait()));
        let terms = Terms { max_threads: Some(1), ..Terms::default() };
        invoke_request(pool, terms, || join(first, second)).unwrap();
        loom::explore();
    });
}

/// The job's admission ends once it is in the backlog, and termination must see one or the other.
#[test]
fn a_dependent_reaches_its_backlog_as_the_pool_terminates() {
    check(1, without_threads, |pool| {
        let prepare = || {
            let (promise, head) = promised::<()>();
            (promise, head.then(|()| ()))
        };
        let (promise, last) =
            unexplored(|| invoke_request(pool, Terms::default(), prepare).unwrap());
        let stopper = outsider(pool, |pool| (pool.shutdown(), pool.state()));
        _ = promise.fulfil(());
        stopper.join().unwrap();
        assert!(last.is_finished() || pool.state() < PoolState::Terminated, "it was left behind");
    });
}

/// No worker comes, so only a guest takes from the queue.
fn with_capacity<const CAPACITY: usize>() -> Config {
    let mut config = with_a_stuck_thread();
    config.submission_capacity = Some(CAPACITY);
    config
}

fn try_request(pool: &Scheduler) -> Option<JoinHandle<()>> {
    submit_request(pool, Terms::default(), false, || ()).ok()
}

#[test]
fn withdrawing_races_taking_and_frees_one_place() {
    check(2, with_capacity::<1>, |pool| {
        let handle = unexplored(|| try_request(pool).unwrap());
        pool.enter(|local| {
            let canceller = outsider(pool, move |_| handle.cancel());
            local.run_any_job();
            loom::stop_exploring();
            canceller.join().unwrap();
        });
        assert!(try_request(pool).is_some() && try_request(pool).is_none());
        loom::explore();
    });
}

/// No thread is left, so whichever of the two empties the queue must say so.
#[test]
fn withdrawing_races_shutdown_now() {
    check(2, with_a_stuck_thread, |pool| {
        let queue = |()| {
            let request = Request::new(pool, Priority::Normal, None, None);
            let job = job_of(Some(&request), || unreachable!("it was withdrawn or dropped"));
            pool.admit(false).unwrap().push_first(&request, job);
            request
        };
        let requests = unexplored(|| [(); 2].map(queue));
        unexplored(|| refuse_stuck_thread(pool));
        let stopper = outsider(pool, |pool| {
            pool.cancel_all();
            assert!(pool.await_termination(Deadline::NEVER));
        });
        pool.withdraw(&requests[0]);
        stopper.join().unwrap();
    });
}

/// The clock stands still in a model, so only a deadline that is due at once ever passes.
fn submit_overdue(pool: &Scheduler) -> JoinHandle<()> {
    let terms = Terms { timeout: Some(Duration::ZERO), ..Terms::default() };
    unexplored(|| pool.prestart().unwrap());
    submit_request(pool, terms, false, || unreachable!("it ran after its deadline")).unwrap()
}

/// No thread takes the job, so the alarm or the submitter must take it back.
#[test]
fn a_deadline_races_queueing() {
    check(2, with_a_stuck_thread, |pool| {
        let outcome = submit_overdue(pool).join_timeout(Duration::MAX);
        assert!(matches!(outcome, Ok(Err(JoinError::TimedOut))));
        assert_eq!(unexplored(|| pool.stats().queued_submissions), 0);
    });
}

/// Whichever of the two gets the job, the call returns and leaves nothing queued.
#[test]
fn recalling_an_invocation_races_the_thread_that_takes_it() {
    check(2, with_a_stuck_thread_and_no_guests, |pool| {
        unexplored(|| pool.prestart().unwrap());
        let taker = outsider(pool, |pool| _ = pool.enter(|local| local.run_any_job()));
        let terms = Terms { timeout: Some(Duration::ZERO), ..Terms::default() };
        let outcome = invoke_request(pool, terms, || unreachable!("it ran after its deadline"));
        assert!(matches!(outcome, Err::<(), _>(JoinError::TimedOut)));
        taker.join().unwrap();
        assert!(pool.await_quiescence(Deadline::NEVER));
    });
}

#[test]
fn a_deadline_races_the_joiner_that_completes_the_task() {
    check(1, with_a_stuck_thread, |pool| {
        loom::stop_exploring();
        pool.enter(|_| {
            loom::explore();
            assert!(matches!(submit_overdue(pool).try_join(), Err(JoinError::TimedOut)));
            loom::stop_exploring();
        });
        loom::explore();
    });
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.set();
    }
}

/// An async submitter that has found the queue full.
struct InLine {
    submission: Submission<fn()>,
    woken: Signal,
}

impl InLine {
    fn join(pool: &Scheduler) -> Self {
        let submission = Submission::new(pool, None, (|| ()) as fn());
        let mut waiter = Self { submission, woken: Signal::default() };
        assert!(!unexplored(|| waiter.is_admitted()));
        waiter
    }

    fn is_admitted(&mut self) -> bool {
        let waker = Waker::from(Arc::new(self.woken.clone()));
        let outcome = Pin::new(&mut self.submission).poll(&mut Context::from_waker(&waker));
        outcome.map(Result::unwrap).is_ready()
    }
}

fn fill<const CAPACITY: usize>(pool: &Scheduler) -> [JoinHandle<()>; CAPACITY] {
    unexplored(|| [(); CAPACITY].map(|()| submit(pool, false, || ()).unwrap()))
}

#[test]
fn a_freed_place_goes_to_the_first_in_line() {
    check(2, with_capacity::<1>, |pool| {
        fill::<1>(pool);
        let [mut first, mut second] = [(); 2].map(|()| InLine::join(pool));
        let taker = outsider(pool, |pool| pool.enter(|local| assert!(local.run_any_job())));
        assert!(matches!(pool.admit(false), Err(RejectReason::Full)), "a newcomer came first");
        assert!(!second.is_admitted(), "the second came first");
        first.woken.wait();
        assert!(first.is_admitted());
        unexplored(|| taker.join().unwrap());
    });
}

#[test]
fn dropping_the_first_in_line_races_a_freed_place() {
    check(2, with_capacity::<1>, |pool| {
        fill::<1>(pool);
        let [first, mut second] = [(); 2].map(|()| InLine::join(pool));
        let taker = outsider(pool, |pool| pool.enter(|local| assert!(local.run_any_job())));
        drop(first);
        second.woken.wait();
        assert!(second.is_admitted());
        unexplored(|| taker.join().unwrap());
    });
}

/// Each spent job of five is too few for a sifting. The second has been moved by the first's withdrawal.
#[test]
fn a_cancelled_submission_races_a_wait_for_room() {
    check(2, with_capacity::<5>, |pool| {
        let [_, earlier, handle, ..] = fill::<5>(pool);
        unexplored(|| (earlier.cancel(), submit(pool, false, || ()).unwrap()));
        let canceller = outsider(pool, move |_| handle.cancel());
        submit(pool, true, || ()).unwrap();
        assert!(canceller.join().unwrap());
    });
}

/// The taker may have the cancelled job in its hand, on its way to the sifted ones.
#[test]
fn withdrawing_a_submission_races_a_take() {
    check(2, with_capacity::<7>, |pool| {
        let [first, earlier, ..] = fill::<6>(pool);
        let last = unexplored(|| (earlier.cancel(), submit(pool, false, || ()).unwrap()).1);
        let taker = outsider(pool, |pool| pool.enter(|local| assert!(local.run_any_job())));
        last.cancel();
        taker.join().unwrap();
        let queued = unexplored(|| pool.stats().queued_submissions);
        let has_run_first = unexplored(|| first.is_finished());
        assert_eq!(queued, 5 - usize::from(has_run_first), "a spent job kept its place");
    });
}

/// The work of an alarm that is never due.
struct GivenUp(Arc<AtomicBool>);

impl Dormant for GivenUp {
    fn is_over(&self) -> bool {
        false
    }

    fn wake(&self) {
        unreachable!("the clock stands still");
    }

    fn give_up(&self, _: &Scheduler, _: bool) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// An alarm neither holds off termination, nor goes while the guest that set it is at work.
#[test]
fn alarms_race_termination() {
    check(2, without_threads, |pool| {
        let set_alarm = || {
            let is_given_up = Arc::new(AtomicBool::new(false));
            let work = Box::new(GivenUp(Arc::clone(&is_given_up)));
            (pool.set_alarm(Duration::from_secs(1), work).unwrap(), is_given_up)
        };
        let _idle = unexplored(set_alarm);
        pool.shutdown();
        let _needed = pool.enter(|_| {
            let (alarm, is_given_up) = set_alarm();
            loom::thread::yield_now();
            assert!(!is_given_up.load(Ordering::Relaxed), "it went while there was work");
            alarm
        });
        assert!(pool.await_termination(Deadline::NEVER));
    });
}
