//! The rows. Their work grows with the cores, so that a core's share stays about the same.

mod adapters;
mod loops;
mod recursions;
mod sorts;
mod tasks;
mod waiting;

use crate::runtime::Runtime;
pub(crate) use recursions::tree;
pub(crate) use sorts::Sorts;

const MICROS: u64 = 1_000;

/// Runs once on so many cores. It returns its span: a time that its dependencies rule out beating.
/// That may be 0 where the work for each core is the tighter bound.
type Program = fn(u64) -> u64;

pub(crate) fn named<R: Runtime>(row: &str) -> Option<Program> {
    Some(match row {
        "burst-200us" => |cores| recursions::balanced::<R>(cores, 200 * MICROS),
        "burst-2ms" => |cores| recursions::balanced::<R>(cores, 2_000 * MICROS),
        "loop-1ms" => loops::flat::<R>,
        "phases-50us" => |cores| loops::phases::<R>(cores, 40, 5 * MICROS, 5 * MICROS),
        "phases-500us" => |cores| loops::phases::<R>(cores, 10, 50 * MICROS, 100 * MICROS),
        "recursion-10ms" => |cores| recursions::balanced::<R>(cores * 1_000, 10 * MICROS),
        "nested-uneven" => loops::nested::<R>,
        "scope-flood" => tasks::scope_flood::<R>,
        "trickle" => |_| recursions::trickle::<R>(),
        "sort" => recursions::sort::<R>,
        "lopsided" => recursions::lopsided::<R>,
        "fine-50ns" => |cores| recursions::balanced::<R>(cores * 20_000, 50),
        "fine-mixed" => recursions::mixed::<R>,
        "find-first" => |cores| adapters::early_match::<R>(cores, false),
        "find-blocks" => |cores| adapters::early_match::<R>(cores, true),
        "flat-map" => adapters::flat_map::<R>,
        "scratch" => adapters::scratch::<R>,
        "filter-collect" => adapters::filter_and_collect::<R>,
        "par-sort" => |cores| sorts::run(R::stable, sorts::RANDOM, cores),
        "par-sort-sorted" => |cores| sorts::run(R::stable, sorts::SORTED, cores),
        "par-sort-reversed" => |cores| sorts::run(R::stable, sorts::REVERSED, cores),
        "par-sort-few" => |cores| sorts::run(R::stable, sorts::FEW_KEYS, cores),
        "par-sort-unstable" => |cores| sorts::run(R::unstable, sorts::RANDOM, cores),
        "par-sort-unstable-sorted" => |cores| sorts::run(R::unstable, sorts::SORTED, cores),
        "par-sort-unstable-reversed" => |cores| sorts::run(R::unstable, sorts::REVERSED, cores),
        "par-sort-unstable-few" => |cores| sorts::run(R::unstable, sorts::FEW_KEYS, cores),
        "par-sort-cached" => |cores| sorts::run(R::cached, sorts::RANDOM, cores),
        "callers" => tasks::callers::<R>,
        "blocking" => tasks::blocking::<R>,
        "handles" => tasks::handles::<R>,
        "execute-flood" => tasks::execute_flood::<R>,
        "then-chain" => |cores| waiting::run(R::continuations, waiting::chain, cores),
        "after-fan" => |cores| waiting::run(R::make_and_run, waiting::fan, cores),
        "after-wavefront" => |cores| waiting::run(R::make_and_run, waiting::wavefront, cores),
        "after-random" => |cores| waiting::run(R::make_and_run, waiting::random, cores),
        "graph-chain" => |cores| waiting::run(R::rerun, waiting::chain, cores),
        "graph-fan" => |cores| waiting::run(R::rerun, waiting::fan, cores),
        "graph-wavefront" => |cores| waiting::run(R::rerun, waiting::wavefront, cores),
        "graph-random" => |cores| waiting::run(R::rerun, waiting::random, cores),
        _ => return None,
    })
}

/// Spreads consecutive numbers evenly over `0.0..1.0`, as multiples of the golden ratio do.
pub(crate) fn scatter(number: u64) -> f64 {
    const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
    f64::from(((number + 1).wrapping_mul(GOLDEN) >> 32) as u32) / 2f64.powi(32)
}
