//! The standard collections as targets.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::ffi::OsString;
use std::hash::{BuildHasher, Hash};
use std::rc::Rc;
use std::sync::Arc;

use either::{Either, for_both};

use super::{
    ByExtend, FromParallelIterator, IntoVec, ParallelExtend, filled, in_place, pieces, vecs,
};
use crate::sealed::Key;
use crate::{IntoParallelIterator, ParallelIterator, ParallelSliceMut, keyed};

impl<T: Send> ParallelExtend<T> for Vec<T> {
    fn par_extend<I: IntoParallelIterator<Item = T>>(&mut self, stream: I) {
        let stream = stream.into_par_iter();
        if const { I::Iter::MAY_KNOW_LEN }
            && let Some(len) = in_place::certain_len(&stream)
        {
            return in_place::extend(self, stream, len);
        }
        in_place::concat(self, filled(stream, IntoVec));
    }

    fn extend_with_vec(&mut self, items: Vec<T>, _: Key) {
        in_place::concat(self, vec![items]);
    }
}

impl<T: Send> FromParallelIterator<T> for Vec<T> {
    fn from_par_iter<I: IntoParallelIterator<Item = T>>(stream: I) -> Self {
        let mut items = Vec::new();
        items.par_extend(stream);
        items
    }

    fn from_gathered(items: Vec<T>, _: Key) -> Self {
        items
    }
}

impl<'a, T: Copy + Send + Sync + 'a> ParallelExtend<&'a T> for Vec<T> {
    fn par_extend<I: IntoParallelIterator<Item = &'a T>>(&mut self, stream: I) {
        self.par_extend(stream.into_par_iter().copied());
    }
}

impl ParallelExtend<()> for () {
    fn par_extend<I: IntoParallelIterator<Item = ()>>(&mut self, stream: I) {
        stream.into_par_iter().for_each(drop);
    }
}

impl<T: Send, L: ParallelExtend<T>, R: ParallelExtend<T>> ParallelExtend<T> for Either<L, R> {
    fn par_extend<I: IntoParallelIterator<Item = T>>(&mut self, stream: I) {
        for_both!(self, target => target.par_extend(stream));
    }
}

/// For the strings, of which each thread writes a piece.
macro_rules! extend_text {
    ($($text:ident $push:ident),*) => {$(
        impl<T: Send> ParallelExtend<T> for $text
        where
            $text: Extend<T>,
        {
            fn par_extend<I: IntoParallelIterator<Item = T>>(&mut self, stream: I) {
                let mut pieces: Vec<$text> = filled(stream.into_par_iter(), ByExtend);
                if let [first, ..] = &mut pieces[..]
                    && self.capacity() == 0
                {
                    std::mem::swap(self, first);
                }
                self.reserve(pieces.iter().map(|piece| piece.len()).sum());
                pieces.iter().for_each(|piece| self.$push(piece));
            }
        }

        from_default!([T: Send] T => $text where $text: Extend<T>);
    )*};
}

/// For the targets that only one thread can fill. They take whatever their `Extend` does.
macro_rules! extend_in_turn {
    ($([$($generics:tt)*] $collection:ty $(, $reserve:ident)?;)*) => {$(
        impl<Item: Send, $($generics)*> ParallelExtend<Item> for $collection
        where
            Self: Extend<Item>,
        {
            fn par_extend<I: IntoParallelIterator<Item = Item>>(&mut self, stream: I) {
                let vecs = vecs(stream.into_par_iter());
                $(self.$reserve(vecs.iter().map(Vec::len).sum());)?
                for items in vecs {
                    self.extend(items);
                }
            }
        }
    )*};
}

macro_rules! from_default {
    ([$($generics:tt)*] $item:ty => $collection:ty $(where $($bounds:tt)*)?) => {
        impl<$($generics)*> FromParallelIterator<$item> for $collection $(where $($bounds)*)? {
            fn from_par_iter<I: IntoParallelIterator<Item = $item>>(stream: I) -> Self {
                let mut collection = Self::default();
                ParallelExtend::<$item>::par_extend(&mut collection, stream);
                collection
            }
        }
    };
}

