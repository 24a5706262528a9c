//! The threads that would run any job, and how one of them is told of a queue.
//!
//! A notification carries no job, only where one was. So a notified thread that is descheduled, or
//! leaves, keeps nothing from anyone.

use crossbeam_utils::CachePadded;
use ws_sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use ws_sync::thread;

use crate::queues::QueueId;
use crate::util::{IndexSet, Table};

const CLOSED: usize = usize::MAX;
const SPINNING: usize = usize::MAX - 1;

/// All that an idle thread watches: `CLOSED`, `SPINNING`, or the number of a queue.
///
/// A notification releases, and pairs with the thread's acquiring load, which shows what the notifier
/// saw in that queue.
pub(crate) struct Mailbox(CachePadded<AtomicUsize>);

impl Mailbox {
    #[inline]
    pub(crate) fn is_notified(&self) -> bool {
        self.0.load(Ordering::Acquire) < SPINNING
    }

    /// Takes the notification, if there is one. Nobody can notify a spinner afterwards.
    #[inline]
    pub(super) fn take(&self) -> Option<QueueId> {
        Some(self.0.swap(CLOSED, Ordering::Acquire))
            .filter(|&it| it < SPINNING)
            .map(QueueId::numbered)
    }

    /// For a parked worker.
    pub(super) fn deliver(&self, queue: QueueId) {
        // A store would do, but loom does not order one against the swap in `take`.
        self.0.swap(queue.number(), Ordering::Release);
    }
}

pub(crate) struct IdleThreads {
    mailboxes: Table<Mailbox>,
    /// Threads that are awake, and watch their mailboxes. It may list one that has stopped.
    spinners: IndexSet,
    /// Each is counted in `Turns` just before it is listed here.
    parked: IndexSet,
    /// Whether a thread keeps scanning on behalf of all, so that nobody needs to be notified.
    /// Relaxed: it carries no data, and the fences in `notify.rs` order it.
    has_searcher: CachePadded<AtomicBool>,
}

impl IdleThreads {
    /// Seats from `usual_seats` up are slower.
    pub(super) fn new(usual_seats: usize) -> Self {
        Self {
            mailboxes: Table::default(),
            spinners: IndexSet::new(usual_seats),
            parked: IndexSet::new(usual_seats),
            has_searcher: CachePadded::default(),
        }
    }

    #[inline]
    pub(crate) fn mailbox(&self, seat: usize) -> &Mailbox {
        self.mailboxes.get_or_init(seat, || Mailbox(AtomicUsize::new(CLOSED).into()))
    }

    #[inline]
    pub(crate) fn has_searcher(&self) -> bool {
        self.has_searcher.load(Ordering::Relaxed)
    }

    pub(crate) fn try_become_searcher(&self) -> bool {
        !self.has_searcher() && !self.has_searcher.swap(true, Ordering::Relaxed)
    }

    pub(crate) fn dismiss_searcher(&self) {
        self.has_searcher.store(false, Ordering::Relaxed);
    }

    pub(crate) fn start_spinning(&self, seat: usize) {
        // Relaxed: the insertion shows it to notifiers.
        self.mailbox(seat).0.store(SPINNING, Ordering::Relaxed);
        self.spinners.insert(seat);
    }

    /// Returns the queue that the thread has been notified of, if any.
    pub(crate) fn stop_spinning(&self, seat: usize) -> Option<QueueId> {
        let queue = self.mailbox(seat).take();
        if queue.is_none() {
            self.spinners.remove(seat);
        }
        queue
    }

    pub(crate) fn has_spinner(&self) -> bool {
        !self.spinners.is_empty()
    }

    pub(super) fn count_spinners(&self) -> usize {
        let mut count = 0;
        self.spinners.for_each(|_| count += 1);
        count
    }

    /// Notifies a spinner, if there is one, and if possible one whose seat is near the queue's.
    #[inline]
    pub(super) fn notify_spinner(&self, queue: QueueId) -> bool {
        let (release, relaxed, near) =
            (Ordering::Release, Ordering::Relaxed, queue.seat().unwrap_or(0));
        let tell = |seat| {
            self.mailbox(seat).0.compare_exchange(SPINNING, queue.number(), release, relaxed)
        };
        std::iter::from_fn(|| self.spinners.take_near(near)).any(|seat| tell(seat).is_ok())
    }

    pub(super) fn add_parked(&self, seat: usize) {
        self.parked.insert(seat);
    }

    /// False if the worker is being woken.
    pub(super) fn remove_parked(&self, seat: usize) -> bool {
        self.parked.remove(seat)
    }

    /// Picks a parked worker that the caller has counted as awake, and must unpark. The lowest seats
    /// come first, so that the others can retire.
    pub(super) fn take_parked(&self) -> usize {
        loop {
            match self.parked.take_low() {
                Some(seat) => return seat,
                // It is between the count and the list, and has nothing else to do there.
                None => thread::yield_now(),
            }
        }
    }

    pub(super) fn for_each_parked(&self, visit: impl FnMut(usize)) {
        self.parked.for_each(visit);
    }
}
