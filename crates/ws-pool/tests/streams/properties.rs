//! Every operation against the standard iterator.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::ops::ControlFlow;

use proptest::prelude::*;
use ws_pool::prelude::*;

use crate::support::{Counter, check, dawdle, numbers};

const CASES: u32 = 16;

fn stream(values: &[u32]) -> impl IndexedParallelIterator<Item = u32> + Clone {
    values.par_iter().copied().inspect(|&value| dawdle(value))
}

/// Asserts that each chain of calls gives the same on a stream as on an iterator.
macro_rules! same {
    ($values:ident: $([$($chain:tt)*])*) => {$(
        let expected = $values.iter().copied()$($chain)*;
        assert_eq!(stream(&$values)$($chain)*, expected, stringify!($($chain)*));
        assert_eq!(stream(&$values).deterministic()$($chain)*, expected, stringify!($($chain)*));
    )*};
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}

/// Associative and not commutative: composes the maps `x -> a * x + b`.
fn compose((a, b): (u32, u32), (c, d): (u32, u32)) -> (u32, u32) {
    (a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d))
}

fn affine(value: u32) -> (u32, u32) {
    (2 * value + 1, value)
}

#[test]
fn adapters_keep_the_order() {
    check(CASES, numbers, |values| {
        same! { values:
            [.map(|x| x * 3).collect::<Vec<_>>()]
            [.filter(|x| x % 3 == 0).collect::<Vec<_>>()]
            [.filter_map(|x| x.checked_sub(200)).collect::<Vec<_>>()]
            [.flat_map(|x| 0..x % 4).collect::<Vec<_>>()]
            [.enumerate().map(|(i, x)| i as u32 ^ x).enumerate().collect::<Vec<_>>()]
            [.zip(7..700).collect::<Vec<_>>()]
            [.zip(vec!["a"; 30]).zip(&values).collect::<Vec<_>>()]
        }
        let repeated = stream(&values).flat_map_iter(|x| [x, x]).collect::<Vec<_>>();
        assert!(repeated.into_iter().eq(values.iter().flat_map(|&x| [x, x])));
        assert_eq!(values.par_iter().cloned().collect::<Vec<_>>(), values);
        assert_eq!(stream(&values).map_init(|| 0, |_, x| x).collect::<Vec<_>>(), values);
    });
}

#[test]
fn totals_and_extremes_match_down_to_ties() {
    check(CASES, numbers, |values| {
        same! { values:
            [.sum::<u32>()]
            [.filter(|x| x % 2 == 0).count()]
            [.min()]
            [.max()]
            [.enumerate().min_by_key(|(_, x)| x % 7)]
            [.enumerate().max_by_key(|(_, x)| x % 7)]
            [.enumerate().min_by(|a, b| b.1.cmp(&a.1))]
            [.enumerate().max_by(|a, b| b.1.cmp(&a.1))]
        }
    });
}

#[test]
fn operators_need_not_commute() {
    check(CASES, numbers, |values| {
        let maps = || stream(&values).map(affine);
        let mut expected = Vec::new();
        for map in values.iter().copied().map(affine) {
            expected.push(expected.last().map_or(map, |&total| compose(total, map)));
        }
        assert_eq!(maps().prefix_scan(|&a, &b| compose(a, b)), expected);

        let total = expected.last().copied();
        let identity = || (1, 0);
        let or_identity = total.unwrap_or_else(identity);
        let checked = |a, b| Some(compose(a, b));
        assert_eq!(maps().reduce_with(compose), total);
        assert_eq!(maps().reduce(identity, compose), or_identity);
        assert_eq!(maps().fold(identity, compose).reduce_with(compose), Some(or_identity));
        assert_eq!(
            maps().try_fold(identity, checked).try_reduce(identity, checked),
            Some(or_identity)
        );
        assert_eq!(maps().map(Some).try_reduce_with(checked), total.map(Some));
    });
}

