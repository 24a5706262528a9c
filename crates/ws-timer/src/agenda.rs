//! A pool's timers, and the thread that fires them.
//!
//! That thread sleeps until the first timer is due, and only queues its work. So timers fire on time however
//! busy the workers are. It starts with the first timer, and retires as a worker does. The pool does not
//! terminate while it exists.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use ws_forkjoin::RejectReason;
use ws_sched::{Event, Scheduler, Service};
use ws_sync::clock::{self, Deadline};
use ws_sync::{Mutex, MutexGuard, Parker};

/// A timer that is this far off is never due, so a shutdown does not wait for it.
const NEVER: Duration = Duration::from_secs(30 * 365 * 24 * 60 * 60);

/// The extension that has a shutdown cancel the scheduled tasks that are not due yet.
#[derive(Debug)]
pub struct CancelOnShutdown;

/// What a timer does. Neither method may unwind.
pub trait Timeout: Send {
    /// It is due. This runs on the timer thread.
    fn fire(self: Box<Self>, pool: &Scheduler);

    /// A shutdown has ended it.
    fn abandon(self: Box<Self>, pool: &Scheduler);
}

/// Names a timer. They fire in the order of their keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    /// In nanoseconds of [`clock::now`].
    due: u64,
    /// It ends in the two bits below.
    number: u64,
}

const OUTLASTS_SHUTDOWN: u64 = 1;
const IS_ALARM: u64 = 2;

#[derive(Default)]
pub(crate) struct Timers {
    agenda: Mutex<Agenda>,
    parker: Arc<Parker>,
}

#[derive(Default)]
struct Agenda {
    by_time: BTreeMap<Key, Box<dyn Timeout>>,
    /// How many of those are alarms.
    alarms: usize,
    /// Each [`Reservation`] that exists.
    reserved: usize,
    made: u64,
    /// It does if there is a timer, set or reserved.
    has_thread: bool,
    /// The time by which the thread will look again.
    next_look: Duration,
}

impl Agenda {
    fn key(&mut self, due: Duration, kind: u64) -> Key {
        let is_never = due.saturating_sub(clock::now()) >= NEVER;
        self.made += 1;
        Key {
            due: if is_never { u64::MAX } else { due.as_nanos() as u64 },
            number: self.made << 2 | kind,
        }
    }

    fn remove(&mut self, key: Key) -> Option<Box<dyn Timeout>> {
        let timeout = self.by_time.remove(&key)?;
        self.alarms -= usize::from(key.number & IS_ALARM != 0);
        Some(timeout)
    }

    fn has_only_alarms(&self) -> bool {
        self.alarms > 0 && self.alarms == self.by_time.len() && self.reserved == 0
    }
}

fn is_kept(pool: &Scheduler, key: Key) -> bool {
    !pool.lifecycle.is_shut_down()
        || key.number & IS_ALARM != 0
        || key.number & OUTLASTS_SHUTDOWN != 0 && !pool.lifecycle.is_cancelled()
}

/// How many scheduled tasks are not due yet.
pub fn timers(pool: &Scheduler) -> usize {
    let agenda = pool.existing_service::<Timers>().map(|timers| timers.agenda.lock());
    agenda.map_or(0, |agenda| agenda.by_time.len() - agenda.alarms)
}

/// A timer of the runtime's own, which dropping this removes. It fires for as long as the pool has work,
/// even after a shutdown, and does not keep the pool from terminating.
#[derive(Debug)]
pub struct Alarm {
    pool: Weak<Scheduler>,
    key: Key,
}

impl Drop for Alarm {
    fn drop(&mut self) {
        self.pool.upgrade().inspect(|pool| remove(pool, self.key));
    }
}

/// Fires `timeout` at a time of [`clock::now`], or abandons it once a shutdown has left the pool with
/// nothing to do.
pub fn set_alarm(pool: &Scheduler, due: Duration, timeout: Box<dyn Timeout>) -> io::Result<Alarm> {
    Ok(Alarm { key: add_alarm(pool, due, timeout)?, pool: Arc::downgrade(&pool.share()) })
}

/// As [`set_alarm`], for one that is never removed.
pub fn set_lasting_alarm(
    pool: &Scheduler,
    due: Duration,
    timeout: Box<dyn Timeout>,
) -> io::Result<()> {
    add_alarm(pool, due, timeout).map(drop)
}

fn add_alarm(pool: &Scheduler, due: Duration, timeout: Box<dyn Timeout>) -> io::Result<Key> {
    let timers = pool.service::<Timers>();
    let mut agenda = timers.agenda.lock();
    ensure_thread(pool, &mut agenda)?;
    let key = agenda.key(due, IS_ALARM);
    timers.insert(agenda, key, timeout);
    Ok(key)
}

/// Drops a timer without firing it, unless it has fired.
pub(crate) fn remove(pool: &Scheduler, key: Key) {
    let timers = pool.service::<Timers>();
    let mut agenda = timers.agenda.lock();
    // Dropped after the lock.
    let _timeout = agenda.remove(key);
    // The thread would outstay its keep-alive, asleep until a time that nothing is due at.
    let oversleeps = agenda.by_time.is_empty()
        && agenda.next_look > clock::now().saturating_add(pool.config().keep_alive);
    drop(agenda);
    if oversleeps || pool.lifecycle.is_shut_down() {
        timers.parker.unpark();
    }
}

/// A timer that has been accepted, and has no task yet. The pool cannot terminate meanwhile.
#[must_use]
pub(crate) struct Reservation<'pool> {
    pool: &'pool Scheduler,
    pub(crate) key: Key,
}

