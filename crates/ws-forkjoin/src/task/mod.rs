//! A scoped or detached task: one allocation that holds the closure and then its result.
//!
//! The job token and the handle own it together, and the last of the two frees it. Either may
//! *claim* the closure, so a handle can run its task wherever the token is queued.

mod arena;
mod handle;
mod latch;
mod node;
mod scoped;
mod status;

use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{self, NonNull};

use arena::Arena;
pub use arena::DetachedArenas;
pub(crate) use handle::{Handle, refuse_deadlock, wait_in};
use latch::ScopeLatch;
pub use node::Fulfiller;
pub(crate) use node::{Descent, Node, NodeRef, Shared, new_deferred_task, new_detached_task};
pub use scoped::{Scope, TryScope};
pub(crate) use scoped::{open_scope, open_try_scope};
use status::Status;
pub use status::TaskState;
pub(crate) use status::bit;
use ws_sched::{
    AbortOnUnwind, Cancellation, Context, Flag, Frame, Header, Job, Local, Payload, Receipt,
    Scheduler, Screen, TaskId, Vtable,
};
use ws_sync::atomic::Ordering;
use ws_sync::{Mutex, UnsafeCell};

use crate::Panic;
use crate::cancel::{Cancelled, discard, discard_value, is_cancelled, screen_here};
use crate::deferred::run_successors;
use crate::error::report;
use crate::probe::Probe;
use crate::unwinding::catch;

/// What a task has besides its status: [`Shared`] if it is detached and has a handle, and else nothing.
pub(crate) trait Kind: Sized {
    fn node(head: &Head<Self>) -> Option<&Node>;
}

impl Kind for () {
    #[inline(always)]
    fn node(_: &Head<Self>) -> Option<&Node> {
        None
    }
}

/// What came of calling a task's closure.
pub(crate) enum Step<T> {
    Value(T),
    /// It gave itself up, and ends as cancelled.
    Skipped,
    /// It takes over a prerequisite's panic.
    Failed(Box<Panic>),
    /// It is to be called again. Only a [`Resumable`] says so.
    Pending,
}

/// The part of a task whose type a handle does not know.
pub(crate) trait Body<T>: Send {
    /// A deferred task is given its `own` node.
    ///
    /// # Safety
    /// The caller is the claimer, and every earlier call gave `Pending`.
    unsafe fn call(&self, own: Option<&NodeRef>) -> Step<T>;

    /// # Safety
    /// As for `call`, which it ends.
    unsafe fn discard(&self);
}

pub(crate) struct Closure<F>(UnsafeCell<ManuallyDrop<F>>);

impl<F> Closure<F> {
    #[inline]
    pub(crate) fn new(closure: F) -> Self {
        Self(UnsafeCell::new(ManuallyDrop::new(closure)))
    }

    /// # Safety
    /// It is called once, by the claimer.
    #[inline]
    unsafe fn take(&self) -> F {
        // SAFETY: as the caller says.
        self.0.with_mut(|closure| unsafe { closure.cast::<F>().read() })
    }
}

impl<T, F: FnOnce() -> Step<T> + Send> Body<T> for Closure<F> {
    #[inline]
    unsafe fn call(&self, _: Option<&NodeRef>) -> Step<T> {
        // SAFETY: as the caller says, since this never gives `Pending`.
        match unsafe { self.take() }() {
            Step::Pending => Step::Skipped,
            step => step,
        }
    }

    unsafe fn discard(&self) {
        // SAFETY: as the caller says.
        drop(unsafe { self.take() });
    }
}

/// A closure that is called until it has an outcome.
pub(crate) struct Resumable<F>(pub(crate) Mutex<Option<F>>);

impl<T, F: FnMut(&NodeRef) -> Step<T> + Send> Body<T> for Resumable<F> {
    unsafe fn call(&self, own: Option<&NodeRef>) -> Step<T> {
        let Some((mut closure, own)) = self.0.lock().take().zip(own) else { return Step::Skipped };
        let step = closure(own);
        if matches!(step, Step::Pending) {
            *self.0.lock() = Some(closure);
        }
        step
    }

    unsafe fn discard(&self) {
        // Dropped after the lock.
        let _closure = self.0.lock().take();
    }
}

