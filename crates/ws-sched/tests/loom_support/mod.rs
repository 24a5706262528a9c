//! What the loom models of the scheduler, and of the crates above it, share.
//!
//! A model waits for its jobs with a [`Signal`], of which the pool knows nothing. So nothing
//! makes up for a lost wake-up, and loom reports it as a deadlock.
#![allow(dead_code, reason = "each file of models uses a part")]

use std::io::Write;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};
use std::time::Duration;

use ws_sched::policy::{Backoff, Idle, ParkAtOnce, Parking};
use ws_sched::{
    Arrival, Config, Header, Job, Local, RequestRef, Scheduler, Snapshot, Vtable, WorkerThread,
};
use ws_sync::barrier::Ticket;
use ws_sync::clock::{self, Deadline};
use ws_sync::loom;
use ws_sync::loom::sync::{Condvar, Mutex};
pub(crate) use ws_sync::thread;

/// Loom counts it in words.
const STACK_SIZE: usize = 32 << 10;

/// Tells loom that a spinning thread needs another to move.
struct Yield;

impl Backoff for Yield {
    fn pause(&self, _: Idle) {
        thread::yield_now();
    }
}

/// Settings under which an idle thread sleeps at once.
pub(crate) fn config<const PARALLELISM: usize, const SPARES: usize>() -> Config {
    let mut config = Config::default();
    config.parallelism = Some(PARALLELISM);
    config.max_spares = Some(SPARES);
    config.stack_size = STACK_SIZE;
    config.parking = Box::new(ParkAtOnce);
    config.backoff = Box::new(Yield);
    config
}

pub(crate) fn one_worker_and_no_guests() -> Config {
    let mut config = config::<1, 0>();
    config.guests = false;
    config
}

/// Has an idle thread spin, for one pause.
pub(crate) struct SpinOnce;

impl Parking for SpinOnce {
    fn should_park(&self, idle: Idle) -> bool {
        idle.rounds > 0
    }
}

/// Settings under which every thread is refused.
pub(crate) fn without_threads() -> Config {
    let mut config = config::<1, 0>();
    config.spawn_handler = Some(Box::new(|_| Err(std::io::Error::other("refused"))));
    config
}

type StuckThread = Arc<std::sync::Mutex<Option<WorkerThread>>>;

/// Settings under which the first thread never gets going, so the pool neither has a worker nor
/// knows that it is short of one. Later threads are refused.
pub(crate) fn with_a_stuck_thread() -> Config {
    let (mut config, stuck) = (config::<1, 0>(), StuckThread::default());
    config.extensions.push(Box::new(Arc::clone(&stuck)));
    let is_first = AtomicBool::new(true);
    config.spawn_handler = Some(Box::new(move |worker| {
        if is_first.swap(false, Ordering::Relaxed) {
            *stuck.lock().unwrap() = Some(worker);
        }
        Ok(())
    }));
    config
}

pub(crate) fn with_a_stuck_thread_and_no_guests() -> Config {
    let mut config = with_a_stuck_thread();
    config.guests = false;
    config
}

pub(crate) fn take_stuck_thread(pool: &Scheduler) -> Option<WorkerThread> {
    pool.extension::<StuckThread>()?.lock().unwrap().take()
}

pub(crate) fn refuse_stuck_thread(pool: &Scheduler) {
    drop(take_stuck_thread(pool));
}

/// Runs `model` on a new pool in every schedule with at most this many preemptions. The pool must
/// close afterwards.
pub(crate) fn check(
    preemptions: usize,
    config: impl Fn() -> Config + Send + Sync + 'static,
    model: impl Fn(&Arc<Scheduler>) + Send + Sync + 'static,
) {
    exit_at_first_panic();
    let mut builder = loom::model::Builder::new();
    // `LOOM_MAX_PREEMPTIONS` asks for a deeper search.
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = 10_000;
    let run = Arc::new(move || {
        clock::model::reset();
        // Loom orders a static's first use before all others, so get that over with.
        Ticket::take().redeem();
        let pool = Scheduler::new(config()).unwrap();
        model(&pool);
        loom::stop_exploring();
        refuse_stuck_thread(&pool);
        pool.close();
    });
    builder.check(move || {
        // Loom's first stack is too small for unoptimised code, and its size cannot be set.
        let run = Arc::clone(&run);
        thread::Builder::new().stack_size(STACK_SIZE).spawn(move || run()).unwrap().join().unwrap();
    });
}

/// Loom reports a fault by panicking, and the pool would catch that as it does a task's panic.
fn exit_at_first_panic() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        std::panic::set_hook(Box::new(|panic| {
            let model = std::thread::current();
            // Not `eprintln!`, whose output the test harness holds back.
            let _ = writeln!(std::io::stderr(), "\n{} {panic}", model.name().unwrap_or("a model"));
            std::process::exit(101);
        }));
    });
}

/// Runs a model's preparation in one schedule only.
pub(crate) fn unexplored<R>(prepare: impl FnOnce() -> R) -> R {
    loom::stop_exploring();
    let result = prepare();
    loom::explore();
    result
}

/// Starts the pool's workers, and returns once they sleep.
pub(crate) fn start_sleepers(pool: &Scheduler) {
    unexplored(|| {
        pool.threads.prestart().unwrap();
        while parks(pool) < pool.turns.parallelism() as u64 {
            thread::yield_now();
        }
    });
}

