//! Work that waits for a time.
//!
//! One thread sleeps until the first timer is due, and only queues that work. So timers fire on time
//! however busy the workers are. It starts with the first timer, and retires as a worker does.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{io, ptr};

use ws_sync::clock::{self, Deadline};
use ws_sync::thread::{self, JoinHandle};
use ws_sync::{Mutex, Parker};

use super::Dormant;
use crate::{RejectReason, Scheduler};

/// A timer that is this far off is never due, so a shutdown does not wait for it.
const NEVER: Duration = Duration::from_secs(30 * 365 * 24 * 60 * 60);

ws_sync::const_thread_local! {
    static KEPT_HERE: Cell<usize> = Cell::new(0);
}

/// Names a timer. They fire in the order of their keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimerKey {
    /// In nanoseconds of [`clock::now`].
    due: u64,
    /// It ends in the two bits below.
    number: u64,
}

const OUTLASTS_SHUTDOWN: u64 = 1;
const IS_ALARM: u64 = 2;

/// A timer of the pool's own, which dropping this removes. It fires for as long as the pool has work,
/// even after a shutdown, and does not keep the pool from terminating.
#[derive(Debug)]
pub struct Alarm {
    pool: Weak<Scheduler>,
    key: TimerKey,
}

impl Alarm {
    pub(crate) fn due(&self) -> Duration {
        Duration::from_nanos(self.key.due)
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        self.pool.upgrade().inspect(|pool| pool.remove_timer(self.key));
    }
}

#[derive(Default)]
pub(crate) struct Timers {
    agenda: Mutex<Agenda>,
    parker: Parker,
}

#[derive(Default)]
struct Agenda {
    by_time: BTreeMap<TimerKey, Box<dyn Dormant>>,
    /// How many of those are alarms.
    alarms: usize,
    /// Each [`Timer`] that exists.
    reserved: usize,
    made: u64,
    /// While this holds, the pool does not terminate. It does if there is a timer, set or reserved.
    has_thread: bool,
    /// The time by which the thread will look again.
    next_look: Duration,
    thread: Option<JoinHandle<()>>,
}

impl Agenda {
    fn key(&mut self, due: Duration, kind: u64) -> TimerKey {
        let is_never = due.saturating_sub(clock::now()) >= NEVER;
        self.made += 1;
        TimerKey {
            due: if is_never { u64::MAX } else { due.as_nanos() as u64 },
            number: self.made << 2 | kind,
        }
    }

    /// Returns whether the thread must be woken.
    fn insert(&mut self, key: TimerKey, work: Box<dyn Dormant>) -> bool {
        self.alarms += usize::from(key.number & IS_ALARM != 0);
        self.by_time.insert(key, work);
        Duration::from_nanos(key.due) < self.next_look
    }

    fn remove(&mut self, key: TimerKey) -> Option<Box<dyn Dormant>> {
        let work = self.by_time.remove(&key)?;
        self.alarms -= usize::from(key.number & IS_ALARM != 0);
        Some(work)
    }

    fn has_only_alarms(&self) -> bool {
        self.alarms > 0 && self.alarms == self.by_time.len() && self.reserved == 0
    }
}

impl Timers {
    /// The scheduled tasks.
    pub(crate) fn len(&self) -> usize {
        let agenda = self.agenda.lock();
        agenda.by_time.len() - agenda.alarms
    }

    pub(super) fn has_thread(&self) -> bool {
        self.agenda.lock().has_thread
    }

    pub(super) fn is_on_their_thread(&self) -> bool {
        KEPT_HERE.with(Cell::get) == ptr::from_ref(self).addr()
    }

    /// Call once the pool has terminated.
    pub(super) fn join_thread(&self) {
        let thread = self.agenda.lock().thread.take();
        // It cannot have panicked: users' code runs contained.
        drop(thread.map(JoinHandle::join));
    }
}

