//! Each call gives what it gives on rayon, on seeded inputs that are full of ties and odd line ends.

use std::cmp::Ordering;
use std::collections::*;
use std::hash::{Hash, Hasher};

use proptest::prelude::*;

use crate::support::{check, numbers};

/// Equal to any other with its key, but printed with its place in the input.
#[derive(Clone, Copy, Debug)]
struct Tied(u32, #[expect(dead_code, reason = "it is only printed")] usize);

impl PartialEq for Tied {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Eq for Tied {}

impl PartialOrd for Tied {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Tied {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

impl Hash for Tied {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

fn tied(values: &[u32]) -> Vec<Tied> {
    values.iter().enumerate().map(|(place, value)| Tied(value % 23, place)).collect()
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    items.into_iter().collect::<BinaryHeap<_>>().into_sorted_vec()
}

/// What `change` makes of a copy of `items`.
fn changed<T: Clone, R>(items: &T, change: impl FnOnce(&mut T) -> R) -> (R, T) {
    let mut copy = items.clone();
    (change(&mut copy), copy)
}

/// Asserts that each expression prints the same with either prelude. One in brackets is a stream, which is
/// collected first.
macro_rules! same {
    (@print [$stream:expr]) => { format!("{:?}", $stream.collect::<Vec<_>>()) };
    (@print ($value:expr)) => { format!("{:?}", $value) };
    ($($case:tt)*) => {$({
        let ours = { use ws_pool::prelude::*; same!(@print $case) };
        let theirs = { use rayon::prelude::*; same!(@print $case) };
        assert_eq!(ours, theirs, "{}", stringify!($case));
    })*};
}

#[test]
fn adapters() {
    check(
        8,
        || (numbers(), numbers(), 1..9_usize),
        |(left, right, n)| {
            let (a, b) = (&tied(&left), &tied(&right));
            let is_odd = |it: &Tied| it.0 % 2 == 1;
            let push = |all: Vec<_>, it| [all, vec![it]].concat();
            same! {
                [a.par_iter().copied().filter(is_odd)]
                [a.par_iter().filter_map(|it| it.0.checked_sub(9))]
                [a.par_iter().flat_map(|it| vec![it; it.0 as usize % 3])]
                [a.par_iter().flat_map_iter(|it| 0..it.0 % 3)]
                [a.par_iter().map(|it| is_odd(it).then_some(it)).flatten()]
                [a.par_iter().cloned().update(|it| it.0 += 1).enumerate().rev()]
                [a.par_iter().chain(b).skip(n).step_by(n).take(40 * n)]
                [a.par_iter().zip(b).chunks(n)]
                [a.par_iter().interleave(b).rev()]
                [a.par_iter().interleave_shortest(b).intersperse(&Tied(99, 0))]
                [a.par_iter().fold_chunks(n, Vec::new, push)]
                [a.par_iter().fold_chunks_with(n, Vec::new(), push).with_max_len(n)]
                [a.par_iter().map_with(n, |n, it| it.0 as usize + *n).with_min_len(n)]
                [a.par_iter().positions(is_odd)]
                [a.par_iter().by_uniform_blocks(50 * n)]
                [a.par_iter().by_exponential_blocks().panic_fuse()]
                [(a, b).into_par_iter()]
                (a.par_iter().take_any(n).count())
                (a.par_iter().skip_any(n).count())
            }
        },
    );
}

#[test]
fn totals_and_searches() {
    check(
        12,
        || (numbers(), 0..25_u32),
        |(values, n)| {
            let (a, start) = (&tied(&values), &values[..values.len().min(n as usize)]);
            let later = |a: Tied, b: Tied| if b >= a { b } else { a };
            let checked = |it: &Tied| (it.0 != n).then_some(it.0);
            same! {
                ((a.par_iter().min(), a.par_iter().max(), a.par_iter().count()))
                ((a.par_iter().min_by(|a, b| b.cmp(a)), a.par_iter().max_by(|a, b| b.cmp(a))))
                ((a.par_iter().min_by_key(|it| it.0 % 3), a.par_iter().max_by_key(|it| it.0 % 3)))
                (a.par_iter().copied().reduce_with(later))
                // An identity that is none still counts.
                (a.par_iter().copied().reduce(|| Tied(n, 0), later).0)
                (start.par_iter().map(u32::to_string).reduce(|| "5".to_owned(), String::max))
                ((values.par_iter().sum::<u32>(), start.par_iter().map(|n| n % 2 + 1).product::<u32>()))
                (values.par_iter().map(|&n| f64::from(n)).sum::<f64>())
                (a.par_iter().map(checked).sum::<Option<u32>>())
                (a.par_iter().map(checked).try_reduce(|| 0, u32::checked_add))
                (a.par_iter().map(checked).try_reduce_with(u32::checked_add))
                (a.par_iter().try_fold(|| 0, |sum, it| Some(sum + checked(it)?)).sum::<Option<u32>>())
                (a.par_iter().try_for_each(|it| checked(it).map(drop)))
                ((a.par_iter().any(|it| it.0 == n), a.par_iter().all(|it| it.0 != n)))
                ((a.par_iter().find_first(|it| it.0 == n), a.par_iter().find_last(|it| it.0 == n)))
                ((a.par_iter().find_map_first(checked), a.par_iter().find_map_last(checked)))
                ((a.par_iter().position_first(|it| it.0 > n), a.par_iter().position_last(|it| it.0 > n)))
                ((values.par_iter().cmp(start), start.par_iter().partial_cmp(&values)))
                ((values.par_iter().eq(start), values.par_iter().le(start), values.par_iter().gt(start)))
            }
        },
    );
}

#[test]
fn collections() {
    check(8, numbers, |values| {
        let a = &tied(&values);
        let pairs = &Vec::from_iter(a.iter().copied().zip(0..));
        let known = &BTreeMap::from([(Tied(3, 9999), -1)]);
        same! {
            (a.par_iter().collect::<BTreeSet<_>>())
            (pairs.par_iter().copied().collect::<BTreeMap<_, _>>())
            (sorted(a.par_iter().collect::<HashSet<_>>()))
            (sorted(pairs.par_iter().copied().collect::<HashMap<_, _>>()))
            (a.par_iter().collect::<BinaryHeap<_>>())
            ((a.par_iter().collect::<LinkedList<_>>(), a.par_iter().collect::<VecDeque<_>>()))
            (pairs.par_iter().copied().unzip::<_, _, BTreeSet<_>, Vec<_>>())
            (a.par_iter().partition::<Vec<&Tied>, BTreeSet<&Tied>, _>(|it| it.0 < 9))
            (a.par_iter().map(|it| (it.0 != 7).then_some(it)).collect::<Option<Vec<_>>>())
            (changed(known, |map| map.par_extend(pairs.clone())))
            (changed(a, |a| a.par_drain(values.len() / 3..).rev().collect::<Vec<_>>()))
            (changed(a, |a| a.par_sort()))
            (changed(a, |a| a.par_sort_by_key(|it| it.0 % 5)))
            (changed(a, |a| a.par_sort_by_cached_key(|it| it.0.to_string())))
        }
    });
}

#[test]
fn slices() {
    check(
        8,
        || (numbers(), 1..40_usize),
        |(values, n)| {
            let is_end = |value: &u32| (*value as usize).is_multiple_of(n);
            same! {
                [values.par_chunks(n)]
                [values.par_rchunks(n).rev()]
                [values.par_windows(n).step_by(n)]
                ((values.par_chunks_exact(n).remainder(), values.par_rchunks_exact(n).remainder()))
                [values.par_split(is_end)]
                [values.par_split_inclusive(is_end)]
                [values.par_chunk_by(|a, b| a <= b)]
            }
        },
    );
}

#[test]
fn strings() {
    const PARTS: &[&str] = &["\n", "\r", "\r\n", ",", " ", "\u{2003}", "\u{b}", "é", "🦀", "word"];
    let texts = || {
        let lens = prop_oneof![3 => 0..4_usize, 1 => 0..400_usize];
        lens.prop_flat_map(|n| vec![prop::sample::select(PARTS); n]).prop_map(|it| it.concat())
    };
    check(120, texts, |text| {
        same! {
            [text.par_lines()]
            [text.par_chars()]
            [text.par_char_indices()]
            [text.par_bytes()]
            [text.par_encode_utf16()]
            [text.par_split('\n')]
            [text.par_split(['\r', ','])]
            [text.par_split_inclusive('\n')]
            [text.par_split_terminator('\n')]
            [text.par_split_whitespace()]
            [text.par_split_ascii_whitespace()]
            [text.par_matches(char::is_whitespace)]
            [text.par_match_indices('🦀')]
            (text.par_lines().collect::<String>())
        }
    });
}

/// Neither promises where a fold is cut, but both keep to the limits, in the items where those stand.
#[test]
fn limits() {
    check(
        8,
        || (1000..9000_usize, 1..20_usize, 20..400_usize),
        |(len, n, limit)| {
            let numbers = || 0..len;
            let count = |count, chunk: Vec<_>| count + chunk.len();
            let leaf = |a: (usize, usize), b: (usize, usize)| match b {
                (1, 0) => (a.0 + 1, a.1),
                _ => (0, a.0.max(a.1).max(b.0).max(b.1)),
            };
            same! {
                (numbers().into_par_iter().with_max_len(limit).chunks(n).fold(|| 0, count).all(|it| it <= 2 * limit))
                (numbers().into_par_iter().with_min_len(limit).fold(|| 0, |n, _| n + 1).all(|it| it >= limit))
                (numbers().into_par_iter().with_min_len(limit).step_by(n).fold(|| 0, |n, _| n + 1).all(|it| it * n >= limit))
                (numbers().into_par_iter().with_min_len(len).map(|_| (1, 0)).reduce(|| (0, 0), leaf))
                (numbers().into_par_iter().with_max_len(limit).map(|_| (1, 0)).reduce(|| (0, 0), leaf).1 <= 2 * limit)
            }
        },
    );
}
