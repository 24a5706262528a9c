use ws_pool::{JoinError, RejectReason, all_of, any_of, fork, fork_after, fork_async, promise};

use crate::{each_builder, everywhere, fib};

#[test]
fn a_joiner_runs_the_prerequisites() {
    everywhere(|| {
        let (promise, kept) = promise();
        let chain = (0..100).fold(kept, |last, _| last.then(|n| n + 1));
        let head = fork(|| fib(10));
        let side = fork_after([head.completion()], || 1);
        promise.complete(0);
        assert_eq!(all_of([chain, side, head]).join(), [100, 1, 55]);
    });
}

#[test]
fn a_joiner_runs_a_race_and_what_a_future_awaits() {
    everywhere(|| {
        let (_unkept, never) = promise();
        let race = any_of([never, fork(|| 1).then(|n| n + 1)]);
        let sum = fork_async(async { race.await.unwrap() + fork(|| fib(10)).await.unwrap() });
        assert_eq!(sum.join(), 57);
    });
}

#[test]
fn a_broken_promise_cancels_its_dependents() {
    everywhere(|| {
        let last = promise::<u8>().1.then(|n| n + 1);
        assert!(matches!(last.try_join(), Err(JoinError::Cancelled)));
    });
}

#[test]
fn a_future_or_a_timer_that_needs_a_thread_is_handed_back() {
    each_builder(|builder| {
        let pool = builder.build().unwrap();
        let refused = pool.submit_future(async {}).unwrap_err();
        assert!(matches!(refused.reason(), RejectReason::NoThread(_)));
        // The timer thread does not come from the spawn handler.
        match pool.schedule(std::time::Duration::ZERO, || 7) {
            Ok(handle) => assert!(cfg!(not(target_family = "wasm")) && handle.join() == 7),
            Err(refused) => assert!(cfg!(target_family = "wasm") && refused.into_task()() == 7),
        }
    });
}

#[test]
fn a_graph_runs_and_grows() {
    everywhere(|| {
        let mut graph = ws_pool::Graph::new();
        let parts = [9, 8].map(|n| graph.add("part", (), move |()| Ok(fib(n))));
        let sum = graph.add_growing("adder", (), move |(), growth| {
            Ok(growth.add("sum", parts, |[a, b]| Ok(a + b)))
        });
        graph.run().unwrap();
        assert_eq!(graph.take(sum), Some(55));
    });
}

#[test]
fn the_last_completer_calls_the_hook() {
    everywhere(|| {
        let sum = ws_pool::Completer::run(|root| {
            let step = root.on_completion(|parts| parts[0] + parts[1]);
            step.fork(|completer| completer.complete(fib(9)));
            step.complete(fib(8));
        });
        assert_eq!(sum, [55]);
    });
}
