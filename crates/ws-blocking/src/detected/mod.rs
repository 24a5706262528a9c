//! Blocks that the task does not announce.
//!
//! Threads list themselves as busy while they run users' code. A monitor thread samples the busy
//! ones, and sleeps without a timer when there are none. One mutex guards all that they share. It
//! is never held while calling the scheduler or a subscriber.
//!
//! Every function here and in `monitor` is `#[inline]`, so that only programs which detect blocking
//! compile it. One that is not brings all that it calls back into every build.

mod monitor;

use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::thread::{self, JoinHandle, Thread};
use std::time::Duration;
use std::{fmt, mem};

use ws_sched::{
    Activity, ConfigError, Observer, Scheduler, SeatId, Template, process_generation, silently,
};

use monitor::Monitor;
use ws_sync::ThreadProbe;

/// Lends the turns of a pool's threads that sleep inside tasks.
pub struct Detector(Arc<Shared>);

struct Shared {
    threshold: Duration,
    /// For the monitor, which the first busy thread starts.
    template: Arc<Template>,
    scheduler: OnceLock<Weak<Scheduler>>,
    board: Mutex<Board>,
    /// Wakes the monitor, for a first busy thread or to stop.
    changed: Condvar,
    generation: u32,
    replacement: OnceLock<Arc<Shared>>,
}

#[derive(Default)]
struct Board {
    /// By seat index.
    seats: BTreeMap<usize, Occupant>,
    busy: usize,
    spells: u64,
    monitor: Option<JoinHandle<()>>,
    monitor_is_idle: bool,
    was_refused: bool,
    is_closed: bool,
}

#[derive(Clone)]
struct Occupant {
    seat: SeatId,
    thread: Thread,
    probe: ThreadProbe,
    /// Numbers the present stretch in users' code, if it is in one.
    spell: Option<u64>,
}

impl Detector {
    /// One that does nothing until it is among a pool's observers, and told to [`watch`](Self::watch).
    #[inline]
    pub fn new(threshold: Duration) -> Result<Self, ConfigError> {
        ws_sched::check_duration("detect_blocking", threshold)?;
        if ThreadProbe::current().is_none() {
            silently(|| tracing::warn!(target: "ws_pool", "this system cannot detect blocking"));
        }
        Ok(Self(Shared::new(threshold, Arc::new(Template::of_caller()), OnceLock::new())))
    }

    #[inline]
    fn shared(&self) -> &Arc<Shared> {
        self.0.in_this_process()
    }

    /// Names the pool that it observes.
    #[inline]
    pub fn watch(&self, scheduler: &Arc<Scheduler>) {
        self.0.scheduler.get_or_init(|| Arc::downgrade(scheduler));
    }

    /// A refused thread is asked for again when the pool next turns from idle to busy.
    #[inline]
    fn rouse_monitor(&self, mut board: MutexGuard<'_, Board>) {
        if mem::take(&mut board.monitor_is_idle) {
            self.shared().changed.notify_one();
        } else if board.monitor.is_none() && !board.is_closed {
            let monitor = Monitor::new(Arc::clone(self.shared()));
            let thread = thread::Builder::new().name("ws-pool-monitor".into());
            match self.0.template.spawn(thread, Box::new(|_| monitor.run())) {
                Ok(handle) => board.monitor = Some(handle),
                Err(error) if !mem::replace(&mut board.was_refused, true) => {
                    drop(board);
                    silently(|| {
                        tracing::warn!(target: "ws_pool", %error, "could not start detecting blocking");
                    });
                }
                Err(_) => {}
            }
        }
    }

    #[inline]
    fn stop_monitor(&self) -> Option<JoinHandle<()>> {
        let mut board = self.shared().board();
        board.is_closed = true;
        self.shared().changed.notify_one();
        board.monitor.take()
    }
}

impl Shared {
    #[inline]
    fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    fn new(
        threshold: Duration,
        template: Arc<Template>,
        scheduler: OnceLock<Weak<Scheduler>>,
    ) -> Arc<Self> {
        let (board, changed, replacement) = Default::default();
        let generation = process_generation();
        Arc::new(Self { threshold, template, scheduler, board, changed, generation, replacement })
    }

    /// The child of a `fork(2)` starts afresh, since a thread that it lacks may hold the lock.
    #[inline]
    fn in_this_process(self: &Arc<Self>) -> &Arc<Self> {
        let mut shared = self;
        while shared.generation != process_generation() {
            let replace =
                || Self::new(self.threshold, Arc::clone(&self.template), self.scheduler.clone());
            shared = shared.replacement.get_or_init(replace);
        }
        shared
    }
}

impl Board {
    /// Returns whether this made an idle pool busy.
    #[inline]
    fn update(&mut self, seat: SeatId, activity: Activity) -> bool {
        let was_idle = self.busy == 0;
        let occupant = match self.seats.entry(seat.index) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => match ThreadProbe::current() {
                Some(probe) => {
                    entry.insert(Occupant { seat, thread: thread::current(), probe, spell: None })
                }
                None => return false,
            },
        };
        self.spells += 1;
        self.busy -= usize::from(occupant.spell.is_some());
        occupant.spell = activity.is_busy().then_some(self.spells);
        self.busy += usize::from(occupant.spell.is_some());
        if activity == Activity::Away {
            self.seats.remove(&seat.index);
        }
        was_idle && self.busy > 0
    }
}

impl Observer for Detector {
    #[inline]
    fn activity(&self, seat: SeatId, activity: Activity) {
        let mut board = self.shared().board();
        if board.update(seat, activity) {
            self.rouse_monitor(board);
        }
    }

    #[inline]
    fn closed(&self) {
        // The monitor may start a spare, so a user's spawn handler may drop the pool on it.
        let is_other = |monitor: &JoinHandle<()>| monitor.thread().id() != thread::current().id();
        drop(self.stop_monitor().filter(is_other).map(JoinHandle::join));
    }
}

/// For a pool that was dropped inside its own task, and so waited for nothing.
impl Drop for Detector {
    #[inline]
    fn drop(&mut self) {
        self.stop_monitor();
    }
}

impl fmt::Debug for Detector {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Detector").field("threshold", &self.0.threshold).finish_non_exhaustive()
    }
}
