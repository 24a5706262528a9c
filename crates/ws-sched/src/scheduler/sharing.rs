//! Moving turns from threads with lower work to better work. `docs/protocols/requests.md` explains it.
//!
//! A thread whose turn is taken in mid-task is *displaced*. It pauses at its next join or fork, and is
//! *restored* with the next free turn that no better work wants.

use ws_sync::atomic::{Ordering, fence};

use crate::places::Place;
use crate::request::{Question, Rank};
use crate::seat::SeatView;
use crate::{Local, Scheduler};

/// Each displaced thread keeps its stack. So a lane takes a turn from its own priority only while fewer are
/// displaced than this many times the parallelism.
const MOST_DISPLACED_PER_TURN: usize = 2;

/// To move a turn and move it back takes several wake-ups, so a request that is soon over should not have
/// taken many. It has only one thread on its way for this many that work.
const WORKING_PER_NEWCOMER: usize = 4;

impl Scheduler {
    /// Whether it has ever had a request.
    #[inline]
    pub fn has_requests(&self) -> bool {
        self.requests.is_used()
    }

    /// At least the seats whose threads are awake or in mid-task. A past burst of threads adds none.
    pub(super) fn seats_in_use(&self) -> impl Iterator<Item = &SeatView> {
        let (seats, turns) = (&self.places.seats, &self.turns);
        let next = move |from| (from < seats.len()).then(|| turns.next_in_use(from))?;
        let listed = std::iter::successors(next(turns.regular_seats), move |index| next(index + 1))
            .filter_map(|index| seats.get(index))
            .filter(|seat| turns.keep_if_in_use(&seat.turn));
        (0..seats.len().min(turns.regular_seats)).filter_map(|index| seats.get(index)).chain(listed)
    }

    pub(crate) fn rank_in(&self, seat: &SeatView) -> Rank {
        self.requests.rank(seat.label.standing())
    }

    /// The rank of the jobs at a place, unless no idle thread may have any.
    pub(crate) fn rank_at(&self, place: Place) -> Option<Rank> {
        match place {
            Place::Shared | Place::Submissions => Some(self.requests.rank(None)),
            Place::Requests => {
                self.places.board.firsts().map(|first| self.requests.rank(Some(first))).max()
            }
            Place::Forks(seat) | Place::Joins(seat) => {
                let seat = self.places.seats.get(seat).filter(|it| it.label.closed_for() == 0)?;
                Some(self.rank_in(seat))
            }
        }
    }

    /// The address of the request that keeps this lane to its own threads, or zero.
    #[inline]
    pub(crate) fn closed_for(&self, place: Place) -> usize {
        if !self.has_requests() {
            return 0;
        }
        place
            .seat()
            .and_then(|seat| self.places.seats.get(seat))
            .map_or(0, |it| it.label.closed_for())
    }

    /// Whether any place that an idle thread may take from is marked.
    #[inline]
    pub(crate) fn has_open_mark(&self) -> bool {
        self.places.has_marked()
            && (!self.has_requests()
                || self.places.find_marked(|place| self.closed_for(place) == 0).is_some())
    }

    /// Where the best jobs are that an idle thread may take. It unmarks better places that are drained:
    /// no thread may be left to visit them, and their next job must call one.
    pub(crate) fn best_place(&self) -> Option<(Place, Rank)> {
        let is_drained = |place| self.places.is_drained(place);
        // A job may come while it is being unmarked.
        let is_spent = |place| is_drained(place) && self.settle(place) && is_drained(place);
        let mut best = None;
        self.places.for_each_marked(|place| {
            if let Some(rank) = self.rank_at(place)
                && best.is_none_or(|(_, best)| rank > best)
                && !is_spent(place)
            {
                best = Some((place, rank));
            }
        });
        best
    }

    #[inline]
    pub(crate) fn has_displaced(&self) -> bool {
        self.has_requests() && self.turns.displaced() > 0
    }

    pub(crate) fn displaced(&self) -> impl Iterator<Item = (&SeatView, Rank)> {
        let seats = self.seats_in_use().take(if self.has_displaced() { usize::MAX } else { 0 });
        seats.filter(|seat| seat.turn.is_displaced()).map(|seat| (seat, self.rank_in(seat)))
    }

