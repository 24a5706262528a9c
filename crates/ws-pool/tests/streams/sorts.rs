use std::cell::Cell;
use std::cmp::Ordering;
use std::panic::{AssertUnwindSafe, catch_unwind};

use proptest::prelude::*;
use ws_pool::prelude::*;

use crate::support::{Census, Counter, Token, check, fail, fails, in_each_pool, with_pools};

/// Long enough to be sorted in parallel: three merge passes on 4 workers.
const LEN: usize = 10_500;

fn scramble(n: usize) -> usize {
    ((n as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29).wrapping_mul(0xBF58_476D)
        >> 40) as usize
}

#[test]
fn every_form_matches_the_standard_sort_on_every_pattern() {
    let lens = || prop_oneof![1 => 0..3_usize, 1 => 4090..4100_usize, 3 => 4100..18_000_usize];
    check(3, lens, |len| {
        let patterns: [fn(usize) -> usize; 7] = [
            scramble,
            |i| scramble(i) % 3,
            |_| 7,
            |i| i,
            |i| (100_000 - i) / 3,
            |i| i % 1000,
            |i| if i % 2500 == 0 { scramble(i) % 9000 } else { i },
        ];
        for pattern in patterns {
            let input: Vec<_> = (0..len).map(|i| (pattern(i), i)).collect();
            let mut expected = input.clone();
            expected.sort_unstable();
            let after = |sort: fn(&mut [(usize, usize)])| {
                let mut items = input.clone();
                sort(&mut items);
                items
            };
            // The second halves ascend, so a stable sort by the first gives the full order.
            assert!(after(|items| items.par_sort_by_key(|item| item.0)) == expected);
            let mut by_key = after(|items| items.par_sort_unstable_by_key(|item| item.0));
            by_key.chunk_by_mut(|a, b| a.0 == b.0).for_each(<[_]>::sort_unstable);
            assert!(by_key == expected);
        }
    });
}

#[test]
fn the_natural_order_is_ascending() {
    in_each_pool(|_| {
        let mut stable: Vec<_> = (0..LEN).map(scramble).collect();
        let mut unstable = stable.clone();
        stable.par_sort();
        unstable.par_sort_unstable();
        assert!(stable.is_sorted() && stable == unstable);
    });
}

fn in_pool_of(workers: usize, test: fn()) {
    with_pools(&[workers], |pool, _| pool.invoke(test));
}

/// A token, and how often it has been compared.
type Item<'a> = (Token<'a>, Cell<usize>);
type Compare<'a> = &'a (dyn Fn(&Item, &Item) -> Ordering + Sync);

const SORTS: [fn(&mut [Item], Compare); 2] = [
    |items, compare| items.par_sort_by(compare),
    |items, compare| items.par_sort_unstable_by(compare),
];

/// Lets `attempt` sort with an order that may depend on the number of calls so far, checks that no
/// item nor any change to one was lost, and returns the number of calls.
fn survives(
    order: impl Fn(usize, usize, usize) -> Ordering + Sync,
    attempt: impl FnOnce(&mut [Item], Compare),
) -> usize {
    let census = Census::new(LEN);
    let calls = Counter::default();
    let mut items: Vec<Item> = census.tokens().into_iter().map(|t| (t, Cell::new(0))).collect();
    attempt(&mut items, &|a, b| {
        a.1.set(a.1.get() + 1);
        b.1.set(b.1.get() + 1);
        order(calls.bump(), scramble(a.0.id), scramble(b.0.id))
    });
    assert_eq!(items.iter().map(|item| item.1.get()).sum::<usize>(), 2 * calls.get());
    drop(items);
    census.assert_each_dropped_once();
    calls.get()
}

#[test]
fn a_panicking_comparator_loses_and_duplicates_nothing() {
    in_pool_of(4, || {
        for sort in SORTS {
            let calls = survives(|_, a, b| a.cmp(&b), sort);
            // In a leaf, and in each of the last three passes.
            for bad in [0, calls / 2, calls - 5 * LEN / 2, calls - 3 * LEN / 2, calls - 1] {
                let order = |call, a: usize, b| if call == bad { fail() } else { a.cmp(&b) };
                survives(order, |items, compare| assert!(fails(|| sort(items, compare))));
            }
        }
    });
}

#[test]
fn an_inconsistent_comparator_loses_and_duplicates_nothing() {
    in_pool_of(4, || {
        for sort in SORTS {
            let calls = survives(|_, a, b| a.cmp(&b), sort);
            let lies: [fn(usize) -> Ordering; 3] =
                [|_| Ordering::Less, |_| Ordering::Greater, |call| (scramble(call) % 3).cmp(&1)];
            // The standard sort may notice and panic, so some lies start only after the leaves.
            for (lie, from) in
                lies.into_iter().flat_map(|lie| [(lie, 3), (lie, calls - 3 * LEN / 2)])
            {
                let order = |call, a: usize, b| if call >= from { lie(call) } else { a.cmp(&b) };
                let wasted = survives(order, |items, compare| {
                    _ = catch_unwind(AssertUnwindSafe(|| sort(items, compare)));
                });
                assert!(wasted < 10 * calls, "{wasted} comparisons, against {calls} honest ones");
            }
        }
    });
}
