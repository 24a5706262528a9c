//! What happens at a request's deadline.

use std::sync::{Arc, Weak};
use std::task::Waker;

use ws_sched::{Dormant, RejectReason, Request, Scheduler, Token, publish_cancellation};
use ws_sync::Mutex;
use ws_sync::clock::{self, Deadline};

use crate::error::report;
use crate::task::NodeRef;
use crate::unwinding::catch;

/// Whom the deadline concerns, besides the request's token.
enum Watcher {
    Nobody,
    /// The request waits for room.
    Submitter(Waker),
    /// Its first task has not ended.
    Task(NodeRef),
    /// The deadline has passed.
    TooLate,
}

pub(super) struct Expiry {
    /// Weak, so that the alarm goes with the request's last task.
    token: Weak<Token>,
    watcher: Mutex<Watcher>,
}

impl Expiry {
    /// Has the token settled: at the deadline, or now if there is none.
    pub(super) fn arm(
        pool: &Scheduler,
        request: &Request,
        token: &Arc<Token>,
        deadline: Deadline,
    ) -> Result<Option<Arc<Self>>, RejectReason> {
        let Some(left) = deadline.remaining() else {
            token.settle(false);
            token.release_dormant();
            return Ok(None);
        };
        let expiry =
            Arc::new(Self { token: Arc::downgrade(token), watcher: Mutex::new(Watcher::Nobody) });
        let alarm =
            pool.set_alarm(clock::now().saturating_add(left), Box::new(Bell(Arc::clone(&expiry))));
        request.keep(alarm.map_err(RejectReason::NoThread)?);
        Ok(Some(expiry))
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

    pub(super) fn watch_submitter(&self, waker: &Waker) {
        self.watch(Watcher::Submitter(waker.clone()));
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

    fn settle(&self, has_passed: bool) {
        if let Some(token) = self.token.upgrade() {
            token.settle(has_passed);
            if has_passed {
                publish_cancellation();
            }
            token.release_dormant();
        }
    }
}

/// An expiry as the work of an alarm.
struct Bell(Arc<Expiry>);

impl Dormant for Bell {
    fn is_over(&self) -> bool {
        false
    }

    fn wake(&self) {
        let watcher = std::mem::replace(&mut *self.0.watcher.lock(), Watcher::TooLate);
        // The task comes first: where panics abort, only its own cancellation drops half a result.
        match watcher {
            Watcher::Task(task) => task.time_out(),
            Watcher::Submitter(waker) => {
                catch(|| waker.wake()).unwrap_or_else(|it| report(it, None))
            }
            Watcher::Nobody | Watcher::TooLate => {}
        }
        self.0.settle(true);
    }

    fn give_up(&self, _: &Scheduler, _: bool) {
        self.0.settle(false);
    }
}
