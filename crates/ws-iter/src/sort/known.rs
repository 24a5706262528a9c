//! Recognising the standard types whose order is that of a number, or of some bytes.
//!
//! Stable Rust has no specialisation, so types are told by their ids, which an optimised build does while it
//! compiles. The `may_be_` tests are constant, and keep a sort that cannot apply from being compiled at all.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::mem::needs_drop;
use std::ptr;
use std::sync::Arc;

/// A key with an *ordinal*: a number that never falls as the key rises.
trait Number {
    /// The bits that the ordinal takes.
    const WIDTH: u32;

    fn ordinal(&self) -> u64;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Number for $type {
            const WIDTH: u32 = if Self::BITS < 64 { Self::BITS } else { 64 };

            #[inline(always)]
            fn ordinal(&self) -> u64 {
                (self.abs_diff(Self::MIN) >> (Self::BITS - Self::WIDTH)) as u64
            }
        }
    )*};
}

integers!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);

impl<N: Number> Number for Reverse<N> {
    const WIDTH: u32 = 64;

    #[inline(always)]
    fn ordinal(&self) -> u64 {
        !self.0.ordinal()
    }
}

impl<A: Number, B: Number> Number for (A, B) {
    const WIDTH: u32 = 64;

    #[inline(always)]
    fn ordinal(&self) -> u64 {
        match A::WIDTH + B::WIDTH {
            ..=64 => self.0.ordinal() << B::WIDTH | self.1.ordinal(),
            _ => self.0.ordinal(),
        }
    }
}

const fn may_be<K, Known>() -> bool {
    size_of::<K>() == size_of::<Known>() && needs_drop::<K>() == needs_drop::<Known>()
}

#[inline(always)]
fn is<K, Known>() -> bool {
    (const { may_be::<K, Known>() }) && typeid::of::<K>() == typeid::of::<Known>()
}

/// Defines the two tests for a family of types, and the function that reads a key of one.
macro_rules! family {
    ($may_be:ident, $is:ident, $(#[$doc:meta])* $read:ident($key:ident) -> $out:ty = $value:expr; $($type:ty),*) => {
        pub(super) const fn $may_be<K>() -> bool {
            $(may_be::<K, $type>())||*
        }

        #[inline(always)]
        pub(super) fn $is<K>() -> bool {
            $(is::<K, $type>())||*
        }

        $(#[$doc])*
        #[inline]
        pub(super) fn $read<K>(key: &K) -> $out {
            $(if const { may_be::<K, $type>() } && is::<K, $type>() {
                // SAFETY: the types are the same but for a lifetime, in which they are covariant.
                let $key = unsafe { &*ptr::from_ref(key).cast::<$type>() };
                return $value;
            })*
            unreachable!("the key's type has been checked")
        }
    };
}

family! {
    may_be_number, is_number,
    /// For a key that [`is_number`]. Equal keys of these types are identical, so a slice of
    /// them needs no stable sort.
    ordinal(key) -> u64 = key.ordinal();
    u64, u32, usize, i32, i64, isize, u8, u16, u128, i8, i16, i128,
    Reverse<u64>, Reverse<u32>, Reverse<usize>, Reverse<i32>, Reverse<i64>,
    (u64, u64), (u32, u32), (usize, usize), (i32, i32), (i64, i64), (u64, u32), (u64, usize), (u32, usize)
}

family! {
    may_be_text, is_text,
    /// For a key that [`is_text`], which is ordered as these are.
    bytes(key) -> &[u8] = AsRef::<[u8]>::as_ref(&key[..]);
    String, &str, Box<str>, Arc<str>, Cow<'_, str>, Vec<u8>, &[u8], Box<[u8]>, [u8; 20], [u8; 32]
}
