//! Recognising the standard types whose order is that of a number, or of some bytes.
//!
//! Stable Rust has no specialisation, so types are told by their ids. The `may_be_` tests are constant, and keep
//! a sort that cannot apply from being compiled.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::marker::PhantomData;
use std::mem::{needs_drop, offset_of};
use std::ptr;
use std::sync::Arc;

#[inline(always)]
fn is<K, Known>() -> bool {
    (const { size_of::<K>() == size_of::<Known>() }) && typeid::of::<K>() == typeid::of::<Known>()
}

pub(super) const fn may_be_number<K>() -> bool {
    matches!(size_of::<K>(), 1 | 2 | 4 | 8 | 16) && !needs_drop::<K>()
}

/// Turns a `K` into an *ordinal*: a number that never falls as the key rises.
pub(super) struct Numbering<K> {
    /// Where the more significant half of a pair or a wide integer lies.
    offset: usize,
    /// The bits to invert, for signs and for `Reverse`.
    flip: u64,
    is_pair: bool,
    key: PhantomData<fn(&K)>,
}

impl<K> Numbering<K> {
    /// Two values of a type that has one differ only if one is less than the other.
    #[inline(always)]
    pub(super) fn new() -> Option<Self> {
        let numbering =
            |offset, flip, is_pair| Some(Self { offset, flip, is_pair, key: PhantomData });
        macro_rules! integers {
            ($($type:ty),*) => {$(
                let sign = u64::from(<$type>::MIN != 0) << (<$type>::BITS.min(64) - 1);
                let offset = if cfg!(target_endian = "little") { size_of::<K>().saturating_sub(8) } else { 0 };
                if is::<K, $type>() {
                    return numbering(offset, sign, false);
                } else if is::<K, Reverse<$type>>() {
                    return numbering(offset, !sign, false);
                }
            )*};
        }
        macro_rules! pairs {
            ($($type:ty),*) => {$(
                if is::<K, ($type, $type)>() {
                    let flip = if <$type>::MIN == 0 { 0 } else { 1 << 63 | u64::from(<$type>::BITS == 32) << 31 };
                    return numbering(offset_of!(($type, $type), 0), flip, true);
                }
            )*};
        }
        integers!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);
        pairs!(u32, u64, usize, i32, i64);
        if is::<K, char>() { numbering(0, 0, false) } else { None }
    }

    #[inline(always)]
    pub(super) fn ordinal(&self, key: &K) -> u64 {
        let read = |offset: usize, bytes: &mut [u8]| {
            assert!(offset + bytes.len() <= size_of::<K>());
            let from = ptr::from_ref(key).cast::<u8>().wrapping_add(offset);
            // SAFETY: these bytes are within the key. `new` has found it to be made of integers, with no padding.
            unsafe { ptr::copy_nonoverlapping(from, bytes.as_mut_ptr(), bytes.len()) };
        };
        macro_rules! read {
            ($type:ty, $offset:expr) => {{
                let mut bytes = [0; size_of::<$type>()];
                read($offset, &mut bytes);
                u64::from(<$type>::from_ne_bytes(bytes))
            }};
        }
        self.flip
            ^ match size_of::<K>() {
                1 => read!(u8, 0),
                2 => read!(u16, 0),
                4 => read!(u32, 0),
                8 if self.is_pair => read!(u32, self.offset) << 32 | read!(u32, 4 - self.offset),
                8 => read!(u64, 0),
                _ => read!(u64, self.offset),
            }
    }
}

macro_rules! texts {
    ($($type:ty => $bytes:expr),* $(,)?) => {
        pub(super) const fn may_be_text<K>() -> bool {
            $(size_of::<K>() == size_of::<$type>() && needs_drop::<K>() == needs_drop::<$type>())||*
        }

        #[inline(always)]
        pub(super) fn is_text<K>() -> bool {
            $(is::<K, $type>())||*
        }

        /// The bytes of a key that [`is_text`], whose order is its own.
        #[inline(always)]
        pub(super) fn bytes<K>(key: &K) -> &[u8] {
            $(if is::<K, $type>() {
                // SAFETY: the types are the same but for a lifetime, which outlives the borrow of the key.
                return $bytes(unsafe { &*ptr::from_ref(key).cast::<$type>() });
            })*
            &[]
        }
    };
}

texts! {
    String => String::as_bytes,
    &str => str::as_bytes,
    Box<str> => str::as_bytes,
    Arc<str> => str::as_bytes,
    Cow<'_, str> => str::as_bytes,
    Vec<u8> => Vec::as_slice,
    &[u8] => <&[u8]>::clone,
    Box<[u8]> => <Box<[u8]>>::as_ref,
    [u8; 20] => <[u8; 20]>::as_slice,
    [u8; 32] => <[u8; 32]>::as_slice,
}
