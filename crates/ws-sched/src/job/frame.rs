//! Frames record who waits for whom, so that a waiter can tell its descendants from other work.

use std::ptr::{self, NonNull};
use std::sync::Arc;

use ws_sync::Parker;

use super::{Ancestry, RequestRef, with_here};

/// Names a job or a scope by its address, for as long as it is alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaskId(pub(crate) usize);

impl TaskId {
    /// The id of whatever is at `address`.
    #[inline]
    pub fn of<T: ?Sized>(address: *const T) -> Self {
        Self(address.addr())
    }
}

/// An immutable record on the stack of a thread that runs a job or a scope. An unstolen join
/// makes none.
#[derive(Debug)]
pub struct Frame {
    /// Cannot end before this frame does. It may be on another thread.
    parent: *const Frame,
    /// A frame without one goes by its own address.
    task: Option<TaskId>,
    /// The same for all of a thread's frames.
    parker: NonNull<Arc<Parker>>,
    /// The frame below it on this thread's stack.
    beneath: *const Frame,
    /// Whether a detached job was started on top of other work, here or beneath.
    covers_strangers: bool,
    /// What the layer above passes on to the frame's jobs. The scheduler does not look at it.
    context: *const (),
    request: *const RequestRef,
    /// One more than its parent's, from 1.
    depth: usize,
    ancestors: Ancestry,
}

impl Frame {
    /// The calling thread's innermost frame. It is null only outside every pool.
    #[inline(always)]
    pub fn current() -> *const Frame {
        with_here(|here| here.frame.get())
    }

    /// Runs `code` with the innermost frame, making one if the thread has none.
    #[inline]
    pub fn with_current<R>(code: impl FnOnce(&Frame) -> R) -> R {
        let parker = Self::current().is_null().then(Arc::default);
        Self::with_root(parker.as_ref(), code)
    }

    /// As [`with_current`](Self::with_current), with the parker that a new frame would need.
    #[inline]
    pub(crate) fn with_root<R>(parker: Option<&Arc<Parker>>, code: impl FnOnce(&Frame) -> R) -> R {
        let root;
        // SAFETY: an entered frame outlives the calls made inside it.
        let frame = match unsafe { Self::current().as_ref() } {
            Some(frame) => frame,
            None => {
                root = Self::root(parker.expect("a thread's first frame needs a parker"));
                &root
            }
        };
        frame.enter(|| code(frame))
    }

    pub(crate) fn root(parker: &Arc<Parker>) -> Self {
        Self {
            parent: ptr::null(),
            task: None,
            parker: parker.into(),
            beneath: ptr::null(),
            covers_strangers: false,
            context: ptr::null(),
            request: ptr::null(),
            depth: 1,
            ancestors: Ancestry::default(),
        }
    }

    /// A frame for the calling thread.
    ///
    /// # Safety
    /// The thread has a frame. That one, `parent`, which may be null, and `request` outlive the new
    /// frame, which is entered on no other thread.
    #[inline]
    pub unsafe fn new(
        parent: *const Frame,
        task: Option<TaskId>,
        context: *const (),
        request: Option<&RequestRef>,
    ) -> Self {
        // SAFETY: the caller says that there is one.
        let beneath = unsafe { &*Self::current() };
        let covers_strangers =
            beneath.covers_strangers || parent.is_null() && !beneath.beneath.is_null();
        let (parker, request) = (beneath.parker, request.map_or(ptr::null(), ptr::from_ref));
        // SAFETY: the caller says that it is null or alive.
        let above = unsafe { parent.as_ref() };
        let (depth, ancestors) =
            above.map_or_else(Default::default, |it| (it.depth, it.ancestry()));
        Self {
            parent,
            task,
            parker,
            beneath,
            covers_strangers,
            context,
            request,
            depth: depth + 1,
            ancestors,
        }
    }

    /// Runs `code` with this as the innermost frame.
    #[inline]
    pub fn enter<R>(&self, code: impl FnOnce() -> R) -> R {
        struct Restore(*const Frame);
        impl Drop for Restore {
            #[inline]
            fn drop(&mut self) {
                with_here(|here| here.frame.set(self.0));
            }
        }
        let _outer = Restore(with_here(|here| here.frame.replace(self)));
        code()
    }

    /// The id that a waiter for this frame's work uses.
    #[inline]
    pub fn id(&self) -> TaskId {
        self.task.unwrap_or_else(|| TaskId::of(self))
    }

    /// What [`new`](Self::new) was given.
    #[inline]
    pub fn context(&self) -> *const () {
        self.context
    }

    /// The request that its work belongs to. It may be another pool's.
    #[inline]
    pub fn request(&self) -> Option<&RequestRef> {
        // SAFETY: it outlives the frame.
        unsafe { self.request.as_ref() }
    }

    /// Where the frame's thread sleeps.
    #[inline]
    pub fn parker(&self) -> &Arc<Parker> {
        // SAFETY: the thread's first frame borrows it, and outlives the others.
        unsafe { self.parker.as_ref() }
    }

    /// Whether the frame is on the calling thread's stack.
    #[inline]
    pub fn is_on_this_thread(&self) -> bool {
        // SAFETY: an entered frame outlives the calls made inside it.
        unsafe { Self::current().as_ref() }.is_some_and(|ours| ours.parker == self.parker)
    }

    /// Whether `task` cannot finish before this frame does.
    #[inline]
    pub fn is_within(&self, task: TaskId) -> bool {
        self.is_within_from(task, 0)
    }

    /// Whether `task` is unrelated work that this frame was started on top of, and so cannot go on.
    #[inline]
    pub fn covers(&self, task: TaskId) -> bool {
        self.covers_strangers && self.and_beneath().any(|frame| frame.is_within(task))
    }

    /// Everything that cannot finish before this frame does.
    pub(crate) fn held_up(&self) -> Vec<TaskId> {
        let mut tasks = Vec::new();
        for frame in self.and_beneath() {
            let most = if frame.parent == frame.beneath { 1 } else { usize::MAX };
            tasks.extend(frame.and_ancestors().take(most).map(Self::id));
        }
        tasks
    }

    /// Whether the thread is running a job, and not only a call from outside.
    pub(crate) fn is_in_job(&self) -> bool {
        self.and_beneath().any(|frame| frame.task.is_some())
    }

    fn and_beneath(&self) -> impl Iterator<Item = &Frame> {
        // SAFETY: a frame outlives those that are made on top of it.
        std::iter::successors(Some(self), |frame| unsafe { frame.beneath.as_ref() })
    }

    /// As [`is_within`](Self::is_within), for a task whose frame is at least this deep.
    #[inline]
    pub(crate) fn is_within_from(&self, task: TaskId, depth: usize) -> bool {
        // Most often it is this very frame, or no ancestor at all.
        self.id() == task
            || self.ancestors.may_include(Ancestry::of(task.0))
                && (self.and_ancestors().take_while(|frame| frame.depth >= depth))
                    .any(|frame| frame.id() == task)
    }

    #[inline]
    pub(crate) fn depth(&self) -> usize {
        self.depth
    }

    #[inline]
    pub(crate) fn ancestry(&self) -> Ancestry {
        self.ancestors.and(Ancestry::of(self.id().0))
    }

    #[inline]
    fn and_ancestors(&self) -> impl Iterator<Item = &Frame> {
        // SAFETY: a parent outlives its child.
        std::iter::successors(Some(self), |frame| unsafe { frame.parent.as_ref() })
    }
}
