//! Memory for tasks that one thread makes and others free, cut from chunks.
//!
//! A loop of forks then writes consecutive addresses, and thieves hand back one chunk in place of
//! a hundred blocks. A chunk is freed with its last task, so a long scope does not grow.

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::Arc;

use crossbeam_utils::CachePadded;
use ws_sched::{Scheduler, Service};
use ws_sync::atomic::{AtomicUsize, Ordering};
use ws_sync::{Mutex, MutexGuard, UnsafeCell};

/// Chunks double from the first size to the second, so that a small scope stays cheap.
const SMALLEST: usize = 512;
const LARGEST: usize = 8192;
const ALIGNMENT: usize = 16;
/// Keeps the count, which thieves change, off the cache lines of the tasks.
const FIRST_OFFSET: usize = 64;
/// A larger task gets a box, and so cannot waste much of a chunk.
const LARGEST_TASK: usize = 256;

/// The start of a chunk.
struct Chunk {
    /// It starts with one share for each byte. A task holds one, and the arena all the others.
    shares: AtomicUsize,
    /// Never changed. For loom, which cannot see memory being freed, this cell stands for the
    /// whole chunk: each holder of shares reads it, and the last one writes it.
    size: UnsafeCell<usize>,
}

impl Chunk {
    fn layout(size: usize) -> Layout {
        Layout::from_size_align(size, ALIGNMENT).expect("the sizes are small")
    }

    /// # Safety
    /// The caller has this many shares.
    #[inline]
    unsafe fn release(this: NonNull<Self>, shares: usize) {
        // SAFETY: the shares keep it alive, and only the last holder uses the borrow after that.
        let Self { shares: count, size } = unsafe { this.as_ref() };
        size.with(|_| ());
        // AcqRel: pairs with itself, so that whoever frees the chunk follows every use of it.
        if count.fetch_sub(shares, Ordering::AcqRel) == shares {
            // SAFETY: those were the last shares.
            let size = size.with_mut(|size| unsafe { *size });
            // SAFETY: `start_chunk` allocated it with this layout.
            unsafe { dealloc(this.as_ptr().cast(), Self::layout(size)) };
        }
    }
}

/// Where a value's memory came from: its offset in a chunk, or zero for a box.
#[derive(Clone, Copy, Default)]
pub(crate) struct Home(u32);

impl Home {
    /// Drops the value and frees its memory.
    ///
    /// # Safety
    /// The pointer and this home came from one [`place`], and nothing uses the value afterwards.
    #[inline]
    pub(crate) unsafe fn free<T: ?Sized>(self, value: NonNull<T>) {
        if self.0 == 0 {
            // SAFETY: it came from a box.
            return drop(unsafe { Box::from_raw(value.as_ptr()) });
        }
        // SAFETY: as the caller says. If this unwinds, the chunk only leaks.
        unsafe { value.drop_in_place() };
        // SAFETY: the chunk starts this far before the value.
        let chunk = unsafe { value.cast::<Chunk>().byte_sub(self.0 as usize) };
        // SAFETY: the value had one share.
        unsafe { Chunk::release(chunk, 1) };
    }
}

/// Moves a value to the heap: into the arena, if there is one and the value suits it.
#[inline]
pub(crate) fn place<T>(arena: Option<&Arena>, make: impl FnOnce(Home) -> T) -> NonNull<T> {
    let suits =
        size_of::<T>() <= LARGEST_TASK && align_of::<T>() <= ALIGNMENT && size_of::<T>() > 0;
    let Some(arena) = arena.filter(|_| suits) else {
        return NonNull::from(Box::leak(Box::new(make(Home::default()))));
    };
    let (chunk, offset) = arena.reserve(Layout::new::<T>());
    // SAFETY: the reserved bytes are inside the chunk.
    let value = unsafe { chunk.byte_add(offset) }.cast::<T>();
    // SAFETY: they are aligned for `T`, and ours.
    unsafe { value.write(make(Home(offset as u32))) };
    value
}

