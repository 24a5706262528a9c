//! Starts the task of a timer that has fired, if the workers do not come for it.
//!
//! Such a task is queued like a submission, so it could wait for a whole backlog, or for one long loop. The timer
//! thread therefore looks at it again a moment later, and has another thread run it if nobody has begun.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;

use ws_sched::{AbortOnUnwind, Dormant, Scheduler};
use ws_sync::{MutexGuard, clock};

use super::Annex;
use super::errands::Errand;
use crate::task::{NodeRef, new_errand_job};

/// Long enough for a sleeping worker to wake, so that an idle pool needs no other thread.
const GRACE: Duration = Duration::from_millis(2);

/// The timers' tasks that have been queued, and may not have begun.
#[derive(Default)]
pub(super) struct Fired {
    /// Oldest first.
    tasks: VecDeque<Firing>,
    has_alarm: bool,
    /// The jobs that run overdue tasks. There are at most as many as the parallelism.
    runners: usize,
}

struct Firing {
    task: NodeRef,
    grace_ends: Duration,
    /// The task's count of wakes, which tells this firing of a periodic task from the next.
    wakes: u32,
}

impl Firing {
    fn is_waiting(&self) -> bool {
        self.task.is_ready() && self.task.wakes() == self.wakes
    }
}

/// Call when a timer has queued its task.
pub(super) fn watch(task: &NodeRef) {
    let pool = task.pool();
    let firing =
        Firing { task: task.clone(), grace_ends: clock::now() + GRACE, wakes: task.wakes() };
    lock_fired(pool).tasks.push_back(firing);
    look_again(pool, Duration::ZERO);
}

fn lock_fired(pool: &Scheduler) -> MutexGuard<'_, Fired> {
    pool.annex::<Annex>().fired.lock()
}

/// Sets the alarm for the oldest task, but not before `earliest`.
fn look_again(pool: &Scheduler, earliest: Duration) {
    let mut fired = lock_fired(pool);
    if let Some(due) = fired.tasks.front().map(|it| it.grace_ends)
        && !std::mem::replace(&mut fired.has_alarm, true)
    {
        drop(fired);
        let alarm = Box::new(Look(Arc::downgrade(&pool.share())));
        // With no timer thread to be had, the tasks wait for their turn in the queue.
        if pool.set_lasting_alarm(due.max(earliest), alarm).is_err() {
            forget(pool);
        }
    }
}

fn forget(pool: &Scheduler) {
    let mut fired = lock_fired(pool);
    fired.has_alarm = false;
    let _tasks = std::mem::take(&mut fired.tasks);
    drop(fired);
}

/// Takes the oldest task, if its grace had ended by `now` and it `is_wanted`.
fn take(pool: &Scheduler, now: Duration, is_wanted: fn(&Firing) -> bool) -> Option<NodeRef> {
    let mut fired = lock_fired(pool);
    fired.tasks.front().filter(|it| it.grace_ends <= now && is_wanted(it))?;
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
    AbortOnUnwind::run(|| {
        std::iter::from_fn(|| take(pool, now, |_| true)).for_each(|task| Errand::Run(task).run());
    });
    lock_fired(pool).runners -= 1;
    look_again(pool, clock::now() + GRACE);
}

struct Look(Weak<Scheduler>);

impl Dormant for Look {
    fn is_over(&self) -> bool {
        false
    }

    fn wake(&self) {
        let Some(pool) = self.0.upgrade() else { return };
        while take(&pool, Duration::MAX, |it| !it.is_waiting()).is_some() {}
        let (mut fired, now) = (lock_fired(&pool), clock::now());
        fired.has_alarm = false;
        if fired.tasks.front().is_some_and(|it| it.grace_ends <= now) {
            if fired.runners >= pool.parallelism() {
                // The first of them to end sets the alarm again.
                return;
            }
            fired.runners += 1;
            drop(fired);
            let same_pool = Arc::clone(&pool);
            // With no spare left, the next worker that ends a task runs it.
            if let Err(job) = pool.start_at_once(new_errand_job(move || run_overdue(&same_pool)))
                && let Some(admission) = pool.readmit(false)
            {
                admission.post(job);
            }
        } else {
            drop(fired);
        }
        look_again(&pool, now + GRACE);
    }

    fn give_up(&self, pool: &Scheduler, _: bool) {
        forget(pool);
    }
}
