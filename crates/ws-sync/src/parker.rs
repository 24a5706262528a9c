#[cfg(loom)]
use loom::sync::Condvar;
#[cfg(not(loom))]
use std::sync::Condvar;
use std::sync::{Arc, PoisonError};
use std::task::Wake;

use crate::Mutex;
use crate::atomic::{AtomicU8, Ordering};
use crate::clock::Deadline;

const AWAKE: u8 = 0;
const PARKED: u8 = 1;
const NOTIFIED: u8 = 2;

/// Where one thread sleeps until another wakes it.
///
/// `std::thread::park` would consume wake-ups meant for the caller's own code, such as an
/// executor that polls a future which calls `join`.
#[derive(Debug)]
pub struct Parker {
    state: AtomicU8,
    lock: Mutex<()>,
    signal: Condvar,
}

impl Default for Parker {
    fn default() -> Self {
        Self { state: AtomicU8::new(AWAKE), lock: Mutex::new(()), signal: Condvar::new() }
    }
}

impl Parker {
    /// Sleeps until [`unpark`](Self::unpark) or the deadline. An earlier `unpark` counts, and
    /// the call may return for no reason, so callers check their condition in a loop.
    pub fn park(&self, deadline: Deadline) {
        #[cfg(loom)]
        let (_alarm, deadline) = crate::clock::model::set_alarm(self, deadline);
        let guard = self.lock.lock();
        if self.prepare() {
            match deadline.remaining() {
                None => drop(self.signal.wait(guard).unwrap_or_else(PoisonError::into_inner)),
                Some(left) => drop(self.signal.wait_timeout(guard, left)),
            }
        }
        // Acquire: pairs with the swap in `unpark`, and shows what the waker did before it.
        self.state.swap(AWAKE, Ordering::Acquire);
    }

    /// Makes the thread count as [parked](Self::is_parked) ahead of its [`park`](Self::park).
    /// Returns false if it has been woken already.
    pub fn prepare(&self) -> bool {
        // Relaxed: if this sees a notification, the swap that ends `park` acquires it.
        self.state.compare_exchange(AWAKE, PARKED, Ordering::Relaxed, Ordering::Relaxed)
            != Err(NOTIFIED)
    }

    /// Whether its thread has prepared to park, and nobody has woken it since.
    pub fn is_parked(&self) -> bool {
        // Relaxed: the caller's fence orders it.
        self.state.load(Ordering::Relaxed) == PARKED
    }

    /// Ends the current or the next [`park`](Self::park).
    #[inline]
    pub fn unpark(&self) {
        // Release: pairs with the swap that ends `park`.
        if self.state.swap(NOTIFIED, Ordering::Release) == PARKED {
            // The sleeper holds the lock from its last look at the state until it waits.
            drop(self.lock.lock());
            self.signal.notify_one();
        }
    }
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        self.unpark();
    }
}