    /// The displaced threads that have stopped.
    pub(crate) fn paused(&self) -> impl Iterator<Item = (&SeatView, Rank)> {
        self.displaced().filter(|(seat, _)| !seat.is_busy())
    }

    /// Of those that are about as good, it is one that stopped on the caller's processor, which is likely
    /// about to be free. The kernel wakes a thread where it last ran while no processor is idle, and can
    /// take milliseconds to move it from a busy one.
    pub(crate) fn best_displaced(&self) -> Option<(&SeatView, Rank)> {
        let (here, mut nearby) = (ws_sync::processor(), None);
        let note_nearby = |it: &(_, Rank)| {
            let (seat, rank): (&SeatView, _) = *it;
            if seat.label.was_on(here) && nearby.is_none_or(|(_, other)| rank > other) {
                nearby = Some(*it);
            }
        };
        let best = self.displaced().inspect(note_nearby).max_by_key(|&(_, rank)| rank)?;
        nearby.filter(|&(_, rank)| !best.1.outranks(rank)).or(Some(best))
    }

    /// Whether a turn had better go to the jobs at a place than to a thread that is displaced.
    ///
    /// A request that has started keeps one thread, so no more are under way than there are turns.
    pub(crate) fn comes_before(
        &self,
        (place, rank): (Place, Rank),
        (seat, displaced): (&SeatView, Rank),
    ) -> bool {
        if !rank.is_level_with(displaced) {
            return rank > displaced;
        }
        let peers = || self.displaced().filter(|(_, other)| other.is_level_with(rank)).count();
        rank.outranks(displaced)
            && self.has_teammate(seat)
            && (place.seat().is_none() || peers() <= MOST_DISPLACED_PER_TURN * self.parallelism())
    }

    /// Whether another thread has a turn for the same request as this seat's.
    pub(crate) fn has_teammate(&self, seat: &SeatView) -> bool {
        let is_teammate = |it: &SeatView| it.id != seat.id && it.label.is_like(&seat.label);
        self.seats_in_use().any(|it| it.is_using_turn() && is_teammate(it))
    }

    /// For a marked place to which no thread could be called. Returns whether it has freed a turn.
    pub(crate) fn find_turn_for(&self, place: Place, width: usize) -> bool {
        self.review_soon();
        let Some(claim) = self.rank_at(place) else { return false };
        let width = match place.seat() {
            None => width,
            Some(_) => usize::from(self.may_spread(claim)),
        };
        self.take_turns(std::iter::repeat_n(claim, width))
    }

    /// Whether work of this rank is to have one more turn just now. If not, a thread that is on its way
    /// asks again when it has found a job.
    fn may_spread(&self, claim: Rank) -> bool {
        let is_outranked = |seat: &SeatView| claim.outranks(self.rank_in(seat));
        if !self.seats_in_use().any(|seat| is_outranked(seat) && seat.turn.is_held()) {
            return false;
        }
        let (mut with_task, mut working) = (0, 0);
        for seat in self.seats_in_use().filter(|seat| seat.is_using_turn()) {
            with_task += 1;
            working += usize::from(!is_outranked(seat));
        }
        let on_their_way = self.turns.load().awake().saturating_sub(with_task);
        on_their_way < (working / WORKING_PER_NEWCOMER).max(1)
    }

    /// Finds a turn for each of the `claims`, which descend, while it outranks a thread that has one.
    pub(crate) fn take_turns(&self, claims: impl Iterator<Item = Rank>) -> bool {
        let mut claims = claims.peekable();
        let Some(&best) = claims.peek() else { return false };
        let ranked = self.seats_in_use().map(|seat| (self.rank_in(seat), seat));
        let mut victims = Vec::from_iter(
            ranked.filter(|(rank, seat)| best.outranks(*rank) && seat.is_using_turn()),
        );
        // A thread that is woken tends to come to its waker's processor, unless another is idle by then.
        let (here, is_inside) = (ws_sync::processor(), Local::is_attached_to(self));
        let mut has_displaced = false;
        while let Some(worst) = (0..victims.len()).min_by_key(|&index| {
            (victims[index].0, victims[index].1.label.was_on(here) == is_inside)
        }) && let (rank, victim) = victims.swap_remove(worst)
            && let Some(claim) = claims.peek().filter(|claim| claim.outranks(rank))
        {
            let is_met = if claim.preempts(rank) && !self.is_short_handed() {
                // Asked beforehand, since another thread may take the turn as soon as it is free.
                let frees_turn =
                    self.turns.load().frees_turn(victim.id.worker.is_some(), self.parallelism());
                let is_displaced = self.displace(victim);
                has_displaced |= is_displaced;
                is_displaced && frees_turn
            } else {
                self.ask(victim, Question::HasRival)
            };
            claims.next_if(|_| is_met);
        }
        if has_displaced {
            // Pairs with the fence in `fill_free_turns`: it sees them displaced, or we see its turn.
            fence(Ordering::SeqCst);
            self.give_out_turns();
        }
        has_displaced
    }

