//! The owner's end as `join` uses it.

use std::ptr::NonNull;

use super::Inner;

/// Where [`NestedOwner::push`] put an item.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Mark(i64);

/// A [`SplitOwner`](crate::SplitOwner) for strictly nested pushes and pops, as one word that fits
/// a thread-local.
///
/// Every method requires that the `SplitOwner` is alive and belongs to the calling thread.
#[derive(Debug)]
pub struct NestedOwner<T>(NonNull<Inner<T>>);

impl<T> Clone for NestedOwner<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for NestedOwner<T> {}

impl<T> NestedOwner<T> {
    #[inline]
    pub(super) fn new(inner: &Inner<T>) -> Self {
        Self(inner.into())
    }

    /// # Safety
    /// See the type.
    #[inline(always)]
    unsafe fn inner(&self) -> &Inner<T> {
        // SAFETY: the `SplitOwner` keeps it alive.
        unsafe { self.0.as_ref() }
    }

    /// Pushes, and says whether [`finish_push`](Self::finish_push) must be the next call.
    ///
    /// # Safety
    /// See the type.
    #[inline(always)]
    pub unsafe fn push(self, item: T) -> (Mark, bool) {
        // SAFETY: the `SplitOwner` is alive.
        let inner = unsafe { self.inner() };
        // SAFETY: the caller is the owner, and finishes each push that asks for it.
        let (position, is_unfinished) = unsafe { inner.begin_push(item) };
        (Mark(position), is_unfinished)
    }

    /// Afterwards, threads that have found the deque drained must be told of the push.
    ///
    /// # Safety
    /// See the type.
    #[inline]
    pub unsafe fn finish_push(self) {
        // SAFETY: the `SplitOwner` is alive.
        let inner = unsafe { self.inner() };
        // SAFETY: the caller is the owner.
        unsafe { inner.finish_push() }
    }

    /// Removes and forgets the item at `mark`. After `false`, the next call must be
    /// [`finish_retract`](Self::finish_retract), which decides.
    ///
    /// # Safety
    /// See the type. Each push after the one that gave `mark` has had its one pop or retraction,
    /// and there have been no other pops.
    #[inline(always)]
    pub unsafe fn retract(self, mark: Mark) -> bool {
        // SAFETY: the `SplitOwner` is alive.
        let inner = unsafe { self.inner() };
        // Using the mark spares a load that would wait for the previous store.
        // SAFETY: the caller is the owner, and its nesting makes this the newest push.
        unsafe { inner.begin_pop(mark.0) }
    }

    /// Returns the item at `mark`, unless it was stolen.
    ///
    /// # Safety
    /// See the type. [`retract`](Self::retract) has just returned `false` for `mark`.
    #[inline]
    pub unsafe fn finish_retract(self, mark: Mark) -> Option<T> {
        // SAFETY: the `SplitOwner` is alive.
        let inner = unsafe { self.inner() };
        // SAFETY: the caller is the owner, and `bottom` is at the mark.
        unsafe { inner.finish_pop(mark.0) }
    }

    /// Whether thieves have taken everything. Recent steals may be missed.
    ///
    /// # Safety
    /// See the type.
    #[inline(always)]
    pub unsafe fn is_empty(self) -> bool {
        // SAFETY: the `SplitOwner` is alive.
        unsafe { self.inner() }.len() == 0
    }
}