/// For the targets that are quickest made of a whole `Vec`.
macro_rules! from_vec {
    ($convert:path: $([$($generics:tt)*] $item:ty => $collection:ty;)*) => {$(
        impl<$($generics)*> FromParallelIterator<$item> for $collection {
            fn from_par_iter<I: IntoParallelIterator<Item = $item>>(stream: I) -> Self {
                $convert(Vec::from_par_iter(stream))
            }
        }
    )*};
}

extend_text!(String push_str, OsString push);

extend_in_turn! {
    [T] VecDeque<T>, reserve;
    [T] BinaryHeap<T>, reserve;
    [T] LinkedList<T>;
    [T] BTreeSet<T>;
    [K, V] BTreeMap<K, V>;
}

impl<Q: Eq + Hash + Send, W: Send, K: Eq + Hash, V, S: BuildHasher> ParallelExtend<(Q, W)>
    for HashMap<K, V, S>
where
    Self: Extend<(Q, W)>,
{
    fn par_extend<I: IntoParallelIterator<Item = (Q, W)>>(&mut self, stream: I) {
        keyed::extend_map(self, keyed::thinned(stream.into_par_iter()));
    }
}

impl<Q: Eq + Hash + Send, T: Eq + Hash, S: BuildHasher> ParallelExtend<Q> for HashSet<T, S>
where
    Self: Extend<Q>,
{
    fn par_extend<I: IntoParallelIterator<Item = Q>>(&mut self, stream: I) {
        let segments = keyed::thinned(stream.into_par_iter().map(|item| (item, ())));
        self.reserve(segments.iter().map(Vec::len).sum());
        for entries in keyed::in_table_order(segments, self.hasher()) {
            self.extend(entries.into_iter().map(|(item, ())| item));
        }
    }
}

from_default!([T: Send + Eq + Hash, S: BuildHasher + Default] T => HashSet<T, S>);
from_default!([K: Send + Eq + Hash, V: Send, S: BuildHasher + Default] (K, V) => HashMap<K, V, S>);

from_vec! {
    Self::from:
    [T: Send] T => Box<[T]>;
    [T: Send] T => Rc<[T]>;
    [T: Send] T => Arc<[T]>;
    [T: Send] T => VecDeque<T>;
    [T: Send + Ord] T => BinaryHeap<T>;
}

from_vec!(btree_map: [K: Send + Ord, V: Send] (K, V) => BTreeMap<K, V>;);
from_vec!(btree_set: [T: Send + Ord] T => BTreeSet<T>;);

/// As if the entries were inserted in turn: of equal keys the first stays, with the last value.
fn btree_map<K: Send + Ord, V: Send>(mut entries: Vec<(K, V)>) -> BTreeMap<K, V> {
    entries.par_sort_by(|a, b| a.0.cmp(&b.0));
    entries.dedup_by(|later, kept| {
        let is_same = later.0.cmp(&kept.0).is_eq();
        if is_same {
            std::mem::swap(&mut later.1, &mut kept.1);
        }
        is_same
    });
    BTreeMap::from_iter(entries)
}

fn btree_set<T: Send + Ord>(mut items: Vec<T>) -> BTreeSet<T> {
    items.par_sort_by(T::cmp);
    items.dedup_by(|later, kept| T::cmp(later, kept).is_eq());
    BTreeSet::from_iter(items)
}

impl FromParallelIterator<()> for () {
    fn from_par_iter<I: IntoParallelIterator<Item = ()>>(stream: I) {
        stream.into_par_iter().for_each(drop);
    }
}

impl<T: Send> FromParallelIterator<T> for LinkedList<T> {
    fn from_par_iter<I: IntoParallelIterator<Item = T>>(stream: I) -> Self {
        let mut list = LinkedList::new();
        for mut piece in pieces(stream.into_par_iter(), LinkedList::push_back) {
            list.append(&mut piece);
        }
        list
    }
}

impl<T: Send> FromParallelIterator<T> for Box<str>
where
    String: Extend<T>,
{
    fn from_par_iter<I: IntoParallelIterator<Item = T>>(stream: I) -> Self {
        String::from_par_iter(stream).into()
    }
}

impl<T: Send, C> FromParallelIterator<T> for Cow<'_, C>
where
    C: ToOwned<Owned: FromParallelIterator<T>> + ?Sized,
{
    fn from_par_iter<I: IntoParallelIterator<Item = T>>(stream: I) -> Self {
        Cow::Owned(C::Owned::from_par_iter(stream))
    }
}
