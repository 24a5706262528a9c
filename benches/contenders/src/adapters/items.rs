//! The inputs of the adapters' workloads, and what every contender does with one item.

use std::fmt::Write;

use crate::work::mix;

/// An 8 kB accumulator.
pub type Bins = [u32; 2048];

/// Scrambles a number to below 2³², so that many can be added up.
#[inline]
pub fn hash(x: u64) -> u64 {
    mix(x) >> 32
}

/// A validation that can fail, and that every input passes.
#[inline]
pub fn validate(x: u64) -> Result<u64, &'static str> {
    if x >> 32 == 0 { Ok(hash(x)) } else { Err("too large") }
}

/// The sum of the decimal digits, by way of a reused buffer.
#[inline]
pub fn digit_sum(buffer: &mut String, x: u64) -> u64 {
    buffer.clear();
    write!(buffer, "{x}").expect("a string takes any text");
    buffer.bytes().map(|digit| u64::from(digit - b'0')).sum()
}

/// The middle one of a few values.
#[inline]
pub fn median(mut values: Vec<u64>) -> u64 {
    values.sort_unstable();
    values[values.len() / 2]
}

/// One of a quarter as many keys as there are items, for one of these.
#[inline]
pub fn key_among(xs: &[u64], x: u64) -> u64 {
    (x * xs.len() as u64) >> 34
}

/// The two halves of an input.
pub fn halves(xs: &[u64]) -> (&[u64], &[u64]) {
    xs.split_at(xs.len() / 2)
}

pub(super) fn numbers(len: usize) -> Vec<u64> {
    (0..len as u64).map(hash).collect()
}

/// About ten words to a line.
pub(super) fn text(words: usize) -> String {
    const WORDS: [&str; 12] = [
        "a",
        "of",
        "the",
        "and",
        "work",
        "queue",
        "thread",
        "Stealing",
        "parallel",
        "scheduler",
        "naïve",
        "1024",
    ];
    let word = |x: u64| {
        [WORDS[x as usize % WORDS.len()], if x >> 8 < (1 << 24) / 10 { "\n" } else { " " }]
    };
    numbers(words).into_iter().flat_map(word).collect()
}

/// A node of a tree.
#[derive(Debug)]
pub struct Node {
    /// Its own number.
    pub value: u64,
    /// Up to four subtrees, of uneven sizes.
    pub children: Vec<Node>,
}

impl Node {
    /// The tree of the numbers from `first` to below `end`, and at least of `first`.
    pub(super) fn tree(first: u64, end: u64) -> Self {
        let (mut children, mut next) = (Vec::new(), first + 1);
        while next < end {
            let left = end - next;
            let size = if children.len() == 3 { left } else { 1 + hash(next) % left };
            children.push(Self::tree(next, next + size));
            next += size;
        }
        Self { value: first, children }
    }
}

/// About 10 ns of work, with a result below 2³².
#[inline]
pub fn small_item(x: u64) -> u64 {
    (0..8).fold(x, |x, _| mix(x)) >> 32
}
