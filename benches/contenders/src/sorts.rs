//! Sorts. A workload is `sort` or `sort-unstable`, and then the kind of input, if that is not random numbers.

use std::cmp::Ordering;

use crate::fork::Runtime;
use crate::protocol::{Request, Sampler};
use crate::timing::on_copies;
use crate::work::{checksum, mix, scrambled};

/// The sorts of one library.
pub trait Sorts: Runtime {
    /// By the items themselves.
    fn sort<T: Ord + Send>(items: &mut [T], is_stable: bool);
    /// By a comparator.
    fn sort_by<T: Send>(
        items: &mut [T],
        is_stable: bool,
        compare: impl Fn(&T, &T) -> Ordering + Sync,
    );
    /// By an integer key.
    fn sort_by_key<T: Send>(items: &mut [T], is_stable: bool, key: impl Fn(&T) -> u64 + Sync);
    /// By keys that are made once.
    fn sort_by_cached_key(items: &mut [u64], key: impl Fn(&u64) -> String + Sync);
}

/// Implements [`Sorts`] with the methods of these names, or else with the `par_` ones that are in scope.
#[macro_export]
macro_rules! impl_sorts {
    ($runtime:ty) => {
        $crate::impl_sorts!($runtime: par_sort par_sort_unstable par_sort_by par_sort_unstable_by
            par_sort_by_key par_sort_unstable_by_key par_sort_by_cached_key);
    };
    ($runtime:ty: $stable:ident $unstable:ident $by:ident $unstable_by:ident
     $by_key:ident $unstable_by_key:ident $cached:ident) => {
        impl $crate::sorts::Sorts for $runtime {
            fn sort<T: Ord + Send>(items: &mut [T], is_stable: bool) {
                if is_stable { items.$stable() } else { items.$unstable() }
            }

            fn sort_by<T: Send>(
                items: &mut [T],
                is_stable: bool,
                compare: impl Fn(&T, &T) -> std::cmp::Ordering + Sync,
            ) {
                if is_stable { items.$by(compare) } else { items.$unstable_by(compare) }
            }

            fn sort_by_key<T: Send>(items: &mut [T], is_stable: bool, key: impl Fn(&T) -> u64 + Sync) {
                if is_stable { items.$by_key(key) } else { items.$unstable_by_key(key) }
            }

            fn sort_by_cached_key(items: &mut [u64], key: impl Fn(&u64) -> String + Sync) {
                items.$cached(key);
            }
        }
    };
}

/// Whether the workload is stable, and its kind of input.
fn parse(request: &Request) -> Option<(bool, &str)> {
    let rest = request.workload.strip_prefix("sort")?;
    let kind = rest.strip_prefix("-unstable");
    Some((kind.is_none(), kind.unwrap_or(rest).trim_start_matches('-')))
}

/// `ips4o/contender.cpp` has a port of these.
fn numbers(kind: &str, len: u64) -> Option<Vec<u64>> {
    let indices = 0..len;
    Some(match kind {
        "" => indices.map(mix).collect(),
        "sorted" => indices.collect(),
        "reversed" => indices.rev().collect(),
        "few" => indices.map(|i| mix(i) % 8).collect(),
        "skewed" => indices.map(|i| mix(i) >> (mix(len + i) % 64)).collect(),
        "appended" => indices.map(|i| if i < len - len / 100 { i } else { mix(i) % len }).collect(),
        "strays" => indices
            .map(|i| if mix(len + i).is_multiple_of(1000) { mix(i) % len } else { i })
            .collect(),
        _ => return None,
    })
}

fn word(seed: u64) -> String {
    (0..4 + seed % 12).map(|at| char::from(b'a' + (mix(seed ^ at) % 26) as u8)).collect()
}

fn url(seed: u64) -> String {
    format!("https://www.example.com/{}/articles/{}", word(mix(seed % 50)), word(seed))
}

/// Prepares the requested workload, if it is one of these.
pub fn sampler<'a, S: Sorts>(request: &Request, runtime: &'a S) -> Option<Sampler<'a>> {
    let (is_stable, kind) = parse(request)?;
    let seeds = || scrambled(request.size).into_iter();
    Some(match kind {
        "cached" => {
            let key = |value: &u64| (value >> 40).to_string();
            on_copies(
                runtime,
                seeds().collect(),
                move |_, xs| S::sort_by_cached_key(xs, key),
                |x| *x,
            )
        }
        "floats" => {
            let floats = seeds().map(|x| x as f64).collect();
            on_copies(
                runtime,
                floats,
                move |_, xs| S::sort_by(xs, is_stable, f64::total_cmp),
                |x| x.to_bits(),
            )
        }
        "pairs" => records::<S, 2>(runtime, request.size, is_stable),
        "records" => records::<S, 13>(runtime, request.size, is_stable),
        "words" | "urls" => {
            let texts = seeds().map(if kind == "urls" { url } else { word }).collect();
            let digest = |text: &String| checksum(text.bytes().map(u64::from));
            on_copies(runtime, texts, move |_, xs| S::sort(xs, is_stable), digest)
        }
        _ => on_copies(
            runtime,
            numbers(kind, request.size as u64)?,
            move |_, xs| S::sort(xs, is_stable),
            |x| *x,
        ),
    })
}

/// Their keys all differ, so an unstable sort has one answer too.
fn records<S: Sorts, const WORDS: usize>(runtime: &S, len: usize, is_stable: bool) -> Sampler<'_> {
    let records = scrambled(len).into_iter().map(|key| [key; WORDS]).collect();
    on_copies(
        runtime,
        records,
        move |_, xs| S::sort_by_key(xs, is_stable, |it| it[0]),
        |it| it[WORDS - 1],
    )
}

/// The same, for a library that has only an unstable `sort` of numbers.
pub fn of_numbers<'a>(
    request: &Request,
    runtime: &'a impl Runtime,
    sort: impl Fn(&mut [u64]) + Send + 'a,
) -> Option<Sampler<'a>> {
    let (false, kind) = parse(request)? else { return None };
    Some(on_copies(runtime, numbers(kind, request.size as u64)?, move |_, xs| sort(xs), |x| *x))
}
