//! What a build tool needs: limits, stopping at a failure, transient values, resuming and progress.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use ws_pool::graph::{GraphError, Outcome};
use ws_pool::{Graph, blocking, check_cancelled, is_cancelled};
use ws_testkit::{Drops, Gate, Latch, each_pool, spin_until};

use crate::support::{on_worker, sized};

#[test]
fn a_limit_is_reached_but_never_passed_and_its_waiting_nodes_hold_no_thread() {
    each_pool(|pool| {
        let (running, first_three) = (AtomicUsize::new(0), Latch::new(3));
        let step = |()| {
            assert!(running.fetch_add(1, SeqCst) < 3);
            blocking(|| first_three.meet());
            running.fetch_sub(1, SeqCst);
            Ok(())
        };
        let mut graph = Graph::new();
        let limit = graph.limit(3);
        for _ in 0..200 {
            let node = graph.add("fixed", (), step);
            graph.set_limit(node, limit);
        }
        graph.add_growing("more", (), move |(), growth| {
            let steps =
                Vec::from_iter((0..200).map(|_| growth.limited(limit).add("grown", (), step)));
            Ok(growth.add("all", steps, |_| Ok(())))
        });
        pool.invoke(|| graph.run()).unwrap();
        assert!(graph.outcomes().all(|(_, outcome)| outcome == Outcome::Succeeded));
        assert!(pool.stats().workers.len() <= pool.parallelism() + 8);
    });
}

#[test]
fn no_node_takes_the_place_of_one_that_failed() {
    each_pool(|pool| {
        let started = AtomicUsize::new(0);
        let mut graph = Graph::<()>::default();
        let limit = graph.limit(1);
        for _ in 0..300 {
            let step =
                |()| if blocking(|| started.fetch_add(1, SeqCst)) == 9 { Err(()) } else { Ok(()) };
            let node = graph.add("step", (), step);
            graph.set_limit(node, limit);
        }
        pool.invoke(|| graph.run()).unwrap_err();
        assert_eq!(started.load(SeqCst), 10);
    });
}

