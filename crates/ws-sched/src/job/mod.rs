//! What is run, and who waits for it. A job is one word: the right to run something once.

mod ancestry;
mod frame;
mod here;
mod request;

use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use ws_sync::atomic::{AtomicPtr, Ordering};

pub(crate) use ancestry::{Ancestry, SharedAncestry};
pub use frame::{Frame, TaskId};
pub(crate) use here::with_here;
pub use request::{Priority, Request, RequestRef, address_of};

use crate::util::PanicHandler;

/// What a kind of job does. None of the functions may unwind.
#[derive(Debug)]
pub struct Vtable {
    /// Runs it, on a thread whose current pool is the job's.
    pub run: unsafe fn(NonNull<Header>) -> Option<Receipt>,
    /// Gives it up, on any thread. A pool passes its handler, and a deque that drops the job has none.
    pub discard: unsafe fn(NonNull<Header>, Option<&PanicHandler>),
    /// Whether someone has taken the work by another route, leaving nothing to run.
    pub is_spent: unsafe fn(NonNull<Header>) -> bool,
    /// The request of a job that has no origin. It is null, or lives as long as the `Job`.
    pub request: unsafe fn(NonNull<Header>) -> *const RequestRef,
}

/// The start of every job's memory.
#[derive(Debug)]
pub struct Header {
    vtable: &'static Vtable,
    /// The frame that waits for the job, or null for a detached one. Once the [`Job`] has been
    /// consumed, its maker may use the word as it likes.
    pub origin: AtomicPtr<Frame>,
}

impl Header {
    /// A header for a job that `origin` waits for.
    #[inline(always)]
    pub fn new(vtable: &'static Vtable, origin: *const Frame) -> Self {
        Self { vtable, origin: AtomicPtr::new(origin.cast_mut()) }
    }
}

/// What deques carry. Dropping it discards the job, so no deque can run a job
/// twice, or lose one unnoticed other than by leaking it.
#[derive(Debug)]
pub struct Job(NonNull<Header>);

// SAFETY: `new` requires it.
unsafe impl Send for Job {}

impl Job {
    /// # Safety
    /// Until the `Job` is consumed, the header and its origin frame stay alive, no other `Job`
    /// for them exists unless there is no origin, and the vtable's functions may be called from any thread.
    #[inline(always)]
    pub unsafe fn new(header: NonNull<Header>) -> Self {
        Self(header)
    }

    /// The id under which the job runs.
    #[inline]
    pub fn id(&self) -> TaskId {
        TaskId::of(self.0.as_ptr())
    }

    #[inline]
    pub(crate) fn header_ptr(&self) -> *mut Header {
        self.0.as_ptr()
    }

    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: it lives as long as the `Job`.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub(crate) fn origin(&self) -> Option<&Frame> {
        // Relaxed: unchanged since the push that handed us the `Job`.
        let origin = self.header().origin.load(Ordering::Relaxed);
        // SAFETY: it lives as long as the `Job`.
        unsafe { origin.as_ref() }
    }

    /// Equal for jobs that the same frame waits for, and zero for detached ones.
    #[inline]
    pub(crate) fn family(&self) -> usize {
        self.origin().map_or(0, |frame| std::ptr::from_ref(frame).addr())
    }

    /// It may be another pool's.
    #[inline]
    pub(crate) fn request(&self) -> Option<&RequestRef> {
        if let Some(origin) = self.origin() {
            return origin.request();
        }
        // SAFETY: the `Job` has not been consumed.
        let request = unsafe { (self.header().vtable.request)(self.0) };
        // SAFETY: it is null, or lives as long as the `Job`.
        unsafe { request.as_ref() }
    }

    pub(crate) fn is_spent(&self) -> bool {
        // SAFETY: the `Job` has not been consumed.
        unsafe { (self.header().vtable.is_spent)(self.0) }
    }

    #[inline]
    pub(crate) fn run(self) -> Option<Receipt> {
        let job = ManuallyDrop::new(self);
        // SAFETY: this consumes the `Job`.
        unsafe { (job.header().vtable.run)(job.0) }
    }

    /// Gives it up on behalf of the pool that has this handler.
    pub fn discard(self, panics: &PanicHandler) {
        let job = ManuallyDrop::new(self);
        // SAFETY: this consumes the `Job`.
        unsafe { (job.header().vtable.discard)(job.0, Some(panics)) }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        // SAFETY: this consumes the `Job`.
        unsafe { (self.header().vtable.discard)(self.0, None) }
    }
}

/// The news that jobs of one family have ended. Dropping it tells their origin.
///
/// A worker keeps it while it runs more of that family, whose origin has to wait for those anyway.
/// So a flood of forks does not have every thread write one counter for every task.
#[derive(Debug)]
pub struct Receipt {
    origin: NonNull<Frame>,
    jobs: usize,
    deliver: unsafe fn(NonNull<Frame>, usize),
}

impl Receipt {
    /// A receipt for one job.
    ///
    /// # Safety
    /// This thread may call `deliver` once with the origin and the sum of any of its receipts. It
    /// does not unwind, and all receipts for this origin have the same one.
    #[inline]
    pub unsafe fn new(origin: NonNull<Frame>, deliver: unsafe fn(NonNull<Frame>, usize)) -> Self {
        Self { origin, jobs: 1, deliver }
    }

    #[inline]
    pub(crate) fn is_for_family_of(&self, job: &Job) -> bool {
        self.origin.addr().get() == job.family()
    }

    /// Adds an earlier receipt to this one if they are for one origin, and else delivers it.
    #[inline]
    pub(crate) fn absorb(&mut self, earlier: Self) {
        if earlier.origin == self.origin {
            self.jobs += ManuallyDrop::new(earlier).jobs;
        }
    }
}

impl Drop for Receipt {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `new` allows it, and each job is in one receipt.
        unsafe { (self.deliver)(self.origin, self.jobs) }
    }
}

/// Which jobs a thread may run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    /// Any job.
    Anything,
    /// This task, and the jobs that it cannot finish without. Their origins are at least this deep.
    PartOf {
        /// The awaited task.
        task: TaskId,
        /// No shallower frame needs looking at.
        depth: usize,
    },
}

impl Wanted {
    #[inline]
    pub(crate) fn admits(self, job: &Job) -> bool {
        self.admits_family_of(job) || self.task() == Some(job.id()) && job.origin().is_some()
    }

    #[inline]
    pub(crate) fn admits_family_of(self, job: &Job) -> bool {
        match self {
            Self::Anything => true,
            Self::PartOf { task, depth } => {
                job.origin().is_some_and(|origin| origin.is_within_from(task, depth))
            }
        }
    }

    /// What the ancestry of a wanted job's origin includes.
    #[inline]
    pub(crate) fn ancestry(self) -> Ancestry {
        self.task().map_or_else(Ancestry::default, |task| Ancestry::of(task.0))
    }

    #[inline]
    pub(crate) fn task(self) -> Option<TaskId> {
        if let Self::PartOf { task, .. } = self { Some(task) } else { None }
    }
}
