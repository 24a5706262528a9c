//! The streams of a string.

use super::Segmented;
use super::text_rules::{self as rule, Pattern};
use crate::driver::{Place, Sink};
use crate::names::str::Bytes;
use crate::plumbing::drive_unindexed;
use crate::{IntoParallelIterator, ParallelIterator};

/// Provides the streams of a string. Each yields what the method of `str` without `par_` does.
///
/// A pattern is a `char`, an array or slice of them, or a closure that tests one.
///
/// ```
/// # use ws_iter as ws_pool;
/// use ws_pool::prelude::*;
///
/// let fields = "3, 4;5".par_split([',', ';']).map(str::trim);
/// assert_eq!(fields.map(str::parse::<u32>).sum::<Result<u32, _>>(), Ok(12));
/// ```
pub trait ParallelString {
    /// The text to stream.
    fn as_parallel_string(&self) -> &str;

    /// Streams the characters.
    fn par_chars(&self) -> Segmented<&str, rule::Chars> {
        segmented(self, rule::Chars)
    }

    /// Streams each character with the index of its first byte.
    fn par_char_indices(&self) -> Segmented<&str, rule::CharIndices> {
        segmented(self, rule::CharIndices)
    }

    /// Streams the bytes.
    fn par_bytes(&self) -> Bytes<'_> {
        Bytes::new(self.as_parallel_string().as_bytes().into_par_iter().cloned())
    }

    /// Streams the text as UTF-16.
    fn par_encode_utf16(&self) -> Segmented<&str, rule::EncodeUtf16> {
        segmented(self, rule::EncodeUtf16)
    }

    /// Streams what lies between the separators.
    fn par_split<P: Pattern>(&self, separator: P) -> Segmented<&str, rule::Split<P>> {
        segmented(self, rule::Split(separator))
    }

    /// Streams the parts that each end with their separator.
    fn par_split_inclusive<P: Pattern>(
        &self,
        separator: P,
    ) -> Segmented<&str, rule::SplitInclusive<P>> {
        segmented(self, rule::SplitInclusive(separator))
    }

    /// Like `par_split`, but leaves out an empty last part.
    fn par_split_terminator<P: Pattern>(
        &self,
        terminator: P,
    ) -> Segmented<&str, rule::SplitTerminator<P>> {
        segmented(self, rule::SplitTerminator(terminator))
    }

    /// Streams the lines: `\n` or `\r\n` ends one, and is left out.
    fn par_lines(&self) -> Lines<'_> {
        Lines(self.as_parallel_string())
    }

    /// Streams the words that any Unicode white space separates.
    fn par_split_whitespace(&self) -> Segmented<&str, rule::Words> {
        segmented(self, rule::Words)
    }

    /// Streams the words that ASCII white space separates.
    fn par_split_ascii_whitespace(&self) -> Segmented<&str, rule::AsciiWords> {
        segmented(self, rule::AsciiWords)
    }

    /// Streams the characters that match, each as a string.
    fn par_matches<P: Pattern>(&self, pattern: P) -> Segmented<&str, rule::Matches<P>> {
        segmented(self, rule::Matches(pattern))
    }

    /// Streams each match with the index of its first byte.
    fn par_match_indices<P: Pattern>(&self, pattern: P) -> Segmented<&str, rule::MatchIndices<P>> {
        segmented(self, rule::MatchIndices(pattern))
    }
}

impl ParallelString for str {
    fn as_parallel_string(&self) -> &str {
        self
    }
}

fn segmented<R>(text: &(impl ParallelString + ?Sized), rule: R) -> Segmented<&str, R> {
    Segmented { haystack: text.as_parallel_string(), rule }
}

/// The stream of `par_lines`.
#[derive(Clone, Debug)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct Lines<'a>(&'a str);

impl<'a> ParallelIterator for Lines<'a> {
    type Item = &'a str;
    const MAY_KNOW_LEN: bool = false;
    drive_unindexed!();

    fn drive_sink<K: Sink<&'a str>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        segmented(self.0, rule::Lines).drive_sink(sink, acc, at);
    }
}
