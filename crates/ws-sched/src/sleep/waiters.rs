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
    state: State,
    has_lent_turn: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// It may run a job before it next looks, so no other waiter can rely on it.
    Awake,
    /// When it wakes, it passes a notification on before it does anything else.
    Parked,
    Notified,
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

    /// Lists a thread that may run the parts of `task`. Returns whether it had a notification, which this
    /// takes, or was not listed. A wait inside this one, in a user's deque, unlists it.
    ///
    /// # Safety
    /// The seat is [removed](Self::remove) before the frame ends.
    pub(crate) unsafe fn add(
        &self,
        seat: usize,
        frame: &Frame,
        task: TaskId,
        has_lent_turn: bool,
    ) -> bool {
        let slot = self.slot(seat);
        slot.task.store(task.0, Ordering::Relaxed);
        let wait = Wait { frame: frame.into(), state: State::Awake, has_lent_turn };
        let earlier = slot.wait.lock().replace(wait);
        if earlier.is_none() {
            self.listed.insert(seat);
        }
        earlier.is_none_or(|wait| wait.state == State::Notified)
    }

    pub(crate) fn remove(&self, seat: usize) {
        self.listed.remove(seat);
        self.slot(seat).wait.lock().take();
    }

    /// Returns false if the thread must look for a job instead.
    pub(crate) fn prepare_to_park(&self, seat: usize) -> bool {
        let mut wait = self.slot(seat).wait.lock();
        let unnotified = wait.as_mut().filter(|wait| wait.state != State::Notified);
        unnotified.map(|wait| wait.state = State::Parked).is_some()
    }

    /// Returns whether the thread was parked.
    fn notify(&self, seat: usize) -> bool {
        let mut wait = self.slot(seat).wait.lock();
        let Some(listed) = wait.as_mut() else { return false };
        let was_parked = std::mem::replace(&mut listed.state, State::Notified) == State::Parked;
        if was_parked {
            let parker = Arc::clone(listed.frame().parker());
            drop(wait);
            parker.unpark();
        }
        was_parked
    }

    /// Notifies the threads from seat `first` on whose tasks `may_have_parts` queued, up to the first that
    /// is parked. That one passes the notification on.
    ///
    /// In a chain of joins a job is part of every waiter's task, so to wake them all would cost each join
    /// hundreds of system calls.
    pub(super) fn notify_from(&self, first: usize, may_have_parts: impl Fn(TaskId) -> bool) {
        self.listed
            .find(|seat| seat >= first && may_have_parts(self.task_of(seat)) && self.notify(seat));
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
