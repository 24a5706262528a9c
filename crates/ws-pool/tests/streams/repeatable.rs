//! Results that do not depend on timing.

use std::hint::black_box;
use std::iter::Sum;
use std::sync::Mutex;

use ws_pool::iter::walk_tree;
use ws_pool::prelude::*;

use crate::support::{Counter, dawdle, in_each_pool, with_pools};

/// Their sum depends on the order of the additions.
fn values(len: u32) -> Vec<f64> {
    let values =
        Vec::from_iter((0..len).map(|n| f64::from(n).sin() * 10_f64.powi(n as i32 % 23 - 11)));
    assert_ne!(values.iter().sum::<f64>(), values.iter().rev().sum::<f64>());
    values
}

/// Lets thieves in at a few places.
fn slowly(values: &[f64]) -> impl IndexedParallelIterator<Item = f64> {
    values.par_iter().enumerate().map(|(index, &value)| (dawdle(index as u32 % 2900), value).1)
}

/// A float on the heap.
struct Boxed(Box<f64>);

impl Sum for Boxed {
    fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
        Boxed(Box::new(items.map(|item| *item.0).sum()))
    }
}

fn assert_repeats<const N: usize>(pools: &[usize], results: impl Fn() -> [f64; N] + Sync) {
    let first = Mutex::new(None);
    with_pools(pools, |pool, _| {
        for _ in 0..10 {
            let bits = pool.invoke(&results).map(f64::to_bits);
            assert_eq!(bits, *first.lock().unwrap().get_or_insert(bits));
        }
    });
}

#[test]
fn totals_have_the_same_bits_on_every_run_and_pool() {
    for values in [&values(300), &values(7001)] {
        assert_repeats(&[1, 2, 3, 8], || {
            [
                values.par_iter().sum(),
                slowly(values).map(|x| x as f32).sum::<f32>().into(),
                slowly(values).map(|x| 1.0 + x.sin() / 99.0).product(),
                slowly(values).filter(|x| *x > -0.1).sum(),
                slowly(values).reduce(|| 0.0, |a, b| a + b),
                slowly(values)
                    .map(|x| (x, 1))
                    .reduce_with(|a, b| (a.0 + b.0, a.1 + b.1))
                    .unwrap()
                    .0,
                *slowly(values).map(|x| Boxed(Box::new(x))).sum::<Boxed>().0,
                slowly(values).flat_map_iter(|x| [x, x / 3.0]).sum(),
                slowly(values).flat_map(|x| (x < 1.0).then_some(x)).sum(),
                slowly(values).filter(|x| *x < 0.0).chain(slowly(values)).sum(),
                slowly(values).map_init(|| 3.0, |factor, x| x * *factor).sum(),
                slowly(values).with_max_len(7).by_exponential_blocks().sum(),
                slowly(values).cancellable().sum::<Result<_, _>>().unwrap(),
                values.par_chunks(1100).flat_map(slowly).sum(),
                values.par_chunks(1100).map(|row| slowly(row).sum::<f64>()).sum(),
            ]
        });
    }
}

#[test]
fn deterministic_folds_do_too() {
    let values = &values(7001);
    let add = |sum: f64, x: f64| sum + x;
    let add_boxed = |sum: Box<f64>, x: f64| Box::new(*sum + x);
    assert_repeats(&[1, 2, 3, 8], || {
        let rows = || values.par_chunks(1100);
        [
            slowly(values).deterministic().fold(|| 0.0, add).sum(),
            slowly(values).fold(Box::default, add_boxed).deterministic().map(|it| *it).sum(),
            rows().flat_map(|row| slowly(row).deterministic()).fold(|| 0.0, add).sum(),
            slowly(values)
                .deterministic()
                .map(Some)
                .try_reduce(|| 0.0, |a, b| Some(a + b))
                .unwrap(),
            values.iter().par_bridge().deterministic().sum(),
        ]
    });
}

#[test]
fn on_a_pool_of_one_every_stream_repeats() {
    let values = &values(7001);
    let add = |sum: f64, x: f64| sum + x;
    let nodes = || {
        let children = |&node: &usize| (2 * node..2 * node + 2).filter(|&it| it < values.len());
        walk_tree(1, children).map(|node| (dawdle(node as u32), values[node]).1)
    };
    assert_repeats(&[1, 1], || {
        [
            slowly(values).fold(|| 0.0, add).sum(),
            slowly(values).with_max_len(1000).fold(|| 0.0, add).sum(),
            values.iter().par_bridge().sum(),
            nodes().sum(),
            *nodes().map(|x| Boxed(Box::new(x))).sum::<Boxed>().0,
        ]
    });
}

#[test]
fn values_that_grow_are_combined_in_a_balanced_tree() {
    in_each_pool(|_| {
        let depth = |a: Box<u32>, b: Box<u32>| Box::new(*a.max(b) + 1);
        let leaves = || (0..1 << 12).into_par_iter().map(|_| Box::new(0));
        // Seven steps through a leaf of eight, and nine levels above it.
        assert_eq!(leaves().reduce_with(depth), Some(Box::new(16)));
        assert_eq!(
            leaves().map(Some).try_reduce_with(|a, b| Some(depth(a, b))),
            Some(Some(16.into()))
        );
    });
}

#[test]
fn a_deterministic_histogram_has_few_accumulators() {
    in_each_pool(|_| {
        let made = Counter::default();
        let bins = || (made.bump(), vec![0; 8]).1;
        let items = (0..300).into_par_iter().flat_map(|_| 0..300).deterministic();
        items.fold(bins, |bins, n| black_box((bins, n)).0).for_each(drop);
        assert_eq!(made.get(), 30);
    });
}
