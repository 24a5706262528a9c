//! Moving turns from threads with lower work to better work.
//!
//! A thread whose turn is taken in mid-task is *preempted*. It pauses at its next join or fork, and is restored
//! with the next free turn that no better work wants.

use ws_sched::{Local, Priority, QueueId, Seat, Sleep};
use ws_sync::atomic::{Ordering, fence};

use super::Requests;
use crate::rank::{Rank, Standing};

/// Each preempted thread keeps its stack. So a deque takes a turn from its own priority only while fewer are
/// preempted than this many times the parallelism.
const MOST_PREEMPTED_PER_TURN: usize = 2;

/// To move a turn and move it back takes several wake-ups, so a request that is soon over should not have
/// taken many. It has only one thread on its way for this many that work.
const WORKING_PER_NEWCOMER: usize = 4;

impl Requests {
    /// The queue with the best jobs that an idle thread may take. It unmarks better queues that are empty:
    /// no thread may be left to visit them, and their next job must notify one.
    pub(super) fn best(&self, sleep: &Sleep) -> Option<(QueueId, Rank)> {
        let is_empty = |queue| self.queues.is_empty(queue);
        // A job may come while it is being unmarked.
        let is_spent = |queue| is_empty(queue) && sleep.try_unmark(queue) && is_empty(queue);
        let mut best = None;
        self.queues.for_each_marked(|queue| {
            if let Some(rank) = self.rank_of(queue)
                && best.is_none_or(|(_, best)| rank > best)
                && !is_spent(queue)
            {
                best = Some((queue, rank));
            }
        });
        best
    }

