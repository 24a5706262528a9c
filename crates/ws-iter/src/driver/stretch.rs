//! The accumulators of adjacent leaves, merged in an order that does not depend on where they were cut.
//!
//! The leaves are those of a binary tree in which each subtree has a power of two of them, and starts at a
//! multiple of that. Two subtrees are merged as soon as they are complete siblings, as a binary counter
//! carries. What is left at the end is merged from the right.

use std::mem;
use std::ops::Range;

/// How accumulators are merged.
pub(super) struct Tree<'a, A> {
    /// The grains in a leaf, which is a power of two.
    pub(super) leaf: usize,
    pub(super) merge: &'a dyn Merge<A>,
}

pub(super) trait Merge<A> {
    /// Moves `right` into the accumulator that it follows.
    fn merge(&self, left: &mut A, right: &mut A);
}

impl<A> Tree<'_, A> {
    #[inline]
    fn starts_leaf(&self, grain: usize) -> bool {
        grain & (self.leaf - 1) == 0
    }

    #[inline]
    fn are_siblings(&self, left: &Range<usize>, right: &Range<usize>) -> bool {
        let len = left.len();
        len == right.len() && len >= self.leaf && left.start & len == 0
    }
}

/// What has been made of adjacent grains. A source that has one leaf uses only `last`.
#[derive(Default)]
pub(super) struct Stretch<A> {
    /// Complete subtrees. The first may be the later part of a leaf instead.
    earlier: Vec<(Range<usize>, A)>,
    /// The grains of `last`.
    pub(super) grains: Range<usize>,
    pub(super) last: A,
}

impl<A: Default> Stretch<A> {
    /// Readies `last` for the next grains, which lie in one leaf.
    #[inline]
    pub(super) fn advance(&mut self, grains: Range<usize>, tree: &Tree<'_, A>) {
        if self.grains.is_empty() {
            self.grains.start = grains.start;
        } else if tree.starts_leaf(grains.start) {
            self.start_leaf(grains.start, tree);
        }
        self.grains.end = grains.end;
    }

    /// Not inlined, so that no frame of a recursion has room for a large accumulator.
    #[inline(never)]
    fn start_leaf(&mut self, grain: usize, tree: &Tree<'_, A>) {
        self.carry(tree);
        let grains = mem::replace(&mut self.grains, grain..grain);
        self.earlier.push((grains, mem::take(&mut self.last)));
    }

    /// Makes the merges that are due.
    pub(super) fn carry(&mut self, tree: &Tree<'_, A>) {
        while self.earlier.last().is_some_and(|left| tree.are_siblings(&left.0, &self.grains)) {
            self.merge_last_two(tree);
        }
    }

    fn merge_last_two(&mut self, tree: &Tree<'_, A>) {
        if let Some((grains, left)) = self.earlier.last_mut() {
            tree.merge.merge(left, &mut self.last);
            mem::swap(left, &mut self.last);
            self.grains.start = grains.start;
            self.earlier.truncate(self.earlier.len() - 1);
        }
    }

    /// Moves the stretch that follows this one into it.
    pub(super) fn append(&mut self, next: &mut Self, tree: &Tree<'_, A>) {
        let earlier = next.earlier.iter_mut().map(|(grains, acc)| (&*grains, acc));
        for (grains, acc) in earlier.chain([(&next.grains, &mut next.last)]) {
            if !grains.is_empty() {
                self.advance(grains.clone(), tree);
                tree.merge.merge(&mut self.last, acc);
            }
        }
        self.carry(tree);
    }

    /// Leaves the whole result in `last`.
    #[inline]
    pub(super) fn finish(&mut self, tree: &Tree<'_, A>) {
        while !self.earlier.is_empty() {
            self.merge_last_two(tree);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Writes the merges out. A `+` marks an accumulator that begins inside a leaf.
    struct Brackets;

    impl Merge<String> for Brackets {
        fn merge(&self, left: &mut String, right: &mut String) {
            match right.strip_prefix('+') {
                _ if left.is_empty() => mem::swap(left, right),
                Some(items) => left.push_str(items),
                None => *left = format!("({left} {right})"),
            }
        }
    }

    fn shape(len: usize, leaf: usize, cuts: &[usize]) -> String {
        let tree = Tree { leaf, merge: &Brackets };
        let ends = cuts.iter().copied().chain([len]);
        let parts = [0].into_iter().chain(cuts.iter().copied()).zip(ends).map(|(start, end)| {
            let mut part = Stretch::<String>::default();
            part.last.extend((start % leaf != 0 && start < end).then_some('+'));
            for grain in start..end {
                part.advance(grain..grain + 1, &tree);
                part.last.push(char::from(b'a' + grain as u8));
            }
            part
        });
        let join = |mut later, mut part: Stretch<_>| (part.append(&mut later, &tree), part).1;
        let mut whole = Vec::from_iter(parts).into_iter().rev().reduce(join).unwrap();
        whole.finish(&tree);
        whole.last
    }

    #[test]
    fn the_shape_is_balanced() {
        assert_eq!(shape(7, 1, &[]), "(((a b) (c d)) ((e f) g))");
        assert_eq!(shape(9, 2, &[]), "(((ab cd) (ef gh)) i)");
    }

    #[test]
    fn no_cuts_change_it() {
        for (len, leaf) in (1..22).flat_map(|len| [(len, 1), (len, 2), (len, 4)]) {
            for (first, second) in (0..=len).flat_map(|end| (0..=end).map(move |at| (at, end))) {
                assert_eq!(shape(len, leaf, &[first, second]), shape(len, leaf, &[]));
            }
        }
    }
}
