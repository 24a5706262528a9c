//! What a sort goes by.

use std::cmp::Ordering;

use super::known::{is_number, ordinal};
use super::radix::Ordinal;

/// An order of items. If its keys are of a [known](super::known) type, a sort can do better than to compare.
pub(crate) trait Order<T>: Sync {
    /// What is compared, or `()` if that is hidden in a closure.
    type Key;

    /// Whether an item is all key.
    const IS_NATURAL: bool = false;

    fn is_less(&self, a: &T, b: &T) -> bool;

    fn with_key<R>(&self, item: &T, look: impl FnOnce(&Self::Key) -> R) -> R;
}

/// What gives each item a number that never falls as its key rises, if the keys' type is known to have one.
#[inline(always)]
pub(super) fn ordinals<T, O: Order<T>>(order: &O) -> Option<impl Ordinal<T>> {
    is_number::<O::Key>().then_some(move |item: &T| order.with_key(item, ordinal))
}

/// The order of the items themselves. Like the standard sorts, it asks `lt`, and not `cmp`.
pub(crate) struct Natural;

impl<T: Ord> Order<T> for Natural {
    type Key = T;
    const IS_NATURAL: bool = true;

    #[inline]
    fn is_less(&self, a: &T, b: &T) -> bool {
        a.lt(b)
    }

    #[inline]
    fn with_key<R>(&self, item: &T, look: impl FnOnce(&T) -> R) -> R {
        look(item)
    }
}

/// The order of a comparator.
pub(crate) struct By<F>(pub(crate) F);

impl<T, F: Fn(&T, &T) -> Ordering + Sync> Order<T> for By<F> {
    type Key = ();

    #[inline]
    fn is_less(&self, a: &T, b: &T) -> bool {
        self.0(a, b) == Ordering::Less
    }

    fn with_key<R>(&self, _: &T, look: impl FnOnce(&()) -> R) -> R {
        look(&())
    }
}

/// The order of the keys which a closure makes.
pub(crate) struct ByKey<F>(pub(crate) F);

impl<T, K: Ord, F: Fn(&T) -> K + Sync> Order<T> for ByKey<F> {
    type Key = K;

    #[inline]
    fn is_less(&self, a: &T, b: &T) -> bool {
        self.0(a).lt(&self.0(b))
    }

    #[inline]
    fn with_key<R>(&self, item: &T, look: impl FnOnce(&K) -> R) -> R {
        look(&self.0(item))
    }
}