impl<'pool> Reservation<'pool> {
    /// Accepts a timer for a time of [`clock::now`]. A shutdown ends it if it `is_periodic`.
    pub(crate) fn new(
        pool: &'pool Scheduler,
        due: Duration,
        is_periodic: bool,
    ) -> Result<Self, RejectReason> {
        let is_never = due.saturating_sub(clock::now()) >= NEVER;
        let ends = is_periodic || is_never || pool.extension::<CancelOnShutdown>().is_some();
        let mut agenda = pool.service::<Timers>().agenda.lock();
        if !pool.lifecycle.is_shut_down() {
            ensure_thread(pool, &mut agenda).map_err(RejectReason::NoThread)?;
        }
        // Only now that the thread is counted is it certain that a running pool will wait for it.
        if pool.lifecycle.is_shut_down() {
            return Err(RejectReason::ShutDown);
        }
        agenda.reserved += 1;
        Ok(Self { pool, key: agenda.key(due, if ends { 0 } else { OUTLASTS_SHUTDOWN }) })
    }

    pub(crate) fn set(self, timeout: Box<dyn Timeout>) {
        let (pool, key, timers) = (self.pool, self.key, self.pool.service::<Timers>());
        // `on_event` takes this lock after each change of state: it finds the timer, or we see the change.
        let mut agenda = timers.agenda.lock();
        if !is_kept(pool, key) {
            drop(agenda);
            return timeout.abandon(pool);
        }
        // The timer itself keeps the thread now, which saves `drop` taking the lock again.
        agenda.reserved -= 1;
        std::mem::forget(self);
        timers.insert(agenda, key, timeout);
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let timers = self.pool.service::<Timers>();
        timers.agenda.lock().reserved -= 1;
        timers.parker.unpark();
    }
}

fn ensure_thread(pool: &Scheduler, agenda: &mut Agenda) -> io::Result<()> {
    if !agenda.has_thread {
        let same = pool.share();
        pool.threads
            .start_helper("timer", Box::new(move || same.service::<Timers>().run(&same)))?;
        agenda.has_thread = true;
    }
    Ok(())
}

impl Service for Timers {
    fn new(_: &Scheduler) -> Arc<Self> {
        Arc::default()
    }

    fn on_event(&self, pool: &Scheduler, event: Event) {
        if event != Event::ShutDown {
            return;
        }
        let mut agenda = self.agenda.lock();
        let ended =
            Vec::from_iter(agenda.by_time.keys().copied().filter(|&key| !is_kept(pool, key)));
        let ended = Vec::from_iter(ended.iter().filter_map(|&key| agenda.remove(key)));
        // So that the pool does not terminate with these in our hand.
        agenda.reserved += 1;
        drop(agenda);
        let _reserved = Reservation { pool, key: Key { due: 0, number: 0 } };
        ended.into_iter().for_each(|timeout| timeout.abandon(pool));
    }
}

impl Timers {
    fn insert(&self, mut agenda: MutexGuard<'_, Agenda>, key: Key, timeout: Box<dyn Timeout>) {
        agenda.alarms += usize::from(key.number & IS_ALARM != 0);
        agenda.by_time.insert(key, timeout);
        let is_sooner = Duration::from_nanos(key.due) < agenda.next_look;
        drop(agenda);
        if is_sooner {
            self.parker.unpark();
        }
    }

    /// The timer thread's loop.
    fn run(&self, pool: &Scheduler) {
        let mut idle_since = None;
        while let Some(next_look) = self.fire_due(pool, &mut idle_since) {
            if pool.lifecycle.is_shut_down() {
                // It must also wake when the pool runs out of work.
                let mut has_parked = false;
                let is_over =
                    &mut || std::mem::replace(&mut has_parked, true) || self.end_idle_alarms(pool);
                pool.lifecycle.wait_until(&self.parker, next_look, is_over);
            } else {
                self.parker.park(next_look);
            }
        }
    }

    /// Returns when to look again, or `None` if the thread is to retire.
    fn fire_due(&self, pool: &Scheduler, idle_since: &mut Option<Duration>) -> Option<Deadline> {
        loop {
            let (mut agenda, now) = (self.agenda.lock(), clock::now());
            let first = agenda.by_time.first_key_value().map(|(&key, _)| key);
            *idle_since = idle_since.or(Some(now)).filter(|_| first.is_none());
            let retires_at = idle_since.unwrap_or(now).saturating_add(pool.config().keep_alive);
            agenda.next_look = match first.map(|key| (key, Duration::from_nanos(key.due))) {
                Some((key, due)) if due <= now => {
                    agenda.next_look = Duration::ZERO;
                    let timeout = agenda.remove(key);
                    drop(agenda);
                    timeout.into_iter().for_each(|timeout| timeout.fire(pool));
                    continue;
                }
                Some((_, due)) => due,
                // A timer is about to be set.
                None if agenda.reserved > 0 => Duration::MAX,
                None if retires_at <= now || pool.lifecycle.is_shut_down() => {
                    agenda.has_thread = false;
                    return None;
                }
                None => retires_at,
            };
            let left = agenda.next_look - now;
            return Some(if left < NEVER { Deadline::after(left) } else { Deadline::NEVER });
        }
    }

    /// An alarm is set only while its work keeps the pool from being quiescent, so one that is older than
    /// that is of no use. Returns whether the agenda has changed.
    fn end_idle_alarms(&self, pool: &Scheduler) -> bool {
        let made = Some(self.agenda.lock()).filter(|it| it.has_only_alarms()).map(|it| it.made);
        if made.is_none() || !pool.lifecycle.is_quiescent() {
            return false;
        }
        let mut agenda = self.agenda.lock();
        if made == Some(agenda.made) {
            agenda.alarms = 0;
            let ended = std::mem::take(&mut agenda.by_time);
            drop(agenda);
            ended.into_values().for_each(|timeout| timeout.abandon(pool));
        }
        true
    }
}
