//! A job that lives on the stack of the thread that waits for it.

mod elsewhere;
mod join;

use std::mem::{ManuallyDrop, MaybeUninit, offset_of};
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::thread;

pub(crate) use elsewhere::on_worker;
pub(crate) use join::{join_dealt_or, join_fast_or, join_on_any_deque};
use ws_sched::{Awaited, Frame, Header, Job, PanicHandler, Receipt, TaskId, Vtable, run_then_wait};
use ws_sync::atomic::Ordering;
use ws_sync::{Parker, UnsafeCell};

use crate::context::Context;
use crate::error::catch;

/// The header's origin word doubles as the latch, which spares each join a store. These are its
/// values once the token has been consumed.
const FINISHED: *mut Frame = ptr::null_mut();
const RETURNED: *mut Frame = ptr::without_provenance_mut(1);

/// The closure is told whether it runs as a job, rather than being called by its owner.
#[repr(C)]
struct StackJob<F, R> {
    header: Header,
    closure: UnsafeCell<ManuallyDrop<F>>,
    result: UnsafeCell<MaybeUninit<thread::Result<R>>>,
}

impl<F: FnOnce(bool) -> R + Send, R: Send> StackJob<F, R> {
    const VTABLE: Vtable = Vtable {
        run: Self::run,
        discard: give_back,
        is_spent: |_| false,
        request: |_| ptr::null(),
    };

    #[inline(always)]
    fn new(closure: F) -> Self {
        Self {
            header: Self::header(),
            closure: UnsafeCell::new(ManuallyDrop::new(closure)),
            result: UnsafeCell::new(MaybeUninit::uninit()),
        }
    }

    #[inline(always)]
    fn header() -> Header {
        Header::new(&Self::VTABLE, Frame::current())
    }

    #[inline(always)]
    fn id(&self) -> TaskId {
        TaskId::of(self)
    }

    /// # Safety
    /// It is called once, under the frame that was current for `new`, and there is one. The job
    /// stays in place until the token is forgotten or [`wait`](Self::wait) has returned.
    #[inline(always)]
    unsafe fn token(&self) -> Job {
        // SAFETY: the caller keeps the job and the frame alive, and `F` and `R` are `Send`.
        unsafe { Job::new(NonNull::from(self).cast()) }
    }

    /// # Safety
    /// Nobody else has a token for the job, and the closure is taken once.
    #[inline(always)]
    unsafe fn take_closure(&self) -> F {
        // SAFETY: as the caller says.
        self.closure.with(|closure| unsafe { closure.cast::<F>().read() })
    }

    #[inline]
    fn latch(&self) -> impl Awaited {
        Latch(&self.header)
    }

    /// Waits for the token to be consumed. `None` means that the closure is back, uncalled.
    ///
    /// # Safety
    /// It is called once, on the thread that made the token, which has not been forgotten.
    unsafe fn wait(&self) -> Option<thread::Result<R>> {
        let latch = Latch(&self.header);
        if !latch.is_done() {
            run_then_wait(|| (), &latch);
        }
        // SAFETY: `run` wrote the result before it set the latch.
        let read =
            |result: *const MaybeUninit<_>| unsafe { result.cast::<thread::Result<R>>().read() };
        (latch.state() == FINISHED).then(|| self.result.with(read))
    }

    unsafe fn run(header: NonNull<Header>) -> Option<Receipt> {
        {
            // SAFETY: the header starts a job of this type, which lives until the latch is set.
            let job = unsafe { header.cast::<Self>().as_ref() };
            // SAFETY: we have the token, and use the frame only before the latch is set.
            let origin = unsafe { origin(header) };
            // SAFETY: jobs run under a frame, and the origin and its context outlive the job.
            let frame = unsafe { Context::new_frame(origin, Some(job.id()), Context::of(origin)) };
            // SAFETY: we have the token.
            let closure = unsafe { job.take_closure() };
            let result = frame.enter(|| catch(|| closure(true)));
            // SAFETY: the owner does not look before the latch is set.
            job.result.with_mut(|slot| unsafe { slot.write(MaybeUninit::new(result)) });
        }
        // SAFETY: we have the token, and no borrow of the job is left.
        unsafe { release(header, FINISHED) };
        None
    }
}

/// A job that has only its closure so far, which lets a caller write that in its final place.
///
/// A callee would copy it with wide loads, which stall on the narrower stores just before them.
struct Draft<F, R>(MaybeUninit<StackJob<F, R>>);

impl<F: FnOnce(bool) -> R + Send, R: Send> Draft<F, R> {
    #[inline(always)]
    fn new(closure: F) -> Self {
        let mut draft = Self(MaybeUninit::uninit());
        let closure = UnsafeCell::new(ManuallyDrop::new(closure));
        // SAFETY: this is that field's offset and type.
        unsafe { draft.write(offset_of!(StackJob<F, R>, closure), closure) };
        draft
    }

    /// Does the rest of [`StackJob::new`].
    #[inline(always)]
    fn complete(&mut self) -> &StackJob<F, R> {
        let result = UnsafeCell::new(MaybeUninit::<thread::Result<R>>::uninit());
        // SAFETY: this is that field's offset and type.
        unsafe { self.write(offset_of!(StackJob<F, R>, header), StackJob::<F, R>::header()) };
        // SAFETY: this is that field's offset and type.
        unsafe { self.write(offset_of!(StackJob<F, R>, result), result) };
        // SAFETY: all three fields have been written.
        unsafe { self.0.assume_init_ref() }
    }

    /// # Safety
    /// The job has a field of type `T` at `offset`.
    #[inline(always)]
    unsafe fn write<T>(&mut self, offset: usize, value: T) {
        let field = self.0.as_mut_ptr().wrapping_byte_add(offset).cast::<T>();
        // SAFETY: as the caller says.
        unsafe { field.write(value) };
    }
}

unsafe fn give_back(header: NonNull<Header>, _: Option<&PanicHandler>) {
    // SAFETY: we have the token.
    unsafe { release(header, RETURNED) };
}

/// # Safety
/// The caller has the token, and uses the frame only until it sets the latch.
unsafe fn origin<'a>(header: NonNull<Header>) -> &'a Frame {
    // SAFETY: the job lives as long as the token. Relaxed: unchanged since the push.
    let origin = unsafe { header.as_ref() }.origin.load(Ordering::Relaxed);
    // SAFETY: `token` requires a frame that lives as long.
    unsafe { &*origin }
}

/// # Safety
/// The caller has the token, which this consumes.
unsafe fn release(header: NonNull<Header>, state: *mut Frame) {
    // The job, its frame and its thread may all be gone right after the store.
    // SAFETY: as the caller says.
    let parker = Arc::clone(unsafe { origin(header) }.parker());
    // SAFETY: the job lives until this store.
    let latch = unsafe { &(*header.as_ptr()).origin };
    // Release: pairs with `Latch::state`, and shows the result.
    latch.store(state, Ordering::Release);
    parker.unpark();
}

struct Latch<'a>(&'a Header);

impl Latch<'_> {
    fn state(&self) -> *mut Frame {
        // Acquire: pairs with the store in `release`.
        self.0.origin.load(Ordering::Acquire)
    }
}

impl Awaited for Latch<'_> {
    fn id(&self) -> TaskId {
        TaskId::of(self.0)
    }

    fn is_done(&self) -> bool {
        [FINISHED, RETURNED].contains(&self.state())
    }

    /// `release` always unparks the origin's thread.
    fn prepare_to_park(&self, _: &Arc<Parker>) {}
}
