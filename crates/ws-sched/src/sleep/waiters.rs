//! The threads that are parked in a join, for when no other can be had for a job.

use std::ptr::NonNull;
use std::sync::Arc;

use crossbeam_utils::CachePadded;
use ws_sync::Mutex;
use ws_sync::atomic::{AtomicUsize, Ordering};

use crate::job::{Frame, TaskId};
use crate::util::{IndexSet, Table};

#[derive(Default)]
struct Slot {
    /// Relaxed: listing the seat shows it. It spares a notifier the lock of each waiter that it passes.
    task: AtomicUsize,
    wait: Mutex<Option<Wait>>,
}

struct Wait {
    /// Alive for as long as this is in its slot.
    frame: NonNull<Frame>,
    is_notified: bool,
    has_lent_turn: bool,
}

// SAFETY: a frame and all that it points to are immutable.
unsafe impl Send for Wait {}

impl Wait {
    fn frame(&self) -> &Frame {
        // SAFETY: `Waiters::add` requires that it is alive.
        unsafe { self.frame.as_ref() }
    }
}

pub(crate) struct Waiters {
    slots: Table<CachePadded<Slot>>,
    listed: IndexSet,
}

impl Waiters {
    /// Seats from `usual_seats` up are slower.
    pub(crate) fn new(usual_seats: usize) -> Self {
        Self { slots: Table::default(), listed: IndexSet::new(usual_seats) }
    }

    fn slot(&self, seat: usize) -> &Slot {
        self.slots.get_or_init(seat, Default::default)
    }

    fn task_of(&self, seat: usize) -> TaskId {
        TaskId(self.slot(seat).task.load(Ordering::Relaxed))
    }

    /// Lists a thread that may run the parts of `task`. If it is listed already, this takes its
    /// notification.
    ///
    /// # Safety
    /// The seat is [removed](Self::remove) before the frame ends.
    pub(crate) unsafe fn add(&self, seat: usize, frame: &Frame, task: TaskId, has_lent_turn: bool) {
        let slot = self.slot(seat);
        slot.task.store(task.0, Ordering::Relaxed);
        *slot.wait.lock() = Some(Wait { frame: frame.into(), is_notified: false, has_lent_turn });
        self.listed.insert(seat);
    }

    /// Returns whether the thread has a notification that it has not taken.
    pub(crate) fn remove(&self, seat: usize) -> bool {
        self.listed.remove(seat);
        self.slot(seat).wait.lock().take().is_some_and(|wait| wait.is_notified)
    }

    /// Also true if a wait inside this one, in a user's deque, has unlisted the thread.
    pub(crate) fn is_notified(&self, seat: usize) -> bool {
        self.slot(seat).wait.lock().as_ref().is_none_or(|wait| wait.is_notified)
    }

    /// Returns false if the thread has gone.
    fn notify(&self, seat: usize) -> bool {
        let mut wait = self.slot(seat).wait.lock();
        let Some(listed) = wait.as_mut() else { return false };
        if !std::mem::replace(&mut listed.is_notified, true) {
            let parker = Arc::clone(listed.frame().parker());
            drop(wait);
            parker.unpark();
        }
        true
    }

    /// Notifies one thread for each awaited task that `may_have_parts` queued.
    pub(super) fn notify_each_task(&self, may_have_parts: impl Fn(TaskId) -> bool) {
        let mut served = Vec::new();
        self.listed.for_each(|seat| {
            let task = self.task_of(seat);
            if !served.contains(&task) && may_have_parts(task) && self.notify(seat) {
                served.push(task);
            }
        });
    }

    /// False if one has yet to park, or has been woken: by a notification, or by the end of its wait.
    pub(super) fn are_all_parked(&self) -> bool {
        let is_up = |wait: &Wait| !wait.frame().parker().is_parked();
        self.listed.find(|seat| self.slot(seat).wait.lock().as_ref().is_some_and(is_up)).is_none()
    }

    /// Wakes the first waiter that has lent its turn, is no longer parked, and that `give_turn` accepts.
    pub(super) fn repay_one(&self, give_turn: impl Fn(usize) -> bool) -> bool {
        let is_up = |wait: &Wait| wait.has_lent_turn && !wait.frame().parker().is_parked();
        let repay = |seat| {
            let is_due = self.slot(seat).wait.lock().as_ref().is_some_and(is_up);
            is_due && give_turn(seat)
        };
        self.listed.find(repay).map(|seat| self.notify(seat)).is_some()
    }

    /// How many wait for one of the `stuck` tasks, or for a task that waits for one, and so on.
    pub(crate) fn count_held_up(&self, mut stuck: Vec<TaskId>) -> usize {
        let mut others = Vec::new();
        self.listed.for_each(|seat| others.push((seat, self.task_of(seat))));
        let listed = others.len();
        while let Some(index) = others.iter().position(|(_, task)| stuck.contains(task)) {
            if let Some(wait) = &*self.slot(others.swap_remove(index).0).wait.lock() {
                stuck.append(&mut wait.frame().held_up());
            }
        }
        listed - others.len()
    }
}
