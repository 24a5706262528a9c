//! Rows of tasks that wait for one another.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::OnceLock;

use super::MICROS;
use crate::waiting::Plan;

const CELL: u64 = 20 * MICROS;

/// Works out the plan and its span in the first run, which only warms up.
pub(super) fn run(way: fn(&'static Plan), shape: fn(usize) -> Plan, cores: u64) -> u64 {
    static PLAN: OnceLock<(Plan, u64)> = OnceLock::new();
    let (plan, span) = PLAN.get_or_init(|| {
        let (plan, mut ends) = (shape(cores as usize), Vec::new());
        for before in &plan.before {
            ends.push(plan.nanos_each + before.iter().map(|&it| ends[it]).max().unwrap_or(0));
        }
        (plan, ends[ends.len() - 1])
    });
    way(plan);
    *span
}

/// Adds a last task, which waits for those that nothing else does.
fn plan(tasks: usize, nanos_each: u64, before_of: impl Fn(usize) -> Vec<usize>) -> Plan {
    let mut before = Vec::from_iter([Vec::new()].into_iter().chain((1..tasks).map(before_of)));
    let mut is_awaited = vec![false; tasks];
    before.iter().flatten().for_each(|&task| is_awaited[task] = true);
    before.push((0..tasks).filter(|&task| !is_awaited[task]).collect());
    Plan { before, nanos_each }
}

pub(super) fn chain(_cores: usize) -> Plan {
    plan(5_000, 2 * MICROS, |task| vec![task - 1])
}

pub(super) fn fan(cores: usize) -> Plan {
    plan(200 * cores + 1, CELL, |_| vec![0])
}

pub(super) fn wavefront(cores: usize) -> Plan {
    let side = 4 * cores;
    plan(side * side, CELL, |task| {
        let left = (task % side > 0).then(|| task - 1);
        task.checked_sub(side).into_iter().chain(left).collect()
    })
}

pub(super) fn random(cores: usize) -> Plan {
    plan(400 * cores, CELL, |task| {
        let draw = |n| BuildHasherDefault::<DefaultHasher>::new().hash_one((task, n)) as usize;
        (0..=draw(3) % 3).map(|n| task - 1 - draw(n) % task.min(20 * cores)).collect()
    })
}
