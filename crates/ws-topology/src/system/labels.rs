//! Turns the system's lists of who shares each cache and node into labels on processors.

use std::io;

use crate::Processor;

/// A fourth level spans several third ones, and would hide them.
const OUTERMOST_LEVEL: u8 = 3;

/// A cache that holds data.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SharedCache {
    pub(super) processors: Vec<usize>,
    pub(super) level: u8,
}

/// What the system reports.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Machine {
    pub(super) caches: Vec<SharedCache>,
    /// The processors of each NUMA node.
    pub(super) nodes: Vec<Vec<usize>>,
}

pub(super) fn label(
    Machine { caches, nodes }: &Machine,
    allowed: impl IntoIterator<Item = usize>,
) -> io::Result<Vec<Processor>> {
    // A system that knows of no nodes reports one.
    let nodes = if nodes.len() > 1 { &nodes[..] } else { &[] };
    if caches.is_empty() && nodes.is_empty() {
        let cause = "the system reports no caches and no division into NUMA nodes";
        return Err(io::Error::new(io::ErrorKind::NotFound, cause));
    }
    let processors = Vec::from_iter(allowed.into_iter().map(|number| {
        let outermost_below = |level| {
            let own = caches.iter().enumerate().filter(|(_, it)| it.processors.contains(&number));
            own.filter(|(_, cache)| cache.level < level).max_by_key(|(_, cache)| cache.level)
        };
        let last = outermost_below(OUTERMOST_LEVEL + 1);
        let inner = last.and_then(|(_, cache)| outermost_below(cache.level));
        Processor {
            number,
            core: inner.map(|(index, _)| index),
            cache: last.map(|(index, _)| index),
            node: nodes.iter().position(|members| members.contains(&number)),
        }
    }));
    if processors.is_empty() {
        return Err(io::Error::other("the process's affinity mask is empty"));
    }
    Ok(processors)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::topology::Tier::{self, Cache, Core, Far, Node};

    /// Caches of each level from 1, each shared by so many consecutive processors out of 16.
    fn caches(widths: &[usize]) -> Vec<SharedCache> {
        let of_level = |(level, &width): (u8, &usize)| {
            let from =
                move |first| SharedCache { level, processors: (first..first + width).collect() };
            (0..16).step_by(width).map(from)
        };
        (1..).zip(widths).flat_map(of_level).collect()
    }

    fn tiers_from_first(
        caches: Vec<SharedCache>,
        nodes: &[&[usize]],
        allowed: &[usize],
    ) -> Vec<Tier> {
        let machine = Machine { caches, nodes: nodes.iter().map(|node| node.to_vec()).collect() };
        let processors = label(&machine, allowed.iter().copied()).unwrap();
        processors[1..].iter().map(|other| processors[0].tier_of(other)).collect()
    }

    const NODES: [&[usize]; 2] = [&[0, 1, 2, 3, 4, 5, 6, 7], &[8, 9, 10, 11, 12, 13, 14, 15]];

    #[test]
    fn the_allowed_processors_are_labelled_by_their_two_outer_caches_and_node() {
        let tiers = tiers_from_first(caches(&[1, 2, 4]), &NODES, &[2, 3, 1, 7, 12]);
        assert_eq!(tiers, [Core, Cache, Node, Far]);
    }

    #[test]
    fn without_a_third_level_the_second_is_the_last() {
        assert_eq!(tiers_from_first(caches(&[2, 4]), &[], &[0, 1, 2, 4]), [Core, Cache, Far]);
    }

    #[test]
    fn a_fourth_level_is_ignored() {
        assert_eq!(
            tiers_from_first(caches(&[1, 2, 4, 16]), &[], &[0, 1, 2, 4]),
            [Core, Cache, Far]
        );
    }

    #[test]
    fn nodes_alone_are_enough() {
        assert_eq!(tiers_from_first(vec![], &NODES, &[0, 1, 8]), [Node, Far]);
    }

    #[test]
    fn a_system_that_reports_nothing_is_an_error() {
        let machine = Machine { caches: vec![], nodes: vec![vec![0, 1]] };
        let error = label(&machine, [0, 1]).unwrap_err();
        assert!(error.to_string().contains("no caches"), "{error}");
    }
}
