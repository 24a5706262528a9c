//! What happens at a request's deadline.

use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use ws_forkjoin::{Completion, RejectReason, Token, time_out};
use ws_sched::{Config, Scheduler};
use ws_sync::Mutex;
use ws_sync::clock::Deadline;
use ws_timer::{Timeout, set_alarm};

use crate::capacity::Ticket;
use crate::request::Request;

/// Keeps the deadlines of requests whose pool has ended while their descendants run in another. It never
/// has a task, and has its timer thread only while it has such a deadline.
static TIMEKEEPER: LazyLock<Arc<Scheduler>> = LazyLock::new(|| {
    let mut config = Config::default();
    (config.parallelism, config.barrier, config.keep_alive) =
        (Some(1), false, Duration::from_nanos(1));
    let pool = Scheduler::new(config).expect("these settings are valid");
    pool.make_permanent();
    pool
});

/// Whom the deadline concerns, besides the request's token.
pub(crate) enum Watcher {
    Nobody,
    /// The request waits for room.
    Submitter(Weak<Ticket>),
    /// Its first task has not started.
    Task(Completion),
    /// The deadline has passed.
    TooLate,
}

pub(crate) struct Expiry {
    /// Weak, so that the alarm goes with the request's last task.
    token: Weak<Token>,
    due: Duration,
    watcher: Mutex<Watcher>,
}

impl Expiry {
    /// Has a request's token cancelled at the deadline, if there is one.
    pub(crate) fn arm(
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
        let alarm = set_alarm(pool, self.due, Box::new(Due(Arc::clone(self))))?;
        // Dropped after the lock.
        let _earlier = Request::of(token.request().expect("it is a request's token"))
            .alarm
            .lock()
            .replace(alarm);
        Ok(())
    }

    /// It does nothing once the deadline [has passed](Self::has_passed).
    pub(crate) fn watch(&self, watcher: Watcher) {
        let mut current = self.watcher.lock();
        // Dropped after the lock.
        let _unwanted = match *current {
            Watcher::TooLate => watcher,
            _ => std::mem::replace(&mut *current, watcher),
        };
        drop(current);
    }

    pub(crate) fn has_passed(&self) -> bool {
        matches!(*self.watcher.lock(), Watcher::TooLate)
    }
}

/// The alarm of an expiry.
struct Due(Arc<Expiry>);

impl Timeout for Due {
    fn fire(self: Box<Self>, _: &Scheduler) {
        self.0.token.upgrade().inspect(|token| token.cancel());
        let watcher = std::mem::replace(&mut *self.0.watcher.lock(), Watcher::TooLate);
        match watcher {
            Watcher::Task(task) => time_out(&task),
            // Nobody may ever poll it again, and those behind it must not wait for that.
            Watcher::Submitter(ticket) => _ = ticket.upgrade().inspect(|ticket| ticket.expire()),
            Watcher::Nobody | Watcher::TooLate => {}
        }
    }

    fn abandon(self: Box<Self>, _: &Scheduler) {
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
