//! A task that is ready from the start, and its one job.

use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};

use ws_sched::{
    AbortOnUnwind, Frame, Header, Job, Local, PanicHandler, Receipt, RequestRef, Scheduler, Vtable,
};
use ws_sync::UnsafeCell;

use super::arena::{self, Arena};
use super::{
    Body, Closure, DetachedArenas, Dropper, Handle, Head, Kind, Queued, ScopeLatch, Status, Step,
    Task, bit,
};
use crate::probe::Probe;
use crate::task::graph::{in_job, run_successors};

/// A new task, counted by its scope but not yet queued.
///
/// # Safety
/// `scope` has not finished waiting and outlives the handle, and the closure and its value outlive the
/// scope's body. With no scope they are `'static`, and the task is of the [`Shared`](super::Shared) kind.
#[inline]
pub(super) unsafe fn new_task<'a, T: Send + 'a, K: Kind>(
    fixed_bits: u32,
    probe: Option<Box<Probe>>,
    scope: Option<&ScopeLatch<'_>>,
    shared: K,
    body: impl Body<T> + 'a,
) -> (Job, Handle<'a, T, K>) {
    let arena = scope.and_then(ScopeLatch::acquire);
    let task = Task::allocate(bit::HANDLE | fixed_bits, probe, scope, arena, shared, body);
    // SAFETY: the `QUEUED` share keeps the task alive, and the scope's count keeps its frame alive.
    let job = unsafe { Job::new(task.cast()) };
    // SAFETY: this is the `HANDLE` share.
    (job, unsafe { Handle::new(task) })
}

/// A new detached task that has no handle.
#[inline]
pub(crate) fn new_unowned_task<T: Send + 'static>(
    scheduler: &Scheduler,
    probe: Option<Box<Probe>>,
    queued: Option<Box<dyn Queued>>,
    closure: impl FnOnce() -> T + Send + 'static,
) -> Job {
    // A worker frees most of its own, which suits the allocator.
    let arenas = (!cfg!(loom) && !Local::is_attached_to(scheduler)).then(|| scheduler.service());
    let arena = arenas.and_then(DetachedArenas::try_lock);
    let body = Closure::new(|| Step::Value(closure()));
    let task = Task::allocate(0, probe, None, arena.as_deref(), (), body);
    // SAFETY: the `QUEUED` share keeps the task alive.
    unsafe { task.as_ref() }.status.hold_while_queued(queued);
    // SAFETY: the `QUEUED` share keeps the task alive, and it borrows nothing.
    unsafe { Job::new(task.cast()) }
}

/// A job of the runtime's own, which `shutdown_now` does not drop and no instrument sees.
pub(crate) fn new_errand_job(closure: Box<dyn FnOnce() + Send>) -> Job {
    let body = Closure::new(|| {
        closure();
        Step::Value(())
    });
    // SAFETY: the `QUEUED` share keeps the task alive, and it borrows nothing.
    unsafe { Job::new(Task::allocate(bit::FORKED, None, None, None, (), body).cast()) }
}

impl<T: Send, B: Body<T>, K: Kind> Task<T, B, K> {
    const VTABLE: Vtable = Vtable {
        run: Self::run_job,
        discard: Self::discard_job,
        is_spent: Self::is_spent,
        request: Self::job_request,
    };

    #[inline]
    fn allocate(
        bits: u32,
        probe: Option<Box<Probe>>,
        scope: Option<&ScopeLatch<'_>>,
        arena: Option<&Arena>,
        shared: K,
        body: B,
    ) -> NonNull<Self> {
        // A scope starts with its frame.
        let origin = scope.map_or(ptr::null(), ptr::from_ref).cast::<Frame>();
        arena::place(arena, |home| Self {
            head: Head {
                header: Header::new(&Self::VTABLE, origin),
                status: Status::new(bit::QUEUED | bits, probe).at(home),
                shared,
            },
            value: UnsafeCell::new(MaybeUninit::uninit()),
            body,
        })
    }

    unsafe fn is_spent(header: NonNull<Header>) -> bool {
        // SAFETY: the header starts a task of this type, which the job keeps alive.
        let task = unsafe { header.cast::<Self>().as_ref() };
        task.status.load() & (bit::CLAIMED | task.left_to_canceller()) != 0
    }

    /// The bit that keeps the job from claiming the task, or 0.
    ///
    /// Whoever withdraws a task that has a node has its closure dropped, through a reference of its own.
    /// The job must not do that, since it may be discarded on that very thread.
    #[inline(always)]
    fn left_to_canceller(&self) -> u32 {
        if K::node(self).is_some() { bit::WITHDRAWN } else { 0 }
    }

    unsafe fn job_request(header: NonNull<Header>) -> *const RequestRef {
        // SAFETY: the header starts a task of this type, which the job keeps alive.
        let task = unsafe { header.cast::<Self>().as_ref() };
        task.request().map_or(ptr::null(), ptr::from_ref)
    }

    unsafe fn run_job(header: NonNull<Header>) -> Option<Receipt> {
        // SAFETY: the caller has the job.
        in_job(|local| unsafe { Self::run_in(header, local.scheduler()) })
    }

    /// # Safety
    /// The caller has the job, and this is its current pool.
    #[inline]
    unsafe fn run_in(header: NonNull<Header>, scheduler: &Scheduler) -> Option<Receipt> {
        // SAFETY: we have the job. Jobs run under a frame, and the origin outlives the task.
        let run = |task: &Self| unsafe { task.run(scheduler, task.origin(), None) };
        // SAFETY: we have the job.
        unsafe { Self::consume_job(header.cast(), Some(scheduler.panics()), true, run) }
    }

    unsafe fn discard_job(header: NonNull<Header>, panics: Option<&PanicHandler>) {
        // SAFETY: `consume_job` calls it as the claimer.
        let skip = |task: &Self| unsafe { task.skip(panics) };
        // SAFETY: we have the job.
        drop(unsafe { Self::consume_job(header.cast(), panics, false, skip) });
    }

    /// Calls `finish` if it can claim the task, and gives up the job's share. If it `may_go_on`, it
    /// then runs a dependent that has become ready.
    ///
    /// # Safety
    /// The caller has the job.
    #[inline]
    unsafe fn consume_job(
        this: NonNull<Self>,
        panics: Option<&PanicHandler>,
        may_go_on: bool,
        finish: impl FnOnce(&Self) -> u32,
    ) -> Option<Receipt> {
        AbortOnUnwind::run(|| {
            // SAFETY: the job keeps it alive, and the borrow ends before the share does.
            let task = unsafe { this.as_ref() };
            let scope = NonNull::new(task.origin().cast_mut()).map(NonNull::cast::<ScopeLatch<'_>>);
            let word = task.status.load();
            if word & !bit::FIXED == bit::QUEUED {
                // With no handle, nobody can claim, cancel or watch it.
                let outcome = finish(task);
                // SAFETY: ours was the only share.
                unsafe { Task::free(this, outcome, panics) };
            } else {
                let (mut successor, mut dropper) = (None, Dropper::Caller);
                if task.status.claim_unless(task.left_to_canceller()) {
                    successor = task.complete(finish(task), panics, may_go_on);
                } else if !may_go_on {
                    // Spent jobs are discarded in passing, by joiners and cancellers of other tasks.
                    dropper = Dropper::Pool;
                }
                // SAFETY: we have this share.
                unsafe { Task::disown(this, bit::QUEUED, dropper, panics) };
                if let Some(successor) = successor {
                    run_successors(successor);
                }
            }
            // SAFETY: the scope has counted this job.
            unsafe { ScopeLatch::release(scope?) }
        })
    }
}
