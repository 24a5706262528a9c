//! The nodes of a tree, which are found on the way.

use std::{fmt, iter, mem};

use ws_forkjoin::{current_parallelism, should_split};

use crate::driver::{
    Grouping, MAX_BLOCK, Pace, Place, Sink, attending, deliver, in_current_pool, in_order,
};
use crate::plumbing::drive_unindexed;
use crate::{ParallelIterator, WalkTreePostfix, WalkTreePrefix, pipeline};

/// Offers nest no deeper than this, so that a tree of any depth needs little stack.
pub(super) const DEEPEST_OFFER: usize = 128;
/// A deterministic stream makes all offers down to this depth, and no others.
pub(super) const DETERMINISTIC_DEPTH: usize = 8;
/// A block recurses so deep at most, and only with so many bytes in each frame.
const DEEPEST_RECURSION: u32 = 32;
const LARGEST_FRAME: usize = 256;
const DETERMINISTIC_BLOCK: usize = 256;

/// Streams the nodes of a tree, each before its descendants, and siblings in the order of `children_of`.
///
/// ```
/// # mod ws_pool { pub use ws_iter::{self as iter, prelude}; }
/// use ws_pool::{iter::walk_tree_prefix, prelude::*};
///
/// let heap = walk_tree_prefix(1_u32, |&node| (node * 2..=node * 2 + 1).filter(|&child| child < 6));
/// assert_eq!(heap.collect::<Vec<_>>(), [1, 2, 4, 5, 3]);
/// ```
pub fn walk_tree_prefix<S, B, I>(root: S, children_of: B) -> WalkTreePrefix<S, B>
where
    S: Send,
    B: Fn(&S) -> I + Send + Sync,
    I: IntoIterator<Item = S>,
{
    WalkTreePrefix::new(walk_tree(root, children_of))
}

/// Streams the nodes of a tree, each after its descendants, and siblings in the order of `children_of`.
pub fn walk_tree_postfix<S, B, I>(root: S, children_of: B) -> WalkTreePostfix<S, B>
where
    S: Send,
    B: Fn(&S) -> I + Send + Sync,
    I: IntoIterator<Item = S>,
{
    WalkTreePostfix::new(WalkTree { root, children_of, order: Visit::ParentLast })
}

/// Streams the nodes of a tree, in no promised order.
pub fn walk_tree<S, B, I>(root: S, children_of: B) -> WalkTree<S, B>
where
    S: Send,
    B: Fn(&S) -> I + Send + Sync,
    I: IntoIterator<Item = S>,
{
    WalkTree { root, children_of, order: Visit::ParentFirst }
}

/// The stream of [`walk_tree`].
#[derive(Clone)]
#[must_use = "a stream does nothing until it is consumed"]
pub struct WalkTree<S, B> {
    root: S,
    children_of: B,
    order: Visit,
}

impl<S: fmt::Debug, B> fmt::Debug for WalkTree<S, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WalkTree").field("root", &self.root).finish_non_exhaustive()
    }
}

impl<S: Send, B, I> ParallelIterator for WalkTree<S, B>
where
    B: Fn(&S) -> I + Send + Sync,
    I: IntoIterator<Item = S>,
{
    type Item = S;
    const MAY_KNOW_LEN: bool = false;
    drive_unindexed!();

    fn drive_sink<K: Sink<S>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        let WalkTree { root, children_of, order } = self;
        if const { K::IN_ORDER } {
            return pipeline::of_iterator(in_sequence(root, children_of, order), sink, acc, at);
        }
        // A tree has no length to fix its leaves by, so it is cut at fixed depths only where that is asked
        // for, or where the blocks would otherwise be all that varies.
        let is_fixed = K::grouping().is_fixed(at)
            && (at.plan().deterministic
                || K::grouping() == Grouping::Leaves && current_parallelism() == 1);
        let walk = Walk { children_of, order, is_fixed, sink };
        in_current_pool(|| walk.begin(vec![Step::Expand(root)], acc, at.with_quick(0), 0));
    }
}

