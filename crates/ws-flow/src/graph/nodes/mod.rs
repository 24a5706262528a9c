//! A graph's nodes and edges. The *fixed* ones are added between runs, and the *grown* ones in one.
//!
//! A large graph of small nodes runs at the speed of memory. So each part of the fixed nodes has a
//! vector of its own, and a run touches only the parts that it needs.

mod resume;

use std::any::Any;
use std::sync::OnceLock;
use std::{iter, mem};

use ws_sync::atomic::{AtomicU32, Ordering};

use super::Outcome;
use super::inputs::Key;
use super::progress::{FULL, LIMIT, NONE, Progress};
use super::store::Store;
use super::transients::Shared;
use super::wiring::Wiring;
use super::work::{BoxedWork, Held, Keeps, Work};

pub(super) struct Nodes<'env, E> {
    /// The names in a row, and where each ends.
    names: String,
    name_ends: Vec<usize>,
    /// `None` while a node is only declared.
    work: Vec<Option<BoxedWork<'env, E>>>,
    undefined: usize,
    /// The most that any node keeps.
    keeps: Keeps,
    progress: Vec<Progress>,
    /// Higher where a costlier path starts. Empty in a graph without costs.
    pub(super) ranks: Vec<u32>,
    /// By node, as far as the last that has one.
    pub(super) limits: Vec<Option<u32>>,
    pub(super) wiring: Wiring,
    grown: OnceLock<Box<Grown<'env, E>>>,
    /// The owners in the keys of fixed and of grown nodes.
    graph_id: u32,
    run_id: u32,
}

struct Grown<'env, E> {
    nodes: Store<GrownNode<'env, E>>,
    edges: Store<GrownEdge>,
}

pub(super) struct GrownNode<'env, E> {
    pub(super) name: Box<str>,
    pub(super) work: BoxedWork<'env, E>,
    pub(super) progress: Progress,
    pub(super) rank: u32,
    pub(super) limit: Option<u32>,
    /// The fixed node that it comes from, directly or not.
    pub(super) origin: u32,
    /// Whether its origin has run again. It is then no part of the graph, and stays only while another stands for it.
    pub(super) is_stale: bool,
}

/// A link in the list that a node's [`Progress`] heads.
struct GrownEdge {
    before: u32,
    after: u32,
    /// Relaxed: `Progress` publishes it.
    next: AtomicU32,
}

