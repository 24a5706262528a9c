//! What happens at a request's deadline.

use std::sync::{Arc, LazyLock, Weak};
use std::task::Waker;
use std::time::Duration;

use ws_sched::{Config, Dormant, RejectReason, Scheduler, Ticket, Token};
use ws_sync::Mutex;
use ws_sync::clock::Deadline;

use crate::error::{catch, report};
use crate::task::NodeRef;

/// Keeps the deadlines of requests whose pool has ended while their descendants run in another. It never
/// has a task, and has its timer thread only while it has such a deadline.
static TIMEKEEPER: LazyLock<Arc<Scheduler>> = LazyLock::new(|| {
    let mut config = Config::default();
    (config.parallelism, config.barrier, config.keep_alive) =
        (Some(1), false, Duration::from_nanos(1));
    Scheduler::new(config).expect("these settings are valid")
});

/// Whom the deadline concerns, besides the request's token.
enum Watcher {
    Nobody,
    /// The request waits for room.
    Submitter(Waker, Arc<Scheduler>, Ticket),
    /// Its first task has not started.
    Task(NodeRef),
    /// The deadline has passed.
    TooLate,
}

pub(super) struct Expiry {
    /// Weak, so that the alarm goes with the request's last task.
    token: Weak<Token>,
    due: Duration,
    watcher: Mutex<Watcher>,
}

impl Expiry {
    /// Has a request's token cancelled at the deadline, if there is one.
    pub(super) fn arm(
        pool: &Scheduler,
        token: &Arc<Token>,
        deadline: Deadline,
    ) -> Result<Option<Arc<Self>>, RejectReason> {
        let Some(due) = deadline.reading() else { return Ok(None) };
        let watcher = Mutex::new(Watcher::Nobody);
        let expiry = Arc::new(Self { token: Arc::downgrade(token), due, watcher });
        expiry.set_alarm(pool, token).map_err(RejectReason::NoThread)?;
        Ok(Some(expiry))
    }

    fn set_alarm(self: &Arc<Self>, pool: &Scheduler, token: &Token) -> std::io::Result<()> {
        let alarm = pool.set_alarm(self.due, Box::new(Bell(Arc::clone(self))))?;
        token.request().expect("it is a request's token").keep(alarm);
        Ok(())
    }

    /// It does nothing once the deadline [has passed](Self::has_passed).
    fn watch(&self, watcher: Watcher) {
        let mut current = self.watcher.lock();
        // Dropped after the lock.
        let _unwanted = match *current {
            Watcher::TooLate => watcher,
            _ => std::mem::replace(&mut *current, watcher),
        };
        drop(current);
    }

    pub(super) fn watch_submitter(&self, waker: &Waker, pool: &Scheduler, ticket: Ticket) {
        self.watch(Watcher::Submitter(waker.clone(), pool.share(), ticket));
    }

    pub(super) fn watch_task(&self, task: NodeRef) {
        self.watch(Watcher::Task(task));
    }

    pub(super) fn forget(&self) {
        self.watch(Watcher::Nobody);
    }

    pub(super) fn has_passed(&self) -> bool {
        matches!(*self.watcher.lock(), Watcher::TooLate)
    }
}

/// An expiry as the work of an alarm.
struct Bell(Arc<Expiry>);

impl Dormant for Bell {
    fn is_over(&self) -> bool {
        false
    }

    fn wake(&self) {
        self.0.token.upgrade().inspect(|token| token.cancel());
        let watcher = std::mem::replace(&mut *self.0.watcher.lock(), Watcher::TooLate);
        match watcher {
            Watcher::Task(task) => task.time_out(),
            Watcher::Submitter(waker, pool, mut ticket) => {
                // Nobody may ever poll it again, and those behind it must not wait for that.
                pool.leave_line(&mut ticket);
                catch(|| waker.wake()).unwrap_or_else(|it| report(it, None));
            }
            Watcher::Nobody | Watcher::TooLate => {}
        }
    }

    fn give_up(&self, _: &Scheduler, _: bool) {
        if let Some(token) = self.0.token.upgrade().filter(|token| token.has_left_pool())
            && let Err(error) = self.0.set_alarm(TIMEKEEPER.in_this_process(), &token)
        {
            // Early is better than never for work that runs until its deadline.
            ws_sched::silently(
                || tracing::warn!(target: "ws_pool", %error, "a deadline ends early"),
            );
            token.cancel();
        }
    }
}
