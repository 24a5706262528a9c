//! The ways in which a string falls into segments.

use std::mem;
use std::ops::Range;

use super::segments::{Part, Rule};

/// A `char`, an array or slice of them, or a closure that tests one. Each matches one character.
#[diagnostic::on_unimplemented(
    message = "a string cannot be searched for `{Self}` in parallel",
    note = "use a `char`, an array or slice of them, or a closure that takes a `char`"
)]
pub trait Pattern: Send + Sync {
    /// `str::match_indices`.
    fn find_all<'a>(&self, text: &'a str) -> impl Iterator<Item = (usize, &'a str)>;

    /// `str::split`.
    fn split<'a>(&self, text: &'a str) -> impl DoubleEndedIterator<Item = &'a str>;

    /// `str::split_inclusive`.
    fn split_after<'a>(&self, text: &'a str) -> impl Iterator<Item = &'a str>;

    /// `str::ends_with`.
    fn ends(&self, text: &str) -> bool;
}

// The standard library's trait for these cannot be named.
macro_rules! patterns {
    ($([$($generics:tt)*] $type:ty, |$this:ident| $pattern:expr;)*) => {$(
        impl<$($generics)*> Pattern for $type {
            #[inline]
            fn find_all<'a>(&$this, text: &'a str) -> impl Iterator<Item = (usize, &'a str)> {
                text.match_indices($pattern)
            }

            #[inline]
            fn split<'a>(&$this, text: &'a str) -> impl DoubleEndedIterator<Item = &'a str> {
                text.split($pattern)
            }

            #[inline]
            fn split_after<'a>(&$this, text: &'a str) -> impl Iterator<Item = &'a str> {
                text.split_inclusive($pattern)
            }

            #[inline]
            fn ends(&$this, text: &str) -> bool {
                text.ends_with($pattern)
            }
        }
    )*};
}

patterns! {
    [] char, |self| *self;
    [] &[char], |self| *self;
    [const N: usize] [char; N], |self| *self;
    [const N: usize] &[char; N], |self| *self;
    [F: Fn(char) -> bool + Send + Sync] F, |self| self;
}

#[inline]
fn next_char(text: &str, mut range: Range<usize>) -> Option<usize> {
    range.find(|&at| text.is_char_boundary(at))
}

/// The first position in `range` at which a match ends.
fn after_match(text: &str, range: Range<usize>, pattern: &impl Pattern) -> Option<usize> {
    let boundary_before = |end| (0..end).rfind(|&at| text.is_char_boundary(at)).unwrap_or(0);
    let start = boundary_before(range.start);
    let (at, found) = pattern.find_all(&text[start..boundary_before(range.end)]).next()?;
    Some(start + at + found.len())
}

/// Defines a rule from where its segments start and what a part yields.
macro_rules! rule {
    ($method:literal, $name:ident $(<$P:ident>)?, $item:ty,
     |$this:ident, $text:ident, $range:ident| $start:expr, |$part:ident| $items:expr) => {
        #[doc = concat!("The rule of `", $method, "`.")]
        #[derive(Clone)]
        #[allow(unreachable_pub, reason = "the stream of lines hides its rule")]
        pub struct $name $(<$P>(pub(crate) $P))?;

        opaque_debug!($name $(<$P>)?);

        impl<'a $(, $P: Pattern)?> Rule<&'a str> for $name $(<$P>)? {
            type Item = $item;

            #[inline]
            fn next_start(&$this, $text: &&str, $range: Range<usize>) -> Option<usize> {
                $start
            }

            #[inline]
            fn items(&$this, $part: Part<&'a str>) -> impl Iterator<Item = $item> {
                $items
            }
        }
    };
}

rule!("par_chars", Chars, char, |self, text, range| next_char(text, range), |part| part
    .data
    .chars());