#[derive(Default)]
pub(crate) struct Arena {
    chunk: Cell<Option<NonNull<Chunk>>>,
    size: Cell<usize>,
    used: Cell<usize>,
    /// The arena's own shares in the chunk. Its header alone leaves some.
    shares: Cell<usize>,
}

// SAFETY: its shares in its chunk are its own, and any thread may give shares back.
unsafe impl Send for Arena {}

/// A pool's arenas for tasks that have no handle. Threads spread over
/// them, and one that finds its arena taken uses a box.
#[derive(Default)]
pub(super) struct DetachedArenas([CachePadded<Mutex<Arena>>; 16]);

impl DetachedArenas {
    #[inline]
    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, Arena>> {
        static THREADS: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
        // Relaxed: any number will do.
        thread_local!(static NUMBER: usize = THREADS.fetch_add(1, Ordering::Relaxed));
        self.0[NUMBER.try_with(|number| number % self.0.len()).ok()?].try_lock()
    }
}

impl Service for DetachedArenas {
    fn new(_: &Scheduler) -> Arc<Self> {
        Arc::default()
    }
}

impl Arena {
    #[inline]
    fn reserve(&self, layout: Layout) -> (NonNull<Chunk>, usize) {
        let next = self.used.get().next_multiple_of(layout.align());
        let (chunk, offset) = match self.chunk.get() {
            Some(chunk) if next + layout.size() <= self.size.get() => (chunk, next),
            _ => (self.start_chunk(), FIRST_OFFSET),
        };
        self.used.set(offset + layout.size());
        self.shares.set(self.shares.get() - 1);
        (chunk, offset)
    }

    #[cold]
    fn start_chunk(&self) -> NonNull<Chunk> {
        self.leave_chunk();
        let size = (2 * self.size.get()).clamp(SMALLEST, LARGEST);
        let layout = Chunk::layout(size);
        // SAFETY: the size is not zero.
        let chunk = NonNull::new(unsafe { alloc(layout) }.cast())
            .unwrap_or_else(|| handle_alloc_error(layout));
        // SAFETY: it is fresh, aligned and large enough.
        unsafe {
            chunk.write(Chunk { shares: AtomicUsize::new(size), size: UnsafeCell::new(size) })
        };
        self.chunk.set(Some(chunk));
        self.size.set(size);
        self.shares.set(size);
        chunk
    }

    #[inline]
    fn leave_chunk(&self) {
        if let Some(chunk) = self.chunk.take() {
            // SAFETY: these are the shares that no task was given.
            unsafe { Chunk::release(chunk, self.shares.get()) };
        }
    }
}

impl Drop for Arena {
    #[inline]
    fn drop(&mut self) {
        self.leave_chunk();
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::rc::Rc;

    use super::*;

    #[repr(align(64))]
    struct Wide(u8);

    fn round_trip<T>(arena: &Arena, value: impl Fn(usize) -> T, check: impl Fn(usize, &T)) {
        let witness = Rc::new(());
        let place_one =
            |index| place(Some(arena), |home| (home, Rc::clone(&witness), value(index)));
        let placed = Vec::from_iter((0..2000).map(place_one));
        for (index, pointer) in placed.into_iter().enumerate() {
            assert!(pointer.is_aligned());
            // SAFETY: it has not been freed.
            let (home, _, value) = unsafe { pointer.as_ref() };
            check(index, value);
            // SAFETY: it came with this home.
            unsafe { home.free(pointer) };
        }
        assert_eq!(Rc::strong_count(&witness), 1);
    }

    #[test]
    fn values_of_any_layout_stay_apart_and_drop_once() {
        let arena = Arena::default();
        round_trip(&arena, |index| index, |index, value| assert_eq!(*value, index));
        round_trip(&arena, |index| index as u128, |index, value| assert_eq!(*value, index as u128));
        round_trip(&arena, |index| [index; 29], |index, value| assert_eq!(*value, [index; 29]));
        round_trip(&arena, |index| [index; 99], |index, value| assert_eq!(*value, [index; 99]));
        round_trip(
            &arena,
            |index| Wide(index as u8),
            |index, value| assert_eq!(value.0, index as u8),
        );
    }
}
