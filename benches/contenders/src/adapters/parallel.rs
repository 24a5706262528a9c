//! The adapters' workloads as streams.

/// Defines `named` and `axpy`, the counterparts of those in [`plain`](crate::adapters::plain), on
/// the streams of the given crate. It needs `cancellable_sum`, `groups` and `counts` beside it.
#[macro_export]
macro_rules! parallel_adapters {
    ($library:ident) => {
        use std::collections::HashMap;

        use $crate::adapters::Workload::{self, Consuming, Numbers, Size, Text, Tree};
        use $crate::adapters::items::{
            Bins, digit_sum, halves, hash, key_among, median, small_item, validate,
        };
        use $crate::work::mix;
        use $library::iter::{split, walk_tree};
        use $library::prelude::*;

        pub(crate) fn axpy(y: &mut [f64], x: &[f64]) {
            y.par_iter_mut().zip(x).for_each(|(y, x)| *y += 2.0 * x);
        }

        pub(crate) fn named(name: &str) -> Option<Workload> {
            Some(match name {
                "zip" => Numbers(|xs| {
                    let (left, right) = halves(xs);
                    let pairs = left.par_iter().zip(right).enumerate();
                    Box::new(pairs.map(|(i, (x, y))| hash(x + y + i as u64)).sum::<u64>())
                }),
                "chain" => Numbers(|xs| {
                    let (left, right) = xs.split_at(xs.len() / 3);
                    Box::new(right.par_iter().chain(left).map(|&x| hash(x)).sum::<u64>())
                }),
                "rev-step" => Numbers(|xs| {
                    let some = xs.par_iter().rev().skip(xs.len() / 10).step_by(2);
                    Box::new(some.take(xs.len() / 3).map(|&x| hash(x)).sum::<u64>())
                }),
                "chunks" => Numbers(|xs| {
                    let medians = xs[..xs.len() / 8].par_iter().copied().chunks(15).map(median);
                    let sums = xs.par_iter().fold_chunks(100, || 0, |sum, &x| sum + hash(x));
                    Box::new((medians.sum::<u64>(), sums.collect::<Vec<u64>>()))
                }),
                "interleave" => Numbers(|xs| {
                    let (left, right) = halves(xs);
                    let woven = left.par_iter().interleave(right).copied();
                    let spaced = left.par_iter().copied().intersperse(0);
                    Box::new((woven.collect::<Vec<_>>(), spaced.collect::<Vec<_>>()))
                }),
                "windows" => Numbers(|xs| {
                    let peaks = xs.par_windows(3).filter(|w| (w[0] < w[1]) & (w[1] > w[2]));
                    let rows = xs.par_chunks_exact(4).map(|row| hash(row.iter().sum()));
                    Box::new((peaks.count(), rows.sum::<u64>()))
                }),
                "slice-split" => Numbers(|xs| {
                    let records = xs.par_split(|x| x % 32 == 0).map(<[u64]>::len);
                    let rises = xs.par_chunk_by(|a, b| a <= b).map(<[u64]>::len);
                    Box::new((records.max(), rises.max()))
                }),
                "chars" => {
                    Text(|text| Box::new(text.par_chars().filter(|c| c.is_lowercase()).count()))
                }
                "words" => Text(|text| {
                    let long = text.par_split_whitespace().filter(|word| word.len() > 4);
                    Box::new((long.count(), text.par_lines().map(str::len).max()))
                }),
                "flat-option" => Numbers(|xs| {
                    let kept = xs.par_iter().flat_map(|&x| (x % 3 == 0).then(|| hash(x)));
                    Box::new(kept.sum::<u64>())
                }),
                "flat-vec" => Numbers(|xs| {
                    Box::new(xs.par_iter().flat_map(|&x| vec![x; 8]).map(hash).sum::<u64>())
                }),
                "flat-nested" => Size(|rows| {
                    let row = |i| (0..i).into_par_iter().map(move |j| hash(i * rows + j));
                    Box::new((0..rows).into_par_iter().flat_map(row).sum::<u64>())
                }),
                "flat-iter" => Numbers(|xs| {
                    Box::new(xs.par_iter().flat_map_iter(|&x| x..x + x % 16).map(hash).sum::<u64>())
                }),
                "fold-large" => Numbers(|xs| {
                    let count = |mut bins: Bins, &x: &u64| {
                        bins[x as usize % bins.len()] += 1;
                        bins
                    };
                    let add = |a: Bins, b: Bins| std::array::from_fn(|i| a[i] + b[i]);
                    Box::new(xs.par_iter().fold(|| [0; 2048], count).reduce(|| [0; 2048], add))
                }),
                "reduce" => Numbers(|xs| {
                    let least = xs.par_iter().copied().min();
                    let best = xs.par_iter().copied().max_by_key(|&x| mix(x));
                    let parity = xs.par_iter().map(|&x| mix(x)).reduce(|| 0, |a, b| a ^ b);
                    Box::new(((least, best), parity))
                }),
                "try" => Numbers(|xs| {
                    let valid = xs.par_iter().try_for_each(|&x| validate(x).map(drop));
                    let sums = xs.par_iter().try_fold(|| 0, |sum, &x| u64::checked_add(sum, x));
                    let sum = sums.try_reduce(|| 0, u64::checked_add);
                    let all: Result<Vec<_>, _> = xs.par_iter().map(|&x| validate(x)).collect();
                    Box::new(((valid.is_ok(), sum), all.ok()))
                }),
                "find-any" => Numbers(|xs| {
                    let wanted = mix(xs[xs.len() / 5 * 2]);
                    let found = xs.par_iter().copied().find_any(|&x| mix(x) == wanted);
                    Box::new((found, xs.par_iter().all(|&x| mix(x) != 0)))
                }),
                "find-first" => Size(|place| {
                    let wanted = mix(place);
                    Box::new((0..place * 100).into_par_iter().find_first(|&i| mix(i) == wanted))
                }),
                "find-blocks" => Size(|place| {
                    let (wanted, numbers) = (mix(place), (0..place as usize * 100).into_par_iter());
                    Box::new(
                        numbers.by_exponential_blocks().find_first(|&i| mix(i as u64) == wanted),
                    )
                }),
                "find-last" => Numbers(|xs| {
                    let (early, late) = (mix(xs[xs.len() / 3]), mix(xs[xs.len() / 3 * 2]));
                    let last = xs.par_iter().copied().find_last(|&x| mix(x) == early);
                    Box::new((last, xs.par_iter().position_first(|&x| mix(x) == late)))
                }),
                "take-any" => Numbers(|xs| {
                    let some = xs
                        .par_iter()
                        .filter(|&&x| hash(x).is_multiple_of(8))
                        .take_any(xs.len() / 16);
                    let valid = xs.par_iter().map(|&x| validate(x).ok()).while_some();
                    Box::new((some.count(), valid.sum::<u64>()))
                }),
                "small-items" => {
                    Numbers(|xs| Box::new(xs.par_iter().map(|&x| small_item(x)).sum::<u64>()))
                }
                "cancellable" => {
                    Numbers(|xs| Box::new(cancellable_sum(xs.par_iter().map(|&x| small_item(x)))))
                }
                "map-init" => Numbers(|xs| {
                    let (left, right) = halves(xs);
                    let made = left.par_iter().copied().map_init(String::new, digit_sum);
                    let cloned = right.par_iter().copied().map_with(String::new(), digit_sum);
                    Box::new((made.sum::<u64>(), cloned.sum::<u64>()))
                }),
                "collect" => {
                    Numbers(|xs| Box::new(xs.par_iter().map(|&x| mix(x)).collect::<Vec<_>>()))
                }
                "unzip" => Numbers(|xs| {
                    let pairs = xs.par_iter().map(|&x| (x / 1000, mix(x)));
                    Box::new(pairs.unzip::<_, _, Vec<_>, Vec<_>>())
                }),
                "partition" => Numbers(|xs| {
                    Box::new(xs.par_iter().copied().partition::<Vec<_>, Vec<_>, _>(|x| x % 3 == 0))
                }),
                "collect-map" => Numbers(|xs| {
                    Box::new(xs.par_iter().map(|&x| (x, mix(x))).collect::<HashMap<_, _>>())
                }),
                "collect-repeats" => Numbers(|xs| {
                    let entries = xs.par_iter().map(|&x| (key_among(xs, x), x));
                    Box::new(entries.collect::<HashMap<_, _>>())
                }),
                "group" => Numbers(|xs| Box::new(groups(xs, |&x| key_among(xs, x)))),
                "count" => Numbers(|xs| Box::new(counts(xs.par_iter().map(|&x| key_among(xs, x))))),
                "filter-rare" => Numbers(|xs| {
                    Box::new(xs.par_iter().copied().filter(|x| x >> 22 == 0).collect::<Vec<_>>())
                }),
                "collect-string" => Text(|text| {
                    Box::new(text.par_chars().map(|c| c.to_ascii_uppercase()).collect::<String>())
                }),
                "drain-extend" => Consuming(|xs| {
                    let mut moved = vec![0];
                    moved.par_extend(xs.par_drain(xs.len() / 10..).map(mix));
                    Box::new((moved, xs.len()))
                }),
                "walk-tree" => Tree(|root| {
                    let nodes = walk_tree(root, |node| &node.children);
                    Box::new(nodes.map(|node| hash(node.value)).sum::<u64>())
                }),
                "split" => Numbers(|xs| {
                    let parts = split(xs, |part| match halves(part) {
                        (left, right) if part.len() > 1000 => (left, Some(right)),
                        _ => (part, None),
                    });
                    let sums = parts.map(|part| part.iter().map(|&x| hash(x)).sum::<u64>());
                    Box::new(sums.sum::<u64>())
                }),
                _ => return None,
            })
        }
    };
}
