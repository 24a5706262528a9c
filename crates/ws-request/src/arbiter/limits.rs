//! Keeping threads out of a request that has no free permit, without keeping them awake.
//!
//! While all its permits are taken, the deques of its threads are reserved for them, and its backlog is not
//! listed. So idle threads park, although there are jobs.

use std::sync::Arc;
use std::time::Duration;

use ws_sched::{Absence, Entry, QueueId, Seat, Sleep, Watch};
use ws_sync::atomic::{Ordering, fence};
use ws_sync::clock::Deadline;

use super::Requests;
use super::label::Permit;
use crate::request::{LimitState, Request};

/// A thread that waits for a permit may hold a lock that the holders want. So it gets an extra one if they
/// have all been asleep, outside a declared block, from one such look to the next.
const CHECK_PERIOD: Duration = Duration::from_millis(50);

impl Requests {
    /// Changes the permits of a request that has a limit, and acts on what follows.
    fn change_limit(
        &self,
        sleep: &Sleep,
        request: &Request,
        change: &mut dyn FnMut(&mut LimitState),
    ) {
        let limit = request.own_limit();
        let mut state = limit.state.lock();
        change(&mut state);
        let woken = state.permits.hand_out();
        limit.is_crowded.store(state.permits.is_crowded(), Ordering::Relaxed);
        let (is_full, mut opened) = (state.permits.is_full(), None);
        if is_full != limit.is_full() {
            limit.is_full.store(is_full, Ordering::Relaxed);
            let seats = state.seats.iter().map(|&seat| self.queues.seat(seat));
            seats.for_each(|seat| self.label(seat).refresh(seat));
            if !is_full {
                state.held_addresses = Default::default();
                opened = Some((state.seats.clone(), std::mem::take(&mut state.held_back)));
            }
        }
        drop(state);
        woken.into_iter().for_each(|seat| self.queues.seat(seat).parker.unpark());
        if let Some((seats, held_back)) = opened {
            held_back.iter().for_each(|request| self.offer_backlog(sleep, request));
            notify_opened(sleep, &seats);
        }
    }

    pub(super) fn relabel(&self, sleep: &Sleep, seat: &Seat, request: Option<Arc<Request>>) {
        let (label, index) = (self.label(seat), seat.id.index);
        let old = label.request();
        // A listed seat is refreshed whenever the limit fills or opens.
        for (_, limit) in Request::limits(old.as_ref()) {
            limit.state.lock().seats.retain(|&other| other != index);
        }
        Request::limits(request.as_ref())
            .for_each(|(_, limit)| limit.state.lock().seats.push(index));
        label.set(seat, request);
        if Request::limits(old.as_ref()).next().is_some() {
            notify_opened(sleep, &[index]);
        }
    }

    pub(super) fn take_permits(
        &self,
        sleep: &Sleep,
        seat: &Seat,
        request: &Arc<Request>,
        must: bool,
    ) -> Option<Entry> {
        let (label, mut entry) = (self.label(seat), Entry { permits: 0, must_wait: false });
        for (limited, _) in Request::limits(Some(request)) {
            if label.permits().iter().any(|permit| Arc::ptr_eq(&permit.of, limited)) {
                continue;
            }
            let mut is_taken = false;
            self.change_limit(sleep, limited, &mut |state| is_taken = state.permits.try_take());
            if !is_taken && !must {
                self.free_permits(sleep, seat, entry.permits);
                return None;
            }
            label.permits().push(Permit { of: Arc::clone(limited), is_promised: !is_taken });
            entry = Entry { permits: entry.permits + 1, must_wait: entry.must_wait || !is_taken };
        }
        Some(entry)
    }

    pub(super) fn free_permits(&self, sleep: &Sleep, seat: &Seat, most: usize) {
        for permit in std::iter::from_fn(|| self.label(seat).permits().pop()).take(most) {
            self.change_limit(sleep, &permit.of, &mut |state| state.permits.give_up(None));
        }
    }

    /// For a thread that is about to park in mid-task. Dropping the result waits for its permits.
    pub(super) fn leave_for<'a>(
        &'a self,
        sleep: &'a Sleep,
        seat: &'a Seat,
        absence: Absence,
    ) -> Absent<'a> {
        let (label, mut permits) = (self.label(seat), Vec::new());
        let held = std::mem::take(&mut *label.permits());
        for Permit { of, is_promised } in held {
            let is_own =
                Request::limits(label.request().as_ref()).any(|(it, _)| Arc::ptr_eq(it, &of));
            let is_elsewhere = absence == Absence::OwnWork && !is_own;
            let absence =
                (!is_promised).then_some(if is_elsewhere { Absence::OtherWork } else { absence });
            if absence.is_some() {
                self.change_limit(sleep, &of, &mut |state| state.permits.give_up(absence));
            }
            permits.push((of, absence));
        }
        Absent { requests: self, sleep, seat, permits }
    }

    fn wait_for_permit(
        &self,
        sleep: &Sleep,
        seat: &Seat,
        request: &Request,
        absence: Option<Absence>,
    ) {
        let (index, limit) = (seat.id.index, request.own_limit());
        self.change_limit(sleep, request, &mut |state| state.permits.join_queue(index, absence));
        let (mut watch, mut next_check) = (Watch::default(), Deadline::after(CHECK_PERIOD));
        let position = || limit.state.lock().permits.position(index);
        while let Some(position) = position() {
            if position > 0 || !next_check.has_passed() {
                seat.parker.park(if position > 0 { Deadline::NEVER } else { next_check });
                continue;
            }
            let seats = limit.state.lock().seats.clone();
            let holders = || seats.iter().map(|&seat| self.queues.seat(seat));
            let census = watch.look(&mut holders());
            let are_stuck = census.running == 0
                && !census.asleep.is_empty()
                && !holders().any(Seat::is_blocked);
            self.change_limit(sleep, request, &mut |state| {
                if state.permits.position(index) == Some(0) {
                    state.permits.break_deadlock(are_stuck);
                }
            });
            next_check = Deadline::after(CHECK_PERIOD);
        }
    }
}

/// Call after the deques of these seats may have ceased to be reserved.
fn notify_opened(sleep: &Sleep, seats: &[usize]) {
    // Pairs with the fences in `Sleep::notify_new_mark` and `Search::spin`.
    fence(Ordering::SeqCst);
    for queue in seats.iter().flat_map(|&seat| [QueueId::Joins(seat), QueueId::Forks(seat)]) {
        sleep.notify_unless_empty(queue);
    }
}

/// The permits that a parked thread must have before it goes on.
pub(super) struct Absent<'a> {
    requests: &'a Requests,
    sleep: &'a Sleep,
    seat: &'a Seat,
    permits: Vec<(Arc<Request>, Option<Absence>)>,
}

impl Drop for Absent<'_> {
    /// Every thread waits for the oldest limit first, so no two wait for each other's permits.
    fn drop(&mut self) {
        let number = |it: &&(Arc<Request>, _)| Some(it.0.own_limit().number);
        let mut last = None;
        while let Some(next) = self.permits.iter().filter(|it| number(it) > last).min_by_key(number)
        {
            self.requests.wait_for_permit(self.sleep, self.seat, &next.0, next.1);
            last = number(&next);
        }
        let held = self.permits.drain(..).map(|(of, _)| Permit { of, is_promised: false });
        self.requests.label(self.seat).permits().extend(held);
    }
}
