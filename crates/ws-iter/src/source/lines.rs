//! The lines of a string.

use std::ops::Range;

use super::Source;
use crate::ParallelIterator;
use crate::driver::{Run, Sink, drive};
use crate::sealed::Sealed;

/// Provides `par_lines` on strings.
pub trait ParallelString: Sealed {
    /// Streams the lines that [`str::lines`] yields: `\n` or `\r\n` ends one, and is left out.
    fn par_lines(&self) -> Lines<'_>;
}

impl ParallelString for str {
    fn par_lines(&self) -> Lines<'_> {
        Lines(self)
    }
}

/// The stream of `par_lines`.
#[derive(Clone, Debug)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct Lines<'a>(&'a str);

impl<'a> ParallelIterator for Lines<'a> {
    type Item = &'a str;

    fn drive<K: Sink<&'a str>>(self, sink: &K, acc: K::Acc, run: &Run<'_>) -> K::Acc {
        drive(LinesStartingIn { text: self.0, bytes: 0..self.0.len() }, sink, acc, run)
    }
}

/// A source whose positions are bytes, so that cutting it reads no text.
struct LinesStartingIn<'a> {
    text: &'a str,
    bytes: Range<usize>,
}

impl LinesStartingIn<'_> {
    /// The first position in `bytes` at which a line starts.
    fn line_start(&self, mut bytes: Range<usize>) -> Option<usize> {
        bytes.find(|&at| at == 0 || self.text.as_bytes()[at - 1] == b'\n')
    }
}

impl<'a> Source for LinesStartingIn<'a> {
    type Item = &'a str;

    fn len(&self) -> usize {
        self.bytes.len()
    }

    fn split_off(&mut self, at: usize) -> Self {
        let rest = self.bytes.start + at..self.bytes.end;
        self.bytes.end = rest.start;
        LinesStartingIn { text: self.text, bytes: rest }
    }

    fn into_items(self) -> impl Iterator<Item = &'a str> {
        // Only the block in which a line starts looks for its end, so a long one is read twice.
        let Some(start) = self.line_start(self.bytes.clone()) else { return "".lines() };
        let len = self.text.len();
        self.text[start..self.line_start(self.bytes.end..len).unwrap_or(len)].lines()
    }
}