/// Wrapping round can only let a foreign handle pass for one of the graph's, which is still safe.
fn new_id() -> u32 {
    static NEXT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Changes, between runs.
impl<'env, E> Nodes<'env, E> {
    pub(super) fn new() -> Self {
        Self {
            names: String::new(),
            name_ends: Vec::new(),
            work: Vec::new(),
            undefined: 0,
            keeps: Keeps::Nothing,
            progress: Vec::new(),
            ranks: Vec::new(),
            limits: Vec::new(),
            wiring: Wiring::default(),
            grown: OnceLock::new(),
            graph_id: new_id(),
            run_id: new_id(),
        }
    }

    #[inline]
    pub(super) fn declare(&mut self, name: &str) -> Key {
        self.forget_growth();
        let index = self.fixed_count();
        assert!(index < LIMIT, "{FULL}");
        self.names.push_str(name);
        self.name_ends.push(self.names.len());
        self.work.push(None);
        self.progress.push(Progress::new(0));
        self.undefined += 1;
        Key { owner: self.graph_id, index }
    }

    #[inline]
    pub(super) fn define(&mut self, node: u32, (work, keeps): (BoxedWork<'env, E>, Keeps)) {
        self.work[node as usize] = Some(work);
        self.undefined -= 1;
        self.keeps = self.keeps.max(keeps);
    }

    #[inline]
    pub(super) fn add_fixed_edge(&mut self, before: u32, after: u32) {
        self.forget_growth();
        self.wiring.add(before, after);
    }

    /// Readies every node for a run. Returns those that wait for nothing, or else the name of one
    /// that is undefined.
    pub(super) fn restart(&mut self, has_run: bool) -> Result<Vec<u32>, String> {
        self.forget_growth();
        let mut roots = Vec::new();
        let counts = self.wiring.tabulate(self.work.len());
        for (node, (progress, &count)) in (0..).zip(iter::zip(&mut self.progress, counts)) {
            *progress = Progress::new(count);
            if count == 0 {
                roots.push(node);
            }
        }
        if has_run && self.keeps > Keeps::Nothing {
            self.work.iter_mut().flatten().for_each(|work| work.take(None));
        }
        self.unless_undefined(roots)
    }

    fn unless_undefined(&self, roots: Vec<u32>) -> Result<Vec<u32>, String> {
        match (self.undefined > 0).then(|| self.work.iter().position(Option::is_none)) {
            Some(Some(node)) => Err(self.name(node as u32).to_owned()),
            _ => Ok(roots),
        }
    }

    #[inline]
    fn forget_growth(&mut self) {
        if self.has_grown() {
            self.clear_grown();
        }
    }

    /// The last run's results go too, since they may lead to grown nodes.
    #[cold]
    fn clear_grown(&mut self) {
        self.run_id = new_id();
        self.progress.fill_with(|| Progress::new(0));
        // Last, since users' destructors may panic.
        drop(mem::take(&mut self.grown));
    }

    /// Moves out the value that a fixed node has of its own.
    pub(super) fn take_shared(&mut self, node: u32) -> Option<Shared> {
        self.work[node as usize].as_mut()?.take_shared()
    }

    pub(super) fn take_value(&mut self, node: u32, into: &mut dyn Any) {
        if self.has_succeeded(node) {
            let holder = self.holder(node);
            let work = match self.work.get_mut(holder as usize) {
                Some(fixed) => fixed.as_mut(),
                None => {
                    self.grown.get_mut().and_then(|it| Some(&mut it.nodes.get_mut(holder)?.work))
                }
            };
            work.into_iter().next().expect("a node that succeeded is defined").take(Some(into));
        }
    }
}

/// Growth, during a run.
impl<'env, E> Nodes<'env, E> {
    #[inline]
    pub(super) fn can_grow(&self) -> bool {
        self.keeps == Keeps::Other
    }

    #[inline]
    pub(super) fn has_grown(&self) -> bool {
        self.grown.get().is_some()
    }

    fn grown(&self) -> &Grown<'env, E> {
        let new = || Grown { nodes: Store::new(self.fixed_count()), edges: Store::new(0) };
        self.grown.get_or_init(|| Box::new(new()))
    }

    pub(super) fn add_grown(&self, node: GrownNode<'env, E>) -> Key {
        Key { owner: self.run_id, index: self.grown().nodes.push(node) }
    }

    /// Returns the outcome of `before`. If that is unfinished, its end will find the edge.
    pub(super) fn add_grown_edge(&self, before: u32, after: u32) -> Outcome {
        let edges = &self.grown().edges;
        let edge = edges.push(GrownEdge { before, after, next: AtomicU32::new(NONE) });
        self.progress(before).attach(edge, &edges[edge].next)
    }
}

/// Checks of users' handles.
impl<E> Nodes<'_, E> {
    pub(super) fn graph_id(&self) -> u32 {
        self.graph_id
    }

    pub(super) fn is_fixed(&self, key: Key) -> bool {
        key.owner == self.graph_id
    }

    pub(super) fn has(&self, key: Key) -> bool {
        self.is_fixed(key) || key.owner == self.run_id && !self.is_stale(key.index)
    }

    #[track_caller]
    pub(super) fn check(&self, key: Key) -> u32 {
        if self.has(key) { key.index } else { self.refuse(key) }
    }

    #[track_caller]
    pub(super) fn check_fixed(&self, key: Key) -> u32 {
        if self.is_fixed(key) { key.index } else { self.refuse(key) }
    }

    #[cold]
    #[track_caller]
    pub(super) fn refuse(&self, key: Key) -> ! {
        if self.has(key) {
            panic!("the node {:?} was grown in a run, and cannot outlast it", self.name(key.index));
        }
        panic!("the node belongs to another graph, or was grown in an earlier run of this one");
    }
}

/// Reading, of fixed and grown nodes alike.
impl<'env, E> Nodes<'env, E> {
    #[inline]
    pub(super) fn fixed_count(&self) -> u32 {
        self.work.len() as u32
    }

