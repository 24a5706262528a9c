//! Parallel streams and sorts, through the facade.

mod chains;
mod edges;
mod ownership;
mod pieces;
mod properties;
mod reach;
mod scheduling;
mod scratch;
mod sequential_sources;
mod short_loops;
mod sorts;
mod stopping;
mod support;
