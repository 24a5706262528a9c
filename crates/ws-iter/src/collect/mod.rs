//! Gathering a stream's items, in order.

#[allow(unsafe_code)]
mod in_place;
mod until_error;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::marker::PhantomData;

use crate::accumulate::{Fill, Fold, accumulate};
use crate::adapt::Partials;
use crate::{IntoParallelIterator, ParallelIterator};

/// A target of [`collect`](ParallelIterator::collect).
///
/// The result is what the sequential `collect` gives: in a map, the last value of a key wins.
/// `Result` and `Option` stop the stream at a failure, and return one of the failures.
pub trait FromParallelIterator<T: Send> {
    /// Gathers the items of `stream`.
    fn from_par_iter<I: IntoParallelIterator<Item = T>>(stream: I) -> Self;
}

impl<T: Send> FromParallelIterator<T> for Vec<T> {
    fn from_par_iter<I: IntoParallelIterator<Item = T>>(stream: I) -> Self {
        let stream = match in_place::collect(stream.into_par_iter()) {
            Ok(items) => return items,
            Err(of_unknown_length) => of_unknown_length,
        };
        let pieces = pieces(stream, |piece: &mut Vec<T>, item| piece.push(item));
        let len: usize = pieces.iter().map(Vec::len).sum();
        let mut pieces = pieces.into_iter();
        let mut items = pieces.next().unwrap_or_default();
        items.reserve_exact(len - items.len());
        pieces.for_each(|mut piece| items.append(&mut piece));
        items
    }
}

impl<T: Send> FromParallelIterator<T> for String
where
    String: Extend<T>,
{
    fn from_par_iter<I: IntoParallelIterator<Item = T>>(stream: I) -> Self {
        pieces(stream.into_par_iter(), |piece: &mut String, item| piece.extend([item])).concat()
    }
}

impl FromParallelIterator<()> for () {
    fn from_par_iter<I: IntoParallelIterator<Item = ()>>(stream: I) {
        stream.into_par_iter().for_each(drop);
    }
}

/// For the targets that only one thread can build.
macro_rules! from_vec {
    ($([$($generics:tt)*] $item:ty => $collection:ty;)*) => {$(
        impl<$($generics)*> FromParallelIterator<$item> for $collection {
            fn from_par_iter<I: IntoParallelIterator<Item = $item>>(stream: I) -> Self {
                Vec::from_par_iter(stream).into_iter().collect()
            }
        }
    )*};
}

from_vec! {
    [T: Send] T => Box<[T]>;
    [T: Send] T => VecDeque<T>;
    [T: Send + Ord] T => BTreeSet<T>;
    [T: Send + Eq + Hash, S: BuildHasher + Default] T => HashSet<T, S>;
    [K: Send + Ord, V: Send] (K, V) => BTreeMap<K, V>;
    [K: Send + Eq + Hash, V: Send, S: BuildHasher + Default] (K, V) => HashMap<K, V, S>;
}

/// Has each thread `push` its adjacent items into a container, and lists those in order.
fn pieces<I, C>(stream: I, push: impl Fn(&mut C, I::Item) + Send + Sync) -> Vec<C>
where
    I: ParallelIterator,
    C: Default + Send,
{
    let list = |mut pieces: Vec<C>, piece| {
        pieces.push(piece);
        pieces
    };
    let concat = |mut left: Vec<C>, mut right| {
        left.append(&mut right);
        left
    };
    let filled = Partials { base: stream, fold: Fill(push, PhantomData) };
    accumulate(filled, Fold { identity: Vec::new, step: list }, concat)
}

/// Fills two collections with what `deal` hands to each.
pub(crate) fn into_two<I: ParallelIterator, A: Send, B: Send, FromA, FromB>(
    stream: I,
    deal: impl Fn(&mut Vec<A>, &mut Vec<B>, I::Item) + Send + Sync,
) -> (FromA, FromB)
where
    FromA: Default + Extend<A>,
    FromB: Default + Extend<B>,
{
    let (mut first, mut second) = <(FromA, FromB)>::default();
    for (a, b) in pieces(stream, |(a, b): &mut (Vec<A>, Vec<B>), item| deal(a, b, item)) {
        first.extend(a);
        second.extend(b);
    }
    (first, second)
}

pub(crate) fn into_groups<I: ParallelIterator, K: Eq + Hash + Send>(
    stream: I,
    key: impl Fn(&I::Item) -> K + Send + Sync,
) -> HashMap<K, Vec<I::Item>> {
    let push = |groups: &mut HashMap<K, Vec<_>>, item| {
        groups.entry(key(&item)).or_default().push(item);
    };
    let mut pieces = pieces(stream, push).into_iter();
    let mut groups = pieces.next().unwrap_or_default();
    for (key, mut items) in pieces.flatten() {
        groups.entry(key).or_default().append(&mut items);
    }
    groups
}