/// A timer that has been accepted, and has no work yet. The pool cannot terminate meanwhile.
#[derive(Debug)]
#[must_use]
pub struct Timer<'pool> {
    scheduler: &'pool Scheduler,
    key: TimerKey,
}

impl Timer<'_> {
    /// For [`Scheduler::remove_timer`].
    pub fn key(&self) -> TimerKey {
        self.key
    }

    /// Has `work` woken when the timer is due, or given up if a shutdown ends the timer.
    pub fn set(self, work: Box<dyn Dormant>) {
        let (scheduler, timers) = (self.scheduler, &self.scheduler.timers);
        // `shut_down_timers` takes this lock after each change of state: it finds the timer, or we
        // see the change.
        let mut agenda = timers.agenda.lock();
        if !scheduler.keeps(self.key) {
            drop(agenda);
            return work.give_up(scheduler, true);
        }
        let is_sooner = agenda.insert(self.key, work);
        // The timer itself keeps the thread now, which saves `drop` taking the lock again.
        agenda.reserved -= 1;
        std::mem::forget(self);
        drop(agenda);
        if is_sooner {
            timers.parker.unpark();
        }
    }
}

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        self.scheduler.timers.agenda.lock().reserved -= 1;
        self.scheduler.let_timer_thread_end();
    }
}

