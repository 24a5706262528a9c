//! Parallel streams and sorts, through the facade.

mod edges;
mod ownership;
mod properties;
mod scheduling;
mod sequential_sources;
mod sorts;
mod stopping;
mod support;
