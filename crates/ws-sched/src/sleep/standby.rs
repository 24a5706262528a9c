//! Where a worker that has just run a share of a loop waits for the same share of the next.
//!
//! To the rest of the pool such a worker is awake and has a turn, as if it were still in its task. So nothing
//! here takes part in the sleep protocol. See `docs/protocols/sleep.md#standing-by`.

use std::ptr::{self, NonNull};

use crossbeam_utils::CachePadded;
use ws_sync::atomic::{AtomicPtr, Ordering};

use crate::job::{Header, Job, TaskId};

/// No worker has the slot.
const CLOSED: *mut Header = ptr::null_mut();
/// Its worker will take a job from it, or close it.
const OPEN: *mut Header = ptr::without_provenance_mut(1);
/// Its worker has let a job lie, so it gets no other until it has looked again.
const MISSED: *mut Header = ptr::without_provenance_mut(2);

/// One of the states above, or a job that has been dealt. Whoever takes a job out of the word owns it.
#[derive(Default)]
pub(crate) struct Slot(CachePadded<AtomicPtr<Header>>);

impl Slot {
    /// Relaxed: a state carries no data.
    #[inline]
    fn change(&self, from: *mut Header, to: *mut Header) -> bool {
        self.0.compare_exchange(from, to, Ordering::Relaxed, Ordering::Relaxed).is_ok()
    }

    /// If this returns true, the caller must [`take`](Self::take) a job or [`close`](Self::close) the slot
    /// before it runs anything else.
    #[inline]
    pub(crate) fn open(&self) -> bool {
        self.change(CLOSED, OPEN)
    }

    /// Hands the job back unless a worker stands by.
    #[inline]
    pub(crate) fn deal(&self, job: Job) -> Result<(), Job> {
        // Busy pools only read the word, which lets it stay in every cache.
        if self.0.load(Ordering::Relaxed) != OPEN {
            return Err(job);
        }
        // Release: pairs with the exchange in `take` and the swap in `close`, and shows the job.
        if self
            .0
            .compare_exchange(OPEN, job.header_ptr(), Ordering::Release, Ordering::Relaxed)
            .is_err()
        {
            return Err(job);
        }
        std::mem::forget(job);
        Ok(())
    }

    /// Forgets the job that the caller has dealt and returns true, unless the worker has taken it.
    #[inline]
    pub(crate) fn recall(&self, id: TaskId) -> bool {
        let word = self.0.load(Ordering::Relaxed);
        TaskId::of(word) == id && self.change(word, MISSED)
    }

    /// Closes the slot if there is a job in it.
    #[inline]
    pub(crate) fn take(&self) -> Option<Job> {
        match self.0.load(Ordering::Relaxed) {
            OPEN => None,
            MISSED => {
                self.change(MISSED, OPEN);
                None
            }
            job => {
                // The caller's frames follow the job, and a share reads from most of them.
                ws_sync::prefetch_frames(job.addr(), false);
                // Acquire: pairs with `deal`.
                let taken =
                    self.0.compare_exchange(job, CLOSED, Ordering::Acquire, Ordering::Relaxed);
                taken.ok().and_then(owned)
            }
        }
    }

    /// Returns the job that has come meanwhile, if any.
    pub(crate) fn close(&self) -> Option<Job> {
        // Acquire: pairs with `deal`.
        owned(self.0.swap(CLOSED, Ordering::Acquire))
    }
}

/// For a word that the caller has just taken out of a slot.
#[inline]
fn owned(word: *mut Header) -> Option<Job> {
    let header = NonNull::new(word).filter(|_| word.addr() > MISSED.addr())?;
    // SAFETY: `deal` gave up the one `Job` for this header, and only one thread takes the word out.
    Some(unsafe { Job::new(header) })
}
