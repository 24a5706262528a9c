//! `Graph`, as a build tool uses it.

mod building;
mod builds;
mod failures;
mod growth;
mod random;
mod scheduling;

use ws_pool::Graph;
use ws_pool::graph::{GraphError, Outcome};

type Build<'env> = Graph<'env, &'static str>;

fn outcomes(graph: &Build<'_>) -> Vec<Outcome> {
    graph.outcomes().map(|(_, outcome)| outcome).collect()
}

#[track_caller]
fn cycle(result: Result<(), GraphError<&str>>) -> Vec<String> {
    match result {
        Err(GraphError::Cycle(names)) => names,
        other => panic!("it ended as {other:?}"),
    }
}

/// Far too small for a frame for each node.
fn on_a_small_stack(test: impl FnOnce(&ws_pool::Pool) + Send) {
    const STACK: usize = 256 << 10;
    let pool = crate::support::sized(2).stack_size(STACK).build().unwrap();
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK);
        thread.spawn_scoped(scope, || ws_testkit::watchdog(|| test(&pool))).unwrap();
    });
}