#[test]
fn a_running_node_hears_of_a_failure_only_if_it_asks() {
    each_pool(|pool| {
        let (all, has_heard) = (Latch::new(4), Gate::new());
        let hear = || blocking(|| (all.meet(), spin_until(is_cancelled), has_heard.open()));
        let mut graph = Graph::new();
        graph.add("fails", (), |()| Err::<(), _>((blocking(|| all.meet()), "broken".into()).1));
        graph.add("gives half", (), |()| Ok(hear()));
        graph.add("gives an error", (), |()| Ok((hear(), check_cancelled()?)));
        graph.add("never asks", (), |()| Ok(blocking(|| (all.meet(), has_heard.wait()))));
        let error = pool.invoke(|| (graph.run().unwrap_err(), assert!(!is_cancelled())).0);
        assert_eq!(error.to_string(), r#""fails" failed: broken"#);
        let expected =
            [Outcome::Failed, Outcome::Unfinished, Outcome::Unfinished, Outcome::Succeeded];
        assert_eq!(Vec::from_iter(graph.outcomes().map(|it| it.1)), expected);
    });
}

#[test]
fn a_chain_of_transient_values_keeps_two_at_a_time() {
    each_pool(|pool| {
        let drops = Drops::new();
        let mut graph = Graph::new();
        let mut last = graph.add("first", (), |()| Ok(drops.track()));
        for _ in 0..100 {
            graph.set_transient(last);
            last = graph.add("next", last, |_| Ok((assert_eq!(drops.live(), 1), drops.track()).1));
        }
        for _ in 0..2 {
            pool.invoke(|| graph.run()).unwrap();
            assert!(drops.live() == 1 && graph.value(last).is_some());
        }
    });
}

#[test]
fn a_transient_value_waits_for_the_nodes_that_may_be_grown() {
    each_pool(|pool| {
        let drops = Drops::new();
        let mut graph = Graph::new();
        let [read, returned] = [3, 4].map(|n| {
            graph.add("value", (), {
                let drops = &drops;
                move |()| Ok((n, drops.track()))
            })
        });
        [read, returned].into_iter().for_each(|node| graph.set_transient(node));
        let both = graph.add("both", [read, returned], |_| Ok(()));
        let late = graph.add_growing("late", both, move |_, growth| {
            Ok(growth.add("reader", read, |it| Ok(it.0)))
        });
        let alias = graph.add_growing("alias", late, move |_, _| Ok(returned));
        let sum = graph.add("sum", (late, alias), |(late, alias)| Ok(late + alias.0));
        pool.invoke(|| graph.run()).unwrap();
        assert_eq!((graph.value(sum), drops.live()), (Some(&7), 0));
    });
}

#[test]
fn resuming_runs_what_did_not_succeed_and_what_that_needs_again() {
    each_pool(|pool| {
        let (log, is_mended) = (Mutex::new(Vec::new()), AtomicBool::new(false));
        let ended = || {
            let mut ended: Vec<String> = std::mem::take(&mut log.lock().unwrap());
            ended.sort();
            ended.join(", ")
        };
        let flaky = || if is_mended.load(SeqCst) { Ok(10) } else { Err(()) };
        let mut graph = Graph::<()>::default();
        graph.keep_going(true);
        graph.on_progress(|name, outcome| log.lock().unwrap().push(format!("{name} {outcome:?}")));
        let [a, b, c] = ["a", "b", "c"].map(|name| graph.add(name, (), |()| Ok(1)));
        graph.set_transient(a);
        let d = graph.add("d", (a, b), |(a, b)| Ok(a + b + flaky()?));
        graph.add_edge(c, d);
        graph.add("e", b, |_| Ok(()));
        let f = graph.add("f", d, |d| Ok(*d));
        graph.add_growing("g", (), |(), growth| {
            growth.add("h", (), |()| flaky());
            Ok(growth.add("i", (), |()| Ok(())))
        });
        assert!(
            matches!(pool.invoke(|| graph.resume()), Err(GraphError::Failed(it)) if it.len() == 2)
        );
        let first = "a Succeeded, b Succeeded, c Succeeded, d Failed, e Succeeded, f Skipped, g Succeeded, h Failed, i Succeeded";
        assert_eq!(ended(), first);

        // `d` takes one of these values, and what `g` grows might take the other.
        assert_eq!((graph.take(b), graph.take(c)), (Some(1), Some(1)));
        is_mended.store(true, SeqCst);
        pool.invoke(|| graph.resume()).unwrap();
        assert_eq!(
            ended(),
            "b Succeeded, c Succeeded, d Succeeded, f Succeeded, g Succeeded, h Succeeded, i Succeeded"
        );
        assert!(
            graph.value(f) == Some(&12) && graph.outcomes().all(|it| it.1 == Outcome::Succeeded)
        );

        pool.invoke(|| graph.resume()).unwrap();
        assert_eq!(ended(), "");
    });
}

#[test]
fn resuming_has_the_values_that_growing_nodes_need() {
    each_pool(|pool| {
        let calls = AtomicUsize::new(0);
        let mut graph = Graph::<()>::default();
        let [kept, taken] = [1, 2].map(|n| graph.add("value", (), move |()| Ok(n)));
        graph.set_transient(kept);
        let alias = graph.add_growing("alias", (), move |(), _| Ok(kept));
        let flaky = |it: &i32| (calls.fetch_add(1, SeqCst) > 0).then_some(*it).ok_or(());
        let reader = graph.add("reader", alias, flaky);
        graph.add_edge(taken, reader);
        pool.invoke(|| graph.run()).unwrap_err();
        pool.invoke(|| graph.resume()).unwrap();
        assert_eq!((graph.take(reader), graph.take(taken)), (Some(1), Some(2)));

        let sum = graph.add_growing("late", (), move |(), growth| {
            Ok(growth.add("sum", [kept, taken], |[a, b]| Ok(a + b)))
        });
        pool.invoke(|| graph.resume()).unwrap();
        assert_eq!(graph.value(sum), Some(&3));
    });
}

#[test]
fn resuming_replaces_the_nodes_edges_and_values_that_a_node_grew() {
    each_pool(|pool| {
        let (drops, calls) = (&Drops::new(), &AtomicUsize::new(0));
        let mut graph = Graph::<()>::default();
        graph.keep_going(true);
        let source = graph.add("source", (), |()| Ok(()));
        graph.add_growing("again", (), move |(), growth| {
            let good = growth.add("good", source, |()| Ok(drops.track()));
            growth.add("flaky", good, |_| (calls.fetch_add(1, SeqCst) > 1).then_some(()).ok_or(()));
            Ok(source)
        });
        graph.add_growing("once", (), |(), growth| Ok(growth.add("kept", (), |()| Ok(()))));
        for flaky in [Outcome::Failed, Outcome::Failed, Outcome::Succeeded] {
            assert_eq!(pool.invoke(|| graph.resume()).is_ok(), flaky == Outcome::Succeeded);
            let mut outcomes = Vec::from_iter(graph.outcomes());
            outcomes.sort_by_key(|it| it.0);
            let expected = ["again", "flaky", "good", "kept", "once", "source"]
                .map(|name| (name, if name == "flaky" { flaky } else { Outcome::Succeeded }));
            assert_eq!(outcomes, expected);
            assert_eq!(format!("{graph:?}"), "Graph { nodes: 6, .. }");
            let dot = graph.dot().to_string();
            assert_eq!((dot.matches("label").count(), dot.matches("->").count()), (6, 4));
            assert_eq!(drops.live(), 1);
        }
    });
}

#[test]
fn a_node_keeps_the_value_that_it_stands_for_when_that_is_grown_anew() {
    let (shared, calls) = (&Mutex::new(None), &AtomicUsize::new(0));
    let mut graph = Graph::<()>::default();
    graph.keep_going(true);
    let again = graph.add_growing("again", (), move |(), growth| {
        let call = calls.fetch_add(1, SeqCst);
        growth.add("flaky", (), move |()| if call < 2 { Err(()) } else { Ok(()) });
        Ok(*shared.lock().unwrap().insert(growth.add("shared", (), move |()| Ok(call))))
    });
    let alias = graph.add_growing("alias", again, |_, _| Ok(shared.lock().unwrap().unwrap()));
    for call in 0..3 {
        assert_eq!(graph.resume().is_ok(), call == 2);
        assert_eq!((graph.value(again), graph.value(alias)), (Some(&call), Some(&0)));
        assert_eq!(graph.outcomes().count(), 4);
    }
}

#[test]
fn a_cost_may_be_set_before_resuming() {
    let calls = AtomicUsize::new(0);
    let mut graph = Graph::<()>::default();
    let first = graph.add("first", (), |()| Ok(7));
    let flaky =
        graph.add("flaky", first, |&it| (calls.fetch_add(1, SeqCst) > 0).then_some(it).ok_or(()));
    graph.run().unwrap_err();
    graph.set_cost(flaky, 1);
    graph.resume().unwrap();
    assert_eq!(graph.value(flaky), Some(&7));
}

#[test]
fn a_value_that_becomes_transient_after_a_run_is_kept_only_for_resuming() {
    for fails in [false, true] {
        let (drops, made, is_broken) = (Drops::new(), AtomicUsize::new(0), AtomicBool::new(fails));
        let mut graph = Graph::<()>::default();
        let large = graph.add("large", (), |()| Ok((made.fetch_add(1, SeqCst), drops.track())));
        let alias = graph.add_growing("alias", (), move |(), _| Ok(large));
        let reader = graph.add("reader", alias, |it| {
            if is_broken.swap(false, SeqCst) { Err(()) } else { Ok(it.0) }
        });
        assert_eq!(graph.run().is_err(), fails);
        graph.set_transient(large);
        assert!(
            graph.value(large).is_none()
                && graph.value(alias).is_none()
                && graph.take(large).is_none()
        );
        assert_eq!(drops.live(), usize::from(fails));
        graph.resume().unwrap();
        assert_eq!((graph.value(reader), made.load(SeqCst), drops.live()), (Some(&0), 1, 0));
    }
}

#[test]
fn a_transient_value_goes_before_the_node_that_follows_all_growth() {
    // On one thread, since another might count off its last node a moment later.
    on_worker(&sized(1).build().unwrap(), || {
        let drops = Drops::new();
        let mut graph = Graph::<()>::default();
        let large = graph.add("large", (), |()| Ok(drops.track()));
        graph.set_transient(large);
        let all = graph.add_growing("all", (), move |(), growth| {
            let readers = Vec::from_iter((0..300).map(|_| growth.add("reader", large, |_| Ok(()))));
            Ok(growth.add("end", readers, |_| Ok(())))
        });
        let alias = graph.add_growing("alias", all, move |(), _| Ok(large));
        let reader = graph.add("reader", alias, |_| Ok(drops.live()));
        let last = graph.add("last", reader, |&before| Ok((before, drops.live())));
        graph.run().unwrap();
        assert_eq!(graph.value(last), Some(&(1, 0)));
    });
}
