use std::cell::Cell;
use std::cmp::Ordering;
use std::panic::{AssertUnwindSafe, catch_unwind};

use proptest::prelude::*;
use ws_pool::prelude::*;
use ws_testkit::Latch;

use crate::support::{Census, Counter, Token, check, fail, fails, in_each_pool, with_pools};

/// Long enough to be sorted in parallel: three merge passes on 4 workers.
const LEN: usize = 10_500;

pub(crate) fn scramble(n: usize) -> usize {
    ((n as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29).wrapping_mul(0xBF58_476D)
        >> 40) as usize
}

#[test]
fn every_form_matches_the_standard_sort_on_every_pattern() {
    let lens = || prop_oneof![1 => 0..3_usize, 2 => 3..600_usize, 1 => 4090..4100_usize, 3 => 4100..18_000_usize];
    check(3, lens, |len| {
        let patterns: [fn(usize) -> usize; 15] = [
            scramble,
            |i| scramble(i) % 3,
            |_| 7,
            |i| i,
            |i| (100_000 - i) / 3,
            |i| i % 1000,
            |i| scramble(i) >> (i % 24),
            |i| i.min(20_000 - i),
            |i| if i % 50 == 0 { scramble(i) % 9000 } else { i / 2 },
            |i| 100_000 - i,
            |i| if i % 2500 == 1 { scramble(i) % 3000 } else { i / 5 },
            |i| if i % 2500 == 1 { scramble(i) % 3000 } else { (18_000 - i) / 5 },
            |i| if i < 30 { i * 100 } else { i / 5 },
            |i| if i % 90 == 0 { scramble(i) % 3 } else { 1 },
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
            assert!(after(|items| items.par_sort_by_cached_key(|item| item.0)) == expected);
            let mut by_key = after(|items| items.par_sort_unstable_by_key(|item| item.0));
            by_key.chunk_by_mut(|a, b| a.0 == b.0).for_each(<[_]>::sort_unstable);
            assert!(by_key == expected);
            assert!(after(|items| items.par_sort_by(|a, b| a.0.cmp(&b.0))) == expected);
            assert!(after(|items| items.par_sort_unstable_by(Ord::cmp)) == expected);
            for rank in [0, len / 3, len.saturating_sub(1)].into_iter().filter(|&rank| rank < len) {
                let mut items = input.clone();
                let (before, item, after) = items.par_select_nth_unstable_by_key(rank, |it| it.0);
                assert_eq!((before.len(), item.0), (rank, expected[rank].0));
                assert!(
                    before.iter().all(|it| it.0 <= item.0) && after.iter().all(|it| it.0 >= item.0)
                );
            }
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

type Sort = fn(&mut [Item], Compare);

const SORTS: [Sort; 2] = [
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
            // In the first look, in a leaf, and in each of the last three passes.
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
            for (lie, from) in
                lies.into_iter().flat_map(|lie| [(lie, 3), (lie, calls - 3 * LEN / 2)])
            {
                let order = |call, a: usize, b| if call >= from { lie(call) } else { a.cmp(&b) };
                let wasted = survives(order, sort);
                assert!(wasted < 10 * calls, "{wasted} comparisons, against {calls} honest ones");
            }
        }
    });
}

/// Sorts tokens by `order`, which is told the number of calls so far and two ids.
fn sort_nearly_sorted(sort: Sort, order: impl Fn(usize, usize, usize) -> Ordering + Sync) -> usize {
    let (census, calls) = (Census::new(LEN), Counter::default());
    let mut items: Vec<Item> = census.tokens().into_iter().map(|t| (t, Cell::new(0))).collect();
    items.swap(1, LEN - 1);
    items.swap(3000, 7000);
    _ = catch_unwind(AssertUnwindSafe(|| {
        sort(&mut items, &|a, b| order(calls.bump(), a.0.id, b.0.id));
    }));
    drop(items);
    census.assert_each_dropped_once();
    calls.get()
}

#[test]
fn a_few_misplaced_items_take_one_pass_which_a_panic_or_a_lie_may_end() {
    in_pool_of(4, || {
        for sort in SORTS {
            let calls = sort_nearly_sorted(sort, |_, a, b| a.cmp(&b));
            assert!(calls < LEN + LEN / 10, "{calls} comparisons");
            for from in [calls - 150, calls - 60, calls - 5] {
                let lie = |call| (scramble(call) % 3).cmp(&1);
                sort_nearly_sorted(sort, |n, a, b| if n >= from { lie(n) } else { a.cmp(&b) });
                sort_nearly_sorted(sort, |n, a, b| if n >= from { fail() } else { a.cmp(&b) });
            }
        }
    });
}

#[test]
fn the_sort_of_a_cancelled_task_runs_to_its_end() {
    in_pool_of(4, || {
        for sort in SORTS {
            let calls = survives(|_, a, b| a.cmp(&b), sort);
            for last in [0, calls / 2, calls - 3 * LEN / 2] {
                let (reached, cancelled) = (Latch::new(1), Latch::new(1));
                let order = |call, a: usize, b| {
                    if call == last {
                        reached.count_down();
                        cancelled.wait();
                    }
                    a.cmp(&b)
                };
                survives(order, |items, compare| {
                    ws_pool::scope(|scope| {
                        let task = scope.fork(|| sort(items, compare));
                        ws_pool::blocking(|| reached.wait());
                        task.cancel();
                        cancelled.count_down();
                        assert!(matches!(task.try_join(), Err(ws_pool::JoinError::Cancelled)));
                    });
                    assert!(items.is_sorted_by(|a, b| compare(a, b).is_le()));
                });
            }
        }
    });
}

#[test]
fn a_cached_key_is_made_once_and_neither_it_nor_the_item_need_be_sync() {
    in_each_pool(|_| {
        for len in [0, 2, 100, LEN] {
            let mut items: Vec<_> = (0..len).map(|id| (id, Cell::new(0))).collect();
            items.par_sort_by_cached_key(|(id, calls)| {
                calls.set(calls.get() + 1);
                Cell::new(scramble(*id) % 50)
            });
            assert!(items.iter().all(|(_, calls)| calls.get() == 1));
            assert!(items.iter().map(|(id, _)| (scramble(*id) % 50, id)).is_sorted());
            items.par_sort_by_cached_key(|(id, _)| Box::new(scramble(*id) % 7));
            assert!(items.is_sorted_by_key(|&(id, _)| (scramble(id) % 7, scramble(id) % 50, id)));
        }
    });
}

/// A key that is compared by a closure.
struct Key<'a>(Item<'a>, Compare<'a>);

impl Ord for Key<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.1(&self.0, &other.0)
    }
}