#[test]
fn searches_match() {
    check(CASES, numbers, |values| {
        same! { values: [.any(|x| x > 495)] [.all(|x| x < 495)] }
        let first = values.iter().copied().enumerate().find(|(_, x)| *x > 495);
        let pairs = || stream(&values).enumerate();
        assert_eq!(pairs().find_first(|(_, x)| *x > 495), first);
        assert_eq!(pairs().flat_map(|pair| [(0, 0), pair]).find_first(|(_, x)| *x > 495), first);
        assert_eq!(pairs().deterministic().find_any(|(_, x)| *x > 495), first);
        let any = pairs().find_any(|(_, x)| *x > 495);
        assert_eq!(any.map(|(i, x)| x > 495 && values[i] == x), first.map(|_| true));
    });
}

#[test]
fn fallible_forms_return_a_real_failure_and_the_first_if_deterministic() {
    check(CASES, numbers, |values| {
        let vet = |x: u32| if x > 496 { Err(x) } else { Ok(x) };
        let add = |a: u32, b: u32| Ok(a + b);
        let expected: Result<u32, u32> = values.iter().copied().map(vet).sum();
        macro_rules! outcomes {
            ($stream:expr) => {
                [
                    $stream.map(vet).try_reduce(|| 0, add),
                    $stream.map(vet).try_reduce_with(add).unwrap_or(Ok(0)),
                    $stream.try_fold(|| 0, |sum, x| Ok(sum + vet(x)?)).try_reduce(|| 0, add),
                    $stream.map(vet).collect::<Result<Vec<_>, _>>().map(|all| all.iter().sum()),
                    $stream.try_for_each(|x| vet(x).map(drop)).map(|()| values.iter().sum()),
                ]
            };
        }
        assert_eq!(outcomes!(stream(&values).deterministic()), [expected; 5]);
        for outcome in outcomes!(stream(&values)) {
            assert_eq!(outcome.ok(), expected.ok());
            assert!(outcome.err().is_none_or(|x| x > 496 && values.contains(&x)));
        }
        same! { values:
            [.map(|x| vet(x).ok()).collect::<Option<Vec<_>>>()]
            [.map(|x| vet(x).map(drop)).collect::<Result<(), _>>().is_ok()]
            [.try_for_each(|x| vet(x).map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(())))]
        }
        let with_scratch = stream(&values).try_for_each_init(|| 0, |_, x| vet(x).map(drop));
        assert_eq!(with_scratch.is_ok(), expected.is_ok());
    });
}

#[test]
fn every_target_is_collected_as_the_standard_one_is() {
    check(CASES, numbers, |values| {
        same! { values:
            [.collect::<Box<[_]>>()]
            [.collect::<VecDeque<_>>()]
            [.collect::<BTreeSet<_>>()]
            [.collect::<HashSet<_>>()]
            [.enumerate().map(|(i, x)| (x, i)).collect::<BTreeMap<_, _>>()]
            [.enumerate().map(|(i, x)| (x, i)).collect::<HashMap<_, _>>()]
            [.filter_map(char::from_u32).collect::<String>()]
            [.map(|x| x.to_string()).collect::<String>()]
            [.map(|x| ["", "é", "ab"][x as usize % 3]).collect::<String>()]
            [.map(affine).unzip::<_, _, Vec<_>, BTreeSet<_>>()]
        }
        let parts: (Vec<_>, Vec<_>) = stream(&values).partition(|x| x % 3 == 0);
        assert_eq!(parts, values.iter().partition(|&x| x % 3 == 0));

        let mut groups = HashMap::<_, Vec<_>>::new();
        values.iter().for_each(|&x| groups.entry(x % 10).or_default().push(x));
        assert_eq!(stream(&values).group_by_key(|x| x % 10), groups);
    });
}

#[test]
fn slices_are_streamed_by_item_and_by_chunk() {
    check(
        CASES,
        || (numbers(), 1..50_usize),
        |(mut values, size)| {
            assert_eq!(
                values.par_chunks(size).collect::<Vec<_>>(),
                Vec::from_iter(values.chunks(size))
            );

            let mut expected = values.clone();
            expected.chunks_mut(size).for_each(<[_]>::reverse);
            expected.iter_mut().enumerate().for_each(|(i, x)| *x += i as u32);
            values.par_chunks_mut(size).for_each(<[_]>::reverse);
            values.par_iter_mut().enumerate().for_each(|(i, x)| *x += i as u32);
            assert_eq!(values.into_par_iter().collect::<Vec<_>>(), expected);
        },
    );
}

