//! Taking a lock under which users' code runs.

use ws_forkjoin::waiting_aside;
use ws_sync::{Mutex, MutexGuard, back_off};

/// How often a thread tries before it gives up its turn: for about 50 µs.
const PATIENCE: u32 = 28;

/// Locks `mutex`, whose holder may be waiting for a task that needs this thread's turn.
pub(crate) fn lock_patiently<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    let patient =
        (0..PATIENCE).find_map(|attempt| mutex.try_lock().or_else(|| (back_off(attempt), None).1));
    patient.unwrap_or_else(|| waiting_aside(|| mutex.lock()))
}