/// The start of a task, which does not depend on its closure or its value.
#[repr(C)]
pub(crate) struct Head<K> {
    header: Header,
    pub(crate) status: Status,
    pub(crate) shared: K,
}

#[repr(C)]
struct Task<T, B: ?Sized, K> {
    head: Head<K>,
    value: UnsafeCell<MaybeUninit<T>>,
    body: B,
}

impl<T, B: ?Sized, K> Deref for Task<T, B, K> {
    type Target = Head<K>;

    #[inline(always)]
    fn deref(&self) -> &Head<K> {
        &self.head
    }
}

/// A new task, counted by its scope but not yet queued.
///
/// # Safety
/// `scope` has not finished waiting and outlives the handle, and the closure and its value outlive the
/// scope's body. With no scope they are `'static`, and the task is of the [`Shared`] kind.
#[inline]
unsafe fn new_task<'a, T: Send + 'a, K: Kind>(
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
    closure: impl FnOnce() -> T + Send + 'static,
) -> Job {
    // A worker frees most of its own, which suits the allocator.
    let arenas =
        scheduler.extension::<DetachedArenas>().filter(|_| !Local::is_attached_to(scheduler));
    let arena = arenas.and_then(DetachedArenas::try_lock);
    let body = Closure::new(|| Step::Value(closure()));
    let task = Task::allocate(0, probe, None, arena.as_deref(), (), body);
    // SAFETY: the `QUEUED` share keeps the task alive, and it borrows nothing.
    unsafe { Job::new(task.cast()) }
}

impl<T: Send, B: Body<T>, K: Kind> Task<T, B, K> {
    const VTABLE: Vtable =
        Vtable { run: Self::run_job, discard: Self::discard_job, is_spent: Self::is_spent };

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
        // SAFETY: the header starts a task of this type, which the token keeps alive.
        unsafe { header.cast::<Self>().as_ref() }.status.load() & bit::CLAIMED != 0
    }

    unsafe fn run_job(header: NonNull<Header>, scheduler: &Scheduler) -> Option<Receipt> {
        // SAFETY: we have the token. Jobs run under a frame, and the origin outlives the task.
        let run = |task: &Self| unsafe { task.run(scheduler, task.origin(), None) };
        // SAFETY: we have the token.
        unsafe { Self::consume_token(header.cast(), Some(scheduler), true, run) }
    }

    unsafe fn discard_job(header: NonNull<Header>, scheduler: Option<&Scheduler>) {
        // SAFETY: `consume_token` calls it as the claimer.
        let skip = |task: &Self| unsafe { task.skip(scheduler) };
        // SAFETY: we have the token.
        drop(unsafe { Self::consume_token(header.cast(), scheduler, false, skip) });
    }

    /// Calls `finish` if it can claim the task, and gives up the token's share. If it `may_go_on`, it
    /// then runs a dependent that has become ready.
    ///
    /// # Safety
    /// The caller has the token.
    #[inline]
    unsafe fn consume_token(
        this: NonNull<Self>,
        scheduler: Option<&Scheduler>,
        may_go_on: bool,
        finish: impl FnOnce(&Self) -> u32,
    ) -> Option<Receipt> {
        AbortOnUnwind::run(|| {
            // SAFETY: the token keeps it alive, and the borrow ends before the share does.
            let task = unsafe { this.as_ref() };
            let scope = NonNull::new(task.origin().cast_mut()).map(NonNull::cast::<ScopeLatch<'_>>);
            let word = task.status.load();
            if word & !bit::FIXED == bit::QUEUED {
                // With no handle, nobody can claim, cancel or watch it.
                let outcome = finish(task);
                // SAFETY: ours was the only share.
                unsafe { Task::free(this, outcome, scheduler) };
            } else {
                let mut successor = None;
                if task.status.claim() {
                    successor = task.complete(finish(task), scheduler, may_go_on);
                }
                // SAFETY: we have this share.
                unsafe { Task::disown(this, bit::QUEUED, scheduler) };
                if let Some(successor) = successor {
                    run_successors(successor);
                }
            }
            // SAFETY: the scope has counted this token.
            unsafe { ScopeLatch::release(scope?) }
        })
    }
}

impl<T, B: Body<T> + ?Sized, K: Kind> Task<T, B, K> {
    #[inline]
    fn origin(&self) -> *const Frame {
        // Relaxed: never changed.
        self.header.origin.load(Ordering::Relaxed)
    }

