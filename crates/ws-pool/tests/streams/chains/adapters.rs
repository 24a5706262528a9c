//! Each adapter with random arguments, beside the sequential iterator that it must match.
//!
//! Every order of adapters is a type of its own, and takes time to compile. So a few orders are
//! fixed, and the dice decide which adapters in each do anything.

use std::iter;

use ws_pool::prelude::*;

use super::Trial;
use super::world::{Indexed, Item, Stream, World, mix};

pub(super) const TRIALS: &[Trial] = &[
    |w| start(w).chain().skip().rev().interleave().step_by().enumerate().take().end_indexed(),
    |w| start(w).intersperse().take().chunks().zip().max_len().rev().skip().end_indexed(),
    |w| start(w).map_init().step_by().rev().fold_chunks().prepend().intersperse().end_indexed(),
    |w| start(w).update().shortest().zip_eq().map_with().fold_chunks_with().rev().end_indexed(),
    |w| start(w).chunks().interleave().min_len().growing_blocks().filter().flat_map().end(),
    |w| start(w).enumerate().even_blocks().flat_map_iter().fold().append().filter_map().end(),
    |w| start(w).rev().positions().flatten().try_fold().unstopped().end(),
    |w| start(w).prepend().even_blocks().flat_map().spaced().find_last(),
    |w| start(w).map_init().skip().flat_map_iter().append().spaced().deterministic().find_first(),
];

struct Chain<'w, S> {
    world: &'w World<'w>,
    stream: S,
    expected: Vec<u32>,
}

fn start<'w>(world: &'w World<'w>) -> Chain<'w, impl Indexed<'w>> {
    let expected = world.values();
    world.note(format_args!("{expected:?}"));
    Chain { world, stream: world.pile(&expected), expected }
}

impl<'w, S: Stream<'w>> Chain<'w, S> {
    fn end(self) {
        self.world.expect_values(self.stream.collect::<Vec<_>>(), &self.expected);
    }

    fn find_first(self) {
        let is_match = one_in(2 + self.world.below(self.expected.len() + 1) as u32);
        let first = self.expected.into_iter().find(is_match);
        self.world
            .expect_values(self.stream.find_first(|it| is_match(&it.get())), first.as_slice());
    }

    fn find_last(self) {
        let is_match = one_in(2 + self.world.below(self.expected.len() + 1) as u32);
        let last = self.expected.into_iter().rfind(is_match);
        self.world.expect_values(self.stream.find_last(|it| is_match(&it.get())), last.as_slice());
    }
}

impl<'w, S: Indexed<'w>> Chain<'w, S> {
    fn end_indexed(self) {
        self.world.expect(self.stream.len(), self.expected.len());
        self.end();
    }
}

/// Defines steps as `name(argument = roll) => the stream, the plain iterator;`.
macro_rules! steps {
    (
        $from:ident => $to:ident, |$world:ident, $stream:ident, $plain:ident|
        $($name:ident($($argument:ident = $roll:expr),*) => $parallel:expr, $sequential:expr;)*
    ) => {
        impl<'w, S: $from<'w>> Chain<'w, S> {$(
            fn $name(self) -> Chain<'w, impl $to<'w>> {
                let ($world, $stream, $plain) = (self.world, self.stream, self.expected.into_iter());
                $(let $argument = $roll;)*
                $world.note(format_args!(".{}{:?}", stringify!($name), ($(&$argument,)*)));
                Chain { world: $world, stream: $parallel, expected: $sequential.collect() }
            }
        )*}
    };
}

