//! Scratch state, which a thread makes, lends to each of its blocks, and drops when it leaves.

use std::sync::OnceLock;
use std::thread::ThreadId;

use crossbeam_utils::CachePadded;
use ws_forkjoin::{current_parallelism, worker_index};
use ws_sync::Mutex;

use super::thread_bound::{ThreadBound, this_thread};
use crate::driver::Attendance;

/// A thread that attends the stream.
struct Attendee<T> {
    /// Empty before its first item, and while it is lent.
    state: ThreadBound<T>,
    /// Its arrivals less its leaves.
    depth: usize,
}

/// The attendees that have the same index, of which there is mostly one.
type Shelf<T> = Mutex<Vec<Attendee<T>>>;

/// The states of the threads that attend one stream.
pub(crate) struct Shelves<T> {
    /// The first thread to come, which is the only one in a short stream, and its shelf.
    first: OnceLock<(ThreadId, Shelf<T>)>,
    /// Made when a second thread comes.
    shelves: OnceLock<Box<[CachePadded<Shelf<T>>]>>,
}

impl<T> Default for Shelves<T> {
    fn default() -> Self {
        Shelves { first: OnceLock::new(), shelves: OnceLock::new() }
    }
}

impl<T> Shelves<T> {
    fn shelf(&self) -> &Shelf<T> {
        let me = this_thread();
        let (first, its_shelf) = self.first.get_or_init(|| (me, Shelf::default()));
        if *first == me {
            return its_shelf;
        }
        let new_shelves = || (0..=current_parallelism()).map(|_| CachePadded::default()).collect();
        let shelves = self.shelves.get_or_init(new_shelves);
        &shelves[worker_index().map_or(0, |index| index + 1) % shelves.len()]
    }

    #[inline]
    pub(crate) fn loan(&self) -> Loan<'_, T> {
        Loan { state: None, shelf: self.shelf() }
    }

    pub(crate) fn attend(&self, attendance: Attendance) {
        let mut shelf = self.shelf().lock();
        match (attendance, shelf.iter().position(|attendee| attendee.state.is_mine())) {
            (Attendance::Arrive, Some(mine)) => shelf[mine].depth += 1,
            (Attendance::Arrive, None) => {
                shelf.push(Attendee { state: ThreadBound::new(None), depth: 1 });
            }
            (Attendance::Leave, Some(mine)) if shelf[mine].depth > 1 => shelf[mine].depth -= 1,
            (Attendance::Leave, mine) => {
                let gone = mine.map(|mine| shelf.swap_remove(mine));
                // The state's destructor may take its time.
                drop(shelf);
                drop(gone);
            }
        }
    }
}

/// One block's use of its thread's state. A thread that does not attend has a state for just that.
pub(crate) struct Loan<'a, T> {
    /// Borrowed for the first item, since a block that is chained to another may never have one.
    state: Option<Box<T>>,
    shelf: &'a Shelf<T>,
}

impl<T> Loan<'_, T> {
    #[inline]
    pub(crate) fn state(&mut self, make: impl FnOnce() -> T) -> &mut T {
        let shelf = self.shelf;
        self.state.get_or_insert_with(|| borrow(shelf, make))
    }
}

#[cold]
fn borrow<T>(shelf: &Shelf<T>, make: impl FnOnce() -> T) -> Box<T> {
    let kept = shelf.lock().iter_mut().find_map(|attendee| attendee.state.take());
    kept.unwrap_or_else(|| Box::new(make()))
}

impl<T> Drop for Loan<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(state) = self.state.take() {
            give_back(self.shelf, state);
        }
    }
}

fn give_back<T>(shelf: &Shelf<T>, state: Box<T>) {
    let mut state = ThreadBound::new(Some(state));
    if let Some(mine) = shelf.lock().iter_mut().find(|attendee| attendee.state.is_mine()) {
        std::mem::swap(&mut mine.state, &mut state);
    }
}