    #[inline]
    fn scope(&self) -> Option<&ScopeLatch<'_>> {
        // SAFETY: a task's origin is its scope, which outlives both the token and the handle.
        unsafe { self.origin().cast::<ScopeLatch<'_>>().as_ref() }
    }

    /// For the claimer of a task that is not deferred: publishes the outcome. If it `may_go_on`, it
    /// may be given a dependent that is ready, in place of that being queued.
    #[inline]
    fn complete(
        &self,
        outcome: u32,
        scheduler: Option<&Scheduler>,
        may_go_on: bool,
    ) -> Option<NodeRef> {
        let Some(node) = K::node(self) else {
            self.status.complete(outcome, scheduler);
            return None;
        };
        let word = self.status.end(outcome, 0) | outcome;
        let may_go_on = may_go_on && !Self::needs_disposal(outcome);
        node.announce_end(word, &|next| may_go_on && next.is_in(node.pool()))
    }

    /// Whether to [`abandon`](Self::abandon) this outcome would run users' code.
    #[inline]
    fn needs_disposal(outcome: u32) -> bool {
        outcome & bit::PANIC != 0 || outcome & bit::VALUE != 0 && std::mem::needs_drop::<T>()
    }

    /// Calls the closure unless the task is cancelled. Returns the outcome's bits, of which there are
    /// none if it is to be called again.
    ///
    /// # Safety
    /// The caller is the claimer, and has a frame. `parent` is null or outlives the call.
    #[inline]
    unsafe fn run(
        &self,
        scheduler: &Scheduler,
        parent: *const Frame,
        own_node: Option<&NodeRef>,
    ) -> u32 {
        let word = self.status.load();
        // With its handle gone, nobody can cancel it by itself.
        let flag = (word & (bit::HANDLE | bit::CANCEL) != 0).then_some(&self.status as &dyn Flag);
        let screen = match word & (bit::SHIELDED | bit::SOFTENED) {
            0 => Screen::Open,
            bit::SOFTENED => Screen::Soft,
            _ => Screen::Shield,
        };
        let own;
        let context = match self.scope() {
            Some(scope) if flag.is_none() && screen == Screen::Open => scope.context(),
            Some(scope) => {
                own = Context::within(scope.context(), screen, flag)
                    .deaf_if(screen == Screen::Shield);
                Some(&own)
            }
            None => {
                let token = K::node(self).and_then(|node| node.shared.token.as_ref());
                own = Context::detached(scheduler, screen != Screen::Shield, token, flag)
                    .deaf_if(screen != Screen::Open);
                Some(&own)
            }
        };
        // Where panics abort, an ancestor could not unwind for want of this result.
        let is_cut_short = || {
            cfg!(panic = "unwind")
                && context.is_some_and(|it| it.cancellation() == Cancellation::Binding)
        };
        if is_cut_short() {
            // SAFETY: as the caller says.
            return unsafe { self.skip(Some(scheduler)) };
        }
        // SAFETY: the frame is a local, inside `context` and `parent`.
        let frame = unsafe { Frame::new(parent, Some(TaskId::of(self)), context) };
        let probe = self.status.probe();
        // SAFETY: as the caller says.
        let call = || Probe::run(probe, scheduler, true, || unsafe { self.body.call(own_node) });
        let result = frame.enter(|| catch(call));
        if let Some((scope, probe)) = self.scope().zip(probe) {
            scope.latest.raise(probe.ended.get());
        }
        match result {
            Ok(Step::Value(value)) => {
                // SAFETY: nobody reads the slot before `DONE`.
                self.value.with_mut(|slot| unsafe { slot.write(MaybeUninit::new(value)) });
                // It may have seen the cancellation and returned half a result.
                bit::VALUE | if is_cut_short() { bit::SKIPPED } else { 0 }
            }
            Err(payload) if !payload.is::<Cancelled>() => {
                self.status.store_panic(Panic::new(payload));
                bit::PANIC
            }
            Ok(Step::Failed(panic)) => {
                self.status.store_panic(*panic);
                bit::PANIC
            }
            // SAFETY: as the caller says, and the closure is still there.
            Ok(Step::Pending) if is_cut_short() => unsafe { self.skip(Some(scheduler)) },
            Ok(Step::Pending) => 0,
            Ok(Step::Skipped) | Err(_) => bit::SKIPPED,
        }
    }

