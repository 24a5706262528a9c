//! Readying a graph for a run that keeps what has succeeded.

use std::collections::HashSet;
use std::{iter, mem};

use super::{GrownEdge, Nodes, Progress};

impl<E> Nodes<'_, E> {
    /// As `restart`, for the nodes that must run again. `is_kept` tells whether a transient value is still there.
    pub(in crate::graph) fn resume(
        &mut self,
        is_kept: impl Fn(u32) -> bool,
    ) -> Result<Vec<u32>, String> {
        self.wiring.tabulate(self.work.len());
        let runs = self.must_run(is_kept);
        let mut pending = vec![0; runs.len()];
        for &(before, after) in self.wiring.edges() {
            pending[after as usize] += u32::from(runs[before as usize]);
        }
        for (node, progress) in self.progress.iter_mut().enumerate() {
            *progress = if runs[node] { Progress::new(pending[node]) } else { Progress::kept() };
        }
        self.discard_growth(&runs);
        let again = iter::zip(&mut self.work, &runs).filter(|&(_, &runs)| runs);
        again.filter_map(|(work, _)| work.as_mut()).for_each(|work| work.take(None));
        let is_root = |&node: &u32| runs[node as usize] && pending[node as usize] == 0;
        self.unless_undefined((0..self.fixed_count()).filter(is_root).collect())
    }

    /// By fixed node, whether it runs again. It does if it or a node that it grew has not succeeded, or if its
    /// value is gone and a node that runs may need that.
    fn must_run(&self, is_kept: impl Fn(u32) -> bool) -> Vec<bool> {
        let unfinished = self.indices().filter(|&node| !self.has_succeeded(node));
        let mut due = Vec::from_iter(unfinished.map(|node| self.origin(node)));
        let is_gone = |&node: &u32| {
            self.has_succeeded(node) && self.value(node).is_none() && !is_kept(self.holder(node))
        };
        let (mut runs, mut will_grow) = (vec![false; self.work.len()], false);
        while let Some(node) = due.pop() {
            if !mem::replace(&mut runs[node as usize], true)
                && let Some(work) = self.work(node)
            {
                work.inputs(&mut |input| due.extend(Some(input).filter(is_gone)));
                // What it grows may take any value.
                if work.is_growing() && !mem::replace(&mut will_grow, true) {
                    due.extend((0..self.fixed_count()).filter(is_gone));
                }
            }
        }
        runs
    }

    /// Discards the nodes and edges that were grown by the nodes that run again, since those grow them anew.
    fn discard_growth(&mut self, runs: &[bool]) {
        let Some(grown) = self.grown.get() else { return };
        let stays = |node| !self.is_stale(node) && !runs[self.origin(node) as usize];
        // A grown edge was made for the node that it leads to. A fixed node at its start never goes.
        let edge_stays = |edge: &GrownEdge| {
            stays(edge.after) && (edge.before < self.fixed_count() || stays(edge.before))
        };
        let edges =
            Vec::from_iter(grown.edges.iter().filter(|it| !edge_stays(it.1)).map(|it| it.0));
        let mut nodes =
            Vec::from_iter(grown.nodes.iter().map(|it| it.0).filter(|&node| !stays(node)));
        let holders = self.indices().filter(|&node| stays(node)).map(|node| self.holder(node));
        let holders: HashSet<u32> = holders.filter(|&holder| !stays(holder)).collect();

        let grown = self.grown.get_mut().expect("the graph has grown");
        edges.into_iter().for_each(|edge| grown.edges.remove(edge));
        for &node in &nodes {
            grown.nodes.get_mut(node).expect("it was listed").is_stale = true;
        }
        // Last, since users' destructors may panic. A node that stays keeps the value that it stands for.
        nodes.retain(|node| !holders.contains(node));
        nodes.into_iter().for_each(|node| grown.nodes.remove(node));
    }
}
