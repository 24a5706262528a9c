//! How each runtime runs tasks that wait for one another.

use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use crate::machine::leaf;
use crate::runtime::{Rayon, Sequential, WsPool};

/// Tasks in an order that they could run in. Only the first waits for none, and the last depends
/// on all.
pub(crate) struct Plan {
    /// Each task's prerequisites.
    pub(crate) before: Vec<Vec<usize>>,
    pub(crate) nanos_each: u64,
}

impl Plan {
    fn compute(&self, task: usize) {
        leaf(task as u64, self.nanos_each);
    }
}

pub(crate) trait Waiting {
    /// Makes the tasks and runs them.
    fn make_and_run(plan: &'static Plan);

    /// The same, for a chain.
    fn continuations(plan: &'static Plan) {
        Self::make_and_run(plan);
    }

    /// Runs a graph that is made in the first run, which only warms up. A process has one plan.
    fn rerun(plan: &'static Plan) {
        Self::make_and_run(plan);
    }
}

impl Waiting for WsPool {
    fn make_and_run(plan: &'static Plan) {
        ws_pool::global().invoke(|| {
            let mut ends = Vec::with_capacity(plan.before.len());
            let last =
                (1..plan.before.len()).fold(ws_pool::fork(|| plan.compute(0)), |last, task| {
                    ends.push(last.completion());
                    let before = plan.before[task].iter().map(|&before| ends[before].clone());
                    ws_pool::fork_after(before, move || plan.compute(task))
                });
            drop(ends);
            last.join();
        });
    }

    fn continuations(plan: &'static Plan) {
        ws_pool::global().invoke(|| {
            let (first, tasks) = (ws_pool::fork(|| plan.compute(0)), 1..plan.before.len());
            tasks.fold(first, |last, task| last.then(move |()| plan.compute(task))).join();
        });
    }

    fn rerun(plan: &'static Plan) {
        static GRAPH: Mutex<Option<ws_pool::Graph<Infallible>>> = Mutex::new(None);
        let make = || {
            let (mut graph, mut nodes) = (ws_pool::Graph::default(), Vec::new());
            for (task, before) in plan.before.iter().enumerate() {
                let node = graph.add("task", (), move |()| {
                    plan.compute(task);
                    Ok(())
                });
                before.iter().for_each(|&before| graph.add_edge(nodes[before], node));
                nodes.push(node);
            }
            graph
        };
        let mut graph = GRAPH.lock().expect("no run has panicked");
        graph.get_or_insert_with(make).run().expect("no node fails");
    }
}

impl Waiting for Rayon {
    fn make_and_run(plan: &'static Plan) {
        let counters = Counters::new(plan);
        rayon::scope(|scope| counters.run(scope, 0));
    }

    fn rerun(plan: &'static Plan) {
        static COUNTERS: OnceLock<Counters> = OnceLock::new();
        rayon::scope(|scope| COUNTERS.get_or_init(|| Counters::new(plan)).run(scope, 0));
    }
}

/// rayon has no dependencies between tasks, so each gets a counter, and is spawned when that is 0.
struct Counters {
    plan: &'static Plan,
    pending: Vec<AtomicUsize>,
    after: Vec<Vec<usize>>,
}

impl Counters {
    fn new(plan: &'static Plan) -> Self {
        let mut after = vec![Vec::new(); plan.before.len()];
        for (task, before) in plan.before.iter().enumerate() {
            before.iter().for_each(|&before| after[before].push(task));
        }
        Self { plan, pending: plan.before.iter().map(|it| it.len().into()).collect(), after }
    }

    fn run<'s>(&'s self, scope: &rayon::Scope<'s>, task: usize) {
        // Relaxed: it is for the next run, which begins after this one's scope.
        self.pending[task].store(self.plan.before[task].len(), Ordering::Relaxed);
        self.plan.compute(task);
        for &after in &self.after[task] {
            // AcqRel: pairs with the other prerequisites' decrements.
            if self.pending[after].fetch_sub(1, Ordering::AcqRel) == 1 {
                scope.spawn(move |scope| self.run(scope, after));
            }
        }
    }
}

impl Waiting for Sequential {
    fn make_and_run(plan: &'static Plan) {
        (0..plan.before.len()).for_each(|task| plan.compute(task));
    }
}
