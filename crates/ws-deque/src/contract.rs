//! What a pool asks of a deque.

/// A kind of work-stealing deque. A pool creates two for each thread that takes part.
///
/// The items are opaque and move-only, so an implementation needs no `unsafe`, and a wrong one
/// cannot corrupt memory. It can still stall a pool by keeping items, so test it with the
/// conformance kit.
///
/// | If | Then |
/// |---|---|
/// | `create` panics | The panic handler gets the payload, and that thread uses `Split::fenced()` |
/// | Another method panics | The handler gets the payload. An item that it held is dropped, and the others are asked for again |
/// | It drops an item | A join runs that half itself. A fork ends as cancelled, so its joiner or scope fails |
/// | It reorders items | Each still runs once |
pub trait Deque: Send + Sync + 'static {
    /// The end that one thread at a time pushes to and pops from.
    type Owner<T: Send + 'static>: Owner<T>;
    /// The end that all other threads share.
    type Stealer<T: Send + 'static>: Stealer<T>;

    /// Creates an empty deque. Items left in it are dropped with the last of its two ends.
    fn create<T: Send + 'static>(&self) -> (Self::Owner<T>, Self::Stealer<T>);
}

/// The newest end of a deque.
pub trait Owner<T>: Send + 'static {
    /// Adds an item, growing as needed.
    fn push(&mut self, item: T);

    /// Removes the newest item. `None` means that thieves have taken, or will return, every item.
    fn pop(&mut self) -> Option<T>;
}

/// The oldest end of a deque.
pub trait Stealer<T>: Send + Sync + 'static {
    /// Tries to remove the oldest item. Repeated calls must get it even if the owner never
    /// touches the deque again. It must not wait for other threads' tasks.
    fn steal(&self) -> Steal<T>;

    /// The number of items. It may be stale, but counts every item whose push happened before
    /// the call and that nobody has begun to remove: threads go to sleep on this answer.
    fn len(&self) -> usize;

    /// Whether [`len`](Self::len) is zero.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// The outcome of one attempt to steal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "dropping a stolen item loses it"]
pub enum Steal<T> {
    /// The oldest item, which is now the caller's.
    Taken(T),
    /// There was nothing to take.
    Empty,
    /// There may be an item, but this attempt did not get it.
    Retry,
}
