//! The workloads whose source is a sequential iterator.

use std::fmt::Write;
use std::io::BufRead;
use std::iter;

use crate::fork::Runtime;
use crate::protocol::{Request, Sampler};
use crate::timing::back_to_back;
use crate::work::{mix, spin};

/// The lines that an ordered map may have in memory.
const WINDOW: usize = 16_384;
const LINES_PER_BLOCK: usize = 256;

/// The ways to read an iterator in parallel.
pub trait Readers: Runtime {
    /// Yields `map` of each item in order, with at most `window` items in memory.
    fn map_in_order(
        items: impl Iterator<Item = String>,
        window: usize,
        map: fn(String) -> String,
    ) -> impl Iterator<Item = String>;

    /// Gives `write` the `map` of each item in order.
    fn pipeline(
        items: impl Iterator<Item = String> + Send,
        map: fn(String) -> String,
        write: impl FnMut(String) + Send,
    ) {
        Self::map_in_order(items, WINDOW, map).for_each(write);
    }

    /// The sum of `map` of each item.
    fn sum<T: Send>(
        items: impl Iterator<Item = T> + Send,
        map: impl Fn(T) -> u64 + Send + Sync,
    ) -> u64;
}

/// Lines of three numbers.
fn table(lines: usize) -> String {
    (0..lines as u64).map(|n| format!("{n},{},{}\n", mix(n) >> 44, mix(!n) >> 50)).collect()
}

fn total(line: &str) -> f64 {
    line.split(',').map(|field| field.parse::<f64>().expect("the fields are numbers")).sum()
}

fn means(lines: String) -> String {
    lines.lines().fold(String::new(), |mut out, line| {
        writeln!(out, "{:.2}", total(line) / 3.0).expect("a string takes any text");
        out
    })
}

/// A line's hash in decimal, which takes so many steps.
fn hashed<const STEPS: usize>(line: String) -> String {
    format!("{}\n", spin(line.bytes().map(u64::from).sum(), STEPS))
}

fn digest(text: &str) -> u64 {
    text.bytes().fold(0, |sum: u64, byte| sum.rotate_left(5) ^ u64::from(byte))
}

/// Reads `text` as one would a file, so many lines at a time.
fn blocks(text: &str, lines: usize) -> impl Iterator<Item = String> + Send {
    let mut file = text.as_bytes();
    iter::from_fn(move || {
        let mut block = String::new();
        (0..lines).for_each(|_| _ = file.read_line(&mut block).expect("the text is UTF-8"));
        Some(block).filter(|block| !block.is_empty())
    })
}

/// Prepares the requested workload, if it is one of these.
pub fn sampler<'a, R: Readers>(request: &Request, runtime: &'a R) -> Option<Sampler<'a>> {
    let size = request.size;
    let ordered = |lines| {
        back_to_back(runtime, table(size), move |_, text| {
            let results = R::map_in_order(blocks(text, lines), WINDOW / lines, means);
            let write = |out: String, result: String| out + &result;
            digest(&results.fold(String::new(), write))
        })
    };
    let pipeline = |map| {
        back_to_back(runtime, table(size), move |_, text| {
            let mut out = String::new();
            R::pipeline(blocks(text, 1), map, |result| out += &result);
            digest(&out)
        })
    };
    Some(match request.workload.as_str() {
        "ordered-lines" => ordered(1),
        "ordered-blocks" => ordered(LINES_PER_BLOCK),
        "pipeline-0" => pipeline(hashed::<0>),
        "pipeline-100" => pipeline(hashed::<100>),
        "pipeline-700" => pipeline(hashed::<700>),
        "bridge-lines" => back_to_back(runtime, table(size), |_, text| {
            R::sum(blocks(text, 1), |line| total(line.trim_end()) as u64)
        }),
        "bridge" => back_to_back(runtime, size as u64, |_, &count| {
            R::sum(0..count, |number| spin(number, 100) >> 32)
        }),
        _ => return None,
    })
}
