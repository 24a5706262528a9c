//! A graph's nodes and edges. The *fixed* ones are added between runs, and the *grown* ones in one.

use std::any::Any;
use std::borrow::Cow;
use std::iter;
use std::ops::Index;

use ws_sync::atomic::{AtomicU32, Ordering};

use super::inputs::Key;
use super::progress::{NONE, Progress};
use super::store::Store;
use super::work::{Held, Work};
use super::{Node, Outcome};

pub(super) struct Record<'env, E> {
    pub(super) name: Cow<'env, str>,
    /// `None` while it is only declared.
    pub(super) work: Option<Box<dyn Work<'env, E> + 'env>>,
    pub(super) progress: Progress,
    /// The fixed edges out of it and into it, with which each run's `progress` starts.
    pub(super) first_edge: u32,
    pub(super) prerequisites: u32,
    /// Higher if a costlier path starts here.
    pub(super) rank: u32,
}

impl<'env, E> Record<'env, E> {
    pub(super) fn new(name: Cow<'env, str>) -> Self {
        let progress = Progress::new(0, NONE);
        Self { name, work: None, progress, first_edge: NONE, prerequisites: 0, rank: 0 }
    }

    #[inline]
    pub(super) fn held(&self) -> Held<'_> {
        self.work.as_ref().map_or(Held::Nothing, |work| work.held())
    }
}

/// A link in the list of a node's dependents, which runs from the newest to the oldest.
struct Edge {
    after: u32,
    /// Relaxed: `Progress` publishes it.
    next: AtomicU32,
}

pub(super) struct Nodes<'env, E> {
    records: Store<Record<'env, E>>,
    edges: Store<Edge>,
    /// The ends of each grown edge. A list is lost when its node ends, and only DOT needs them then.
    grown_ends: Store<(u32, u32)>,
    /// The owners in the keys of fixed and of grown nodes.
    graph_id: u32,
    run_id: u32,
    has_run: bool,
}

/// Wrapping round can only let a foreign handle pass for one of the graph's, which is still safe.
fn new_id() -> u32 {
    static NEXT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl<'env, E> Nodes<'env, E> {
    pub(super) fn new() -> Self {
        let (records, edges, grown_ends) = (Store::new(), Store::new(), Store::new());
        Self { records, edges, grown_ends, graph_id: new_id(), run_id: new_id(), has_run: false }
    }

    pub(super) fn add_fixed<T>(&mut self, name: Cow<'env, str>) -> Node<T> {
        self.forget_growth();
        Node::new(Key { owner: self.graph_id, index: self.records.push_fixed(Record::new(name)) })
    }

    pub(super) fn add_fixed_edge(&mut self, before: u32, after: u32) {
        self.forget_growth();
        let records = self.records.fixed_mut();
        let first_edge = &mut records[before as usize].first_edge;
        *first_edge = self.edges.push_fixed(Edge { after, next: AtomicU32::new(*first_edge) });
        records[after as usize].prerequisites += 1;
    }

    pub(super) fn add_grown(&self, record: Record<'env, E>) -> Key {
        Key { owner: self.run_id, index: self.records.push_grown(record) }
    }

    /// Returns the outcome of `before`. If that is unfinished, its end will find the edge.
    pub(super) fn add_grown_edge(&self, before: u32, after: u32) -> Outcome {
        self.grown_ends.push_grown((before, after));
        let progress = &self[before].progress;
        match progress.outcome() {
            Outcome::Unfinished => {
                let edge = self.edges.push_grown(Edge { after, next: AtomicU32::new(NONE) });
                progress.attach(edge, &self.edges[edge].next)
            }
            ended => ended,
        }
    }

    /// Readies every node for a run. Returns those that wait for nothing, newest first, or else the
    /// name of one that is undefined.
    pub(super) fn restart(&mut self) -> Result<Vec<u32>, String> {
        self.forget_growth();
        let (mut roots, mut undefined) = (Vec::new(), None);
        for (index, record) in self.records.fixed_mut().iter_mut().enumerate().rev() {
            record.progress = Progress::new(record.prerequisites, record.first_edge);
            match &mut record.work {
                Some(work) if self.has_run => work.take(None),
                Some(_) => {}
                None => undefined = Some(&record.name),
            }
            if record.prerequisites == 0 {
                roots.push(index as u32);
            }
        }
        self.has_run = true;
        undefined.map_or(Ok(roots), |name| Err(name.to_string()))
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
        for record in self.records.fixed_mut() {
            record.progress = Progress::new(0, NONE);
        }
        self.edges.clear_grown();
        self.grown_ends.clear_grown();
        // Last, since users' destructors may panic.
        self.records.clear_grown();
    }

    #[inline]
    pub(super) fn has_grown(&self) -> bool {
        self.grown_ends.has_grown() || self.records.has_grown()
    }

    pub(super) fn is_fixed(&self, key: Key) -> bool {
        key.owner == self.graph_id
    }

    pub(super) fn has(&self, key: Key) -> bool {
        self.is_fixed(key) || key.owner == self.run_id
    }

    /// The index of a node of this graph.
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
            panic!("the node {:?} was grown in a run, and cannot outlast it", self[key.index].name);
        }
        panic!("the node belongs to another graph, or was grown in an earlier run of this one");
    }

    /// The node that has the value of this one, which has succeeded.
    pub(super) fn holder(&self, index: u32) -> u32 {
        if let Held::Other(holder) = self[index].held() { holder } else { index }
    }

    #[inline]
    pub(super) fn value(&self, index: u32) -> Option<&dyn Any> {
        let record = &self[index];
        if record.progress.outcome() != Outcome::Succeeded {
            return None;
        }
        let held = match record.held() {
            Held::Other(holder) => self[holder].held(),
            held => held,
        };
        if let Held::Value(value) = held { Some(value) } else { None }
    }

    pub(super) fn take_value(&mut self, index: u32, into: &mut dyn Any) {
        if self[index].progress.outcome() == Outcome::Succeeded
            && let Some(Record { work: Some(work), .. }) = self.records.get_mut(self.holder(index))
        {
            work.take(Some(into));
        }
    }

    /// The node that an edge leads to, and the next edge of its list.
    #[inline]
    pub(super) fn follow(&self, edge: u32) -> Option<(u32, u32)> {
        let Edge { after, next } = (edge != NONE).then(|| &self.edges[edge])?;
        Some((*after, next.load(Ordering::Relaxed)))
    }

    /// The nodes on a list of edges.
    #[inline]
    pub(super) fn dependents(&self, mut edge: u32) -> impl Iterator<Item = u32> {
        iter::from_fn(move || {
            let after;
            (after, edge) = self.follow(edge)?;
            Some(after)
        })
    }

    /// Both ends of every edge.
    pub(super) fn edges(&self) -> impl Iterator<Item = (u32, u32)> {
        let fixed = (0..).zip(self.records.fixed()).flat_map(|(before, record)| {
            self.dependents(record.first_edge).map(move |after| (before, after))
        });
        fixed.chain(self.grown_ends.iter().map(|(_, &ends)| ends))
    }

    pub(super) fn fixed_mut(&mut self) -> &mut [Record<'env, E>] {
        self.records.fixed_mut()
    }

    /// Every index is below this.
    pub(super) fn end(&self) -> u32 {
        self.records.end()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (u32, &Record<'env, E>)> {
        self.records.iter()
    }
}

impl<'env, E> Index<u32> for Nodes<'env, E> {
    type Output = Record<'env, E>;

    #[inline]
    fn index(&self, index: u32) -> &Record<'env, E> {
        &self.records[index]
    }
}
