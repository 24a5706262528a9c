//! Work and span, added up as the tasks run. No graph is stored.
//!
//! Each task carries the longest chain of work that leads to where it is. A child starts with its
//! parent's chain, and a parent resumes with the longest of its own and its children's. Times are
//! in nanoseconds.

use std::mem;

use ws_forkjoin::Stamp;

/// Classes of task size: under 100 ns, under 1 µs, and so on, with the last one open.
pub(crate) const SIZE_CLASSES: usize = 8;

/// A stamp is a chain's length, which lasts for 78 hours, above its leaves' share in these bits.
const SHARE_BITS: u32 = 16;
const WHOLE: u64 = (1 << SHARE_BITS) - 1;

/// Work that must be done in sequence.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Chain {
    pub(crate) length: u64,
    /// The part in tasks that fork nothing, which a finer grain would shorten.
    pub(crate) in_leaves: u64,
}

impl Chain {
    fn to_stamp(self, origin: u64) -> Stamp {
        let share = self.in_leaves as f64 / self.length.max(1) as f64 * WHOLE as f64;
        (origin + self.length).min(Stamp::MAX >> SHARE_BITS) << SHARE_BITS | (share + 0.5) as u64
    }

    fn from_stamp(stamp: Stamp, origin: u64) -> Self {
        let length = (stamp >> SHARE_BITS).saturating_sub(origin);
        let in_leaves = (stamp & WHOLE) as f64 / WHOLE as f64 * length as f64;
        Self { length, in_leaves: (in_leaves + 0.5) as u64 }
    }
}

/// The sums of one or more threads.
#[derive(Clone, Default)]
pub(crate) struct Tally {
    pub(crate) work: u64,
    pub(crate) longest: Chain,
    pub(crate) undeclared_blocks: u64,
    pub(crate) declared_blocks: u64,
    /// The tasks in each class, and their work.
    pub(crate) sizes: [(u64, u64); SIZE_CLASSES],
}

impl Tally {
    pub(crate) fn add(&mut self, other: &Self) {
        self.work += other.work;
        self.longest = self.longest.max(other.longest);
        self.undeclared_blocks += other.undeclared_blocks;
        self.declared_blocks += other.declared_blocks;
        for (sum, (tasks, work)) in self.sizes.iter_mut().zip(other.sizes) {
            *sum = (sum.0 + tasks, sum.1 + work);
        }
    }
}

#[derive(Default)]
struct Task {
    chain: Chain,
    /// `chain` before the latest wait.
    before_wait: Chain,
    /// The longest chain that ends with the task, but that its remaining work does not need.
    aside: Chain,
    work: u64,
    /// The end of `chain` that will prove to be a leaf, unless the task forks.
    leaf: Option<u64>,
    waits: u32,
}

/// One thread's share of the task graph.
#[derive(Default)]
pub(crate) struct Graph {
    /// The innermost task. Outside every task, it links the calls that the thread makes.
    current: Task,
    outer: Vec<Task>,
    /// Where this recording's chains begin. A stamp from an earlier one is below it.
    origin: u64,
    pub(crate) tally: Tally,
}

impl Graph {
    pub(crate) fn starting_at(origin: u64) -> Self {
        Self { origin, ..Self::default() }
    }

    pub(crate) fn is_in_task(&self) -> bool {
        !self.outer.is_empty()
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.current.waits > 0
    }

    pub(crate) fn add_work(&mut self, time: u64) {
        self.current.chain.length += time;
        self.current.work += time;
        self.current.leaf = self.current.leaf.map(|leaf| leaf + time);
        self.tally.work += time;
    }

    pub(crate) fn fork(&mut self) -> Stamp {
        self.current.leaf = None;
        self.current.chain.to_stamp(self.origin)
    }

    pub(crate) fn enter(&mut self, forked: Stamp) {
        let chain = Chain::from_stamp(forked, self.origin);
        let task = Task { chain, leaf: Some(0), ..Task::default() };
        self.outer.push(mem::replace(&mut self.current, task));
    }

    pub(crate) fn exit(&mut self) -> Stamp {
        let Some(outer) = self.outer.pop() else { return 0 };
        let Task { mut chain, aside, work, leaf, .. } = mem::replace(&mut self.current, outer);
        chain.in_leaves += leaf.unwrap_or(0);
        let chain = chain.max(aside);
        self.tally.longest = self.tally.longest.max(chain);
        let class = (work.max(10).ilog10() as usize - 1).min(SIZE_CLASSES - 1);
        let (tasks, class_work) = &mut self.tally.sizes[class];
        (*tasks, *class_work) = (*tasks + 1, *class_work + work);
        chain.to_stamp(self.origin)
    }

    pub(crate) fn wait(&mut self) {
        self.current.waits += 1;
        self.current.before_wait = self.current.chain;
        self.current.leaf = None;
    }

    pub(crate) fn resume(&mut self, joined: Stamp) {
        self.current.waits = self.current.waits.saturating_sub(1);
        self.current.chain = self.current.chain.max(Chain::from_stamp(joined, self.origin));
    }

    /// What follows could have run beside the last join, as a task of its own.
    pub(crate) fn take_back(&mut self) {
        let task = &mut self.current;
        task.aside = task.aside.max(mem::replace(&mut task.chain, task.before_wait));
        task.leaf = Some(0);
    }

    /// The sums so far, with the chains of unfinished tasks.
    pub(crate) fn total(&self) -> Tally {
        let open = self.outer.iter().chain([&self.current]).map(|task| task.chain.max(task.aside));
        Tally { longest: open.fold(self.tally.longest, Chain::max), ..self.tally.clone() }
    }

    /// Forgets all that was measured.
    pub(crate) fn restart(&mut self, origin: u64) {
        for task in self.outer.iter_mut().chain([&mut self.current]) {
            *task = Task { waits: task.waits, leaf: task.leaf.and(Some(0)), ..Task::default() };
        }
        (self.origin, self.tally) = (origin, Tally::default());
    }
}
