//! rayon has no dependencies between tasks, so each gets a counter, and is spawned when that is 0.

use std::sync::atomic::{AtomicU32, Ordering};

use rayon::{Scope, ThreadPool};
use ws_bench_contenders::flows::{Plan, Run};

struct Counters {
    plan: &'static Plan,
    pending: Vec<AtomicU32>,
    /// Where each task's dependents start in `after`, and where the last one's end.
    starts: Vec<u32>,
    after: Vec<u32>,
}

pub(crate) fn make<'a>(pool: &'a ThreadPool, plan: &'static Plan) -> Run<'a> {
    let counters = Counters::new(plan);
    Box::new(move || pool.scope(|scope| counters.run(scope, 0)))
}

impl Counters {
    fn new(plan: &'static Plan) -> Self {
        let tasks = 0..plan.tasks();
        let mut starts = vec![0; plan.tasks() + 1];
        tasks.clone().flat_map(|task| plan.before(task)).for_each(|&it| starts[it as usize] += 1);
        tasks.clone().for_each(|task| starts[task + 1] += starts[task]);
        let mut after = vec![0; starts[plan.tasks()] as usize];
        for task in tasks.clone() {
            for &before in plan.before(task) {
                starts[before as usize] -= 1;
                after[starts[before as usize] as usize] = task as u32;
            }
        }
        let pending = tasks.map(|task| AtomicU32::new(plan.before(task).len() as u32)).collect();
        Self { plan, pending, starts, after }
    }

    fn run<'s>(&'s self, scope: &Scope<'s>, task: usize) {
        // Relaxed: it is for the next run, which begins after this one's scope.
        self.pending[task].store(self.plan.before(task).len() as u32, Ordering::Relaxed);
        self.plan.compute(task);
        for &after in &self.after[self.starts[task] as usize..self.starts[task + 1] as usize] {
            // AcqRel: pairs with the other prerequisites' decrements.
            if self.pending[after as usize].fetch_sub(1, Ordering::AcqRel) == 1 {
                scope.spawn(move |scope| self.run(scope, after as usize));
            }
        }
    }
}
