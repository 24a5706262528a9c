//! A deque other than `Split`, behind its trait. It may panic, or call back into the pool.
//!
//! The trait has no way to peek, so a thief steals first and looks afterwards. A job that it may
//! not have goes *in front*, where it is still the oldest and anyone can look at it.

use std::cell::RefCell;

use ws_deque::{Attempt, Deque, Owner, Steal, Stealer};
use ws_sync::Mutex;
use ws_sync::atomic::{AtomicBool, Ordering};

use crate::job::{Job, Wanted};
use crate::util::PanicHandler;

/// After this many in a row, a deque is taken to have lost its jobs.
const MOST_FAILURES: u32 = if cfg!(loom) { 1 } else { 64 };

pub(super) fn create(deque: &impl Deque, panics: &PanicHandler) -> (ForeignOwner, ForeignStealer) {
    let (owner, stealer) = deque.create();
    let stealer = ForeignStealer {
        stealer: Box::new(stealer),
        front: Mutex::new(None),
        has_front: AtomicBool::new(false),
        panics: panics.clone(),
    };
    (ForeignOwner { owner: RefCell::new(Box::new(owner)), panics: panics.clone() }, stealer)
}

pub(super) struct ForeignOwner {
    owner: RefCell<Box<dyn Owner<Job>>>,
    panics: PanicHandler,
}

impl ForeignOwner {
    /// Hands the job back if the deque itself is the caller.
    pub(super) fn push(&self, job: Job) -> Result<(), Job> {
        let Ok(mut owner) = self.owner.try_borrow_mut() else { return Err(job) };
        self.panics.contain(move || owner.push(job));
        Ok(())
    }

    pub(super) fn pop(&self) -> Option<Job> {
        self.try_pop()?
    }

    /// `None` if the deque panicked.
    fn try_pop(&self) -> Option<Option<Job>> {
        self.panics.contain(|| self.owner.try_borrow_mut().ok()?.pop())
    }

    /// Takes every job that either end will give, oldest first.
    pub(super) fn empty(&self, stealer: &ForeignStealer) -> Vec<Job> {
        let (mut jobs, mut failures) = (Vec::new(), 0);
        while failures < MOST_FAILURES {
            let popped = self.try_pop();
            let has_panicked = popped.is_none();
            match popped.flatten().or_else(|| stealer.steal().ok()) {
                Some(job) => (_, failures) = (jobs.push(job), 0),
                None if has_panicked || stealer.len() > usize::from(stealer.has_front()) => {
                    failures += 1
                }
                None => break,
            }
        }
        jobs.extend(stealer.reclaim_front(Wanted::Anything));
        jobs.reverse();
        jobs
    }
}

pub(super) struct ForeignStealer {
    stealer: Box<dyn Stealer<Job>>,
    /// Held from before a choosy steal until the job has been placed, so an owner whose pop fails
    /// either finds the job here or knows that a thief has kept it.
    front: Mutex<Option<Job>>,
    /// Relaxed: written under the lock, and ordered for idle threads by `notify_push`.
    has_front: AtomicBool,
    panics: PanicHandler,
}

impl ForeignStealer {
    fn has_front(&self) -> bool {
        self.has_front.load(Ordering::Relaxed)
    }

    pub(super) fn len(&self) -> usize {
        let queued = self.panics.contain(|| self.stealer.len()).unwrap_or(0);
        queued.saturating_add(usize::from(self.has_front()))
    }

    /// Unlike the length, it does not miss a job that is on its way to the front.
    pub(super) fn has_one_job_at_most(&self) -> bool {
        // A thief that has taken an older job since then either has the lock, or has let go of it.
        self.len() <= 1 && self.front.try_lock().is_some_and(|front| front.is_none())
    }

    fn steal(&self) -> Result<Job, Attempt> {
        match self.panics.contain(|| self.stealer.steal()) {
            Some(Steal::Taken(job)) => Ok(job),
            Some(Steal::Retry) => Err(Attempt::Contended),
            Some(Steal::Empty) | None => Err(Attempt::Empty),
        }
    }

    /// Adds the oldest job to the empty `batch` if it is wanted, and more of its family until there
    /// are as many as `most` says of those that are queued.
    pub(super) fn take(
        &self,
        wanted: Wanted,
        most: impl FnOnce(usize) -> usize,
        batch: &mut Vec<Job>,
    ) -> Attempt {
        let len = self.len();
        if len == 0 {
            return Attempt::Empty;
        }
        let most = most(len);
        let ended = if wanted == Wanted::Anything && most == 1 && !self.has_front() {
            self.steal().map(|job| batch.push(job))
        } else {
            self.take_through_front(wanted, most, batch)
        };
        match ended {
            Err(outcome) if batch.is_empty() => outcome,
            _ => Attempt::Taken(len - batch.len()),
        }
    }

    fn take_through_front(
        &self,
        wanted: Wanted,
        most: usize,
        batch: &mut Vec<Job>,
    ) -> Result<(), Attempt> {
        let mut front = self.front.try_lock().ok_or(Attempt::Contended)?;
        while batch.len() < most {
            let job = front.take().map_or_else(|| self.steal(), Ok)?;
            let fits = match batch.first() {
                Some(first) => first.family() == job.family() && wanted.admits_family_of(first),
                None => wanted.admits(&job),
            };
            self.has_front.store(!fits, Ordering::Relaxed);
            if !fits {
                *front = Some(job);
                return Err(Attempt::Declined);
            }
            batch.push(job);
        }
        Ok(())
    }

    /// For the owner, after a failed pop.
    pub(super) fn reclaim_front(&self, wanted: Wanted) -> Option<Job> {
        let mut front = self.front.lock();
        let job = front.take_if(|job| wanted.admits(job))?;
        self.has_front.store(false, Ordering::Relaxed);
        Some(job)
    }
}