impl PartialOrd for Key<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Key<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Key<'_> {}

#[test]
fn cached_keys_that_panic_or_lie_lose_no_item_and_no_key() {
    in_pool_of(4, || {
        type Order = fn(usize) -> Ordering;
        let orders: [(usize, Order); 4] = [
            (LEN / 2, |_| unreachable!()),
            (LEN, |call| if call == 3 * LEN { fail() } else { (scramble(call) % 3).cmp(&1) }),
            (LEN, |call| (scramble(call) % 3).cmp(&1)),
            (LEN, |_| Ordering::Less),
        ];
        for (bad_key, order) in orders {
            let (census, calls) = (Census::new(LEN), Counter::default());
            let compare = |_: &Item, _: &Item| order(calls.bump());
            let mut items = census.tokens();
            let key = |item: &Token| match item.id {
                id if id == bad_key => fail(),
                id => Key((census.token(id), Cell::new(0)), &compare),
            };
            _ = catch_unwind(AssertUnwindSafe(|| items.par_sort_by_cached_key(key)));
            drop(items);
            census.assert_each_dropped_once();
        }
    });
}

#[test]
fn an_order_with_nans_causes_no_panic_at_any_length() {
    in_pool_of(4, || {
        for len in (0..70).chain([1000, LEN]) {
            let input = Vec::from_iter(
                (0..len).map(|i| if i % 7 == 3 { f64::NAN } else { scramble(i) as f64 }),
            );
            let order = |a: &f64, b: &f64| a.partial_cmp(b).unwrap_or(Ordering::Equal);
            let mut results = [input.clone(), input.clone(), input.clone(), input];
            results[1].par_sort_by(order);
            results[2].par_sort_unstable_by(order);
            (len > 0).then(|| results[3].par_select_nth_unstable_by(len / 2, order));
            let [input, others @ ..] = results.map(|mut items| {
                items.sort_by(f64::total_cmp);
                Vec::from_iter(items.into_iter().map(f64::to_bits))
            });
            assert!(others.iter().all(|items| *items == input));
        }
    });
}

#[test]
fn selection_loses_nothing_to_a_panic_or_a_lie() {
    in_pool_of(4, || {
        let select: Sort = |items, compare| _ = items.par_select_nth_unstable_by(LEN / 3, compare);
        let calls = survives(|_, a, b| a.cmp(&b), select);
        for bad in [0, calls / 4, calls / 2] {
            let order = |call, a: usize, b| if call == bad { fail() } else { a.cmp(&b) };
            survives(order, |items, compare| assert!(fails(|| select(items, compare))));
        }
        assert!(survives(|_, _, _| Ordering::Less, select) < 10 * LEN * LEN.ilog2() as usize);
    });
}

#[test]
#[should_panic(expected = "cannot select index 3 of a slice of length 3")]
fn selecting_beyond_the_end_says_so() {
    [1, 2, 3].par_select_nth_unstable(3);
}

#[test]
fn the_natural_order_is_that_of_lt() {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
    struct Cost(usize);
    #[expect(clippy::derive_ord_xor_partial_ord, reason = "as entries of a heap often do")]
    impl Ord for Cost {
        fn cmp(&self, other: &Self) -> Ordering {
            other.0.cmp(&self.0)
        }
    }
    let sorts: [fn(&mut [Cost]); 5] = [
        |items| items.par_sort(),
        |items| items.par_sort_unstable(),
        |items| items.par_sort_by_key(|it| *it),
        |items| items.par_sort_unstable_by_key(|it| *it),
        |items| items.par_sort_by_cached_key(|it| *it),
    ];
    for (sort, len) in sorts.into_iter().flat_map(|sort| [(sort, 3), (sort, 5000)]) {
        let mut items = Vec::from_iter((0..len).map(|i| Cost(scramble(i))));
        sort(&mut items);
        assert!(items.is_sorted_by_key(|it| it.0));
    }
}

#[test]
fn a_scan_in_place_matches_a_loop() {
    in_each_pool(|_| {
        for len in [0, 1, 255, 257, 3000] {
            let mut spans = Vec::from_iter((0..len).map(|i| (i, i + 1)));
            // This is associative, and any other pair of operands would show.
            spans.par_prefix_scan(|a, b| (assert_eq!(a.1, b.0), (a.0, b.1)).1);
            assert!(spans.into_iter().eq((0..len).map(|i| (0, i + 1))));
        }
    });
}

#[test]
fn selecting_among_equal_items_takes_a_few_passes() {
    in_pool_of(1, || {
        let select: Sort =
            |items, compare| _ = items.par_select_nth_unstable_by(LEN - 900, compare);
        assert!(survives(|_, _, _| Ordering::Equal, select) < 3 * LEN);
    });
}