/// Starts one worker, and adds a turn for a guest. Returns once the worker sleeps.
///
/// For a pool of parallelism 1. A second thread can start only while the guest sleeps or is away.
pub(crate) fn start_one_thief(pool: &Scheduler) {
    start_sleepers(pool);
    pool.set_parallelism(2).unwrap();
}

/// How often the pool's workers have parked.
pub(crate) fn parks(pool: &Scheduler) -> u64 {
    Snapshot::of(pool).workers.iter().map(|worker| worker.counters.parks).sum()
}

/// Runs `code` as a guest that does not wait in the line, so that any number can race inside the pool.
pub(crate) fn visit<R>(pool: &Scheduler, code: impl FnOnce(&Local<'_>) -> R) -> R {
    pool.enter(Arrival { deadline: Deadline::after(Duration::ZERO), ..Arrival::default() }, code)
}

/// Lets time pass until `is_over`, and fires each timeout that is due `within` this time of the last.
pub(crate) fn pass_time_until(within: Duration, is_over: impl Fn() -> bool) {
    while !is_over() {
        clock::model::fire_next(within);
        thread::yield_now();
    }
}

/// Runs `code` on another thread outside the pool.
pub(crate) fn outsider<R: Send + 'static>(
    pool: &Arc<Scheduler>,
    code: impl FnOnce(&Scheduler) -> R + Send + 'static,
) -> thread::JoinHandle<R> {
    let pool = Arc::clone(pool);
    thread::Builder::new().stack_size(STACK_SIZE).spawn(move || code(&pool)).unwrap()
}

/// An event. A thread that waits for it keeps its turn, as in a long computation.
#[derive(Clone, Default)]
pub(crate) struct Signal(Arc<(Mutex<bool>, Condvar)>);

impl Signal {
    pub(crate) fn set(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }

    pub(crate) fn is_set(&self) -> bool {
        *self.0.0.lock().unwrap()
    }

    /// As [`wait`](Self::wait), but the pool's check finds the thread asleep, as on a lock.
    pub(crate) fn sleep(&self) {
        ws_sync::ThreadProbe::asleep(|| self.wait());
    }

    pub(crate) fn setter(&self) -> impl FnOnce() + Send + use<> {
        let signal = self.clone();
        move || signal.set()
    }

    pub(crate) fn wait(&self) {
        let mut is_set = self.0.0.lock().unwrap();
        while !*is_set {
            is_set = self.0.1.wait(is_set).unwrap();
        }
    }
}

/// A signal before which loom follows one schedule only, to get two threads to their marks.
#[derive(Clone)]
pub(crate) struct StartingGun(Signal);

impl StartingGun {
    pub(crate) fn load() -> Self {
        loom::stop_exploring();
        Self(Signal::default())
    }

    pub(crate) fn fire(&self) {
        loom::explore();
        self.0.set();
    }

    pub(crate) fn wait(&self) {
        self.0.wait();
    }
}

/// A count in plain memory. Loom reports two uses that the pool has not ordered.
#[derive(Clone, Default)]
pub(crate) struct Tally(Arc<loom::cell::Cell<u32>>);

// SAFETY: a model's threads take turns on one real thread, and loom checks each access.
unsafe impl Send for Tally {}
// SAFETY: a model's threads take turns on one real thread, and loom checks each access.
unsafe impl Sync for Tally {}

impl Tally {
    pub(crate) fn add(&self) {
        self.0.set(self.get() + 1);
    }

    pub(crate) fn adder(&self) -> impl FnOnce() + Send + use<> {
        let tally = self.clone();
        move || tally.add()
    }

    pub(crate) fn get(&self) -> u32 {
        self.0.get()
    }
}

#[repr(C)]
struct Boxed {
    header: Header,
    request: Option<RequestRef>,
    code: Box<dyn FnOnce() + Send>,
}

/// The simplest detached job.
pub(crate) fn job(code: impl FnOnce() + Send + 'static) -> Job {
    job_of(None, code)
}

/// A detached job of this request.
pub(crate) fn job_of(request: Option<&RequestRef>, code: impl FnOnce() + Send + 'static) -> Job {
    fn unbox(header: NonNull<Header>) -> Box<Boxed> {
        // SAFETY: the header starts the box leaked below, whose token is consumed once.
        unsafe { Box::from_raw(header.cast().as_ptr()) }
    }
    static VTABLE: Vtable = Vtable {
        run: |header| {
            (unbox(header).code)();
            None
        },
        discard: |header, _| drop(unbox(header)),
        is_spent: |_| false,
        request: |header| {
            // SAFETY: the header starts the box leaked below, which the token keeps alive.
            let boxed = unsafe { header.cast::<Boxed>().as_ref() };
            boxed.request.as_ref().map_or(ptr::null(), ptr::from_ref)
        },
    };
    let header = Header::new(&VTABLE, ptr::null());
    let boxed = Boxed { header, request: request.cloned(), code: Box::new(code) };
    // SAFETY: it lives until the token is consumed, borrows nothing, and is `Send`.
    unsafe { Job::new(NonNull::from(Box::leak(Box::new(boxed))).cast()) }
}

/// Submits `code`.
pub(crate) fn submit(pool: &Scheduler, code: impl FnOnce() + Send + 'static) {
    pool.admit().unwrap().push(job(code));
}

/// Submits a job, and waits until another thread has run it.
pub(crate) fn submit_and_wait(pool: &Scheduler) {
    let ran = Signal::default();
    submit(pool, ran.setter());
    ran.wait();
}
