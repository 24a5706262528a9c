//! Scratch state, which a thread makes, lends to each of its blocks, and drops when it leaves.

use std::sync::OnceLock;
use std::thread::ThreadId;

use crossbeam_utils::CachePadded;
use ws_forkjoin::{current_parallelism, worker_index};
use ws_sync::Mutex;

use super::stage::{OneToOne, Stage};
use super::thread_bound::{ThreadBound, this_thread};
use crate::driver::{Attendance, Place};
use crate::init::Init;
use crate::source::Effects;

/// A thread that attends the stream.
struct Attendee<T> {
    /// Empty before its first item, and while it is lent.
    state: ThreadBound<T>,
    /// Its arrivals less its leaves.
    depth: usize,
}

/// The attendees that have the same index, of which there is mostly one.
type Shelf<T> = Mutex<Vec<Attendee<T>>>;

/// The stage of `map_init` and `map_with`.
pub struct MapInit<INIT, T, F> {
    init: INIT,
    f: F,
    /// The first thread to come, which is the only one in a short stream, and its shelf.
    first: OnceLock<(ThreadId, Shelf<T>)>,
    /// Made when a second thread comes.
    shelves: OnceLock<Box<[CachePadded<Shelf<T>>]>>,
}

opaque_debug!(MapInit<INIT, T, F>);

impl<INIT, T, F> MapInit<INIT, T, F> {
    pub(crate) fn new(init: INIT, f: F) -> Self {
        MapInit { init, f, first: OnceLock::new(), shelves: OnceLock::new() }
    }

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
}

impl<INIT: Clone, T, F: Clone> Clone for MapInit<INIT, T, F> {
    fn clone(&self) -> Self {
        MapInit::new(self.init.clone(), self.f.clone())
    }
}

impl<In, T, R: Send, INIT, F> Stage<In> for MapInit<INIT, T, F>
where
    INIT: Init<Value = T>,
    F: Fn(&mut T, In) -> R + Send + Sync,
{
    type Out = R;
    const ONE_TO_ONE: bool = true;
    const EFFECTS: Effects = Effects::Scratch;

    #[inline]
    fn apply(&self, items: impl Iterator<Item = In>, _: Place<'_>) -> impl Iterator<Item = R> {
        Lending { items, stage: self, loan: Loan { state: None, shelf: self.shelf() } }
    }

    fn attend(&self, attendance: Attendance) {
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

impl<INIT, T, F> OneToOne for MapInit<INIT, T, F> {}

struct Lending<'a, I, INIT, T, F> {
    items: I,
    stage: &'a MapInit<INIT, T, F>,
    loan: Loan<'a, T>,
}

impl<I: Iterator, INIT: Init<Value = T>, T, R, F> Iterator for Lending<'_, I, INIT, T, F>
where
    F: Fn(&mut T, I::Item) -> R,
{
    type Item = R;

    #[inline]
    fn next(&mut self) -> Option<R> {
        let item = self.items.next()?;
        Some((self.stage.f)(self.loan.state(&self.stage.init), item))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.items.size_hint()
    }

    /// After the first item, the loop need not ask whether it has the state.
    #[inline]
    fn fold<A, G: FnMut(A, R) -> A>(mut self, acc: A, mut step: G) -> A {
        let Some(first) = self.next() else { return acc };
        let (acc, state) = (step(acc, first), self.loan.state(&self.stage.init));
        self.items.map(lending(state, &self.stage.f)).fold(acc, step)
    }
}

#[inline]
fn lending<T, In, R>(state: &mut T, f: &impl Fn(&mut T, In) -> R) -> impl FnMut(In) -> R {
    move |item| f(state, item)
}

/// One block's use of its thread's state. A thread that does not attend has a state for just that.
struct Loan<'a, T> {
    /// Borrowed for the first item, since a block that is chained to another may never have one.
    state: Option<Box<T>>,
    shelf: &'a Shelf<T>,
}

impl<T> Loan<'_, T> {
    #[inline]
    fn state(&mut self, init: &impl Init<Value = T>) -> &mut T {
        let shelf = self.shelf;
        self.state.get_or_insert_with(|| borrow(shelf, init))
    }
}

#[cold]
fn borrow<T>(shelf: &Shelf<T>, init: &impl Init<Value = T>) -> Box<T> {
    let kept = shelf.lock().iter_mut().find_map(|attendee| attendee.state.take());
    kept.unwrap_or_else(|| Box::new(init.make()))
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