steps! {
    Indexed => Indexed, |world, stream, plain|
    rev() => stream.rev(), plain.rev();
    skip(n = world.below(plain.len() / 3 + 3)) => stream.skip(n), plain.skip(n);
    take(n = plain.len() + 1 - world.below(plain.len() / 2 + 2)) => stream.take(n), plain.take(n);
    step_by(n = 1 + world.below(4)) => stream.step_by(n), plain.step_by(n);
    min_len(n = world.below(9)) => stream.with_min_len(n), plain;
    max_len(n = world.below(9)) => stream.with_max_len(n), plain;
    enumerate() =>
        stream.enumerate().map(|(index, item)| item.mix(index as u32)),
        plain.zip(0..).map(|(value, index)| mix(value, index));
    chain(other = world.values()) => stream.chain(world.items(&other)), plain.chain(other);
    prepend(other = world.values()) =>
        world.items(&other).into_par_iter().chain(stream),
        other.into_iter().chain(plain);
    zip(other = world.values()) =>
        stream.zip(world.items(&other)).map(|(left, right)| left.merge(right)),
        plain.zip(other).map(|(left, right)| mix(left, right));
    zip_eq(other = Vec::from_iter(0..plain.len() as u32)) =>
        stream.zip_eq(world.pile(&other)).map(|(left, right)| left.merge(right)),
        plain.zip(other).map(|(left, right)| mix(left, right));
    interleave(other = world.values()) =>
        stream.interleave(world.items(&other)),
        alternate(plain, other).flatten();
    shortest(other = world.values()) =>
        stream.interleave_shortest(world.pile(&other)),
        alternate(plain, other).map_while(|value| value);
    intersperse() => stream.intersperse(world.item(7)), plain.flat_map(|value| [7, value]).skip(1);
    chunks(n = 1 + world.below(5)) =>
        stream.chunks(n).map(|chunk| chunk.into_iter().fold(world.item(0), Item::merge)),
        fold_chunks(plain.as_slice(), n);
    fold_chunks(n = 1 + world.below(5)) =>
        stream.fold_chunks(n, || world.item(0), Item::merge),
        fold_chunks(plain.as_slice(), n);
    fold_chunks_with(n = 1 + world.below(5)) =>
        stream.fold_chunks_with(n, world.item(0), Item::merge),
        fold_chunks(plain.as_slice(), n);
    map_init() =>
        stream.map_init(|| world.item(1), |state, item| item.mix(state.get())),
        plain.map(|value| mix(value, 1));
    map_with() =>
        stream.map_with(world.item(2), |state, item| item.mix(state.get())),
        plain.map(|value| mix(value, 2));
    update() =>
        stream.update(|item| item.stir(3)).inspect(|item| _ = item.get()).panic_fuse(),
        plain.map(|value| mix(value, 3));
}

steps! {
    Indexed => Stream, |world, stream, plain|
    growing_blocks() => stream.by_exponential_blocks(), plain;
    even_blocks(n = 1 + world.below(40)) => stream.by_uniform_blocks(n), plain;
    positions(n = 1 + world.below(3) as u32) =>
        stream.positions(move |item| item.get() % n == 0).map(|index| world.item(index as u32)),
        plain.zip(0..).filter(|(value, _)| value % n == 0).map(|(_, index)| index);
}

steps! {
    Stream => Stream, |world, stream, plain|
    filter(n = 1 + world.below(3) as u32) =>
        stream.filter(move |item| item.get() % n == 0),
        plain.filter(|value| value % n == 0);
    filter_map(n = 1 + world.below(3) as u32) =>
        stream.filter_map(move |item| (item.get() % n == 0).then(|| item.mix(4))),
        plain.filter(|value| value % n == 0).map(|value| mix(value, 4));
    append(other = world.values()) => stream.chain(world.items(&other)), plain.chain(other);
    flat_map(n = world.below(6)) =>
        stream.flat_map(move |item| world.pile(&offspring(item.get(), n))),
        plain.flat_map(|value| offspring(value, n));
    flat_map_iter(n = world.below(6)) =>
        stream.flat_map_iter(move |item| world.items(&offspring(item.get(), n))),
        plain.flat_map(|value| offspring(value, n));
    flatten(n = world.below(6)) =>
        stream.map(move |item| world.items(&offspring(item.get(), n))).flatten(),
        plain.flat_map(|value| offspring(value, n));
    spaced() => stream.intersperse(world.item(8)), plain.flat_map(|value| [8, value]).skip(1);
    deterministic() => stream.deterministic(), plain;
    fold() => stream.fold(Vec::new, pushed).flatten_iter(), plain;
    try_fold() =>
        stream.try_fold_with(Vec::new(), |all, item| Some(pushed(all, item))).while_some().flatten_iter(),
        plain;
    unstopped() =>
        stream.skip_any(0).take_any(usize::MAX).take_any_while(|item| item.get() < u32::MAX),
        plain;
}

fn one_in(rarity: u32) -> impl Fn(&u32) -> bool + Copy {
    move |&value| mix(value, rarity).is_multiple_of(rarity)
}

/// One from each in turn, with `None` in the place of each that the shorter lacks.
fn alternate(
    left: impl ExactSizeIterator<Item = u32>,
    right: Vec<u32>,
) -> impl Iterator<Item = Option<u32>> {
    let pairs = left.len().max(right.len());
    let right = right.into_iter().map(Some).chain(iter::repeat(None));
    left.map(Some).chain(iter::repeat(None)).zip(right).take(pairs).flat_map(<[_; 2]>::from)
}

fn fold_chunks(values: &[u32], size: usize) -> impl Iterator<Item = u32> {
    values.chunks(size).map(|chunk| chunk.iter().copied().fold(0, mix))
}

/// Up to `most` values, or just the one if that is 0.
fn offspring(value: u32, most: usize) -> Vec<u32> {
    match most as u32 {
        0 => vec![value],
        most => (0..value % (most + 1)).map(|index| mix(value, index)).collect(),
    }
}

fn pushed<'w>(mut all: Vec<Item<'w>>, item: Item<'w>) -> Vec<Item<'w>> {
    item.get();
    all.push(item);
    all
}
