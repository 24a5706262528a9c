//! Slices and strings are cut into the pieces that their sequential methods give.

use proptest::prelude::*;
use ws_pool::prelude::*;

use crate::support::{check, numbers};

/// Asserts that each stream has the items of the iterator that is given for it.
macro_rules! same_pieces {
    ($whole:ident: $($stream:ident $iterator:ident ($($argument:expr)?))*) => {$(
        let pieces: Vec<_> = $whole.$stream($($argument)?).collect();
        assert_eq!(pieces, Vec::from_iter($whole.$iterator($($argument)?)), stringify!($stream));
    )*};
}

#[test]
fn slices_give_the_same_pieces() {
    check(
        12,
        || (numbers(), 1..40_usize),
        |(values, size)| {
            let is_end = |value: &u32| (*value as usize).is_multiple_of(size * size);
            same_pieces! { values:
                par_windows windows (size)
                par_chunks_exact chunks_exact (size)
                par_rchunks rchunks (size)
                par_rchunks_exact rchunks_exact (size)
                par_split split (is_end)
                par_split_inclusive split_inclusive (is_end)
                par_chunk_by chunk_by (|a, b| a <= b || !is_end(b))
            }
        },
    );
}

#[test]
fn strings_give_the_same_pieces() {
    const PARTS: &[&str] = &[",", "é", "🦀", " ", "\t\n", "\u{2003}", "\u{b}", "a", "a-long-word"];
    let texts = || {
        let part = || prop::sample::select(PARTS);
        let parts = prop_oneof![0..4_usize, 0..400_usize].prop_flat_map(move |n| vec![part(); n]);
        (parts.prop_map(|parts| parts.concat()), prop::sample::select(&[',', 'é', '🦀', '?'][..]))
    };
    check(12, texts, |(text, mark)| {
        same_pieces! { text:
            par_char_indices char_indices ()
            par_encode_utf16 encode_utf16 ()
            par_split split (mark)
            par_split_inclusive split_inclusive (mark)
            par_split_terminator split_terminator (mark)
            par_split_whitespace split_whitespace ()
            par_split_ascii_whitespace split_ascii_whitespace ()
            par_match_indices match_indices (|c: char| c >= mark)
        }
    });
}
