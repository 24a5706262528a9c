//! The edges that are added between runs, and the tables that a run reads them from.

use super::progress::{FULL, LIMIT};

#[derive(Default)]
pub(super) struct Wiring {
    /// Both ends of each, in the order of adding.
    edges: Vec<(u32, u32)>,
    /// Without one, the order of adding proves that there is no cycle.
    has_backward_edge: bool,
    /// Where each node's dependents start in `dependents`, and where the last one's end.
    starts: Vec<u32>,
    dependents: Vec<u32>,
    /// How many each node has.
    prerequisites: Vec<u32>,
}

impl Wiring {
    #[inline]
    pub(super) fn add(&mut self, before: u32, after: u32) {
        assert!(self.edges.len() < LIMIT as usize, "{FULL}");
        self.edges.push((before, after));
        self.has_backward_edge |= before >= after;
    }

    pub(super) fn edges(&self) -> &[(u32, u32)] {
        &self.edges
    }

    pub(super) fn may_have_cycle(&self) -> bool {
        self.has_backward_edge
    }

    /// Brings the tables up to date by a counting sort. Returns each node's number of prerequisites.
    pub(super) fn tabulate(&mut self, nodes: usize) -> &[u32] {
        if (self.prerequisites.len(), self.dependents.len()) != (nodes, self.edges.len()) {
            let (mut starts, mut prerequisites) = (vec![0; nodes + 1], vec![0; nodes]);
            for &(before, after) in &self.edges {
                starts[before as usize] += 1;
                prerequisites[after as usize] += 1;
            }
            let mut end = 0;
            for start in &mut starts {
                end += *start;
                *start = end;
            }
            let mut dependents = vec![0; self.edges.len()];
            for &(before, after) in self.edges.iter().rev() {
                starts[before as usize] -= 1;
                dependents[starts[before as usize] as usize] = after;
            }
            (self.starts, self.dependents, self.prerequisites) =
                (starts, dependents, prerequisites);
        }
        &self.prerequisites
    }

    /// As of the last [`tabulate`](Self::tabulate). A grown node has none here.
    #[inline]
    pub(super) fn dependents(&self, node: u32) -> &[u32] {
        match self.starts.get(node as usize..) {
            Some(&[start, end, ..]) => &self.dependents[start as usize..end as usize],
            _ => &[],
        }
    }
}