impl Scheduler {
    /// Accepts a timer for a time of [`clock::now`]. A shutdown ends it if it `is_periodic`.
    pub fn reserve_timer(
        &self,
        due: Duration,
        is_periodic: bool,
    ) -> Result<Timer<'_>, RejectReason> {
        let is_never = due.saturating_sub(clock::now()) >= NEVER;
        let outlasts_shutdown = !(is_periodic || is_never || self.config.cancel_timers_on_shutdown);
        let mut agenda = self.timers.agenda.lock();
        if self.is_shut_down() {
            return Err(RejectReason::ShutDown);
        }
        if !agenda.has_thread {
            self.start_timer_thread(&mut agenda).map_err(RejectReason::NoThread)?;
        }
        agenda.reserved += 1;
        let key = agenda.key(due, if outlasts_shutdown { OUTLASTS_SHUTDOWN } else { 0 });
        Ok(Timer { scheduler: self, key })
    }

    /// Has `work` woken at a time of [`clock::now`], or given up once a shutdown has left the pool
    /// with nothing to do.
    pub fn set_alarm(&self, due: Duration, work: Box<dyn Dormant>) -> io::Result<Alarm> {
        Ok(Alarm { key: self.set_lasting_alarm(due, work)?, pool: Arc::downgrade(&self.share()) })
    }

    /// As [`set_alarm`](Self::set_alarm), for one that is never removed.
    pub fn set_lasting_alarm(&self, due: Duration, work: Box<dyn Dormant>) -> io::Result<TimerKey> {
        let mut agenda = self.timers.agenda.lock();
        if !agenda.has_thread {
            self.start_timer_thread(&mut agenda)?;
        }
        let key = agenda.key(due, IS_ALARM);
        let is_sooner = agenda.insert(key, work);
        drop(agenda);
        if is_sooner {
            self.timers.parker.unpark();
        }
        Ok(key)
    }

    /// Drops a timer's work without waking it, unless it has fired.
    pub fn remove_timer(&self, key: TimerKey) {
        let mut agenda = self.timers.agenda.lock();
        // Dropped after the lock.
        let _work = agenda.remove(key);
        // It would outstay its keep-alive, asleep until a time that nothing is due at.
        let oversleeps = agenda.by_time.is_empty()
            && agenda.next_look > clock::now().saturating_add(self.config.keep_alive);
        drop(agenda);
        if oversleeps || self.is_shut_down() {
            self.timers.parker.unpark();
        }
    }

    fn keeps(&self, key: TimerKey) -> bool {
        !self.is_shut_down()
            || key.number & IS_ALARM != 0
            || key.number & OUTLASTS_SHUTDOWN != 0 && !self.is_cancelled()
    }

    /// Call after each step of a shutdown.
    pub(super) fn shut_down_timers(&self) {
        let mut agenda = self.timers.agenda.lock();
        if !agenda.has_thread {
            return;
        }
        let ended = Vec::from_iter(agenda.by_time.keys().copied().filter(|&key| !self.keeps(key)));
        let ended = Vec::from_iter(ended.iter().filter_map(|&key| agenda.remove(key)));
        // So that the pool does not terminate with these in our hand.
        agenda.reserved += 1;
        drop(agenda);
        let _reserved = Timer { scheduler: self, key: TimerKey { due: 0, number: 0 } };
        ended.into_iter().for_each(|work| work.give_up(self, true));
    }

    pub(crate) fn let_timer_thread_end(&self) {
        if self.is_shut_down() {
            self.timers.parker.unpark();
        }
    }

    #[cold]
    fn start_timer_thread(&self, agenda: &mut Agenda) -> io::Result<()> {
        self.check_may_start_thread()?;
        let scheduler = self.share();
        let body = move || scheduler.keep_time();
        let builder = thread::Builder::new().name(format!("ws-pool-{}-timer", self.number));
        let builder = builder.stack_size(self.config.stack_size);
        #[cfg(not(loom))]
        let thread = match &self.config.template {
            Some(template) => template.spawn(builder, Box::new(move |_| body())),
            None => builder.spawn(body),
        };
        #[cfg(loom)]
        let thread = builder.spawn(body);
        // An earlier thread has retired, and has nothing left to do but end.
        agenda.thread = Some(thread?);
        agenda.has_thread = true;
        Ok(())
    }

    /// The last thread to sleep wakes the timer thread for this. An alarm is set only while its work
    /// keeps the pool from being quiescent, so one that is older than that is of no use.
    fn end_idle_alarms(&self) {
        let made =
            Some(self.timers.agenda.lock()).filter(|it| it.has_only_alarms()).map(|it| it.made);
        if made.is_some() && self.is_quiescent() {
            let mut agenda = self.timers.agenda.lock();
            if made == Some(agenda.made) {
                agenda.alarms = 0;
                let ended = std::mem::take(&mut agenda.by_time);
                drop(agenda);
                ended.into_values().for_each(|work| work.give_up(self, true));
            } else {
                self.timers.parker.unpark();
            }
        }
    }

    fn keep_time(&self) {
        KEPT_HERE.with(|timers| timers.set(ptr::from_ref::<Timers>(&self.timers).addr()));
        let mut idle_since = None;
        loop {
            if self.is_shut_down() {
                self.end_idle_alarms();
            }
            let (mut agenda, now) = (self.timers.agenda.lock(), clock::now());
            agenda.next_look = Duration::ZERO;
            let first = agenda.by_time.first_key_value().map(|(&key, _)| key);
            let next_look = match first.map(|key| Duration::from_nanos(key.due)) {
                Some(due) if due <= now => {
                    let first = first.and_then(|key| agenda.remove(key));
                    drop(agenda);
                    first.into_iter().for_each(|work| work.wake());
                    idle_since = None;
                    continue;
                }
                Some(due) => {
                    idle_since = None;
                    due
                }
                None => {
                    let end = idle_since.get_or_insert(now).saturating_add(self.config.keep_alive);
                    if agenda.reserved == 0 && (end <= now || self.is_shut_down()) {
                        agenda.has_thread = false;
                        break;
                    }
                    // A reserved timer is about to be set.
                    if end <= now { Duration::MAX } else { end }
                }
            };
            agenda.next_look = next_look;
            drop(agenda);
            let left = next_look - now;
            self.timers.parker.park(if left < NEVER {
                Deadline::after(left)
            } else {
                Deadline::NEVER
            });
        }
        // Tells those who wait for termination.
        self.fill_free_turns();
        self.end_if_drained();
    }
}
