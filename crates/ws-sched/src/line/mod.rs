//! The one line of threads that wait before they may compute. `docs/protocols/turns.md` explains it.
//!
//! A thread in the line may hold a lock that the running threads want. So one of them, the *watcher*,
//! wakes every millisecond and [checks](Line::check) whether the running threads are asleep.

mod watch;

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_utils::CachePadded;
pub use watch::{Census, Patience, Watch};
use ws_sync::clock::Deadline;
use ws_sync::{Mutex, Parker, ThreadProbe};

use crate::job::Priority;
use crate::queues::Queues;
use crate::seat::Seat;
use crate::threads::Threads;
use crate::turns::{Need, TurnState, Turns};

const CHECK_PERIOD: Duration = Duration::from_millis(1);

/// Why a thread is in the line. Within a priority, the earlier kinds go first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reason {
    /// Its join has ended.
    Joined,
    /// It is back from a block.
    Unblocked,
    /// It is a guest that has not begun.
    Arriving,
}

pub(crate) struct Waiter {
    pub(crate) seat: usize,
    pub(crate) parker: Arc<Parker>,
    /// `None` for a preempted thread. The arbiter gives that its turn, so it is here only for the check.
    pub(crate) need: Option<Need>,
    pub(crate) priority: Priority,
    pub(crate) reason: Reason,
    /// It does not go on until this many submissions have been taken.
    pub(crate) after: u64,
}

impl Waiter {
    fn rank(&self) -> (Reverse<Priority>, Reason) {
        (Reverse(self.priority), self.reason)
    }
}

#[derive(Default)]
struct Waiting {
    /// By [`Need`], each with the number of its arrival, best first.
    by_need: [VecDeque<(u64, Waiter)>; 3],
    preempted: VecDeque<(u64, Waiter)>,
    arrivals: u64,
    /// The seat of a thread that has been let in, and has not woken yet. No other is let in until it has.
    /// Callers with tiny jobs would otherwise each wait for a wake-up, since every place would be taken
    /// by a thread that is still asleep.
    waking: Option<usize>,
    watcher: Option<usize>,
    next_check: Deadline,
    patience: Option<Patience>,
}

impl Waiting {
    fn list(&mut self, need: Option<Need>) -> &mut VecDeque<(u64, Waiter)> {
        match need {
            Some(need) => &mut self.by_need[need as usize],
            None => &mut self.preempted,
        }
    }

    fn len(&self) -> usize {
        self.by_need.iter().map(VecDeque::len).sum::<usize>() + self.preempted.len()
    }

    /// The need of the best of the first waiters that `is_wanted`.
    fn best(&self, is_wanted: &dyn Fn(Need, &Waiter) -> bool) -> Option<Need> {
        let first = |need: Need| {
            let (number, waiter) = self.by_need[need as usize].front()?;
            is_wanted(need, waiter).then_some(((waiter.rank(), *number), need))
        };
        Need::ALL.into_iter().filter_map(first).min_by_key(|it| it.0).map(|it| it.1)
    }
}

pub(crate) struct Line {
    turns: Arc<Turns>,
    queues: Arc<Queues>,
    threads: Arc<Threads>,
    waiting: CachePadded<Mutex<Waiting>>,
    /// Locked by itself, since a look makes system calls.
    watch: CachePadded<Mutex<Watch>>,
    /// Whether waiters keep their turns, and no sleeper's turn is lent to a caller. Relaxed, and left out of
    /// models: a check that misses the change came before it.
    pub(crate) is_exact: std::sync::atomic::AtomicBool,
    /// Whether it has been so from the start. Otherwise a caller still gets in when patience runs out.
    was_built_exact: bool,
}

impl Line {
    pub(crate) fn new(
        turns: Arc<Turns>,
        queues: Arc<Queues>,
        threads: Arc<Threads>,
        is_exact: bool,
    ) -> Self {
        let (waiting, watch) = Default::default();
        Self {
            turns,
            queues,
            threads,
            waiting,
            watch,
            is_exact: is_exact.into(),
            was_built_exact: is_exact,
        }
    }