    /// Drops the closure. Returns the outcome's bits.
    ///
    /// # Safety
    /// The caller is the claimer.
    #[cold]
    unsafe fn skip(&self, scheduler: Option<&Scheduler>) -> u32 {
        // SAFETY: as the caller says.
        discard(&mut || unsafe { self.body.discard() })
            .unwrap_or_else(|payload| self.pass_on(payload, scheduler));
        bit::SKIPPED
    }

    /// For a panic that no joiner will see.
    #[cold]
    fn pass_on(&self, payload: Payload, scheduler: Option<&Scheduler>) {
        match self.scope() {
            Some(scope) => scope.record_panic(payload),
            None => report(payload, K::node(self).map(Node::pool).or(scheduler)),
        }
    }

    /// # Safety
    /// The outcome has `VALUE`, and this is its one taking.
    #[inline]
    unsafe fn take_value(&self) -> T {
        // SAFETY: as the caller says.
        self.value.with_mut(|slot| unsafe { slot.cast::<T>().read() })
    }

    /// Disposes of an outcome that nobody wants.
    ///
    /// # Safety
    /// These are the task's final bits, and the outcome has not been taken.
    #[inline]
    unsafe fn abandon(&self, word: u32, scheduler: Option<&Scheduler>) {
        if word & bit::VALUE != 0 && std::mem::needs_drop::<T>() {
            // SAFETY: as the caller says.
            let value = unsafe { self.take_value() };
            // Its last owner may be cancelled or unwinding, even if the task was not.
            let is_exposed = word & (bit::SKIPPED | bit::CANCEL) != 0
                || is_cancelled()
                || screen_here().is_some();
            let outcome = if is_exposed { discard_value(value) } else { catch(|| drop(value)) };
            outcome.unwrap_or_else(|payload| self.pass_on(payload, scheduler));
        }
        if word & bit::PANIC != 0
            && let Some(panic) = self.status.take_panic()
        {
            self.pass_on(panic.into_payload(), scheduler);
        }
        if word & (bit::SKIPPED | bit::CANCEL) == bit::SKIPPED
            && let Some(scope) = self.scope()
        {
            scope.record_skip();
        }
    }

    /// # Safety
    /// The caller has this owner's share, and no borrow of the task.
    #[inline]
    unsafe fn disown(this: NonNull<Self>, owner: u32, scheduler: Option<&Scheduler>) {
        // SAFETY: the share keeps it alive.
        let status = unsafe { &raw const (*this.as_ptr()).head.status };
        // SAFETY: as the caller says.
        let word = unsafe { Status::disown(status, owner) };
        if word & (bit::HANDLE | bit::QUEUED) == owner {
            // SAFETY: that was the last share. A claimer that has one completes before it lets go, and
            // one that has only a node leaves no outcome in the word until it does.
            unsafe { Self::free(this, word, scheduler) };
        }
    }

    /// # Safety
    /// The caller is the last owner, and these are the outcome's bits. The closure is gone, unless there
    /// is no outcome yet and a [`NodeRef`] has claimed it.
    #[inline]
    unsafe fn free(this: NonNull<Self>, word: u32, scheduler: Option<&Scheduler>) {
        // SAFETY: the last share keeps it alive.
        let task = unsafe { this.as_ref() };
        if word & bit::TAKEN == 0 {
            // SAFETY: as the caller says.
            unsafe { task.abandon(word, scheduler) };
        }
        if K::node(task).is_some() {
            // SAFETY: the two shares had one reference between them, and our borrow has ended.
            return drop(unsafe { NodeRef::from_raw(this.cast()) });
        }
        let (home, scope) = (task.status.home, task.origin().cast::<ScopeLatch<'_>>());
        // SAFETY: it was placed there, and our borrow has ended.
        let free = || unsafe { home.free(this) };
        // Its side table can hold users' wakers and spans.
        catch_unwind(AssertUnwindSafe(free)).unwrap_or_else(|payload| {
            // SAFETY: a task's scope outlives both the token and the handle.
            report(payload, unsafe { scope.as_ref() }.map(|scope| scope.scheduler).or(scheduler));
        });
    }
}