    /// The seats in use for which `is_wanted` holds. It is not generic, so that their walk is compiled once.
    pub(super) fn seats<'a>(
        &self,
        sleep: &'a Sleep,
        is_wanted: fn(&Seat) -> bool,
    ) -> Vec<(&'a Seat, Rank)> {
        sleep.seats_in_use().filter(|it| is_wanted(it)).map(|it| (it, self.rank_in(it))).collect()
    }

    pub(super) fn preempted<'a>(&self, sleep: &'a Sleep) -> Vec<(&'a Seat, Rank)> {
        if self.turns.preempted() == 0 { Vec::new() } else { self.seats(sleep, Seat::is_preempted) }
    }

    /// The ranks of the preempted threads that have stopped.
    pub(super) fn paused(&self, sleep: &Sleep) -> impl Iterator<Item = Rank> {
        self.preempted(sleep).into_iter().filter(|(seat, _)| !seat.is_busy()).map(|(_, rank)| rank)
    }

    /// Of those that are about as good, it is one that stopped on the caller's processor, which is likely
    /// about to be free. The kernel wakes a thread where it last ran while no processor is idle, and can
    /// take milliseconds to move it from a busy one.
    pub(super) fn best_preempted<'a>(&self, sleep: &'a Sleep) -> Option<(&'a Seat, Rank)> {
        if self.turns.preempted() == 0 {
            return None;
        }
        let (here, mut best, mut nearby) = (ws_sync::processor(), None, None);
        sleep.seats_in_use().filter(|it| it.is_preempted()).for_each(|seat| {
            let rank = self.rank_in(seat);
            let beats = |other: Option<(_, Rank)>| other.is_none_or(|other| rank >= other.1);
            if beats(best) {
                best = Some((seat, rank));
            }
            if beats(nearby) && self.label(seat).was_on(here) {
                nearby = Some((seat, rank));
            }
        });
        let best = best?;
        nearby.filter(|it| !best.1.outranks(it.1)).or(Some(best))
    }

    /// Whether a turn had better go to the jobs in a queue than to a thread that is preempted.
    ///
    /// A request that has started keeps one thread, so no more are under way than there are turns.
    pub(super) fn comes_before(
        &self,
        sleep: &Sleep,
        (queue, rank): (QueueId, Rank),
        (seat, preempted): (&Seat, Rank),
    ) -> bool {
        if !rank.is_level_with(preempted) {
            return rank > preempted;
        }
        let peers = || self.preempted(sleep).iter().filter(|it| it.1.is_level_with(rank)).count();
        rank.outranks(preempted)
            && self.has_teammate(sleep, seat)
            && (queue.seat().is_none()
                || peers() <= MOST_PREEMPTED_PER_TURN * self.turns.parallelism())
    }

    /// Whether another thread has a turn for the same request as this seat's.
    fn has_teammate(&self, sleep: &Sleep, seat: &Seat) -> bool {
        let is_teammate = |it: &Seat| it.id != seat.id && self.label(it).is_like(self.label(seat));
        sleep.seats_in_use().any(|it| it.is_using_turn() && is_teammate(it))
    }

    /// Whether a thread should leave its work for other work. If it `is_needed` and its request has no other
    /// thread, it does so only for a higher priority.
    pub(super) fn has_better_rival(&self, sleep: &Sleep, seat: &Seat, is_needed: bool) -> bool {
        let rival = self.paused(sleep).chain(self.best(sleep).map(|(_, rank)| rank)).max();
        let own = self.rank_in(seat);
        rival.is_some_and(|rival| {
            rival.outranks(own)
                && (!is_needed || !rival.is_level_with(own) || self.has_teammate(sleep, seat))
        })
    }

    /// For a marked queue to which no thread could be sent. Returns whether it has freed a turn.
    pub(super) fn find_turn_for(&self, sleep: &Sleep, queue: QueueId, width: usize) -> bool {
        self.tick_soon(sleep);
        let Some(claim) = self.rank_of(queue) else { return false };
        let width =
            if queue.seat().is_some() { self.may_spread(sleep, claim).into() } else { width };
        self.take_turns(sleep, &mut std::iter::repeat_n(claim, width))
    }

    /// Whether work of this rank is to have one more turn just now. If not, a thread that is on its way
    /// asks again when it has found a job.
    fn may_spread(&self, sleep: &Sleep, claim: Rank) -> bool {
        // This reads only what seldom changes, which matters to a batch that has the pool to itself.
        let is_outranked = |seat: &Seat| claim.outranks(self.rank_in(seat));
        if !sleep.seats_in_use().any(|seat| seat.has_turn() && is_outranked(seat)) {
            return false;
        }
        let (mut with_task, mut working) = (0, 0);
        sleep.seats_in_use().filter(|it| it.is_using_turn()).for_each(|seat| {
            with_task += 1;
            working += usize::from(!is_outranked(seat));
        });
        let on_their_way = self.turns.load().awake().saturating_sub(with_task);
        on_their_way < (working / WORKING_PER_NEWCOMER).max(1)
    }

    /// Finds a turn for each of the `claims`, which descend, while it outranks a thread that has one.
    pub(super) fn take_turns(&self, sleep: &Sleep, claims: &mut dyn Iterator<Item = Rank>) -> bool {
        let mut claims = claims.peekable();
        let Some(&best) = claims.peek() else { return false };
        let mut victims = Vec::with_capacity(self.turns.parallelism());
        sleep.seats_in_use().filter(|it| it.has_turn()).for_each(|seat| {
            // The rank comes first, since it is on a cache line that seldom changes.
            let rank = self.rank_in(seat);
            if best.outranks(rank) && seat.is_using_turn() {
                victims.push((seat, rank));
            }
        });
        // A thread that is woken tends to come to its waker's processor, unless another is idle by then.
        let is_inside = Local::with_current(|it| {
            it.is_some_and(|it| std::ptr::eq(&*it.scheduler().sleep, sleep))
        });
        let (here, mut has_preempted) = (ws_sync::processor(), false);
        while let Some(worst) = (0..victims.len())
            .min_by_key(|&it| (victims[it].1, self.label(victims[it].0).was_on(here) == is_inside))
            && let (victim, rank) = victims.swap_remove(worst)
            && let Some(claim) = claims.peek().filter(|claim| claim.outranks(rank))
        {
            let is_met = if claim.preempts(rank) && !sleep.is_out_of_threads() {
                // Asked beforehand, since another thread may take the turn as soon as it is free.
                let frees_turn = sleep.would_free_turn(victim);
                let is_preempted = sleep.preempt(victim);
                has_preempted |= is_preempted;
                is_preempted && frees_turn
            } else {
                victim.interrupt()
            };
            claims.next_if(|_| is_met);
        }
        if has_preempted {
            // Pairs with the fence in `Sleep::on_turn_freed`: it sees them preempted, or we see its turn.
            fence(Ordering::SeqCst);
            self.give_out_free_turns(sleep);
        }
        has_preempted
    }

    /// Call it after a `SeqCst` fence. Returns false once no thread is preempted.
    pub(super) fn give_out_free_turns(&self, sleep: &Sleep) -> bool {
        while self.turns.preempted() > 0 {
            let free = self.turns.free();
            if free == 0 {
                return true;
            }
            let Some(preempted) = self.best_preempted(sleep) else { break };
            let better = self.best(sleep).filter(|&best| self.comes_before(sleep, best, preempted));
            if !better.is_some_and(|(queue, _)| sleep.wake_workers(queue, free)) {
                // Unless another thread has had the turn: that one will choose by rank.
                if self.turns.free() > 0 {
                    sleep.restore(preempted.0);
                }
            } else if self.turns.free() >= free && self.threads.is_starting_any() {
                // The new thread comes here when it arrives.
                return true;
            }
        }
        false
    }

    /// Preempts the thread with the lowest work, if that is below `rank`.
    fn preempt_lowest(&self, sleep: &Sleep, running: &[(&Seat, Rank)], rank: Rank) -> bool {
        let lowest = running.iter().min_by_key(|it| it.1).filter(|it| rank.preempts(it.1));
        let is_preempted = lowest.is_some_and(|it| sleep.preempt(it.0));
        if is_preempted {
            self.tick_soon(sleep);
        }
        is_preempted
    }

    /// Lower threads do not keep one with this priority out, until it and its betters fill the pool.
    pub(super) fn replace_lower_thread(&self, sleep: &Sleep, priority: Priority) -> bool {
        let running = self.seats(sleep, Seat::is_using_turn);
        let rank = self.rank(Some(Standing { priority, usage: 0 }));
        running.iter().filter(|it| it.1.priority >= priority).count() < self.turns.parallelism()
            && self.preempt_lowest(sleep, &running, rank)
    }

    /// Call when a turn has gone to other work. Whoever queued better work just before may have found
    /// nobody to make way, or have freed that very turn.
    pub(super) fn check_new_rival(&self, sleep: &Sleep) {
        // Pairs with the fences in `list` and `Sleep::notify_new_mark`.
        fence(Ordering::SeqCst);
        if let Some(queue) = self.unserved_queue(sleep) {
            self.find_turn_for(sleep, queue, 1);
        }
        // If there is a thread too many, it should be the one with the lowest work.
        if self.turns.has_surplus() {
            let running = self.seats(sleep, |seat| seat.has_turn() && seat.is_busy());
            let best = running.iter().map(|it| it.1).max();
            if best.is_some_and(|best| self.preempt_lowest(sleep, &running, best)) {
                sleep.on_turn_freed();
            }
        }
    }

    /// The best queue, unless a thread or a turn is idle.
    pub(super) fn unserved_queue(&self, sleep: &Sleep) -> Option<QueueId> {
        (!sleep.has_idle_turn()).then(|| self.best(sleep))?.map(|(queue, _)| queue)
    }
}
