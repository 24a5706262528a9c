//! Adjacent items that one task maps.

use std::ops::AddAssign;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;
use std::{mem, vec};

use ws_forkjoin::{HeldPanic, JoinHandle, ScopedJoinHandle, TaskState};
use ws_sync::{Mutex, clock};

/// The clock costs as much as a cheap item, so a task reads it once for this many.
const ITEMS_PER_READING: usize = 8;
/// A task that has taken this long has met slow items, and leaves the rest to be shared out.
pub(super) const HOLD_UP: Duration = Duration::from_millis(1);

/// Some items, and how long they took.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Timing {
    pub(super) items: usize,
    pub(super) time: Duration,
}

impl Timing {
    /// How many such items fit in `limit`.
    pub(super) fn fitting(self, limit: Duration) -> usize {
        let nanos = |time: Duration| time.as_nanos() as u64;
        let count = nanos(limit).saturating_mul(self.items as u64) / nanos(self.time).max(1);
        count.try_into().unwrap_or(usize::MAX)
    }
}

impl AddAssign for Timing {
    fn add_assign(&mut self, other: Timing) {
        self.items = self.items.saturating_add(other.items);
        self.time += other.time;
    }
}

/// What the consumer shares with a batch's task.
///
/// The task takes one item at a time, so if one is slow or panics, the consumer can still have the
/// results before it and the items after it. Until then, nobody contends for the lock.
pub(super) struct Tray<T, R>(Mutex<Contents<T, R>>);

struct Contents<T, R> {
    items: vec::IntoIter<T>,
    results: Vec<R>,
}

impl<T, R> Tray<T, R> {
    /// The task. It maps at least one item, if there is one.
    pub(super) fn map(&self, f: impl Fn(T) -> R) -> Timing {
        let (start, mut items) = (clock::now(), 0);
        let mut next = self.0.lock().items.next();
        while let Some(item) = next {
            let result = f(item);
            items += 1;
            let mut contents = self.0.lock();
            contents.results.push(result);
            let is_late = items % ITEMS_PER_READING == 1 && clock::now() > start + HOLD_UP;
            next = if is_late { None } else { contents.items.next() };
        }
        Timing { items, time: clock::now().saturating_sub(start) }
    }
}

/// The consumer's side of a batch. Dropping it cancels the task.
pub(super) struct Batch<T, R, H: Task> {
    tray: Arc<Tray<T, R>>,
    /// The items that have not been taken out again, whether as items or as results.
    len: usize,
    /// `None` once it has been joined, which sets `outcome`.
    task: Option<H>,
    outcome: Result<Timing, HeldPanic>,
}

impl<T, R, H: Task> Batch<T, R, H> {
    pub(super) fn start(items: Vec<T>, fork: impl Fn(Arc<Tray<T, R>>) -> H) -> Self {
        let len = items.len();
        let (items, results) = (items.into_iter(), Vec::with_capacity(len));
        let tray = Arc::new(Tray(Mutex::new(Contents { items, results })));
        Batch { task: Some(fork(Arc::clone(&tray))), tray, len, outcome: Ok(Timing::default()) }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn is_queued(&self) -> bool {
        self.task.as_ref().is_some_and(|task| task.state() == TaskState::Queued)
    }

    pub(super) fn is_finished(&self) -> bool {
        self.task.as_ref().is_none_or(H::is_finished)
    }

    /// Waits for the task, and runs it if nobody has begun to. A panic is kept for its turn.
    pub(super) fn join(&mut self) {
        if let Some(task) = self.task.take() {
            self.outcome = catch_unwind(AssertUnwindSafe(|| task.join())).map_err(HeldPanic::new);
        }
    }

    pub(super) fn has_items(&self) -> bool {
        self.tray.0.lock().items.len() > 0
    }

    /// Takes the items that the task has not begun.
    pub(super) fn take_items(&mut self) -> vec::IntoIter<T> {
        let items = mem::take(&mut self.tray.0.lock().items);
        self.len -= items.len();
        items
    }

    pub(super) fn take_results(&mut self) -> vec::IntoIter<R> {
        let results = mem::take(&mut self.tray.0.lock().results);
        self.len -= results.len();
        results.into_iter()
    }

    pub(super) fn into_outcome(mut self) -> Result<Timing, HeldPanic> {
        self.join();
        mem::replace(&mut self.outcome, Ok(Timing::default()))
    }
}

impl<T, R, H: Task> Drop for Batch<T, R, H> {
    fn drop(&mut self) {
        // A task that starts now finds no items. One that has started may ask whether to go on.
        drop(self.take_items());
        if let Some(task) = self.task.as_ref().filter(|task| task.state() == TaskState::Running) {
            task.cancel();
        }
    }
}

/// Either kind of handle.
pub(super) trait Task: Sized {
    fn join(self) -> Timing;
    fn state(&self) -> TaskState;
    fn is_finished(&self) -> bool;
    fn cancel(&self);
}

macro_rules! impl_task {
    ($($handle:ty),*) => {$(
        impl Task for $handle {
            fn join(self) -> Timing {
                self.join()
            }

            fn state(&self) -> TaskState {
                self.state()
            }

            fn is_finished(&self) -> bool {
                self.is_finished()
            }

            fn cancel(&self) {
                self.cancel();
            }
        }
    )*};
}

impl_task!(JoinHandle<Timing>, ScopedJoinHandle<'_, Timing>);