    /// Every node's index is below this. Not every such index has a node.
    pub(super) fn end(&self) -> u32 {
        self.grown.get().map_or(self.fixed_count(), |grown| grown.nodes.end())
    }

    pub(super) fn indices(&self) -> impl Iterator<Item = u32> {
        let grown = self.grown.get().into_iter().flat_map(|grown| grown.nodes.iter());
        (0..self.fixed_count()).chain(grown.filter(|it| !it.1.is_stale).map(|(index, _)| index))
    }

    #[inline(never)]
    fn grown_node(&self, node: u32) -> &GrownNode<'env, E> {
        &self.grown().nodes[node]
    }

    fn is_stale(&self, node: u32) -> bool {
        node >= self.fixed_count() && self.grown().nodes.get(node).is_none_or(|it| it.is_stale)
    }

    pub(super) fn origin(&self, node: u32) -> u32 {
        if node < self.fixed_count() { node } else { self.grown_node(node).origin }
    }

    pub(super) fn limit(&self, node: u32) -> Option<u32> {
        match node < self.fixed_count() {
            true => *self.limits.get(node as usize)?,
            false => self.grown_node(node).limit,
        }
    }

    pub(super) fn is_growing(&self, node: u32) -> bool {
        self.work(node).is_some_and(Work::is_growing)
    }

    pub(super) fn name(&self, node: u32) -> &str {
        match self.name_ends.get(..=node as usize) {
            Some(&[.., start, end]) => &self.names[start..end],
            Some(&[end]) => &self.names[..end],
            _ => &self.grown_node(node).name,
        }
    }

    #[inline]
    pub(super) fn work(&self, node: u32) -> Option<&(dyn Work<'env, E> + 'env)> {
        self.work
            .get(node as usize)
            .map_or_else(|| Some(&*self.grown_node(node).work), Option::as_deref)
    }

    #[inline]
    pub(super) fn progress(&self, node: u32) -> &Progress {
        self.progress.get(node as usize).unwrap_or_else(|| &self.grown_node(node).progress)
    }

    #[inline]
    pub(super) fn has_succeeded(&self, node: u32) -> bool {
        self.progress(node).outcome() == Outcome::Succeeded
    }

    #[inline]
    pub(super) fn rank(&self, node: u32) -> u32 {
        if self.ranks.is_empty() {
            return 0;
        }
        self.ranks.get(node as usize).copied().unwrap_or_else(|| self.grown_node(node).rank)
    }

    /// The node that has the value of this one, which has succeeded.
    pub(super) fn holder(&self, node: u32) -> u32 {
        if let Some(Held::Other(holder)) = self.work(node).map(Work::held) { holder } else { node }
    }

    #[inline]
    pub(super) fn value(&self, node: u32) -> Option<&dyn Any> {
        if !self.has_succeeded(node) {
            return None;
        }
        let held = match self.work(node)?.held() {
            Held::Other(holder) => self.work(holder)?.held(),
            held => held,
        };
        if let Held::Value(value) = held { Some(value) } else { None }
    }

    /// A node's fixed dependents, and those on its list of grown edges.
    pub(super) fn dependents(&self, node: u32, first_grown: u32) -> impl Iterator<Item = u32> {
        self.wiring.dependents(node).iter().copied().chain(self.grown_dependents(first_grown))
    }

    /// A node's fixed dependents that have yet to succeed.
    pub(super) fn readers(&self, node: u32) -> impl Iterator<Item = u32> {
        self.wiring.dependents(node).iter().copied().filter(|&after| !self.has_succeeded(after))
    }

    pub(super) fn grown_dependents(&self, mut edge: u32) -> impl Iterator<Item = u32> {
        iter::from_fn(move || {
            let GrownEdge { after, next, .. } =
                (edge != NONE).then(|| &self.grown().edges[edge])?;
            edge = next.load(Ordering::Relaxed);
            Some(*after)
        })
    }

    /// Both ends of every edge.
    pub(super) fn edges(&self) -> impl Iterator<Item = (u32, u32)> {
        let grown = self.grown.get().into_iter().flat_map(|grown| grown.edges.iter());
        let grown = grown.map(|(_, edge)| (edge.before, edge.after));
        self.wiring.edges().iter().copied().chain(grown)
    }
}
