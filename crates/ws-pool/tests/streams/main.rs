//! Parallel streams and sorts, through the facade.

mod beside_rayon;
mod chains;
mod edges;
mod keyed;
mod ownership;
mod pieces;
mod pipelines;
mod plumbing;
mod properties;
mod reach;
mod repeatable;
mod scheduling;
mod scratch;
mod sequential_sources;
mod short_loops;
mod sort_keys;
mod sorts;
mod stopping;
mod support;
