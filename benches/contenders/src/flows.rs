//! The workloads whose tasks wait for one another.

use std::fs;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::protocol::{Request, Sampler};
use crate::timing::{timed, total};
use crate::work::mix;

/// In the random graph, a task's prerequisites are among this many before it.
const WINDOW: usize = 10_000;

/// Which of ws-pool's two ways a row measures. A peer has one way for both.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// `then`, for a chain.
    Then,
    /// `fork_after`.
    After,
    /// `Graph`.
    Graph,
}

/// Tasks in an order that they could run in. Only the first waits for none, and the last depends
/// on all.
#[derive(Debug)]
pub struct Plan {
    /// Where each task's prerequisites start in `before`, and where the last one's end.
    starts: Vec<u32>,
    before: Vec<u32>,
    /// Relaxed: the runtime under test must order them, or the answer is wrong.
    values: Vec<AtomicU64>,
}

impl Plan {
    fn named(shape: &str, size: usize) -> Option<Self> {
        Some(match shape {
            "chain" => Self::new(size, |task| [task - 1]),
            "fan" => Self::new(size + 1, |_| [0]),
            "wavefront" => Self::new(size * size, |task| {
                let left = (task % size > 0).then(|| task - 1);
                task.checked_sub(size).into_iter().chain(left)
            }),
            "random" => Self::new(size, |task| {
                let draw = move |n| (mix(4 * task as u64 + n) >> 1) as usize;
                (0..=draw(3) as u64 % 3).map(move |n| task - 1 - draw(n) % task.min(WINDOW))
            }),
            _ => return None,
        })
    }

    /// Adds a last task, which waits for those that nothing else does.
    fn new<I: IntoIterator<Item = usize>>(tasks: usize, before_of: impl Fn(usize) -> I) -> Self {
        let (mut starts, mut before) = (vec![0, 0], Vec::new());
        for task in 1..tasks {
            before.extend(before_of(task).into_iter().map(|other| other as u32));
            starts.push(before.len() as u32);
        }
        let mut is_awaited = vec![false; tasks];
        before.iter().for_each(|&task| is_awaited[task as usize] = true);
        before.extend((0..tasks as u32).filter(|&task| !is_awaited[task as usize]));
        starts.push(before.len() as u32);
        Self { starts, before, values: (0..=tasks as u64).map(AtomicU64::new).collect() }
    }

    /// The number of tasks.
    pub fn tasks(&self) -> usize {
        self.values.len()
    }

    /// A task's prerequisites.
    #[inline]
    pub fn before(&self, task: usize) -> &[u32] {
        &self.before[self.starts[task] as usize..self.starts[task + 1] as usize]
    }

    /// The whole work of one task.
    #[inline]
    pub fn compute(&self, task: usize) {
        let inputs = self.before(task).iter().map(|&it| self.values[it as usize].load(Relaxed));
        self.values[task].store(mix(inputs.fold(task as u64, u64::wrapping_add)), Relaxed);
    }
}

/// Runs tasks that have been made, and returns when the last has ended.
pub type Run<'a> = Box<dyn FnMut() + 'a>;

/// Prepares the requested workload, if it is one of these.
///
/// `make` creates every task and lets none start. What it returns is called again only for a
/// [`Form::Graph`]. `workers` counts the threads that the pool has started.
pub fn sampler<'a>(
    request: &Request,
    make: impl Fn(Form, &'static Plan) -> Run<'a> + 'a,
    workers: impl Fn() -> Option<usize> + 'a,
) -> Option<Sampler<'a>> {
    let (way, shape) = request.workload.split_once('-')?;
    let form = match way {
        "then" => Form::Then,
        "after" => Form::After,
        "graph" | "rerun" => Form::Graph,
        _ => return None,
    };
    // Leaked, so that the tasks do not measure a contended reference count.
    let plan: &Plan = Box::leak(Box::new(Plan::named(shape, request.size)?));

    // Only the first time does the memory come from the system.
    let before = resident_bytes();
    let mut first = make(form, plan);
    let bytes = before.zip(resident_bytes()).map(|(a, b)| (b - a) / plan.tasks() as f64);
    first();
    let mut kept = (way == "rerun").then_some(first);

    Some(Box::new(move |repetitions| {
        let mut sample = total(repetitions, || {
            plan.values.iter().for_each(|value| value.store(0, Relaxed));
            let ((), time) = timed(|| match &mut kept {
                Some(run) => run(),
                None => make(form, plan)(),
            });
            (plan.values[plan.tasks() - 1].load(Relaxed), time)
        });
        sample.figures.extend(bytes.map(|bytes| ("task-bytes", bytes)));
        sample.figures.extend(workers().map(|workers| ("workers", workers as f64)));
        sample
    }))
}

/// Only Linux tells.
fn resident_bytes() -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let field = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(field.trim().strip_suffix(" kB")?.parse::<f64>().ok()? * 1024.0)
}