/// The nodes one after another.
fn in_sequence<S, I: IntoIterator<Item = S>>(
    root: S,
    children_of: impl Fn(&S) -> I,
    order: Visit,
) -> impl Iterator<Item = S> {
    let mut steps = vec![Step::Expand(root)];
    iter::from_fn(move || {
        loop {
            let (node, first) = match steps.pop()? {
                Step::Yield(node) => return Some(node),
                Step::Expand(node) => (node, steps.len()),
            };
            steps.extend(children_of(&node).into_iter().map(Step::Expand));
            steps[first..].reverse();
            match order {
                Visit::ParentFirst => return Some(node),
                Visit::ParentLast => steps.insert(first, Step::Yield(node)),
            }
        }
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    ParentFirst,
    ParentLast,
}

enum Step<S> {
    Expand(S),
    Yield(S),
}

struct Walk<'a, B, K> {
    children_of: B,
    order: Visit,
    is_fixed: bool,
    sink: &'a K,
}

impl<B: Sync, K> Walk<'_, B, K> {
    fn begin<S: Send, I>(&self, steps: Vec<Step<S>>, acc: &mut K::Acc, at: Place<'_>, depth: usize)
    where
        B: Fn(&S) -> I,
        I: IntoIterator<Item = S>,
        K: Sink<S>,
    {
        let mut pace = match self.is_fixed {
            true => Pace::new(DETERMINISTIC_BLOCK, DETERMINISTIC_BLOCK),
            false => Pace::new(1, MAX_BLOCK),
        };
        attending(|now| self.sink.attend(now), || self.walk(steps, acc, at, depth, &mut pace));
    }

    /// Takes the steps from the back of the list.
    fn walk<S: Send, I>(
        &self,
        mut steps: Vec<Step<S>>,
        acc: &mut K::Acc,
        at: Place<'_>,
        depth: usize,
        pace: &mut Pace,
    ) where
        B: Fn(&S) -> I,
        I: IntoIterator<Item = S>,
        K: Sink<S>,
    {
        while !steps.is_empty() && !at.is_skipped() && self.sink.stop(acc).is_none() {
            let shares = match self.is_fixed {
                true => depth < DETERMINISTIC_DEPTH,
                false => depth < DEEPEST_OFFER && (pace.block() == 1 || should_split()),
            };
            if shares && steps.len() > 1 {
                // The last steps of a postfix walk only yield a parent each, which is not worth a theft.
                let subtree = steps.iter().position(|step| matches!(step, Step::Expand(_)));
                let offered = subtree.map(|it| it + 1).filter(|&len| len < steps.len());
                let near = steps.split_off(offered.unwrap_or(0).max(steps.len() / 2));
                let rest = in_order(
                    (self.sink, acc, at),
                    self.is_fixed,
                    |acc, at| self.walk(near, acc, at, depth + 1, pace),
                    steps,
                    |far, acc, at| self.begin(far, acc, at, depth + 1),
                );
                steps = rest.unwrap_or_default();
                continue;
            }
            let block = if shares { 1 } else { pace.block() };
            let mut left = block;
            let nodes = Nodes {
                walk: self,
                steps: &mut steps,
                left,
                set_aside: 0,
                unused: &mut left,
                may_be_slow: shares,
            };
            deliver(self.sink, acc, nodes, at);
            pace.record(block - left);
        }
    }
}

/// The nodes of one block.
struct Nodes<'a, S, B, K> {
    walk: &'a Walk<'a, B, K>,
    steps: &'a mut Vec<Step<S>>,
    /// How many more steps the block may take.
    left: usize,
    /// The same, while a recursion that was too deep returns.
    set_aside: usize,
    /// Told of `left` at the end.
    unused: &'a mut usize,
    may_be_slow: bool,
}

impl<S, B, K> Drop for Nodes<'_, S, B, K> {
    fn drop(&mut self) {
        *self.unused = self.left;
    }
}

