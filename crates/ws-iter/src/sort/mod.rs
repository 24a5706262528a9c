//! Parallel sorts and selection.
//!
//! Items need not be `Sync`, so no two threads may look at the same item at once. The standard sorts may
//! panic if an order is not total, so none is used.

#[allow(unsafe_code)]
mod cached;
#[allow(unsafe_code)]
mod known;
#[allow(unsafe_code)]
mod merge;
mod order;
mod partition;
mod presorted;
mod quick;
mod radix;
#[allow(unsafe_code)]
mod sides;
#[allow(unsafe_code)]
mod small;
mod stable;
mod text;
mod unstable;

pub(crate) use cached::sort as by_cached_key;
pub(crate) use order::{By, ByKey, Natural};
pub(crate) use stable::sort as stable;
pub(crate) use unstable::{select, sort as unstable};
use ws_forkjoin::{current_parallelism, in_current_pool, join};

/// Below this many items, a leaf is too quick to be worth another thread.
const MIN_LEAF: usize = 2048;
/// Into how many pieces a pass over the items is cut, for each thread.
const PIECES_PER_THREAD: usize = 8;

/// Says whether one item comes before another.
trait IsLess<T>: Fn(&T, &T) -> bool + Sync {}

impl<T, F: Fn(&T, &T) -> bool + Sync> IsLess<T> for F {}

#[inline]
fn is_one_leaf(len: usize) -> bool {
    len < 2 * MIN_LEAF
}

/// The threads that `len` items could keep busy. A short sort never touches the pool.
#[inline]
fn threads_for(len: usize) -> usize {
    if is_one_leaf(len) { 1 } else { current_parallelism().min(len / MIN_LEAF) }
}

/// How many of `len` items a thread takes at once, in a pass over them all.
#[inline]
fn piece_len(len: usize) -> usize {
    len.div_ceil(PIECES_PER_THREAD * threads_for(len)).max(MIN_LEAF)
}

/// Enters the pool once for all the joins of a sort of `len` items.
fn in_pool_for(len: usize, sort: impl FnOnce() + Send) {
    if is_one_leaf(len) { sort() } else { in_current_pool(sort) }
}

/// A `join` of two jobs that have `len` items between them.
#[inline]
fn fork<A: Send, B: Send>(
    len: usize,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    if is_one_leaf(len) { (a(), b()) } else { join(a, b) }
}

/// Runs a few large jobs, with much less code for each type than a stream would take.
fn each<P: Send>(parts: &mut [P], work: &(impl Fn(&mut P) + Sync)) {
    match parts {
        [] => {}
        [part] => work(part),
        _ => {
            let (front, back) = parts.split_at_mut(parts.len() / 2);
            join(|| each(front, work), || each(back, work));
        }
    }
}

/// Asks for what follows the item at `place`, where the processor cannot foresee that it will be needed.
#[inline(always)]
fn prefetch_after<T>(place: *const T) {
    ws_sync::prefetch(
        place.addr() + size_of::<T>() + 63,
        size_of::<T>().div_ceil(64).min(4),
        false,
    );
}

/// The positions of `count` of `len` items, in order, which depend on nothing else.
#[inline]
fn sample(len: usize, count: usize) -> impl Iterator<Item = usize> {
    /// Its multiples are spread evenly over the `u32`s.
    const GOLDEN_RATIO: u32 = 0x9E37_79B9;
    let stride = len / count;
    // Each has its own place in its stretch, since a fixed one may be in step with the items.
    let offset = move |index: u32| {
        let fraction = index.wrapping_mul(index).wrapping_mul(GOLDEN_RATIO);
        ((u128::from(fraction) * stride as u128) >> 32) as usize
    };
    (0..count).map(move |index| index * stride + offset(index as u32))
}

/// An empty `Vec` with room for `len` items, unless there is no memory for it.
fn try_buffer<T>(len: usize) -> Option<Vec<T>> {
    let mut buffer = Vec::new();
    buffer.try_reserve_exact(len).ok()?;
    Some(buffer)
}
