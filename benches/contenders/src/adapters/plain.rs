//! The adapters' workloads as sequential loops, which give the answers that streams must match.

use std::collections::HashMap;

use super::Workload::{self, Consuming, Numbers, Size, Text, Tree};
use super::items::{Bins, Node, digit_sum, halves, hash, key_among, median, small_item, validate};
use crate::work::mix;

/// Adds twice `x` to `y`.
pub fn axpy(y: &mut [f64], x: &[f64]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y += 2.0 * x);
}

/// The workload of this name.
pub fn named(name: &str) -> Option<Workload> {
    Some(match name {
        "zip" => Numbers(|xs| {
            let (left, right) = halves(xs);
            let pairs = left.iter().zip(right).enumerate();
            Box::new(pairs.map(|(i, (x, y))| hash(x + y + i as u64)).sum::<u64>())
        }),
        "chain" => Numbers(|xs| {
            let (left, right) = xs.split_at(xs.len() / 3);
            Box::new(right.iter().chain(left).map(|&x| hash(x)).sum::<u64>())
        }),
        "rev-step" => Numbers(|xs| {
            let some = xs.iter().rev().skip(xs.len() / 10).step_by(2);
            Box::new(some.take(xs.len() / 3).map(|&x| hash(x)).sum::<u64>())
        }),
        "chunks" => Numbers(|xs| {
            let medians = xs[..xs.len() / 8].chunks(15).map(|chunk| median(chunk.to_vec()));
            let sums = xs.chunks(100).map(sum_of_hashes);
            Box::new((medians.sum::<u64>(), sums.collect::<Vec<_>>()))
        }),
        "interleave" => Numbers(|xs| {
            let (left, right) = halves(xs);
            let mut woven = Vec::with_capacity(xs.len());
            woven.extend(left.iter().zip(right).flat_map(|(&x, &y)| [x, y]));
            woven.extend(&right[left.len()..]);
            let mut spaced: Vec<_> = left.iter().flat_map(|&x| [x, 0]).collect();
            spaced.pop();
            Box::new((woven, spaced))
        }),
        "windows" => Numbers(|xs| {
            let peaks = xs.windows(3).filter(|w| (w[0] < w[1]) & (w[1] > w[2]));
            let rows = xs.chunks_exact(4).map(|row| hash(row.iter().sum()));
            Box::new((peaks.count(), rows.sum::<u64>()))
        }),
        "slice-split" => Numbers(|xs| {
            let records = xs.split(|x| x % 32 == 0).map(<[u64]>::len);
            let rises = xs.chunk_by(|a, b| a <= b).map(<[u64]>::len);
            Box::new((records.max(), rises.max()))
        }),
        "chars" => Text(|text| Box::new(text.chars().filter(|c| c.is_lowercase()).count())),
        "words" => Text(|text| {
            let long = text.split_whitespace().filter(|word| word.len() > 4);
            Box::new((long.count(), text.lines().map(str::len).max()))
        }),
        "flat-option" => Numbers(|xs| {
            Box::new(xs.iter().flat_map(|&x| (x % 3 == 0).then(|| hash(x))).sum::<u64>())
        }),
        "flat-vec" => {
            Numbers(|xs| Box::new(xs.iter().flat_map(|&x| vec![x; 8]).map(hash).sum::<u64>()))
        }
        "flat-nested" => Size(|rows| {
            let row = |i| (0..i).map(move |j| hash(i * rows + j));
            Box::new((0..rows).flat_map(row).sum::<u64>())
        }),
        "flat-iter" => {
            Numbers(|xs| Box::new(xs.iter().flat_map(|&x| x..x + x % 16).map(hash).sum::<u64>()))
        }
        "fold-large" => Numbers(|xs| {
            let mut bins: Bins = [0; 2048];
            xs.iter().for_each(|&x| bins[x as usize % bins.len()] += 1);
            Box::new(bins)
        }),
        "reduce" => Numbers(|xs| {
            let least = xs.iter().copied().min();
            let best = xs.iter().copied().max_by_key(|&x| mix(x));
            let parity = xs.iter().map(|&x| mix(x)).fold(0, |a, b| a ^ b);
            Box::new(((least, best), parity))
        }),
        "try" => Numbers(|xs| {
            let valid = xs.iter().try_for_each(|&x| validate(x).map(drop));
            let sum = xs.iter().try_fold(0, |sum, &x| u64::checked_add(sum, x));
            let all: Result<Vec<_>, _> = xs.iter().map(|&x| validate(x)).collect();
            Box::new(((valid.is_ok(), sum), all.ok()))
        }),
        "find-any" => Numbers(|xs| {
            let wanted = mix(xs[xs.len() / 5 * 2]);
            let found = xs.iter().copied().find(|&x| mix(x) == wanted);
            Box::new((found, xs.iter().all(|&x| mix(x) != 0)))
        }),
        "find-first" | "find-blocks" => Size(|place| {
            let wanted = mix(place);
            Box::new((0..place * 100).find(|&i| mix(i) == wanted))
        }),
        "find-last" => Numbers(|xs| {
            let (early, late) = (mix(xs[xs.len() / 3]), mix(xs[xs.len() / 3 * 2]));
            let last = xs.iter().copied().rfind(|&x| mix(x) == early);
            Box::new((last, xs.iter().position(|&x| mix(x) == late)))
        }),
        "take-any" => Numbers(|xs| {
            let some = xs.iter().filter(|&&x| hash(x).is_multiple_of(8)).take(xs.len() / 16);
            let valid = xs.iter().map_while(|&x| validate(x).ok());
            Box::new((some.count(), valid.sum::<u64>()))
        }),
        "small-items" | "cancellable" => {
            Numbers(|xs| Box::new(xs.iter().map(|&x| small_item(x)).sum::<u64>()))
        }
        "map-init" => Numbers(|xs| {
            let (left, right) = halves(xs);
            let mut buffer = String::new();
            let mut sum = |xs: &[u64]| xs.iter().map(|&x| digit_sum(&mut buffer, x)).sum::<u64>();
            Box::new((sum(left), sum(right)))
        }),
        "collect" => Numbers(|xs| Box::new(xs.iter().map(|&x| mix(x)).collect::<Vec<_>>())),
        "unzip" => Numbers(|xs| {
            Box::new(xs.iter().map(|&x| (x / 1000, mix(x))).unzip::<_, _, Vec<_>, Vec<_>>())
        }),
        "partition" => {
            Numbers(|xs| Box::new(xs.iter().copied().partition::<Vec<_>, _>(|x| x % 3 == 0)))
        }
        "collect-map" => {
            Numbers(|xs| Box::new(xs.iter().map(|&x| (x, mix(x))).collect::<HashMap<_, _>>()))
        }
        "collect-repeats" => Numbers(|xs| {
            Box::new(xs.iter().map(|&x| (key_among(xs, x), x)).collect::<HashMap<_, _>>())
        }),
        "group" => Numbers(|xs| {
            let mut groups = HashMap::<_, Vec<_>>::new();
            xs.iter().for_each(|&x| groups.entry(key_among(xs, x)).or_default().push(x));
            Box::new(groups)
        }),
        "count" => Numbers(|xs| {
            let mut counts = HashMap::<_, u64>::new();
            xs.iter().for_each(|&x| *counts.entry(key_among(xs, x)).or_default() += 1);
            Box::new(counts)
        }),
        "filter-rare" => {
            Numbers(|xs| Box::new(Vec::from_iter(xs.iter().copied().filter(|x| x >> 22 == 0))))
        }
        "collect-string" => {
            Text(|text| Box::new(text.chars().map(|c| c.to_ascii_uppercase()).collect::<String>()))
        }
        "drain-extend" => Consuming(|xs| {
            let mut moved = vec![0];
            moved.extend(xs.drain(xs.len() / 10..).map(mix));
            Box::new((moved, xs.len()))
        }),
        "walk-tree" => Tree(|root| Box::new(sum_of_tree(root))),
        "split" => Numbers(|xs| Box::new(sum_of_hashes(xs))),
        _ => return None,
    })
}

fn sum_of_hashes(xs: &[u64]) -> u64 {
    xs.iter().map(|&x| hash(x)).sum()
}

fn sum_of_tree(node: &Node) -> u64 {
    hash(node.value) + node.children.iter().map(sum_of_tree).sum::<u64>()
}
