//! The operations that bring items with equal keys together.
//!
//! Each thread keeps a [`Tally`], which combines repeated keys for as long as they fit a small table. If there
//! are more, [`parts`] combines them afterwards, in parallel. The hash is seeded at random, and no result shows it.

mod parts;
mod tally;

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};

pub(crate) use parts::in_table_order;
use tally::{Tally, Tallying};

use crate::accumulate::consume;
use crate::driver::{Place, Plan, Sink};
use crate::plumbing::drive_unindexed;
use crate::{IntoParallelIterator, ParallelIterator, collect};

const FEW_ENTRIES: usize = 1 << 16;

/// Entries in the order of the source, in pieces that threads can take.
type Segments<T> = Vec<Vec<T>>;

/// Adds a later value to a key's total, which is in an `Option` only so that it can be taken out meanwhile.
trait Absorb<V>: Fn(&mut Option<V>, V) + Sync {}

impl<V, F: Fn(&mut Option<V>, V) + Sync> Absorb<V> for F {}

/// What a [`Keyed`] stream does with its items.
pub trait Reduction<T>: Send + Sync {
    /// What is compared.
    type Key: Eq + Hash + Send;
    /// What is combined.
    type Value: Send;

    /// Takes an item apart.
    fn split(item: T) -> (Self::Key, Self::Value);

    /// Combines the values of one key.
    fn combine(&self, earlier: Self::Value, later: Self::Value) -> Self::Value;

    /// Undoes `split`.
    fn join(entry: (Self::Key, Self::Value)) -> T;
}

/// The reduction of `reduce_by_key`.
#[derive(Clone)]
pub struct ByOperator<F>(pub(crate) F);

opaque_debug!(ByOperator<F>);

impl<K: Eq + Hash + Send, V: Send, F: Fn(V, V) -> V + Send + Sync> Reduction<(K, V)>
    for ByOperator<F>
{
    type Key = K;
    type Value = V;

    fn split(item: (K, V)) -> (K, V) {
        item
    }

    #[inline]
    fn combine(&self, earlier: V, later: V) -> V {
        self.0(earlier, later)
    }

    fn join(entry: (K, V)) -> (K, V) {
        entry
    }
}

/// The reduction of `distinct`.
#[derive(Clone, Debug)]
pub struct Distinct;

impl<T: Eq + Hash + Send> Reduction<T> for Distinct {
    type Key = T;
    type Value = ();

    fn split(item: T) -> (T, ()) {
        (item, ())
    }

    fn combine(&self, (): (), (): ()) {}

    fn join((item, ()): (T, ())) -> T {
        item
    }
}

/// The stream of `reduce_by_key` and `distinct`.
#[derive(Clone, Debug)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct Keyed<I, R> {
    pub(crate) base: I,
    pub(crate) reduction: R,
}

impl<I: ParallelIterator, R: Reduction<I::Item>> ParallelIterator for Keyed<I, R> {
    type Item = I::Item;
    const PLAN: Plan = I::PLAN;
    const MAY_KNOW_LEN: bool = false;
    drive_unindexed!();

    fn drive_sink<K: Sink<I::Item>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        let Keyed { base, reduction } = self;
        let op = |total: &mut Option<R::Value>, later| {
            *total = total.take().map(|earlier| reduction.combine(earlier, later));
        };
        let (run, mut tally) = (at.nested(I::PLAN), Tally::default());
        base.map(R::split).drive_sink(&Tallying(&op), &mut tally, run.whole());
        tally.into_distinct(&op).into_par_iter().flatten().map(R::join).drive_sink(sink, acc, at);
    }
}

/// Entries that do to a map what all of `entries` would, without most of the repeated keys.
pub(crate) fn thinned<K: Eq + Hash + Send, V: Send>(
    entries: impl ParallelIterator<Item = (K, V)>,
) -> Segments<(K, V)> {
    // A table for so few stays in the cache, where one thread fills it as quickly as the repeats could be found.
    if entries.opt_len().is_some_and(|len| len <= FEW_ENTRIES) {
        return collect::vecs(entries);
    }
    let keep_last = |value: &mut Option<V>, later| *value = Some(later);
    consume(entries, &Tallying(&keep_last)).into_thinned(&keep_last)
}

pub(crate) fn groups<I: ParallelIterator, K: Eq + Hash + Send>(
    stream: I,
    key: impl Fn(&I::Item) -> K + Sync,
) -> HashMap<K, Vec<I::Item>> {
    let entries = stream.map(|item| (key(&item), Group::One(item)));
    let segments = consume(entries, &Tallying(&Group::append)).into_distinct(&Group::append);
    let unwrap = |segment: Vec<(K, Group<_>)>| {
        Vec::from_iter(segment.into_iter().map(|(key, it)| (key, it.into_vec())))
    };
    let segments = segments.into_par_iter().map(unwrap).collect();
    let mut map = HashMap::new();
    extend_map(&mut map, segments);
    map
}

pub(crate) fn extend_map<K: Eq + Hash, V, S: BuildHasher, Q: Hash + Send, W: Send>(
    map: &mut HashMap<K, V, S>,
    segments: Segments<(Q, W)>,
) where
    HashMap<K, V, S>: Extend<(Q, W)>,
{
    map.reserve(segments.iter().map(Vec::len).sum());
    in_table_order(segments, map.hasher()).into_iter().for_each(|entries| map.extend(entries));
}

/// The items of one key. Most are soon added to another group, so the first needs no allocation.
enum Group<T> {
    One(T),
    Many(Vec<T>),
}

impl<T> Group<T> {
    #[inline]
    fn append(group: &mut Option<Self>, later: Self) {
        if let Some(Group::One(_)) = group {
            // A `Vec` that grows from one item would at once ask for this many.
            let first = group.replace(Group::Many(Vec::with_capacity(4)));
            first.into_iter().for_each(|first| Self::append_to_many(group, first));
        }
        Self::append_to_many(group, later);
    }

    #[inline(always)]
    fn append_to_many(group: &mut Option<Self>, later: Self) {
        match (group, later) {
            (Some(Group::Many(items)), Group::One(item)) => items.push(item),
            (Some(Group::Many(items)), Group::Many(mut more)) => items.append(&mut more),
            _ => unreachable!("the group has a `Vec`"),
        }
    }

    fn into_vec(self) -> Vec<T> {
        match self {
            Group::One(item) => vec![item],
            Group::Many(items) => items,
        }
    }
}