    pub(super) fn displace(&self, seat: &SeatView) -> bool {
        let is_displaced = self.turns.displace(&seat.turn);
        if is_displaced {
            self.ask(seat, Question::HasRival);
        }
        is_displaced
    }

    /// Has a thread answer at its next join or fork. Returns false if it has been asked that already.
    pub(crate) fn ask(&self, seat: &SeatView, question: Question) -> bool {
        let is_news = seat.label.ask(question);
        if is_news {
            seat.joins.interrupt();
        }
        is_news
    }

    pub(crate) fn restore(&self, seat: &SeatView) {
        if self.turns.restore(&seat.turn) {
            self.idlers.bell(seat.id.index).parker.unpark();
        }
    }

    /// Gives each free turn to a displaced thread, or to better work. Call it after a `SeqCst` fence.
    /// Returns false once none is displaced.
    #[cold]
    pub(super) fn give_out_turns(&self) -> bool {
        while let Some((seat, rank)) = self.best_displaced() {
            let free = self.free_turns();
            if free == 0 {
                return true;
            }
            let better = self.best_place().filter(|&best| self.comes_before(best, (seat, rank)));
            if !better.is_some_and(|(place, _)| self.wake(place, free)) {
                // Unless another caller has had the turn: its thread will choose by rank.
                if self.free_turns() > 0 {
                    self.restore(seat);
                }
            } else if self.free_turns() >= free && self.crew.lock().is_starting_any() {
                // The new thread comes here when it arrives.
                return true;
            }
        }
        false
    }

    /// If there is a thread too many, it should be the one with the lowest work.
    fn shed_surplus(&self) {
        if !self.has_surplus() {
            return;
        }
        let running = || self.seats_in_use().filter(|it| it.turn.is_held() && it.is_busy());
        if let Some(best) = running().map(|seat| self.rank_in(seat)).max()
            && let Some(worst) = running().min_by_key(|seat| self.rank_in(seat))
            && best.preempts(self.rank_in(worst))
            && self.displace(worst)
        {
            self.review_soon();
            self.fill_free_turns();
        }
    }

    /// Call when a thread has changed its request, or found a job.
    pub(crate) fn note_label(&self, seat: &SeatView) {
        seat.label.note_processor();
        self.note_new_rival();
    }

    /// Call when a turn has gone to other work. Whoever announced better work just before may have found
    /// nobody to make way, or have freed that very turn.
    pub(super) fn note_new_rival(&self) {
        // Pairs with the fences in `list` and `call_to_new_mark`.
        fence(Ordering::SeqCst);
        if let Some(place) = self.unserved_place() {
            self.find_turn_for(place, 1);
        }
        self.shed_surplus();
    }

    /// Call when a worker has lain down, after a `SeqCst` fence. A lane may have had no turn because this
    /// worker was on its way.
    pub(super) fn note_departure(&self) {
        if let Some(lane) = self.unserved_place().filter(|place| place.seat().is_some()) {
            self.find_turn_for(lane, 1);
        }
    }

    /// The best place, unless a thread or a turn is idle.
    fn unserved_place(&self) -> Option<Place> {
        let is_any_idle =
            self.free_turns() > 0 || self.idlers.has_lookout() || self.idlers.has_listener();
        (!is_any_idle).then(|| self.best_place())?.map(|(place, _)| place)
    }
}
