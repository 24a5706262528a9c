//! The recursive workloads.

use std::hint::black_box;

use crate::fork::{Cx, Fork};
use crate::work::{mix, spin};

/// The `n`th Fibonacci number, with a fork at every call.
pub fn fib<F: Fork>(cx: Cx<F>, n: usize) -> u64 {
    if n < 2 {
        // Where the fork is a plain call, a pure leaf would let the optimiser merge equal subtrees.
        black_box(());
        return n as u64;
    }
    let (a, b) =
        F::join(cx, move |cx| fib::<F::Inner>(cx, n - 1), move |cx| fib::<F::Inner>(cx, n - 2));
    a + b
}

/// A node of a complete binary tree.
#[derive(Debug)]
pub struct Node {
    value: u64,
    left: Option<Box<Node>>,
    right: Option<Box<Node>>,
}

impl Node {
    /// A tree in which each node is allocated before its children.
    pub fn pre_order(layers: usize) -> Option<Box<Self>> {
        let below = layers.checked_sub(1)?;
        let mut node = black_box(Box::new(Self { value: layers as u64, left: None, right: None }));
        node.left = Self::pre_order(below);
        node.right = Self::pre_order(below);
        Some(node)
    }

    /// A tree in which each node is allocated after its children.
    pub fn post_order(layers: usize) -> Option<Box<Self>> {
        let below = layers.checked_sub(1)?;
        let (left, right) = (Self::post_order(below), Self::post_order(below));
        Some(Box::new(Self { value: layers as u64, left, right }))
    }

    /// The sum of the values, with a fork at every node.
    pub fn sum<F: Fork>(&self, cx: Cx<F>) -> u64 {
        let (left, right) = F::join(
            cx,
            move |cx| self.left.as_ref().map_or(0, |node| node.sum::<F::Inner>(cx)),
            move |cx| self.right.as_ref().map_or(0, |node| node.sum::<F::Inner>(cx)),
        );
        self.value + left + right
    }
}

/// The squares of the next row that the queens so far attack, as bit masks.
#[derive(Clone, Copy)]
struct Board {
    columns: u32,
    rising: u32,
    falling: u32,
}

/// The number of ways to place `n` queens, with a fork at every choice.
pub(crate) fn queens<F: Fork>(cx: Cx<F>, n: usize) -> u64 {
    let columns = u32::MAX << n;
    place::<F>(cx, Board { columns, rising: 0, falling: 0 }, !columns)
}

fn place<F: Fork>(cx: Cx<F>, board: Board, choices: u32) -> u64 {
    if choices == 0 {
        return u64::from(board.columns == u32::MAX);
    }
    let queen = choices & choices.wrapping_neg();
    let next = Board {
        columns: board.columns | queen,
        rising: (board.rising | queen) << 1,
        falling: (board.falling | queen) >> 1,
    };
    let free = !(next.columns | next.rising | next.falling);
    if choices == queen {
        return place::<F>(cx, next, free);
    }
    let (with, without) = F::join(
        cx,
        move |cx| place::<F::Inner>(cx, next, free),
        move |cx| place::<F::Inner>(cx, board, choices ^ queen),
    );
    with + without
}

/// The number of nodes in `count` random trees. A node has two children with probability 0.499,
/// so most trees are tiny and a few hold nearly all the work.
pub(crate) fn unbalanced<F: Fork>(cx: Cx<F>, first: u64, count: u64) -> u64 {
    if count == 1 {
        return descend::<F>(cx, mix(first));
    }
    let half = count / 2;
    let (a, b) = F::join(
        cx,
        move |cx| unbalanced::<F::Inner>(cx, first, half),
        move |cx| unbalanced::<F::Inner>(cx, first + half, count - half),
    );
    a + b
}

fn descend<F: Fork>(cx: Cx<F>, node: u64) -> u64 {
    if (node >> 1) % 1000 >= 499 {
        return 1;
    }
    let (a, b) = F::join(
        cx,
        move |cx| descend::<F::Inner>(cx, mix(node)),
        move |cx| descend::<F::Inner>(cx, mix(!node)),
    );
    1 + a + b
}

/// Skynet: the sum of the leaves' numbers under `count` siblings of `leaves` leaves each. A node
/// has ten children, forked by halves.
pub(crate) fn skynet<F: Fork>(cx: Cx<F>, first: u64, count: u32, leaves: u32) -> u64 {
    let (count, leaves) = match (count, leaves) {
        (1, 1) => return first,
        (1, _) => (10, leaves / 10),
        siblings => siblings,
    };
    let half = count / 2;
    let middle = first + u64::from(half * leaves);
    let (a, b) = F::join(
        cx,
        move |cx| skynet::<F::Inner>(cx, first, half, leaves),
        move |cx| skynet::<F::Inner>(cx, middle, count - half, leaves),
    );
    a + b
}

