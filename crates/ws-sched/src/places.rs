//! The one list of the places where jobs wait, and which of them may have any.
//!
//! A place that has jobs is *marked*. Whoever adds a job marks it afterwards, and whoever finds it
//! drained unmarks it and looks again. Each has a `SeqCst` fence in between, so the mark survives.

use crossbeam_utils::CachePadded;
use ws_sync::atomic::{Ordering, fence};

use crate::Priority;
use crate::index_set::IndexSet;
use crate::job::Wanted;
use crate::queue::{Inboxes, LaneView, SharedQueue, Submissions};
use crate::request::Board;
use crate::seat::Seats;

/// A queue that any thread may take from. A lane goes by its seat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Shared,
    Submissions,
    /// The board, which leads to all the jobs of requests that are in no lane.
    Requests,
    Forks(usize),
    Joins(usize),
}

impl Place {
    #[inline]
    pub(crate) fn number(self) -> usize {
        match self {
            Self::Shared => 0,
            Self::Submissions => 1,
            Self::Requests => 2,
            Self::Forks(seat) => 3 + 2 * seat,
            Self::Joins(seat) => 4 + 2 * seat,
        }
    }

    #[inline]
    pub(crate) fn numbered(number: usize) -> Self {
        match number {
            0 => Self::Shared,
            1 => Self::Submissions,
            2 => Self::Requests,
            _ if number.is_multiple_of(2) => Self::Joins(number / 2 - 2),
            _ => Self::Forks(number / 2 - 1),
        }
    }

    #[inline]
    pub(crate) fn seat(self) -> Option<usize> {
        if let Self::Forks(seat) | Self::Joins(seat) = self { Some(seat) } else { None }
    }
}

/// What came of [`Places::unmark_if_drained`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stock {
    /// There is no job, and the next one will be announced.
    None,
    Some,
    /// A job came just then, and its announcement is left to the caller.
    Fresh,
}

pub(crate) struct Places {
    pub(crate) seats: Seats,
    pub(crate) shared: CachePadded<SharedQueue>,
    pub(crate) submissions: Submissions,
    pub(crate) board: CachePadded<Board>,
    /// These are no `Place`, since only one thread may take from each.
    pub(crate) inboxes: Inboxes,
    marked: IndexSet,
}

impl Places {
    /// Seats from `usual_seats` up are slower.
    pub(crate) fn new(usual_seats: usize, parallelism: usize) -> Self {
        Self {
            seats: Seats::new(usual_seats, parallelism),
            shared: CachePadded::default(),
            submissions: Submissions::default(),
            board: CachePadded::default(),
            inboxes: Inboxes::default(),
            marked: IndexSet::new(Place::Forks(usual_seats).number()),
        }
    }

    #[inline]
    pub(crate) fn lane(&self, place: Place) -> Option<&LaneView> {
        let seat = self.seats.get(place.seat()?)?;
        Some(if matches!(place, Place::Joins(_)) { &seat.joins } else { &seat.forks })
    }

    #[inline]
    pub(crate) fn is_drained(&self, place: Place) -> bool {
        match place {
            Place::Shared => self.shared.len() == 0,
            Place::Submissions => !self.submissions.has_ready_job(),
            Place::Requests => self.board.is_empty(),
            Place::Forks(_) | Place::Joins(_) => self.lane(place).is_none_or(LaneView::is_drained),
        }
    }

    /// About how many jobs are there. It runs no users' code unless the place is a lane.
    pub(crate) fn len(&self, place: Place) -> usize {
        match place {
            Place::Shared => self.shared.len(),
            Place::Submissions => self.submissions.intake(Priority::Normal).len(),
            Place::Requests => self.board.firsts().count(),
            Place::Forks(_) | Place::Joins(_) => self.lane(place).map_or(0, LaneView::len),
        }
    }

    /// False if the place surely has nothing for a thread that wants this.
    pub(crate) fn may_have(&self, place: Place, wanted: Wanted) -> bool {
        match place {
            Place::Shared => self.shared.has(wanted),
            Place::Submissions | Place::Requests => wanted == Wanted::Anything,
            Place::Forks(_) | Place::Joins(_) => {
                self.lane(place).is_some_and(|lane| lane.may_have_parts(&wanted.lineage()))
            }
        }
    }

    /// The jobs in the lanes, the inboxes and the shared queue. It relies on no mark.
    pub(crate) fn queued_tasks(&self) -> usize {
        let elsewhere = self.shared.len() + self.inboxes.len();
        self.seats.iter().fold(elsewhere, |sum, seat| sum.saturating_add(seat.queued()))
    }

    /// Call after adding a job. Returns true if the place was unmarked, and so has nobody on the way.
    #[inline]
    pub(crate) fn mark(&self, place: Place) -> bool {
        // Pairs with the fence in `unmark_if_drained`: it sees the job, or we see the mark go.
        fence(Ordering::SeqCst);
        !self.is_marked(place) && self.marked.insert(place.number())
    }

    #[inline]
    pub(crate) fn is_marked(&self, place: Place) -> bool {
        self.marked.contains(place.number())
    }

    #[inline]
    pub(crate) fn unmark_if_drained(&self, place: Place) -> Stock {
        if !self.is_marked(place) {
            return Stock::None;
        }
        if !self.is_drained(place) {
            return Stock::Some;
        }
        self.marked.remove(place.number());
        // Pairs with the fence in `mark`.
        fence(Ordering::SeqCst);
        if !self.is_drained(place) && self.marked.insert(place.number()) {
            Stock::Fresh
        } else {
            Stock::None
        }
    }

    /// The first marked place for which `is_it` holds. Lanes come in the order of their seats.
    #[inline]
    pub(crate) fn find_marked(&self, mut is_it: impl FnMut(Place) -> bool) -> Option<Place> {
        self.marked.find(|number| is_it(Place::numbered(number))).map(Place::numbered)
    }

    #[inline]
    pub(crate) fn for_each_marked(&self, mut visit: impl FnMut(Place)) {
        self.marked.for_each(|number| visit(Place::numbered(number)));
    }

    #[inline]
    pub(crate) fn has_marked(&self) -> bool {
        !self.marked.is_empty()
    }
}
