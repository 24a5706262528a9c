//! Adding nodes to a graph that is running.

use std::any::Any;
use std::fmt;

use super::inputs::{self, Key};
use super::nodes::{GrownNode, Nodes};
use super::progress::Progress;
use super::queue::Entry;
use super::ready::Offer;
use super::run::Run;
use super::transients::{Credit, Shared};
use super::work::{self, BoxedWork};
use super::{Inputs, Limit, Node};

const ONCE: &str = "a grown node lasts for one run";

/// Adds nodes to a graph that is running. See [`Graph::add_growing`](super::Graph::add_growing).
///
/// Their inputs may be any nodes of the graph, finished or not, including those that others have
/// grown. Each starts as soon as its inputs allow, and is as urgent as the node that added it.
pub struct Growth<'run, 'env, E> {
    run: &'run Run<'run, 'env, E>,
    offer: Offer<'run>,
    /// The node that is running.
    entry: Entry,
    /// The transient values among its inputs, sorted.
    lent: &'run [(u32, Shared)],
    credit: &'run Credit,
    limit: Option<u32>,
}

impl<'run, 'env, E> Growth<'run, 'env, E> {
    #[inline]
    pub(super) fn new(
        run: &'run Run<'run, 'env, E>,
        offer: Offer<'run>,
        entry: Entry,
        lent: &'run [(u32, Shared)],
        credit: &'run Credit,
    ) -> Self {
        Self { run, offer, entry, lent, credit, limit: None }
    }

    pub(super) fn nodes(&self) -> &'run Nodes<'env, E> {
        self.run.nodes
    }

    #[inline]
    pub(super) fn value(&self, input: u32) -> Option<&'run dyn Any> {
        self.nodes().value(input).or_else(|| {
            let index = self.lent.binary_search_by_key(&input, |lent| lent.0).ok()?;
            Some(&*self.lent[index].1)
        })
    }

    #[inline]
    pub(super) fn is_transient(&self) -> bool {
        self.run.transients.has(self.entry.node())
    }

    pub(super) fn keep_transient(&self, value: Shared) {
        let node = self.entry.node();
        self.run.transients.put(node, value, self.nodes().readers(node));
    }

    /// Adds nodes that count towards `limit`, as [`Graph::set_limit`](super::Graph::set_limit) does.
    #[track_caller]
    pub fn limited(&self, limit: Limit) -> Self {
        Self { limit: Some(limit.index_in(self.nodes().graph_id())), ..*self }
    }

    /// As [`Graph::add`](super::Graph::add), until the growing node runs again.
    #[track_caller]
    pub fn add<I: Inputs, T: Send + Sync + 'static>(
        &self,
        name: impl AsRef<str>,
        inputs: I,
        work: impl FnOnce(I::Values<'_>) -> Result<T, E> + Send + 'env,
    ) -> Node<T> {
        let (before, mut work) = (self.indices(&inputs), Some(work));
        let work = work::plain(inputs, move |values| work.take().expect(ONCE)(values));
        Node::new(self.start(name.as_ref(), &before, work.0))
    }

    /// As [`Graph::add_growing`](super::Graph::add_growing), until the growing node runs again.
    #[track_caller]
    pub fn add_growing<I: Inputs, T: Send + Sync + 'static>(
        &self,
        name: impl AsRef<str>,
        inputs: I,
        work: impl FnOnce(I::Values<'_>, &Growth<'_, 'env, E>) -> Result<Node<T>, E> + Send + 'env,
    ) -> Node<T> {
        let (before, mut work) = (self.indices(&inputs), Some(work));
        let work =
            work::growing(inputs, move |values, growth| work.take().expect(ONCE)(values, growth));
        Node::new(self.start(name.as_ref(), &before, work.0))
    }

    #[track_caller]
    fn indices(&self, inputs: &impl Inputs) -> Vec<u32> {
        if let Some(key) = inputs::find(inputs, |key| !self.nodes().has(key)) {
            self.nodes().refuse(key);
        }
        let mut indices = Vec::new();
        inputs.for_each(&mut |key| indices.push(key.index));
        indices
    }

    fn start(&self, name: &str, before: &[u32], work: BoxedWork<'env, E>) -> Key {
        let Self { run, offer, entry, limit, .. } = *self;
        let (rank, origin) = (entry.rank(), run.nodes.origin(entry.node()));
        if !run.transients.is_empty() {
            run.transients.count_growth(self.credit);
        }
        // One more, so that the node cannot start while its edges are being made.
        let pending = u32::try_from(before.len() + 1).expect("a node has too many inputs");
        let progress = Progress::new(pending);
        let key = run.nodes.add_grown(GrownNode {
            name: name.into(),
            work,
            progress,
            rank,
            limit,
            origin,
            is_stale: false,
        });
        if let Some(watch) = &run.watch {
            watch.grow(key.index);
        }
        let succeeded = before.iter().filter(|&&before| run.depend(before, key.index)).count();
        if run.nodes.progress(key.index).release(succeeded as u32 + 1) {
            run.ready.here(offer).share(&mut vec![Entry::new(key.index, rank)]);
        }
        key
    }
}

impl<E> fmt::Debug for Growth<'_, '_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Growth").finish_non_exhaustive()
    }
}
