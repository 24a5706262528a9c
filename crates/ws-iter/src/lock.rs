//! Taking a lock under which users' code runs.

use ws_forkjoin::waiting_aside;
use ws_sync::{Mutex, MutexGuard};

use crate::reading::spin_for;

/// Locks `mutex`, whose holder may be waiting for a task that needs this thread's turn.
pub(crate) fn lock_patiently<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    let patient = mutex.try_lock().or_else(|| spin_for(|| mutex.try_lock()));
    patient.unwrap_or_else(|| waiting_aside(|| mutex.lock()))
}