    #[inline]
    pub(crate) fn is_exact(&self) -> bool {
        self.is_exact.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// Changes the line, and then lets the next thread in if it may.
    fn edit<R>(&self, change: impl FnOnce(&mut Waiting) -> R) -> R {
        let mut waiting = self.waiting.lock();
        let result = change(&mut waiting);
        self.publish(&waiting);
        let may_go_on = |need, waiter: &Waiter| {
            self.is_due(waiter) && self.turns.load().allows(need, self.turns.parallelism())
        };
        if waiting.waking.is_none()
            && let Some(need) = waiting.best(&may_go_on)
        {
            self.let_in(&mut waiting, need, Some(need));
        }
        result
    }

    fn publish(&self, waiting: &Waiting) {
        let has_waiter = |need: &Need| !waiting.by_need[*need as usize].is_empty();
        self.turns.set_line(Need::ALL.into_iter().filter(has_waiter));
    }

    fn is_due(&self, waiter: &Waiter) -> bool {
        waiter.after == 0 || self.queues.submissions.taken() >= waiter.after
    }

    /// Wakes the first thread with this need, if the counts allow what is `required`.
    fn let_in(&self, waiting: &mut Waiting, need: Need, required: Option<Need>) {
        let is_in = |(_, first): &mut (u64, Waiter)| {
            self.turns.leave_line(&self.queues.seat(first.seat).turn, required)
        };
        let list = waiting.list(Some(need));
        if list.front_mut().is_some_and(is_in)
            && let Some((_, first)) = list.pop_front()
        {
            waiting.waking = Some(first.seat);
            waiting.patience.as_mut().map(Patience::renew);
            self.publish(waiting);
            first.parker.unpark();
        }
    }

    /// Lets the next thread in if it may. Call it after any change that may allow that.
    #[cold]
    pub(crate) fn advance(&self) {
        self.edit(|_| ());
    }

    /// Whether a worker that has no task should [give its turn](Self::hand_over_turn) to the line.
    #[cold]
    pub(crate) fn wants_turn(&self) -> bool {
        self.is_turn_due(&self.waiting.lock())
    }

    fn is_turn_due(&self, waiting: &Waiting) -> bool {
        let first = waiting.by_need[Need::Turn as usize].front();
        waiting.waking.is_none() && first.is_some_and(|(_, first)| self.is_due(first))
    }

    /// Lets in a thread that needs a whole turn. The caller must start no task while that leaves a
    /// surplus. Returns whether there was such a thread.
    #[cold]
    pub(crate) fn hand_over_turn(&self) -> bool {
        let mut waiting = self.waiting.lock();
        let is_due = self.is_turn_due(&waiting);
        if is_due {
            self.let_in(&mut waiting, Need::Turn, None);
        }
        is_due
    }

    /// Adds the calling thread, which calls [`wait`](Self::wait) next. Returns its number.
    pub(crate) fn join(&self, waiter: Waiter) -> u64 {
        self.edit(|waiting| {
            if waiting.len() == 0 {
                waiting.next_check = Deadline::after(CHECK_PERIOD);
            }
            if waiter.need.is_some() && waiting.by_need.iter().all(VecDeque::is_empty) {
                waiting.patience = Some(Patience::default());
            }
            waiting.arrivals += 1;
            let (number, list) = (waiting.arrivals, waiting.list(waiter.need));
            let position = list.partition_point(|(_, other)| other.rank() <= waiter.rank());
            list.insert(position, (number, waiter));
            number
        })
    }

    /// Parks until the thread is let in, `gives_up`, or the deadline passes. In the last two cases it
    /// goes on all the same. `on_lent` is called after a check has lent turns.
    pub(crate) fn wait(
        &self,
        (seat, need, number): (&Seat, Option<Need>, u64),
        (parker, deadline): (&Parker, Deadline),
        gives_up: &dyn Fn() -> bool,
        on_lent: &dyn Fn(),
    ) {
        let own = Some(seat.id.index);
        let state = if need.is_some() { TurnState::InLine } else { TurnState::Preempted };
        let position = |waiting: &mut Waiting| {
            let is_in_line = need.is_none() || seat.turn.is(state);
            is_in_line.then(|| waiting.list(need).iter().position(|it| it.0 == number))?
        };
        while seat.turn.is(state) && !deadline.has_passed() && !gives_up() {
            let mut waiting = self.waiting.lock();
            if need.is_none() && position(&mut waiting).is_none() {
                break;
            }
            waiting.watcher = waiting.watcher.or(own);
            let next_check =
                if waiting.watcher == own { waiting.next_check } else { Deadline::NEVER };
            drop(waiting);
            if !next_check.has_passed() {
                parker.park(deadline.min(next_check));
            } else if self.check() {
                on_lent();
            }
        }
        self.edit(|waiting| {
            if let Some(position) = position(waiting) {
                waiting.list(need).remove(position);
                self.turns.leave_line(&seat.turn, None);
            }
            waiting.waking.take_if(|&mut seat| Some(seat) == own);
            if waiting.watcher.is_none() || waiting.watcher == own {
                // The last stays longest, so the role seldom changes hands.
                let last =
                    waiting.by_need.iter().chain([&waiting.preempted]).find_map(VecDeque::back);
                waiting.watcher = last.map(|(_, last)| (last.parker.unpark(), last.seat).1);
            }
        });
    }

    /// Lets through those who would go on if the running threads that are asleep did not count. Returns
    /// whether it has lent turns.
    pub(crate) fn check(&self) -> bool {
        let seats = self.queues.seats.in_use(&self.turns);
        let mut computing = seats.filter(|seat| seat.has_turn() || seat.is_preempted());
        let is_starting = self.threads.is_starting_any();
        let Census { running, asleep } = self.watch.lock().look(&mut computing);
        self.edit(|waiting| {
            waiting.next_check = Deadline::after(CHECK_PERIOD);

            // A preempted thread gets no turn, since the better work would only take that again.
            let idle = self.turns.parallelism().saturating_sub(running);
            let released = asleep.len().min(idle).min(waiting.preempted.len());
            waiting.preempted.drain(..released).for_each(|(_, waiter)| waiter.parker.unpark());

            // A sleeper's turn is lent once, and not again for each thread that comes after it.
            let may_borrow = |need, waiter: &Waiter| {
                self.is_due(waiter) && !(need == Need::Turn && self.is_exact())
            };
            let mut has_lent = false;
            for seat in asleep.iter().filter(|_| waiting.best(&may_borrow).is_some()) {
                let seat = self.queues.seat(*seat);
                if self.turns.lend(&seat.turn) {
                    seat.interrupt();
                    has_lent = true;
                }
            }

            // With nobody awake, no thread will take the submissions that a caller waits behind.
            let counts = self.turns.load();
            let is_deserted = counts.awake() + counts.parked() == 0 && !is_starting;
            // In an exact pool, only a task that is under way may hold a lock that sleepers want.
            let are_all_asleep = running == 0 || ThreadProbe::current().is_none();
            let may_exceed = |need, waiter: &Waiter| {
                let is_bound = need == Need::Turn && self.was_built_exact;
                !is_bound || is_deserted || are_all_asleep && waiter.reason != Reason::Arriving
            };
            if let Some(need) = waiting.best(&may_exceed).filter(|_| waiting.waking.is_none())
                && (is_deserted || waiting.patience.as_mut().is_some_and(Patience::runs_out))
            {
                self.let_in(waiting, need, is_deserted.then_some(need));
            }
            has_lent
        })
    }
}