#[test]
fn collections_are_streamed_in_their_own_order() {
    check(CASES, numbers, |values| {
        macro_rules! streams_as_it_iterates {
            ($($collection:ident)*) => {$(
                assert_eq!($collection.par_iter().collect::<Vec<_>>(), Vec::from_iter(&$collection));
                let expected = Vec::from_iter($collection.clone());
                assert_eq!($collection.into_par_iter().collect::<Vec<_>>(), expected);
            )*};
        }
        let mut hash_map: HashMap<_, _> = values.iter().map(|&x| (x, 0)).collect();
        let mut tree_map = BTreeMap::from_iter(hash_map.clone());
        hash_map.par_iter_mut().for_each(|(key, value)| *value = *key);
        tree_map.par_iter_mut().for_each(|(key, value)| *value = *key);
        assert!(hash_map.iter().chain(&tree_map).all(|(key, value)| key == value));

        let hash_set: HashSet<_> = values.iter().collect();
        let tree_set = BTreeSet::from_iter(&values);
        let deque = VecDeque::from(values.clone());
        let array = [values.first(), None, values.last()];
        streams_as_it_iterates!(hash_map tree_map hash_set tree_set deque array);
    });
}

#[test]
fn ranges_match_for_any_bounds() {
    check(CASES, any::<(i8, i8)>, |(a, b)| {
        assert_eq!((a..b).into_par_iter().collect::<Vec<_>>(), Vec::from_iter(a..b));
        assert_eq!((a..=b).into_par_iter().collect::<Vec<_>>(), Vec::from_iter(a..=b));
    });
}

#[test]
fn lines_match_for_any_endings() {
    let pieces = || {
        let piece = prop::sample::select(
            &["\n", "\r\n", "\r", "a", "é", "🦀", "\u{feff}", "long text"][..],
        );
        prop_oneof![0..4_usize, 0..600_usize].prop_flat_map(move |n| vec![piece.clone(); n])
    };
    check(4 * CASES, pieces, |pieces| {
        let text = pieces.concat();
        // A bare carriage return ends the last line, as it does in rayon.
        let ended = if text.ends_with('\r') { format!("{text}\n") } else { text.clone() };
        assert_eq!(text.par_lines().collect::<Vec<_>>(), Vec::from_iter(ended.lines()));
    });
}

#[test]
fn sequential_iterators_yield_each_item_once() {
    check(
        CASES / 3,
        || (numbers(), 1..20_usize),
        |(values, window)| {
            let bridge = || values.iter().copied().par_bridge().inspect(|&x| dawdle(x));
            assert_eq!(sorted(bridge().collect()), sorted(values.clone()));
            assert_eq!(bridge().deterministic().collect::<Vec<_>>(), values);
            let doubled = values.iter().copied().par_map_ordered(window, |x| 2 * x);
            assert!(doubled.eq(values.iter().map(|x| 2 * x)));
        },
    );
}

#[test]
fn length_limits_bound_the_blocks() {
    check(
        CASES,
        || (numbers(), 0..60_usize),
        |(values, limit)| {
            let calls = Counter::default();
            stream(&values).with_min_len(limit).with_max_len(limit).for_each(|_| _ = calls.bump());
            assert_eq!(calls.get(), values.len());

            let count = |n, _| n + 1;
            let long: Vec<usize> = stream(&values).with_min_len(limit).fold(|| 0, count).collect();
            assert!(long.iter().all(|&len| len >= limit.min(values.len())), "{long:?}");
            let fixed = stream(&values).deterministic().with_max_len(limit);
            assert!(fixed.fold(|| 0, count).all(|len| len <= limit.max(1)));
        },
    );
}