rule! {
    "par_char_indices", CharIndices, (usize, char), |self, text, range| next_char(text, range),
    |part| part.data.char_indices().map(move |(at, found)| (part.offset + at, found))
}
rule! {
    "par_encode_utf16", EncodeUtf16, u16, |self, text, range| next_char(text, range),
    |part| part.data.encode_utf16()
}
rule! {
    "par_matches", Matches<P>, &'a str, |self, text, range| next_char(text, range),
    |part| self.0.find_all(part.data).map(|(_, found)| found)
}
rule! {
    "par_match_indices", MatchIndices<P>, (usize, &'a str),
    |self, text, range| next_char(text, range),
    |part| self.0.find_all(part.data).map(move |(at, found)| (part.offset + at, found))
}
rule! {
    "par_lines", Lines, &'a str, |self, text, range| after_match(text, range, &'\n'),
    // As in rayon, and unlike `str::lines`, a last line loses a bare carriage return too.
    |part| part.data.split_terminator('\n').map(|line| line.strip_suffix('\r').unwrap_or(line))
}
rule! {
    "par_split_whitespace", Words, &'a str,
    |self, text, range| after_match(text, range, &char::is_whitespace),
    |part| words(part.data)
}
rule! {
    "par_split_ascii_whitespace", AsciiWords, &'a str,
    |self, text, range| after_match(text, range, &|found: char| found.is_ascii_whitespace()),
    |part| part.data.split_ascii_whitespace()
}
rule! {
    "par_split", Split<P>, &'a str, |self, text, range| after_match(text, range, &self.0),
    |part| split(&self.0, part.data, part.is_last)
}
rule! {
    "par_split_terminator", SplitTerminator<P>, &'a str,
    |self, text, range| after_match(text, range, &self.0),
    |part| split(&self.0, part.data, !part.data.is_empty() && !self.0.ends(part.data))
}
rule! {
    "par_split_inclusive", SplitInclusive<P>, &'a str,
    |self, text, range| after_match(text, range, &self.0),
    |part| self.0.split_after(part.data)
}

/// What lies between the matches, and after the last one if `with_last`.
#[inline]
fn split<'a>(
    pattern: &impl Pattern,
    text: &'a str,
    with_last: bool,
) -> impl Iterator<Item = &'a str> {
    let mut segments = pattern.split(text);
    if !with_last {
        segments.next_back();
    }
    segments
}

/// `str::split_whitespace`, which decodes only the characters that may be white space.
#[inline]
fn words(text: &str) -> impl Iterator<Item = &str> {
    let (mut start, mut at) = (0, 0);
    std::iter::from_fn(move || {
        while let Some(skipped) = find_possible_space(&text.as_bytes()[at..]) {
            let end = at + skipped;
            let found = text[end..].chars().next()?;
            at = end + found.len_utf8();
            if found.is_whitespace() {
                let word = mem::replace(&mut start, at)..end;
                if !word.is_empty() {
                    return Some(&text[word]);
                }
            }
        }
        at = text.len();
        Some(&text[mem::replace(&mut start, at)..]).filter(|last| !last.is_empty())
    })
}

/// The first byte that is no printable ASCII. It tests eight at once, since a loop that ends with each
/// word is mispredicted for each.
#[inline]
fn find_possible_space(bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::MAX / 0xFF;
    let (groups, rest) = bytes.as_chunks();
    let in_group = |(index, &group)| {
        let group = u64::from_le_bytes(group);
        // A byte below `!` borrows, which can disturb only later ones.
        let found = (group.wrapping_sub(ONES * u64::from(b'!')) | group) & (ONES * 0x80);
        (found != 0).then(|| index * 8 + found.trailing_zeros() as usize / 8)
    };
    groups
        .iter()
        .enumerate()
        .find_map(in_group)
        .or_else(|| Some(groups.len() * 8 + rest.iter().position(|byte| !byte.is_ascii_graphic())?))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_character_parts_words_as_in_the_standard_library() {
        let all = ('\0'..='\u{3100}').chain(('\u{3101}'..=char::MAX).filter(|c| c.is_whitespace()));
        for text in all.map(|found| format!("{found}a{found}{found}é{found}a_longer_word{found}b"))
        {
            assert!(super::words(&text).eq(text.split_whitespace()), "{text:?}");
        }
        assert_eq!(super::words(" ").chain(super::words("")).next(), None);
    }
}
