//! What `par_bridge` and pipelines share: threads that take turns to read batches from one source.

use ws_sync::back_off;

/// How often a thread tries for a lock before it does something else: for about 50 µs.
const PATIENCE: u32 = if cfg!(loom) { 1 } else { 28 };
/// What reading a batch and using it should take.
pub(crate) const BATCH_NANOS: u64 = 32_000;
/// Items of which so many fit in that time cost less than sharing them would.
pub(crate) const LONGEST_BATCH: usize = 256;

/// Tries for a lock for a short while, with a pause before each try.
pub(crate) fn spin_for<G>(try_lock: impl Fn() -> Option<G>) -> Option<G> {
    (0..PATIENCE).find_map(|attempt| (back_off(attempt), try_lock()).1)
}

/// The length for the batch after one of `len`, of which `used` items took `nanos`.
#[inline]
pub(crate) fn next_batch(len: usize, used: usize, nanos: u64) -> usize {
    let fitting = (used as u64).saturating_mul(BATCH_NANOS) / nanos.max(1);
    fitting.clamp(1, LONGEST_BATCH.min(4 * len) as u64) as usize
}

/// A source that is not read again once it has ended or panicked.
pub(crate) struct Fused<S> {
    source: S,
    has_ended: bool,
}

impl<S> Fused<S> {
    pub(crate) fn new(source: S) -> Self {
        Fused { source, has_ended: false }
    }

    #[inline]
    pub(crate) fn has_ended(&self) -> bool {
        self.has_ended
    }

    #[inline]
    pub(crate) fn read<T>(&mut self, read: impl FnOnce(&mut S) -> Option<T>) -> Option<T> {
        // Set first, in case of a panic.
        if std::mem::replace(&mut self.has_ended, true) {
            return None;
        }
        read(&mut self.source).inspect(|_| self.has_ended = false)
    }
}
