//! Frees replaced buffers promptly. Left alone, crossbeam-epoch would keep them until later
//! operations happened to advance its epoch, and an idle pool performs none.

use std::sync::Arc;

/// A buffer waits for two epochs, behind whatever else is queued.
const FLUSHES: usize = 8;

/// Knows whether anything that one owner deferred is still waiting.
#[derive(Debug, Default)]
pub(crate) struct Garbage(Arc<()>);

impl Garbage {
    /// Follows all that this thread has deferred so far, and tries to free it.
    pub(crate) fn track(&self) {
        // Deferred work runs in order, so the clone outlives what came before it.
        let pending = Arc::clone(&self.0);
        crossbeam_epoch::pin().defer(move || drop(pending));
        self.collect();
    }

    /// Tries again if a pinned thief was in the way. Pins nothing otherwise.
    #[inline]
    pub(crate) fn collect(&self) {
        for _ in (0..FLUSHES).take_while(|_| Arc::strong_count(&self.0) > 1) {
            crossbeam_epoch::pin().flush();
        }
    }
}
