//! Starts the task of a timer that has fired, if the workers do not come for it.
//!
//! Such a task is queued like a submission, so it could wait for a whole backlog, or for one long loop. The timer
//! thread therefore looks at it again a moment later, and has another thread run it if nobody has begun.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use ws_forkjoin::{Resumer, run_soon};
use ws_sched::{Scheduler, Service};
use ws_sync::{Mutex, MutexGuard, clock};

use crate::agenda::{Timeout, set_lasting_alarm};

/// Long enough for a parked worker to wake, so that an idle pool needs no other thread.
const GRACE: Duration = Duration::from_millis(2);

/// The timers' tasks that have been queued, and may not have begun.
#[derive(Default)]
struct Fired {
    /// Oldest first.
    tasks: VecDeque<Firing>,
    has_alarm: bool,
    /// The jobs that run overdue tasks. There are at most as many as the parallelism.
    runners: usize,
}

struct Firing {
    task: Resumer,
    grace_ends: Duration,
    /// Tells this firing of a periodic task from the next.
    wake: u32,
}

struct Overdue(Mutex<Fired>);

impl Service for Overdue {
    fn new(_: &Scheduler) -> Arc<Self> {
        Arc::new(Self(Mutex::default()))
    }
}

fn lock(pool: &Scheduler) -> MutexGuard<'_, Fired> {
    pool.service::<Overdue>().0.lock()
}

/// The timer of a scheduled task.
impl Timeout for Resumer {
    fn fire(self: Box<Self>, pool: &Scheduler) {
        self.wake();
        watch(pool, *self);
    }

    fn abandon(self: Box<Self>, _: &Scheduler) {
        self.give_up();
    }
}

/// Lists a task that has been woken, unless it has begun.
fn watch(pool: &Scheduler, task: Resumer) {
    if let Some(wake) = task.pending_wake() {
        lock(pool).tasks.push_back(Firing { task, grace_ends: clock::now() + GRACE, wake });
        look_again(pool, Duration::ZERO);
    }
}

/// Sets the alarm for the oldest task, but not before `earliest`.
fn look_again(pool: &Scheduler, earliest: Duration) {
    let mut fired = lock(pool);
    if let Some(due) = fired.tasks.front().map(|it| it.grace_ends)
        && !std::mem::replace(&mut fired.has_alarm, true)
    {
        drop(fired);
        // With no timer thread to be had, the tasks wait for their turn in the queue.
        if set_lasting_alarm(pool, due.max(earliest), Box::new(Look)).is_err() {
            forget(pool);
        }
    }
}

fn forget(pool: &Scheduler) {
    let mut fired = lock(pool);
    fired.has_alarm = false;
    let _tasks = std::mem::take(&mut fired.tasks);
    drop(fired);
}

/// Takes the oldest task if it `is_wanted`.
fn take(pool: &Scheduler, is_wanted: &dyn Fn(&Firing) -> bool) -> Option<Resumer> {
    let mut fired = lock(pool);
    fired.tasks.front().filter(|it| is_wanted(it))?;
    let Firing { task, .. } = fired.tasks.pop_front()?;
    if fired.tasks.is_empty() {
        // A burst of timers must not keep its memory.
        fired.tasks = VecDeque::new();
    }
    Some(task)
}

/// Runs the tasks that are overdue now. It leaves what becomes overdue meanwhile to the next job,
/// so that endless timers starve no other work.
fn run_overdue(pool: &Scheduler) {
    let now = clock::now();
    while let Some(task) = take(pool, &|it| it.grace_ends <= now) {
        // A periodic task that is behind fires again before its last call has returned.
        if task.is_woken_in_call() { watch(pool, task) } else { task.run_here() }
    }
    lock(pool).runners -= 1;
    look_again(pool, clock::now() + GRACE);
}

/// The alarm at the end of the oldest task's grace.
struct Look;

impl Timeout for Look {
    fn fire(self: Box<Self>, pool: &Scheduler) {
        while take(pool, &|it| it.task.pending_wake() != Some(it.wake)).is_some() {}
        let (mut fired, now) = (lock(pool), clock::now());
        fired.has_alarm = false;
        let is_overdue = fired.tasks.front().is_some_and(|it| it.grace_ends <= now);
        if is_overdue && fired.runners >= pool.turns.parallelism() {
            // The first of them to end sets the alarm again.
            return;
        }
        fired.runners += usize::from(is_overdue);
        drop(fired);
        if is_overdue {
            let same = pool.share();
            run_soon(pool, Box::new(move || run_overdue(&same)));
        }
        look_again(pool, now + GRACE);
    }

    fn abandon(self: Box<Self>, pool: &Scheduler) {
        forget(pool);
    }
}
