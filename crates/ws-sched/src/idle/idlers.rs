//! The threads that would run any job, and how one of them is called to a place.
//!
//! A call carries no job, only where one was. So a called thread that is preempted, or leaves, keeps
//! nothing from anyone.

use std::sync::Arc;

use crossbeam_utils::CachePadded;
use ws_sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use ws_sync::{Parker, thread};

use crate::index_set::IndexSet;
use crate::table::Table;

const SILENT: usize = usize::MAX;
const LISTENING: usize = usize::MAX - 1;

/// All that an idle thread watches.
pub(crate) struct Bell {
    /// `SILENT`, `LISTENING`, or the place that the thread has been called to. A call releases, and
    /// pairs with the thread's acquiring load, which shows what the caller saw there.
    call: CachePadded<AtomicUsize>,
    pub(crate) parker: Arc<Parker>,
}

impl Bell {
    fn new() -> Self {
        Self { call: CachePadded::new(AtomicUsize::new(SILENT)), parker: Arc::default() }
    }

    #[inline]
    pub(crate) fn has_rung(&self) -> bool {
        self.call.load(Ordering::Acquire) < LISTENING
    }

    /// Takes the call, if there is one. Nobody can call a listener afterwards.
    #[inline]
    pub(crate) fn answer(&self) -> Option<usize> {
        Some(self.call.swap(SILENT, Ordering::Acquire)).filter(|&place| place < LISTENING)
    }
}

pub(crate) struct Idlers {
    bells: Table<Bell>,
    /// Threads that are awake, and watch their bells. It may list one that has stopped.
    listeners: IndexSet,
    /// Each is counted in `Turns` just before it is listed here.
    sleepers: IndexSet,
    /// Whether a thread keeps sweeping on behalf of all, so that nobody needs to be called.
    /// Relaxed: it carries no data, and the fences in `scheduler::calls` order it.
    has_lookout: CachePadded<AtomicBool>,
}

impl Idlers {
    /// Seats from `usual_seats` up are slower.
    pub(crate) fn new(usual_seats: usize) -> Self {
        Self {
            bells: Table::default(),
            listeners: IndexSet::new(usual_seats),
            sleepers: IndexSet::new(usual_seats),
            has_lookout: CachePadded::default(),
        }
    }

    #[inline]
    pub(crate) fn bell(&self, seat: usize) -> &Bell {
        self.bells.get_or_init(seat, Bell::new)
    }

    #[inline]
    pub(crate) fn has_lookout(&self) -> bool {
        self.has_lookout.load(Ordering::Relaxed)
    }

    pub(crate) fn try_become_lookout(&self) -> bool {
        !self.has_lookout() && !self.has_lookout.swap(true, Ordering::Relaxed)
    }

    pub(crate) fn dismiss_lookout(&self) {
        self.has_lookout.store(false, Ordering::Relaxed);
    }

    pub(crate) fn listen(&self, seat: usize) {
        // Relaxed: the insertion shows it to callers.
        self.bell(seat).call.store(LISTENING, Ordering::Relaxed);
        self.listeners.insert(seat);
    }

    /// Returns the place that the thread has been called to, if any.
    pub(crate) fn stop_listening(&self, seat: usize) -> Option<usize> {
        let call = self.bell(seat).answer();
        if call.is_none() {
            self.listeners.remove(seat);
        }
        call
    }

    pub(crate) fn has_listener(&self) -> bool {
        !self.listeners.is_empty()
    }

    pub(crate) fn count_listeners(&self) -> usize {
        let mut count = 0;
        self.listeners.for_each(|_| count += 1);
        count
    }

    /// Calls a listener, if there is one, and if possible one whose seat is `near`.
    #[inline]
    pub(crate) fn call_listener(&self, near: usize, place: usize) -> bool {
        let (release, relaxed) = (Ordering::Release, Ordering::Relaxed);
        let ring = |seat| self.bell(seat).call.compare_exchange(LISTENING, place, release, relaxed);
        std::iter::from_fn(|| self.listeners.take_near(near)).any(|seat| ring(seat).is_ok())
    }

    pub(crate) fn add_sleeper(&self, seat: usize) {
        self.sleepers.insert(seat);
    }

    /// False if the sleeper is being woken.
    pub(crate) fn remove_sleeper(&self, seat: usize) -> bool {
        self.sleepers.remove(seat)
    }

    /// Picks a sleeper that the caller has counted as awake, and must [`wake`](Self::wake). The lowest
    /// seats come first, so that the others can retire.
    pub(crate) fn take_sleeper(&self) -> usize {
        loop {
            match self.sleepers.take_low() {
                Some(seat) => return seat,
                // It is between the count and the list, and has nothing else to do there.
                None => thread::yield_now(),
            }
        }
    }

    pub(crate) fn wake(&self, seat: usize, place: usize) {
        let bell = self.bell(seat);
        // A store would do, but loom does not order one against the swap in `answer`.
        bell.call.swap(place, Ordering::Release);
        bell.parker.unpark();
    }

    /// Has each sleeper think again about retiring.
    pub(crate) fn unpark_sleepers(&self) {
        self.sleepers.for_each(|seat| self.bell(seat).parker.unpark());
    }
}
