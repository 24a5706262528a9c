//! The sources that own their items, and the consumers that keep some or stop early.

use std::collections::{LinkedList, VecDeque};
use std::ops::Range;

use ws_pool::iter::{Either, once, repeat_n, split, walk_tree_postfix, walk_tree_prefix};
use ws_pool::prelude::*;

use super::Trial;
use super::world::{Indexed, World, mix};

pub(super) const TRIALS: &[Trial] = &[
    small_sources,
    drain_a_vector,
    drain_a_deque,
    split_and_walk,
    collect_into_vectors,
    extend,
    partition_map,
    search,
    take_and_skip_any,
];

/// A stream, and the values in it.
fn start<'w>(world: &'w World<'w>) -> (impl Indexed<'w>, Vec<u32>) {
    let values = world.values();
    (world.pile(&values).inspect(|item| _ = item.get()), values)
}

fn some_range(world: &World<'_>, len: usize) -> Range<usize> {
    let end = len - world.below(len + 1);
    world.below(end + 1)..end
}

fn small_sources<'w>(world: &'w World<'w>) {
    let (copies, skipped) = (world.below(20), world.below(8));
    let some = (world.below(2) == 0).then_some(4);
    let stream = once(world.item(1))
        .chain([2, 3].map(|value| world.item(value)))
        .chain(some.map(|value| world.item(value)))
        .chain(repeat_n(world.item(5), copies));
    let expected = [1, 2, 3].into_iter().chain(some).chain(vec![5; copies]).rev().skip(skipped);
    let items: Vec<_> = stream.rev().skip(skipped).collect();
    world.expect_values(items, &Vec::from_iter(expected));
}

fn drain_a_vector<'w>(world: &'w World<'w>) {
    let mut values = world.values();
    let (range, used) =
        (some_range(world, values.len()), values.len().saturating_sub(world.below(9)));
    let mut items = world.items(&values);
    let drained = items.par_drain(range.clone()).take(used).map(|item| item.mix(0));
    let expected = Vec::from_iter(values.drain(range).take(used).map(|value| mix(value, 0)));
    world.expect_values(drained.collect::<Vec<_>>(), &expected);
    world.expect_values(items, &values);
}

fn drain_a_deque<'w>(world: &'w World<'w>) {
    let mut values = world.values();
    let (range, turn) = (some_range(world, values.len()), world.below(values.len() + 1));
    let mut items = VecDeque::from(world.items(&values));
    // The items now wrap around the end of the buffer.
    items.rotate_left(turn);
    values.rotate_left(turn);
    let drained: LinkedList<_> = items.par_drain(range.clone()).map(|item| item.mix(0)).collect();
    world.expect_values(drained, &Vec::from_iter(values.drain(range).map(|value| mix(value, 0))));
    world.expect_values(items, &values);
}

fn split_and_walk<'w>(world: &'w World<'w>) {
    let values = world.values();
    let parts = split(world.items(&values), |mut items| {
        let rest =
            (items.len() > 1).then(|| items.split_off(items[0].get() as usize % items.len()));
        (items, rest)
    });
    world.expect_values(parts.collect::<Vec<_>>().into_iter().flatten(), &values);

    let len = values.len() as u32;
    let children = |node: u32| 3 * node + 1..len.min(3 * node + 4);
    let (mut before, mut after) = (Vec::new(), Vec::new());
    visit(0, &children, &mut before, &mut after);
    let items = |node: u32| world.items(&Vec::from_iter(children(node)));
    let prefix = walk_tree_prefix(world.item(0), |node| items(node.get()));
    world.expect_values(prefix.collect::<Vec<_>>(), &before);
    let postfix = walk_tree_postfix(world.item(0), |node| items(node.get()));
    world.expect_values(postfix.collect::<Vec<_>>(), &after);
}

fn visit(
    node: u32,
    below: &dyn Fn(u32) -> Range<u32>,
    before: &mut Vec<u32>,
    after: &mut Vec<u32>,
) {
    before.push(node);
    below(node).for_each(|child| visit(child, below, before, after));
    after.push(node);
}

fn collect_into_vectors<'w>(world: &'w World<'w>) {
    let (mut left, mut right) = (world.items(&world.values()), world.items(&world.values()));
    let (stream, values) = start(world);
    stream.map(|item| (item.clone().mix(0), item)).unzip_into_vecs(&mut left, &mut right);
    world.expect_values(left, &Vec::from_iter(values.iter().map(|&value| mix(value, 0))));
    world.expect(right.len(), values.len());

    let (stream, values) = start(world);
    stream.collect_into_vec(&mut right);
    world.expect_values(right, &values);
}

fn extend<'w>(world: &'w World<'w>) {
    let ((stream, values), old) = (start(world), world.values());
    let mut both = (world.items(&old), VecDeque::new());
    both.par_extend(stream.map(|item| (item.clone(), item)));
    world.expect_values(both.0, &[old, values.clone()].concat());
    world.expect_values(both.1, &values);
}

fn partition_map<'w>(world: &'w World<'w>) {
    let (stream, values) = start(world);
    let (left, right): (Vec<_>, Vec<_>) = stream.partition_map(|item| match item.get() % 3 {
        0 => Either::Left(item),
        _ => Either::Right(item),
    });
    let expected: (Vec<_>, Vec<_>) = values.iter().partition(|&value| value % 3 == 0);
    world.expect_values(left, &expected.0);
    world.expect_values(right, &expected.1);
}

fn search<'w>(world: &'w World<'w>) {
    let least = 1000 - world.below(100) as u32;
    let (stream, values) = start(world);
    let last = stream.find_last(|item| item.get() >= least);
    world.expect_values(last, values.into_iter().rfind(|&value| value >= least).as_slice());

    let (stream, values) = start(world);
    let first = stream.position_first(|item| item.get() >= least);
    world.expect(first, values.iter().position(|&value| value >= least));

    let (stream, values) = start(world);
    let last = stream.position_last(|item| item.get() >= least);
    world.expect(last, values.iter().rposition(|&value| value >= least));
}

fn take_and_skip_any<'w>(world: &'w World<'w>) {
    let (stream, values) = start(world);
    let (skipped, taken) = (world.below(values.len() + 2), world.below(values.len() + 2));
    let items: Vec<_> = stream.skip_any(skipped).take_any(taken).collect();
    world.expect(items.len(), values.len().saturating_sub(skipped).min(taken));
    // Whichever they are, they keep their order.
    let mut rest = values.iter();
    world.expect(items.iter().all(|item| rest.any(|&value| value == item.get())), true);
}
