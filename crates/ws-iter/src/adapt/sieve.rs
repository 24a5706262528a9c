//! Filtering without a branch on each answer, which a processor may be unable to predict.

use std::mem::{MaybeUninit, needs_drop};

/// The items in a batch.
const BATCH: usize = 128;

/// Whether to write an item that is not kept costs less than a wrong guess.
pub(super) const fn suits<T>() -> bool {
    !needs_drop::<T>() && size_of::<T>() <= 32
}

/// The slots that are filled. A user's `fold` may get to hold this, and must not be able to make one.
struct Len(usize);

/// Some items that have been kept.
pub(super) struct Batch<'a, T>(&'a mut [MaybeUninit<T>]);

impl<T> Batch<'_, T> {
    #[inline]
    pub(super) fn into_items(self) -> impl Iterator<Item = T> {
        // SAFETY: `sift` has filled these slots, and never reads them itself. Each is read once.
        self.0.iter().map(|slot| unsafe { slot.assume_init_read() })
    }
}

/// Passes on the values in `Some`, a batch at a time. Their type must be one that it [`suits`].
#[inline]
pub(super) fn sift<T>(
    items: impl Iterator<Item = Option<T>>,
    pass_on: &mut dyn FnMut(Batch<'_, T>),
) {
    let mut slots = [const { MaybeUninit::uninit() }; BATCH];
    // Every item is written, and the next takes its slot unless it is kept.
    let Len(len) = items.fold(Len(0), |Len(len), item| {
        let next = len + usize::from(item.is_some());
        // SAFETY: each step returns less than `BATCH`.
        let slot = unsafe { slots.get_unchecked_mut(len) };
        *slot = item.map_or(MaybeUninit::uninit(), MaybeUninit::new);
        if next < BATCH {
            return Len(next);
        }
        pass_on_all(&mut slots, pass_on)
    });
    pass_on(Batch(&mut slots[..len]));
}

/// Being cold keeps the test for a full batch a branch, and all else in the loop free of them.
#[cold]
fn pass_on_all<T>(
    slots: &mut [MaybeUninit<T>; BATCH],
    pass_on: &mut dyn FnMut(Batch<'_, T>),
) -> Len {
    pass_on(Batch(slots));
    Len(0)
}
