//! Blocks that the task announces.

use ws_sched::{Activity, suspended};

use crate::saturation::{self, Saturated, Saturation};

/// Runs `task`, which may block, while another thread takes the caller's turn in the pool.
///
/// A thread is woken or started only if there is work for it. When `task` returns, the caller
/// waits only if twice the parallelism are computing. It still counts against its request's `max_threads`. Outside every
/// pool this is a plain call.
///
/// ```
/// # use ws_blocking as ws_pool;
/// let (sender, receiver) = std::sync::mpsc::channel();
/// std::thread::spawn(move || sender.send("reply"));
/// assert_eq!(ws_pool::blocking(|| receiver.recv()), Ok("reply"));
/// ```
///
/// # Panics
/// If no spare is left and the pool was built with [`Saturation::Fail`]. Only a worker needs a
/// spare: an outside thread that runs the task itself can always block.
#[doc(alias = "block_in_place")]
#[track_caller]
pub fn blocking<T>(task: impl FnOnce() -> T) -> T {
    assert!(saturation::check() != Some(Saturation::Fail), "{}", Saturated::new(()));
    suspended(Activity::Blocked, task)
}

/// As [`blocking`], but hands `task` back if no spare is left, whatever the pool's policy.
pub fn try_blocking<T, F: FnOnce() -> T>(task: F) -> Result<T, Saturated<F>> {
    match saturation::check() {
        Some(_) => Err(Saturated::new(task)),
        None => Ok(suspended(Activity::Blocked, task)),
    }
}

/// A wait that can often be skipped, such as for a lock or a queue.
///
/// Once either method has returned true, [`managed_block`] calls neither again.
///
/// ```
/// # use ws_blocking as ws_pool;
/// use std::sync::{Mutex, MutexGuard};
///
/// struct Locker<'a>(&'a Mutex<u32>, Option<MutexGuard<'a, u32>>);
///
/// impl ws_pool::ManagedBlocker for Locker<'_> {
///     fn is_releasable(&mut self) -> bool {
///         self.1 = self.0.try_lock().ok();
///         self.1.is_some()
///     }
///
///     fn block(&mut self) -> bool {
///         self.1 = self.0.lock().ok();
///         true
///     }
/// }
///
/// let shared = Mutex::new(7);
/// let mut locker = Locker(&shared, None);
/// ws_pool::managed_block(&mut locker);
/// assert_eq!(locker.1.as_deref(), Some(&7));
/// ```
pub trait ManagedBlocker {
    /// Whether there is no need to block. It may acquire what it waits for, but must not wait.
    fn is_releasable(&mut self) -> bool;

    /// Blocks, and returns whether that was enough.
    fn block(&mut self) -> bool;
}

/// Waits for `blocker`, as [`blocking`] would. If it is releasable at once, the pool does nothing.
///
/// # Panics
/// As [`blocking`] does.
#[track_caller]
pub fn managed_block(blocker: &mut (impl ManagedBlocker + ?Sized)) {
    if !blocker.is_releasable() {
        blocking(|| block_until_released(blocker));
    }
}

/// As [`managed_block`], but fails if it would block and no spare is left.
pub fn try_managed_block(blocker: &mut (impl ManagedBlocker + ?Sized)) -> Result<(), Saturated> {
    if blocker.is_releasable() {
        return Ok(());
    }
    try_blocking(|| block_until_released(blocker)).map_err(|_| Saturated::new(()))
}

fn block_until_released(blocker: &mut (impl ManagedBlocker + ?Sized)) {
    while !blocker.block() && !blocker.is_releasable() {}
}