/// The side of the blocks that are multiplied without forking.
const BLOCK: usize = 32;

/// `c += a * b`, for square matrices stored quadrant by quadrant down to blocks.
pub(crate) fn multiply<F: Fork>(cx: Cx<F>, c: &mut [f64], a: &[f64], b: &[f64]) {
    if c.len() == BLOCK * BLOCK {
        return multiply_block(c, a, b);
    }
    let (c_top, c_bottom) = c.split_at_mut(c.len() / 2);
    let (a_top, a_bottom) = a.split_at(a.len() / 2);
    F::join(
        cx,
        move |cx| multiply_half::<F::Inner>(cx, c_top, a_top, b),
        move |cx| multiply_half::<F::Inner>(cx, c_bottom, a_bottom, b),
    );
}

fn multiply_half<F: Fork>(cx: Cx<F>, c: &mut [f64], a: &[f64], b: &[f64]) {
    let len = c.len() / 2;
    let quadrant = move |mut cx: Cx<F::Inner>, c: &mut [f64], column: usize| {
        for k in 0..2 {
            let (a, b) = (&a[k * len..][..len], &b[(2 * k + column) * len..][..len]);
            multiply::<F::Inner>(F::Inner::lend(&mut cx), c, a, b);
        }
    };
    let (left, right) = c.split_at_mut(len);
    F::join(cx, move |cx| quadrant(cx, left, 0), move |cx| quadrant(cx, right, 1));
}

#[inline(never)]
fn multiply_block(c: &mut [f64], a: &[f64], b: &[f64]) {
    for (c_row, a_row) in c.chunks_exact_mut(BLOCK).zip(a.chunks_exact(BLOCK)) {
        for (a, b_row) in a_row.iter().zip(b.chunks_exact(BLOCK)) {
            for (c, b) in c_row.iter_mut().zip(b_row) {
                *c += a * b;
            }
        }
    }
}

/// Sorts `values`, forking down to runs of 32.
pub(crate) fn merge_sort<F: Fork>(cx: Cx<F>, values: &mut [u64], scratch: &mut [u64]) {
    if values.len() <= 32 {
        return insertion_sort(values);
    }
    let half = values.len() / 2;
    let (left, right) = values.split_at_mut(half);
    let (left_scratch, right_scratch) = scratch.split_at_mut(half);
    F::join(
        cx,
        |cx| merge_sort::<F::Inner>(cx, left, left_scratch),
        |cx| merge_sort::<F::Inner>(cx, right, right_scratch),
    );
    merge(values, left_scratch);
}

#[inline(never)]
fn insertion_sort(values: &mut [u64]) {
    for mut hole in 1..values.len() {
        let value = values[hole];
        while hole > 0 && values[hole - 1] > value {
            values[hole] = values[hole - 1];
            hole -= 1;
        }
        values[hole] = value;
    }
}

/// Merges the first `left.len()` values with the rest.
#[inline(never)]
fn merge(values: &mut [u64], left: &mut [u64]) {
    left.copy_from_slice(&values[..left.len()]);
    let (mut i, mut j, mut out) = (0, left.len(), 0);
    while i < left.len() && j < values.len() {
        let from_right = values[j] < left[i];
        values[out] = if from_right { values[j] } else { left[i] };
        j += usize::from(from_right);
        i += usize::from(!from_right);
        out += 1;
    }
    values[out..][..left.len() - i].copy_from_slice(&left[i..]);
}

/// `count` leaves of `steps` each, forked by halves.
pub(crate) fn leaves<F: Fork>(cx: Cx<F>, first: u64, count: u64, steps: usize) -> u64 {
    if count == 1 {
        return spin(first, steps);
    }
    let half = count / 2;
    let (a, b) = F::join(
        cx,
        move |cx| leaves::<F::Inner>(cx, first, half, steps),
        move |cx| leaves::<F::Inner>(cx, first + half, count - half, steps),
    );
    a.wrapping_add(b)
}

/// `join(join(long, short), short)`: two threads finish in the time of the long leaf only if both
/// short ones are taken while it runs.
pub(crate) fn lopsided<F: Fork>(cx: Cx<F>, steps: usize) -> u64 {
    let ((a, b), c) = F::join(
        cx,
        |cx| F::Inner::join(cx, |_| spin(0, 2 * steps), |_| spin(1, steps)),
        |_| spin(2, steps),
    );
    a.wrapping_add(b).wrapping_add(c)
}
