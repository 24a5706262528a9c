//! A stable merge sort, as two `RecursiveAction`s: the merges are parallel too.
//!
//! For real use there is `values.par_sort()`.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, value_parser};
use ws_examples::{compare, timed};
use ws_pool::RecursiveAction;

/// Sort pseudo-random numbers, beside the standard library's stable sort.
#[derive(Parser)]
struct Args {
    /// How many numbers, at most 100 million. Each takes 24 bytes in all.
    #[arg(long, default_value_t = 4_000_000, value_parser = value_parser!(u32).range(..=100_000_000))]
    len: u32,
}

/// Below this length, sequential code takes over.
const LEAF_LEN: usize = 1 << 15;

fn merge_sort<T: Ord + Copy + Send + Sync>(values: &mut [T]) {
    Sort { scratch: &mut values.to_vec(), values }.invoke();
}

/// Sorts `values`. Both slices start with the same items, so each level can swap their roles.
struct Sort<'a, T> {
    values: &'a mut [T],
    scratch: &'a mut [T],
}

impl<T: Ord + Copy + Send + Sync> RecursiveAction for Sort<'_, T> {
    fn compute(self) {
        if self.values.len() <= LEAF_LEN {
            return self.values.sort();
        }
        let middle = self.values.len() / 2;
        let (left, right) = self.scratch.split_at_mut(middle);
        let (low, high) = self.values.split_at_mut(middle);
        Sort { values: left, scratch: low }.join_with(Sort { values: right, scratch: high });
        Merge { left, right, out: self.values }.compute();
    }
}

/// Merges two sorted runs. Of equal items, those of `left` come first.
struct Merge<'a, T> {
    left: &'a [T],
    right: &'a [T],
    out: &'a mut [T],
}

impl<T: Ord + Copy + Send + Sync> RecursiveAction for Merge<'_, T> {
    fn compute(self) {
        let Self { left, right, out } = self;
        if out.len() <= LEAF_LEN {
            return merge(left, right, out);
        }
        // Halve the longer run, and find where its middle item falls in the other.
        let (i, j) = if left.len() >= right.len() {
            let i = left.len() / 2;
            (i, right.partition_point(|item| *item < left[i]))
        } else {
            let j = right.len() / 2;
            (left.partition_point(|item| *item <= right[j]), j)
        };
        let (low, high) = out.split_at_mut(i + j);
        let low = Merge { left: &left[..i], right: &right[..j], out: low };
        low.join_with(Merge { left: &left[i..], right: &right[j..], out: high });
    }
}

fn merge<T: Ord + Copy>(left: &[T], right: &[T], out: &mut [T]) {
    let (mut i, mut j) = (0, 0);
    while i < left.len() && j < right.len() {
        let from_right = right[j] < left[i];
        out[i + j] = if from_right { right[j] } else { left[i] };
        i += usize::from(!from_right);
        j += usize::from(from_right);
    }
    out[i + j..].copy_from_slice(if i < left.len() { &left[i..] } else { &right[j..] });
}

fn run(args: Args, out: &mut (dyn Write + Send)) -> Result<()> {
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    let mut values = Vec::from_iter((0..args.len).map(|n| hasher.hash_one(n)));
    let mut expected = values.clone();
    let ((), sequential) = timed(|| expected.sort());
    let ((), parallel) = timed(|| merge_sort(&mut values));
    let (sorted, timings) = compare((expected, sequential), (values, parallel))?;
    Ok(writeln!(out, "sorted {} numbers\n{timings}", sorted.len())?)
}

fn main() -> ExitCode {
    ws_examples::main(run)
}

#[cfg(test)]
mod tests {
    use std::ptr;

    use ws_examples::capture;

    use super::*;

    #[test]
    fn agrees_with_the_standard_sort() {
        for len in [0, 1, LEAF_LEN + 1, 3 * LEAF_LEN] {
            let report = capture(run, &["--len", &len.to_string()]).unwrap();
            assert!(report.starts_with(&format!("sorted {len} numbers")), "{report}");
        }
    }

    #[test]
    fn is_stable() {
        // References to equal keys compare equal, but their addresses tell them apart.
        let keys = Vec::from_iter((0..3 * LEAF_LEN + 1).rev().map(|n| n % 7 + n / LEAF_LEN));
        let mut sorted = Vec::from_iter(&keys);
        merge_sort(&mut sorted);
        assert!(sorted.is_sorted_by(|&a, &b| (a, ptr::from_ref(a)) < (b, ptr::from_ref(b))));
    }

    #[test]
    fn refuses_a_negative_length() {
        assert!(capture(run, &["--len=-1"]).unwrap_err().contains("--len"));
    }
}
