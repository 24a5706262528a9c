use ws_pool::graph::Failure;
use ws_pool::graph::Outcome::*;
use ws_testkit::{Gate, Latch, Panics, WORKERS, each_builder, raise, watchdog};

use super::*;
use crate::support::*;

#[test]
fn keeping_going_runs_all_that_is_independent_and_returns_each_failure_once() {
    each_builder(&WORKERS, |builder, _| {
        let panics = Panics::new();
        let pool = builder.panic_handler(panics.handler()).build().unwrap();
        let mut graph = Build::default();
        graph.keep_going(true);
        let error = graph.add("error", (), |()| Err::<(), _>("no input"));
        let panic = graph.add::<_, ()>("panic", (), |()| raise("boom"));
        let good = graph.add("good", (), |()| Ok(1));
        let both = graph.add("both", (error, panic, good), |_| Ok(()));
        graph.add("further", both, |()| Ok(()));
        graph.add("beside", good, |_| Ok(()));
        let Err(GraphError::Failed(mut failures)) = pool.invoke(|| graph.run()) else { panic!() };
        failures.sort_by(|a, b| a.node().cmp(b.node()));
        assert!(matches!(&failures[..], [
            Failure::Error { error: "no input", .. },
            Failure::Panic { panic, .. },
        ] if panic.message() == Some("boom")));
        assert_eq!(
            GraphError::Failed(failures).to_string(),
            r#""error" failed: no input; "panic" failed: the task panicked: boom"#
        );
        assert_eq!(outcomes(&graph), [Failed, Failed, Succeeded, Skipped, Skipped, Succeeded]);
        drop((graph, pool));
        assert!(panics.messages().is_empty());
    });
}

#[test]
fn by_default_a_failure_starts_nothing_more() {
    let pool = sized(1).build().unwrap();
    let mut graph = Build::default();
    graph.add("before", (), |()| Ok(()));
    let error = graph.add("error", (), |()| Err::<(), _>("no"));
    graph.add("dependent", error, |()| Ok(()));
    graph.add("later", (), |()| Ok(()));
    on_worker(&pool, move || {
        graph.run().unwrap_err();
        assert_eq!(outcomes(&graph), [Succeeded, Failed, Skipped, Unfinished]);
    });
}

#[test]
fn nodes_that_are_running_at_a_failure_finish_and_are_reported() {
    watchdog(|| {
        let (pool, all_running) = (sized(3).build().unwrap(), Latch::new(3));
        let mut graph = Build::default();
        for result in [Err("one"), Ok(()), Err("two")] {
            let all_running = &all_running;
            graph.add("node", (), move |()| {
                all_running.meet();
                result
            });
        }
        let result = pool.invoke(|| graph.run());
        assert!(matches!(result, Err(GraphError::Failed(failures)) if failures.len() == 2));
        assert_eq!(outcomes(&graph), [Failed, Succeeded, Failed]);
    });
}

#[test]
fn cancelling_the_caller_stops_the_run_and_sends_its_panics_to_the_handler() {
    each_builder(&WORKERS, |builder, _| {
        let (panics, panicked, started) = (Panics::new(), Gate::new(), Gate::new());
        let pool = builder.panic_handler(panics.handler()).build().unwrap();
        let mut graph = Build::default();
        graph.keep_going(true);
        graph.add::<_, ()>("panic", (), |()| {
            panicked.open();
            raise("boom")
        });
        let half = graph.add("half", (), |()| {
            ws_pool::blocking(|| panicked.wait());
            started.open();
            ws_pool::blocking(until_cancelled);
            Ok("half a result")
        });
        graph.add("next", half, |_| Ok(()));
        let ended = pool.invoke(|| {
            ws_pool::scope(|scope| {
                let caller = scope.fork(|| graph.run().is_ok());
                ws_pool::blocking(|| started.wait());
                caller.cancel();
                caller.try_join()
            })
        });
        assert_cancelled(ended);
        assert_eq!(outcomes(&graph), [Failed, Unfinished, Unfinished]);
        assert_eq!((graph.value(half), panics.messages()), (None, vec!["boom".to_owned()]));
    });
}

#[test]
fn a_node_that_panicked_can_run_again() {
    let mut is_first = true;
    let mut graph = Build::default();
    let node = graph
        .add("node", (), |()| if std::mem::take(&mut is_first) { raise("boom") } else { Ok(7) });
    graph.run().unwrap_err();
    graph.run().unwrap();
    assert_eq!(graph.value(node), Some(&7));
}

#[test]
fn a_node_that_joins_a_cancelled_task_fails_alone() {
    let mut graph = Build::default();
    graph.keep_going(true);
    let joiner = graph.add("joiner", (), |()| {
        let (promise, handle) = ws_pool::promise::<u8>();
        drop(promise);
        Ok(handle.join())
    });
    graph.add("dependent", joiner, |_| Ok(()));
    graph.add("apart", (), |()| Ok(()));
    assert!(graph.run().unwrap_err().to_string().ends_with("a task that was cancelled"));
    assert_eq!(outcomes(&graph), [Failed, Skipped, Succeeded]);
}
