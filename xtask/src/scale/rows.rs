//! The rows' names. Their programs are in `sim/rows`.

use anyhow::{Result, ensure};

/// Each row's name and work.
pub(super) const ROWS: &[(&str, &str)] = &[
    ("burst-200us", "A tree of joins with one 200 µs leaf a core"),
    ("burst-2ms", "The same with 2 ms leaves"),
    ("loop-1ms", "A loop over 2,000 items of 500 ns a core"),
    ("phases-50us", "40 loops over ten 5 µs items a core, 5 µs apart"),
    ("phases-500us", "10 loops over ten 50 µs items a core, 100 µs apart"),
    ("recursion-10ms", "A tree with 1,000 leaves of 10 µs a core"),
    ("nested-uneven", "Loops within a loop, over items of 4 to 400 µs"),
    ("scope-flood", "One thread forks 100 tasks of 30 µs a core into a scope"),
    ("trickle", "20 joins of two 50 µs leaves, 450 µs apart"),
    ("sort", "A merge sort of 16 blocks a core, with parallel merges"),
    ("lopsided", "A tree that splits 1 to 7, with 200 leaves of 10 µs a core"),
    ("fine-50ns", "A tree with 20,000 leaves of 50 ns a core"),
    ("fine-mixed", "Half as many, of which one in 2,500 takes 200 µs"),
    ("find-first", "A search of 5 µs items, whose match is 400 items a core in, at 1%"),
    ("find-blocks", "The same, with `by_exponential_blocks`"),
    ("flat-map", "Four inner streams a core, of up to 2,000 items of 1 µs"),
    ("scratch", "1,000 items of 1 µs a core, with scratch state that takes 50 µs to make"),
    ("filter-collect", "2,000 items of 500 ns a core, of which a quarter are collected"),
    ("par-sort", "A stable sort of 16,384 random items a core, at 20 ns a comparison"),
    ("par-sort-sorted", "The same with items that are in order"),
    ("par-sort-reversed", "... in reverse order"),
    ("par-sort-few", "... of 8 values"),
    ("par-sort-unstable", "An unstable sort of the random items"),
    ("par-sort-unstable-sorted", "The same with items that are in order"),
    ("par-sort-unstable-reversed", "... in reverse order"),
    ("par-sort-unstable-few", "... of 8 values"),
    ("par-sort-cached", "A sort of the random items by cached keys that take 100 ns to make"),
    ("callers", "An outside thread a core makes 16 requests of eight 10 µs leaves"),
    ("blocking", "Eight tasks a core each compute for 400 µs and sleep for 400 µs"),
    ("handles", "100 forks of 30 µs a core, joined oldest first"),
    ("execute-flood", "An outside thread sends 100 detached tasks of 30 µs a core"),
    ("then-chain", "5,000 continuations of 2 µs, each after the last"),
    ("after-fan", "200 tasks of 20 µs a core after one, and one after them all"),
    ("after-wavefront", "A square of 20 µs cells, four a core wide, each after two neighbours"),
    ("after-random", "400 tasks of 20 µs a core, each after one to three earlier ones"),
    ("graph-chain", "The chain as a graph, which is made beforehand"),
    ("graph-fan", "The fan as such a graph"),
    ("graph-wavefront", "The wavefront as such a graph"),
    ("graph-random", "The random tasks as such a graph"),
];

/// The rows whose names contain one of the filters, or all if there are none.
pub(super) fn select(filters: &[String]) -> Result<Vec<&'static str>> {
    let names = || ROWS.iter().map(|&(name, _)| name);
    for filter in filters {
        ensure!(
            !filter.is_empty() && names().any(|name| name.contains(filter)),
            "no row is called {filter:?}. The rows are {}",
            Vec::from_iter(names()).join(", ")
        );
    }
    let is_chosen =
        |name: &&str| filters.is_empty() || filters.iter().any(|filter| name.contains(filter));
    Ok(names().filter(is_chosen).collect())
}
