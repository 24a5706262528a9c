use std::collections::HashMap;
use std::sync::{Mutex, OnceLock};
use std::thread;

use ws_pool::graph::Outcome::*;
use ws_pool::graph::{Growth, Node};
use ws_pool::prelude::*;
use ws_testkit::{Drops, Gate, each_pool, each_pool_of, message, payload_of};

use super::*;
use crate::support::*;

type Grower<'run, 'env> = Growth<'run, 'env, &'static str>;

#[test]
fn dependents_wait_for_what_a_node_grows_and_each_run_grows_its_own() {
    each_pool(|pool| {
        let (drops, mut count) = (&Drops::new(), 0);
        let mut graph = Build::default();
        let scan = graph.add("scan", (), |()| {
            count += 150;
            Ok(count)
        });
        let factor = graph.add("factor", (), |()| Ok(2));
        let sum = graph.add_growing("build", scan, move |&count, growth| {
            let part = |n: u64| growth.add("part", factor, move |k| Ok((k * n, drops.track())));
            let parts: Vec<_> = (0..count).into_par_iter().map(part).collect();
            Ok(growth.add("sum", parts, |parts| Ok(parts.iter().map(|part| part.0).sum::<u64>())))
        });
        let text = graph.add("print", sum, |sum| Ok(sum.to_string()));
        for count in [150, 300] {
            pool.invoke(|| graph.run()).unwrap();
            assert_eq!(graph.value(text), Some(&(count * (count - 1)).to_string()));
            assert_eq!(graph.take(sum), Some(count * (count - 1)));
            assert_eq!(outcomes(&graph), vec![Succeeded; count as usize + 5]);
            assert_eq!(drops.live(), count as usize);
        }
    });
}

#[test]
fn nodes_that_are_discovered_twice_can_be_shared() {
    type Known = Mutex<HashMap<u64, Node<u64>>>;
    fn fib<'env>(n: u64, known: &'env Known, growth: &Grower<'_, 'env>) -> Node<u64> {
        *known.lock().unwrap().entry(n).or_insert_with(|| {
            growth.add_growing(format!("fib {n}"), (), move |(), growth| {
                if n < 2 {
                    return Ok(growth.add("leaf", (), move |()| Ok(n)));
                }
                let parts = [n - 1, n - 2].map(|n| fib(n, known, growth));
                Ok(growth.add("sum", parts, |[a, b]| Ok(a + b)))
            })
        })
    }
    each_pool(|pool| {
        let known = &Known::default();
        let mut graph = Build::default();
        let answer = graph.add_growing("start", (), move |(), growth| Ok(fib(80, known, growth)));
        pool.invoke(|| graph.run()).unwrap();
        assert_eq!(graph.value(answer), Some(&23_416_728_348_467_685));
        assert_eq!(graph.outcomes().count(), 1 + 2 * 81);
    });
}

#[test]
fn a_grown_node_starts_while_its_adder_still_runs_wherever_it_was_added() {
    type Place = fn(&(dyn Fn() + Sync));
    let in_a_cancelled_scope: Place = |add| {
        _ = ws_pool::try_scope(|scope| {
            _ = scope.fork(|| Err::<(), _>(())).try_join();
            add();
            Ok(())
        });
    };
    let outside_the_pool: Place = |add| thread::scope(|threads| _ = threads.spawn(add));
    each_pool_of(&[2], |pool| {
        for place in [|add| add(), in_a_cancelled_scope, outside_the_pool] as [Place; 3] {
            let (ran, grown) = (&Gate::new(), &OnceLock::new());
            let mut graph = Build::default();
            let adder = graph.add_growing("adder", (), move |(), growth| {
                let work = move |()| {
                    ran.open();
                    Ok(ws_pool::is_cancelled())
                };
                place(&|| grown.set(growth.add("grown", (), work)).unwrap());
                ran.wait();
                Ok(*grown.get().unwrap())
            });
            pool.invoke(|| graph.run()).unwrap();
            assert_eq!(graph.take(adder), Some(false));
        }
    });
}

#[test]
fn growing_on_a_failure_is_skipped_whichever_comes_first() {
    for fails_first in [true, false] {
        let mut graph = Build::default();
        graph.keep_going(true);
        let bad = graph.add("bad", (), |()| Err::<(), _>("no"));
        let adder =
            graph.add_growing("adder", (), move |(), it| Ok(it.add("grown", bad, |()| Ok(()))));
        graph.add("last", adder, |()| Ok(()));
        graph.set_cost(if fails_first { bad } else { adder }, 1);
        on_worker(&sized(1).build().unwrap(), move || {
            assert_eq!(graph.run().unwrap_err().to_string(), r#""bad" failed: no"#);
            assert_eq!(outcomes(&graph), [Failed, Skipped, Skipped, Skipped]);
        });
    }
}

#[test]
fn a_cycle_that_grows_is_reported_and_does_not_hang() {
    each_pool(|pool| {
        let mut graph = Build::default();
        let user = graph.declare::<()>("user");
        let adder =
            graph.add_growing("adder", (), move |(), it| Ok(it.add("grown", user, |()| Ok(()))));
        graph.define(user, adder, |()| Ok(()));
        let apart = graph.add("apart", (), |()| Ok(()));
        assert_eq!(cycle(pool.invoke(|| graph.run())), ["user", "grown", "adder"]);
        assert_eq!(graph.outcome(apart), Succeeded);

        let itself = OnceLock::<Node<()>>::new();
        let mut graph = Build::default();
        itself
            .set(graph.add_growing("itself", (), |(), _| Ok(itself.get().copied().unwrap())))
            .unwrap();
        assert_eq!(cycle(pool.invoke(|| graph.run())), ["itself"]);
    });
}

#[test]
fn a_grown_node_is_refused_beyond_its_run() {
    let first = &OnceLock::new();
    let mut graph = Build::default();
    graph.add_growing("adder", (), move |(), growth| {
        Ok(*first.get_or_init(|| growth.add("grown", (), |()| Ok(1))))
    });
    graph.run().unwrap();
    let grown = *first.get().unwrap();
    assert_eq!(graph.value(grown), Some(&1));
    let refusal = payload_of(|| graph.add("later", grown, |_| Ok(())));
    assert_eq!(message(&refusal), r#"the node "grown" was grown in a run, and cannot outlast it"#);
    assert!(graph.run().unwrap_err().to_string().contains("grown in an earlier run"));
}

#[test]
fn a_long_line_of_growth_takes_constant_stack() {
    fn count_down<'env>(n: u32, growth: &Grower<'_, 'env>) -> Node<&'static str> {
        match n {
            0 => growth.add("end", (), |()| Ok("lift-off")),
            _ => growth.add_growing("step", (), move |(), growth| Ok(count_down(n - 1, growth))),
        }
    }
    on_a_small_stack(|pool| {
        let mut graph = Build::default();
        let start = graph.add_growing("start", (), |(), growth| Ok(count_down(20_000, growth)));
        pool.invoke(|| graph.run()).unwrap();
        assert_eq!(graph.take(start), Some("lift-off"));
    });
}
