//! Models of priorities, limits, deadlines and waiting for room. See `docs/protocols/requests.md`.
#![cfg(loom)]

#[path = "../../ws-sched/tests/loom_support/mod.rs"]
mod loom_support;

use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use loom_support::{
    Signal, StartingGun, Tally, check, config, job_of, outsider, parks, pass_time_until,
    refuse_stuck_thread, start_one_thief, start_sleepers, thread, unexplored, visit,
    with_a_stuck_thread, with_a_stuck_thread_and_no_guests, without_threads,
};
use ws_forkjoin::{JoinError, JoinHandle, RejectReason, fork, join, promised};
use ws_request::{
    Request, Submission, SubmissionCapacity, Terms, admit, invoke_request, new_request,
    queue_first_job, submit_request, tick, withdraw,
};
use ws_sched::{Activity, Config, PoolState, Priority, RequestRef, Scheduler, suspended};
use ws_sync::clock::{self, Deadline};
use ws_sync::loom;

fn request(pool: &Scheduler, priority: Priority) -> RequestRef {
    new_request(pool, (priority, None, Deadline::NEVER), None)
}

fn limited(pool: &Scheduler, max_threads: usize) -> RequestRef {
    new_request(pool, (Priority::Normal, Some(max_threads), Deadline::NEVER), None)
}

fn submit(pool: &Scheduler, wait: bool, task: fn()) -> Result<JoinHandle<()>, RejectReason> {
    admit(pool, wait).map(|admitted| ws_forkjoin::submit(admitted, task))
}

/// Runs `code` for the request, as a guest.
fn serve<R>(pool: &Scheduler, request: &RequestRef, code: impl FnOnce() -> R) -> R {
    visit(pool, |local| local.serve(Some(request), code))
}

/// As [`serve`], but loom follows one schedule until `code` starts, and after it ends.
fn explore_serving(pool: &Scheduler, request: &RequestRef, code: impl FnOnce()) {
    loom::stop_exploring();
    serve(pool, request, || {
        loom::explore();
        code();
        loom::stop_exploring();
    });
    loom::explore();
}

