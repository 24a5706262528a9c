//! The threads that are asleep in a join, for when no other can be had for a job.

use std::ptr::NonNull;
use std::sync::Arc;

use crossbeam_utils::CachePadded;
use ws_sync::Mutex;
use ws_sync::atomic::{AtomicUsize, Ordering};

use crate::index_set::IndexSet;
use crate::table::Table;
use crate::{Frame, TaskId};

/// No task is at address zero.
const ANYTHING: usize = 0;

#[derive(Default)]
struct Slot {
    /// Relaxed: listing the seat shows it. It spares a caller the lock of each waiter that it passes.
    task: AtomicUsize,
    wait: Mutex<Option<Wait>>,
}

struct Wait {
    /// Alive for as long as this is in its slot.
    frame: NonNull<Frame>,
    called_to: Option<usize>,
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

    fn task_of(&self, seat: usize) -> Option<TaskId> {
        Some(self.slot(seat).task.load(Ordering::Relaxed)).filter(|&id| id != ANYTHING).map(TaskId)
    }

    /// Lists a thread that may run the parts of `task`, or with none, anything. If it is listed
    /// already, this takes its call.
    ///
    /// # Safety
    /// The seat is [removed](Self::remove) before the frame ends.
    pub(crate) unsafe fn add(&self, seat: usize, frame: &Frame, task: Option<TaskId>) {
        let slot = self.slot(seat);
        slot.task.store(task.map_or(ANYTHING, |task| task.0), Ordering::Relaxed);
        *slot.wait.lock() = Some(Wait { frame: frame.into(), called_to: None });
        self.listed.insert(seat);
    }

    /// Returns the place of a call that the thread has not taken.
    pub(crate) fn remove(&self, seat: usize) -> Option<usize> {
        self.listed.remove(seat);
        self.slot(seat).wait.lock().take()?.called_to
    }

    /// Also true if a wait inside this one, in a user's deque, has unlisted the thread.
    pub(crate) fn is_called(&self, seat: usize) -> bool {
        self.slot(seat).wait.lock().as_ref().is_none_or(|wait| wait.called_to.is_some())
    }

    /// `None` if the thread has gone, and else whether it had no call yet.
    fn call(&self, seat: usize, place: usize) -> Option<bool> {
        let mut wait = self.slot(seat).wait.lock();
        let listed = wait.as_mut()?;
        let is_new = listed.called_to.is_none();
        if is_new {
            listed.called_to = Some(place);
            let parker = Arc::clone(listed.frame().parker());
            drop(wait);
            parker.unpark();
        }
        Some(is_new)
    }

    /// Calls one more of the threads that may run anything, if there is one.
    pub(crate) fn call_any(&self, place: usize) -> bool {
        let is_roused = |seat| self.task_of(seat).is_none() && self.call(seat, place) == Some(true);
        self.listed.find(is_roused).is_some()
    }

    /// Calls one thread for each awaited task that `may_have_parts` at the place.
    pub(crate) fn call_stand_ins(&self, place: usize, may_have_parts: impl Fn(TaskId) -> bool) {
        let mut served = Vec::new();
        self.listed.for_each(|seat| {
            if let Some(task) = self.task_of(seat)
                && !served.contains(&task)
                && may_have_parts(task)
                && self.call(seat, place).is_some()
            {
                served.push(task);
            }
        });
    }

    /// False if one has yet to park, or has been woken: by a call, or by the end of its wait.
    pub(crate) fn are_all_asleep(&self) -> bool {
        let is_up = |wait: &Wait| !wait.frame().parker().is_asleep();
        self.listed.find(|seat| self.slot(seat).wait.lock().as_ref().is_some_and(is_up)).is_none()
    }

    /// How many wait for one of the `stuck` tasks, or for a task that waits for one, and so on.
    pub(crate) fn count_held_up(&self, mut stuck: Vec<TaskId>) -> usize {
        let mut others = Vec::new();
        self.listed.for_each(|seat| others.extend(self.task_of(seat).map(|task| (seat, task))));
        let listed = others.len();
        while let Some(index) = others.iter().position(|(_, task)| stuck.contains(task)) {
            if let Some(wait) = &*self.slot(others.swap_remove(index).0).wait.lock() {
                stuck.append(&mut wait.frame().held_up());
            }
        }
        listed - others.len()
    }
}