impl<S, B: Fn(&S) -> I, I: IntoIterator<Item = S>, K> Nodes<'_, S, B, K> {
    #[inline]
    fn pop(&mut self) -> Option<Step<S>> {
        self.left = self.left.checked_sub(1)?;
        self.steps.pop()
    }

    /// Lists the children of `node`, and returns it if it is to be yielded now.
    #[inline]
    fn expand(&mut self, node: S) -> Option<S> {
        let (Walk { children_of, order, .. }, steps) = (self.walk, &mut *self.steps);
        let first = steps.len();
        // Not `extend`, whose unrolled loop is mispredicted several times for a few children.
        children_of(&node).into_iter().for_each(|child| steps.push(Step::Expand(child)));
        steps[first..].reverse();
        match order {
            _ if steps.len() == first => return Some(node),
            Visit::ParentLast => steps.insert(first, Step::Yield(node)),
            // A step of its own, so that its children are on offer while it is consumed.
            _ if self.may_be_slow => steps.push(Step::Yield(node)),
            _ => return Some(node),
        }
        None
    }

    /// Folds a subtree. If the block or the `levels` end first, it lists the steps that remain, from first
    /// to last.
    ///
    /// One call covers three levels, since a call costs more than a cheap node does.
    fn descend<A, F: FnMut(A, S) -> A, const PARENT_FIRST: bool>(
        &mut self,
        node: S,
        levels: u32,
        acc: A,
        step: &mut F,
    ) -> A {
        self.visit::<A, F, PARENT_FIRST>(
            node,
            acc,
            step,
            #[inline(always)]
            |nodes, child, acc, step| {
                nodes.visit::<A, F, PARENT_FIRST>(
                    child,
                    acc,
                    step,
                    #[inline(always)]
                    |nodes, child, acc, step| {
                        nodes.visit::<A, F, PARENT_FIRST>(
                            child,
                            acc,
                            step,
                            #[inline(always)]
                            |nodes, child, acc, step| match levels.checked_sub(3) {
                                Some(levels) => {
                                    nodes.descend::<A, F, PARENT_FIRST>(child, levels, acc, step)
                                }
                                None => (nodes.list_too_deep(child), acc).1,
                            },
                        )
                    },
                )
            },
        )
    }

    #[inline(always)]
    fn visit<A, F: FnMut(A, S) -> A, const PARENT_FIRST: bool>(
        &mut self,
        node: S,
        mut acc: A,
        step: &mut F,
        visit_child: impl Fn(&mut Self, S, A, &mut F) -> A,
    ) -> A {
        let mut children = (self.walk.children_of)(&node).into_iter();
        let mut parent = Some(node);
        if let Some(node) = parent.take_if(|_| PARENT_FIRST) {
            acc = step(acc, node);
        }
        while let Some(child) = children.next() {
            acc = visit_child(self, child, acc, step);
            self.left = self.left.saturating_sub(1);
            if self.left == 0 {
                self.list_rest(children, parent);
                return acc;
            }
        }
        parent.into_iter().fold(acc, step)
    }

    /// Ends the recursion as the end of the block would.
    #[cold]
    fn list_too_deep(&mut self, node: S) {
        self.steps.push(Step::Expand(node));
        self.set_aside = mem::take(&mut self.left);
    }

    #[cold]
    fn list_rest(&mut self, children: I::IntoIter, parent: Option<S>) {
        self.steps.extend(children.map(Step::Expand).chain(parent.map(Step::Yield)));
    }
}

impl<S, B: Fn(&S) -> I, I: IntoIterator<Item = S>, K> Iterator for Nodes<'_, S, B, K> {
    type Item = S;

    #[inline]
    fn next(&mut self) -> Option<S> {
        loop {
            let node = match self.pop()? {
                Step::Expand(node) => self.expand(node),
                Step::Yield(node) => Some(node),
            };
            if node.is_some() {
                return node;
            }
        }
    }

    /// Recursion spares most nodes the list.
    fn fold<A, F: FnMut(A, S) -> A>(mut self, mut acc: A, mut step: F) -> A {
        let is_small = size_of::<A>() + size_of::<S>() + size_of::<I::IntoIter>() <= LARGEST_FRAME;
        if self.may_be_slow || !is_small {
            return iter::from_fn(|| self.next()).fold(acc, step);
        }
        while let Some(next) = self.pop() {
            let first = self.steps.len();
            acc = match (next, self.walk.order) {
                (Step::Yield(node), _) => step(acc, node),
                (Step::Expand(node), Visit::ParentFirst) => {
                    self.descend::<A, F, true>(node, DEEPEST_RECURSION, acc, &mut step)
                }
                (Step::Expand(node), Visit::ParentLast) => {
                    self.descend::<A, F, false>(node, DEEPEST_RECURSION, acc, &mut step)
                }
            };
            self.steps[first..].reverse();
            self.left += mem::take(&mut self.set_aside);
        }
        acc
    }
}
