//! A machine's processors, and how far apart they are.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{TopologyError, system};

/// A logical processor, for [`Topology::new`].
///
/// Processors with equal labels share that core, cache or node. Labels may be any numbers, and
/// hold across the whole machine. One that is left out is shared with nobody.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Processor {
    pub(crate) number: usize,
    pub(crate) core: Option<usize>,
    pub(crate) cache: Option<usize>,
    pub(crate) node: Option<usize>,
}

impl Processor {
    /// The processor that the system calls `number`. On Windows, that is 64 times its group plus
    /// its number in the group.
    pub fn new(number: usize) -> Self {
        Self { number, core: None, cache: None, node: None }
    }

    /// Labels its core, or its cluster of cores that share a level 2 cache.
    pub fn core(self, label: usize) -> Self {
        Self { core: Some(label), ..self }
    }

    /// Labels its last-level cache.
    pub fn cache(self, label: usize) -> Self {
        Self { cache: Some(label), ..self }
    }

    /// Labels its NUMA node.
    pub fn node(self, label: usize) -> Self {
        Self { node: Some(label), ..self }
    }

    /// Caches need not nest in nodes: with sub-NUMA clustering, one cache spans several.
    pub(crate) fn tier_of(&self, other: &Self) -> Tier {
        let shared = |own: Option<usize>, others| own.is_some() && own == others;
        if self.number == other.number || shared(self.core, other.core) {
            Tier::Core
        } else if shared(self.cache, other.cache) {
            Tier::Cache
        } else if shared(self.node, other.node) {
            Tier::Node
        } else {
            Tier::Far
        }
    }
}

/// The nearest thing that two processors share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tier {
    Core,
    Cache,
    Node,
    Far,
}

impl Tier {
    pub(crate) const COUNT: usize = Self::Far as usize + 1;
}

/// Processors, and the cores, caches and NUMA nodes that they share. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Topology {
    /// Never empty. Those that share something are next to each other.
    processors: Arc<[Processor]>,
    /// Each processor's number, and its place in `processors`.
    places: Arc<BTreeMap<usize, usize>>,
}

impl Topology {
    /// Reads the processors that the process may use. On Linux, where each thread has its own
    /// affinity, they are those of the calling thread, so do not call it on a pinned one.
    ///
    /// On Linux it reads `/sys/devices/system`, and handles up to 1,024 processors. On Windows with
    /// several processor groups, it ignores the process's affinity.
    ///
    /// # Errors
    /// If the system is neither Linux nor Windows, or reports no caches and no division into nodes.
    pub fn detect() -> Result<Self, TopologyError> {
        // Unchecked, since a virtual machine may well report a core that spans nodes.
        system::processors().map(Self::arrange).map_err(|cause| TopologyError::Unreadable { cause })
    }

    /// A machine as you describe it, in any order.
    ///
    /// ```
    /// use ws_pool::topology::{Processor, Topology};
    ///
    /// // Two nodes, each with two caches of four cores. Processors n and n + 16 share a core.
    /// let topology = Topology::new((0..32).map(|number| {
    ///     let core = number % 16;
    ///     Processor::new(number).core(core).cache(core / 4).node(core / 8)
    /// }));
    /// assert!(topology.is_ok());
    /// ```
    ///
    /// # Errors
    /// If there is no processor, a number comes twice, or a core is in two caches or nodes.
    pub fn new(processors: impl IntoIterator<Item = Processor>) -> Result<Self, TopologyError> {
        let (mut by_number, mut homes) = (BTreeMap::new(), BTreeMap::new());
        for processor @ Processor { number, core, cache, node } in processors {
            if by_number.insert(number, processor).is_some() {
                return Err(TopologyError::DuplicateProcessor { number });
            }
            if let Some(core) = core
                && *homes.entry(core).or_insert((cache, node)) != (cache, node)
            {
                return Err(TopologyError::SplitCore { core });
            }
        }
        if by_number.is_empty() {
            return Err(TopologyError::NoProcessors);
        }
        Ok(Self::arrange(by_number.into_values().collect()))
    }

    fn arrange(mut processors: Vec<Processor>) -> Self {
        processors.sort_unstable_by_key(|each| (each.node, each.cache, each.core, each.number));
        let places = processors.iter().enumerate().map(|(place, each)| (each.number, place));
        Self { places: Arc::new(places.collect()), processors: processors.into() }
    }

    /// Pins the calling worker to a processor of its own. Call it in the pool's `on_thread_start`.
    ///
    /// Worker indices fill a core, then its cache, then its node, so a small pool is packed close,
    /// onto both hardware threads of each core. Workers beyond the number of processors, such as
    /// the spares of a pool of the default size, may run on any of them, since which one a blocked
    /// worker leaves idle keeps changing.
    ///
    /// Each pool starts from the same processor, so give two pinned pools different topologies.
    /// On Linux, a thread that a pinned worker starts inherits its one processor.
    ///
    /// # Errors
    /// If the thread is not a worker, or the system refuses. Its affinity is then unchanged.
    pub fn pin_worker(&self) -> Result<(), TopologyError> {
        let worker = ws_forkjoin::worker_index().ok_or(TopologyError::NotAWorker)?;
        match self.processors.get(worker) {
            Some(processor) => system::pin(processor.number),
            // A pinned worker may have started this one.
            None => system::unpin(self.places.keys().copied()),
        }
        .map_err(|cause| TopologyError::PinRefused { worker, cause })
    }

    pub(crate) fn place_of(&self, number: usize) -> Option<usize> {
        self.places.get(&number).copied()
    }

    pub(crate) fn at(&self, place: usize) -> Option<&Processor> {
        self.processors.get(place)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal<const N: usize>(processors: [Processor; N]) -> TopologyError {
        Topology::new(processors).unwrap_err()
    }

    #[test]
    fn bad_descriptions_are_refused() {
        let [one, two] = [1, 2].map(|number| Processor::new(number).core(7));
        assert!(matches!(refusal([]), TopologyError::NoProcessors));
        let twice = refusal([one, two, Processor::new(1)]);
        assert!(matches!(twice, TopologyError::DuplicateProcessor { number: 1 }));
        for split in [[one.cache(0), two.cache(1)], [one.node(0), two.node(1)], [one.node(0), two]]
        {
            assert!(matches!(refusal(split), TopologyError::SplitCore { core: 7 }));
        }
    }

    #[test]
    fn neighbouring_workers_get_neighbouring_processors() {
        // Numbers alternate between the nodes, and a core's second thread comes after every first.
        let describe = |n: usize| Processor::new(n).core(n % 8).cache(n % 4).node(n % 2);
        let topology = Topology::new((0..16).rev().map(describe)).unwrap();
        let numbers = Vec::from_iter(topology.processors.iter().map(|each| each.number));
        assert_eq!(numbers, [0, 8, 4, 12, 2, 10, 6, 14, 1, 9, 5, 13, 3, 11, 7, 15]);
    }

    #[test]
    fn a_missing_label_is_shared_with_nobody() {
        let [one, two] = [1, 2].map(Processor::new);
        assert_eq!([one.tier_of(&one), one.tier_of(&two)], [Tier::Core, Tier::Far]);
    }

    #[test]
    fn a_cache_may_span_nodes() {
        let [one, two] = [1, 2].map(|number| Processor::new(number).cache(0).node(number));
        assert!(Topology::new([one, two]).is_ok());
        assert_eq!(one.tier_of(&two), Tier::Cache);
    }
}