/// Queues the first job of a new request.
fn list(
    pool: &Scheduler,
    priority: Priority,
    code: impl FnOnce() + Send + 'static,
) -> Arc<Request> {
    let request = new_request(pool, (priority, None, Deadline::NEVER), None);
    queue_first_job(
        pool.admit().unwrap(),
        &request,
        job_of(Some(&(request.clone() as RequestRef)), code),
    );
    request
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
fn preempting_races_a_new_turn() {
    check(1, config::<1, 0>, |pool| {
        start_sleepers(pool);
        explore_serving(pool, &request(pool, Priority::Low), || {
            let [started, went_on] = <[Signal; 2]>::default();
            let (start, awaited) = (started.setter(), went_on.clone());
            let widener = outsider(pool, |pool| pool.set_parallelism(2).unwrap());
            let urgent = move || (loom::stop_exploring(), start(), awaited.wait()).2;
            list(pool, Priority::High, urgent);
            visit(pool, |local| local.give_way());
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
            visit(pool, |local| local.give_way());
            urgent.require();
        });
    });
}

/// Wherever the urgent job goes, the spare that came for it leaves the low join alone.
#[test]
fn a_spare_that_misses_the_urgent_job_gives_the_turn_back() {
    check(2, config::<1, 0>, |pool| {
        start_sleepers(pool);
        explore_serving(pool, &request(pool, Priority::Low), || {
            let come_and_go = || {
                withdraw(pool, &list(pool, Priority::High, || ()));
                visit(pool, |local| local.give_way());
            };
            assert_eq!(
                join(come_and_go, ws_forkjoin::worker_index).1,
                None,
                "the spare kept the turn"
            );
        });
    });
}

/// The new request outranks the guest's new label, and not its old one. The guest never answers.
#[test]
fn listing_races_a_change_of_label() {
    check(2, config::<1, 0>, |pool| {
        start_sleepers(pool);
        let (low, ran) = (request(pool, Priority::Low), Signal::default());
        visit(pool, |local| {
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
fn an_interrupt_races_the_deque_going_private() {
    check(1, config::<1, 0>, |pool| {
        start_sleepers(pool);
        explore_serving(pool, &request(pool, Priority::Low), || {
            // It ends the spell of sharing, so that the next push makes the deque private.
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
fn a_join_notifies_again_after_a_vain_notification() {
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
                let before = parks(pool);
                join(|| (), || ());
                while parks(pool) == before {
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
fn opening_a_deque_races_its_mark() {
    check(2, config::<1, 0>, |pool| {
        start_one_thief(pool);
        let (team, stolen) = (limited(pool, 2), Signal::default());
        explore_serving(pool, &team, || {
            let (is_full, same_team) = (StartingGun::load(), Arc::clone(&team));
            let (fill, awaited) = (is_full.clone(), stolen.clone());
            let leaver = outsider(pool, move |pool| {
                visit(pool, |local| {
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
fn a_backlog_races_a_freed_permit() {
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
fn a_push_in_a_reserved_deque_races_a_holder_that_parks() {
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
fn a_permit_is_handed_on_to_one_thread_at_a_time() {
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

/// The job can be taken while the permit is vacant. Only the permit orders the two additions.
#[test]
fn a_job_races_the_end_of_a_wait_for_the_only_permit() {
    check(2, with_a_stuck_thread, |pool| {
        let (team, runs) = (limited(pool, 1), Tally::default());
        let run_one = |pool: &Scheduler| visit(pool, |local| local.run_any_job());
        loom::stop_exploring();
        // So that the line does not keep the two apart.
        pool.set_parallelism(2).unwrap();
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
fn a_holder_waits_for_its_own_work_while_another_waits_for_a_fork() {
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
    config.extensions.push(Box::new(SubmissionCapacity(CAPACITY)));
    config
}

fn try_request(pool: &Scheduler) -> Option<JoinHandle<()>> {
    submit_request(pool, Terms::default(), false, || ()).ok()
}

#[test]
fn withdrawing_races_taking_and_frees_one_place() {
    check(2, with_capacity::<1>, |pool| {
        let handle = unexplored(|| try_request(pool).unwrap());
        visit(pool, |local| {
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
        let queue =
            |()| list(pool, Priority::Normal, || unreachable!("it was withdrawn or dropped"));
        let requests = unexplored(|| [(); 2].map(queue));
        unexplored(|| refuse_stuck_thread(pool));
        let stopper = outsider(pool, |pool| {
            ws_forkjoin::shutdown_now(pool);
            assert!(pool.await_termination(Deadline::NEVER));
        });
        withdraw(pool, &requests[0]);
        stopper.join().unwrap();
    });
}

/// Its deadline is due at once.
fn submit_overdue(pool: &Scheduler) -> JoinHandle<()> {
    let terms = Terms { timeout: Some(Duration::ZERO), ..Terms::default() };
    unexplored(|| pool.threads.prestart().unwrap());
    submit_request(pool, terms, false, || unreachable!("it ran after its deadline")).unwrap()
}

/// No thread takes the job, so the alarm or the submitter must take it back.
#[test]
fn a_deadline_races_queueing() {
    check(2, with_a_stuck_thread, |pool| {
        let outcome = submit_overdue(pool).join_timeout(Duration::MAX);
        assert!(matches!(outcome, Ok(Err(JoinError::TimedOut))));
        assert!(!unexplored(|| pool.queues.has_jobs()));
    });
}

/// Whichever of the two gets the job, the call returns and leaves nothing queued.
#[test]
fn recalling_an_invocation_races_the_thread_that_takes_it() {
    check(2, with_a_stuck_thread_and_no_guests, |pool| {
        unexplored(|| pool.threads.prestart().unwrap());
        // Loom does not see the `OnceLock` that publishes the arbiter.
        unexplored(|| drop(request(pool, Priority::Normal)));
        let taker = outsider(pool, |pool| _ = visit(pool, |local| local.run_any_job()));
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
        visit(pool, |_| {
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
        let taker = outsider(pool, |pool| visit(pool, |local| assert!(local.run_any_job())));
        assert!(matches!(admit(pool, false), Err(RejectReason::Full)), "a newcomer came first");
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
        let taker = outsider(pool, |pool| visit(pool, |local| assert!(local.run_any_job())));
        drop(first);
        second.woken.wait();
        assert!(second.is_admitted());
        unexplored(|| taker.join().unwrap());
    });
}

#[test]
fn a_cancelled_submission_races_a_wait_for_room() {
    check(2, with_capacity::<3>, |pool| {
        let [_, handle, _] = fill::<3>(pool);
        let canceller = outsider(pool, move |_| handle.cancel());
        submit(pool, true, || ()).unwrap();
        assert!(canceller.join().unwrap());
    });
}

/// Each place that comes free wakes one submitter, and none may be left parked with room to spare.
#[test]
fn two_waits_for_room_race_two_takes() {
    check(1, with_capacity::<2>, |pool| {
        fill::<2>(pool);
        visit(pool, |local| {
            let submitters =
                [(); 2].map(|()| outsider(pool, |pool| admit(pool, true).unwrap().queued));
            assert!(local.run_any_job() && local.run_any_job());
            let _places = submitters.map(|submitter| submitter.join().unwrap());
        });
    });
}

#[test]
fn a_wait_for_room_races_a_take() {
    check(3, with_capacity::<1>, |pool| {
        fill::<1>(pool);
        visit(pool, |local| {
            let submitter = outsider(pool, |pool| admit(pool, true).is_ok());
            assert!(local.run_any_job() && submitter.join().unwrap());
        });
    });
}

#[test]
fn a_wait_for_room_races_shutdown() {
    check(2, with_capacity::<1>, |pool| {
        fill::<1>(pool);
        let submitter = outsider(pool, |pool| admit(pool, true).err());
        pool.shutdown();
        assert!(matches!(submitter.join().unwrap(), Some(RejectReason::ShutDown)));
    });
}

/// A low guest that pauses for an urgent job, which then calls `wait` until the guest has gone on.
fn pause_for_a_job_that(pool: &Arc<Scheduler>, wait: fn(&Signal), pass_time: impl FnOnce(&Signal)) {
    start_sleepers(pool);
    let [started, went_on] = <[Signal; 2]>::default();
    let (start, awaited, go_on) = (started.setter(), went_on.clone(), went_on.setter());
    let low = unexplored(|| {
        let low = outsider(pool, move |pool| {
            serve(pool, &request(pool, Priority::Low), || {
                list(pool, Priority::High, move || (start(), wait(&awaited)).1);
                visit(pool, |local| local.give_way());
                go_on();
            });
        });
        started.wait();
        low
    });
    pass_time(&went_on);
    unexplored(|| low.join().unwrap());
}

#[test]
fn a_check_releases_a_paused_thread_while_the_urgent_one_is_asleep() {
    check(1, config::<1, 0>, |pool| {
        pause_for_a_job_that(pool, Signal::sleep, |went_on| {
            pass_time_until(Duration::from_millis(3), || went_on.is_set());
        });
        assert!(clock::now() < Duration::from_millis(50), "only the end of the pause released it");
    });
}

#[test]
fn a_pause_ends_although_the_urgent_thread_spins() {
    check(1, config::<1, 0>, |pool| {
        pause_for_a_job_that(pool, Signal::wait, |went_on| {
            let skip_ahead = || clock::model::advance(Duration::from_millis(50));
            pass_time_until(Duration::ZERO, || (skip_ahead(), went_on.is_set()).1);
        });
    });
}

/// The urgent guest never leaves by itself. The first tick has it answer, and the second boosts the low job.
#[test]
fn a_tick_races_the_thread_that_it_interrupts() {
    check(1, config::<1, 0>, |pool| {
        start_sleepers(pool);
        explore_serving(pool, &request(pool, Priority::High), || {
            let ran = Ran::default();
            unexplored(|| (list(pool, Priority::Low, ran.setter()), tick(pool)));
            visit(pool, |local| {
                unexplored(|| local.give_way());
                let ticker = outsider(pool, tick);
                local.give_way();
                ticker.join().unwrap();
                local.give_way();
            });
            assert!(ran.0.get().is_some(), "the low job starves");
        });
    });
}

/// The low job cannot start beside the normal guest, unless it inherits the urgent one's priority.
#[test]
fn a_loan_races_the_queueing_of_its_borrower() {
    check(1, config::<1, 0>, |pool| {
        start_sleepers(pool);
        let (ready, ran) = (StartingGun::load(), Signal::default());
        let (low, run) = (request(pool, Priority::Low), ran.setter());
        let job = job_of(Some(&low), || (loom::stop_exploring(), run()).1);
        let (gun, awaited) = (ready.clone(), ran.clone());
        let lend = move |pool: &Scheduler| {
            gun.fire();
            pool.lending_priority(|| Some(&low), || awaited.wait());
        };
        let urgent = serve(pool, &request(pool, Priority::Normal), || {
            let urgent = outsider(pool, move |pool| {
                let high = request(pool, Priority::High);
                serve(pool, &high, || suspended(Activity::Blocked, || lend(pool)));
            });
            ready.wait();
            pool.post(job);
            ran.wait();
            urgent
        });
        urgent.join().unwrap();
        loom::explore();
    });
}

/// The holder of the only permit sleeps on what the thread that waits for it holds.
#[test]
fn a_wait_for_a_permit_ends_when_the_holders_are_asleep() {
    check(1, without_threads, |pool| {
        let (team, [entered, unlocked]) = (limited(pool, 1), <[Signal; 2]>::default());
        let (same, enter, awaited, unlock) =
            (team.clone(), entered.setter(), unlocked.clone(), unlocked.setter());
        let holder = unexplored(|| {
            let holder =
                outsider(pool, move |pool| serve(pool, &same, || (enter(), awaited.sleep()).1));
            entered.wait();
            holder
        });
        let waiter = outsider(pool, move |pool| serve(pool, &team, unlock));
        pass_time_until(Duration::from_millis(50), || unlocked.is_set());
        unexplored(|| [holder, waiter].map(|thread| thread.join().unwrap()));
        assert!(clock::now() < Duration::from_secs(1), "only its patience let it in");
    });
}

/// Each thread has one request's permit and then needs the other's too.
#[test]
fn two_threads_that_need_each_others_permits_both_get_them() {
    check(2, without_threads, |pool| {
        unexplored(|| pool.set_parallelism(2).unwrap());
        let (teams, runs) = ([(); 2].map(|()| limited(pool, 1)), Tally::default());
        let ([first, second], run) = (teams.clone(), runs.adder());
        let other = outsider(pool, move |pool| serve(pool, &second, || serve(pool, &first, run)));
        serve(pool, &teams[0], || serve(pool, &teams[1], runs.adder()));
        other.join().unwrap();
        assert_eq!(runs.get(), 2);
    });
}
