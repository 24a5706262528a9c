use std::sync::Mutex;
use std::{io, thread};

use ws_pool::graph::{Growth, Node};
use ws_testkit::{Gate, Latch, each_deque, each_pool, each_pool_of, watchdog};

use super::*;
use crate::support::*;

#[test]
fn every_ready_node_can_be_stolen_while_the_others_hold_their_threads() {
    each_pool(|pool| {
        for cost in [0, 1] {
            let everyone = Latch::new(pool.parallelism());
            let mut graph = Build::default();
            let root = graph.add("root", (), |()| Ok(()));
            for _ in 0..pool.parallelism() {
                let node = graph.add("meet", root, |()| {
                    everyone.meet();
                    Ok(())
                });
                graph.set_cost(node, cost);
            }
            pool.invoke(|| graph.run()).unwrap();
        }
    });
}

#[test]
fn a_node_with_many_prerequisites_does_not_wait_for_an_unrelated_one() {
    each_pool_of(&[2], |pool| {
        let gathered = Gate::new();
        let mut graph = Build::default();
        let many = Vec::from_iter((0..200).map(|_| graph.add("part", (), |()| Ok(()))));
        graph.add("unrelated", (), |()| {
            gathered.wait();
            Ok(())
        });
        graph.add("gather", many, |_| {
            gathered.open();
            Ok(())
        });
        pool.invoke(|| graph.run()).unwrap();
    });
}

#[test]
fn waiting_nodes_start_no_thread() {
    watchdog(|| {
        let pool = sized(4).build().unwrap();
        let mut graph = Build::default();
        let first = graph.add("first", (), |()| Ok(1));
        let many = Vec::from_iter((0..5000).map(|_| graph.add("part", first, |&n| Ok(n))));
        let sum = graph.add("sum", many, |parts| Ok(parts.into_iter().sum::<u32>()));
        pool.invoke(|| graph.run()).unwrap();
        assert_eq!(graph.value(sum), Some(&5000));
        assert!(pool.stats().threads_started <= 4, "{:?}", pool.stats());
    });
}

#[test]
fn the_costliest_path_goes_first() {
    let (pool, order) = (sized(1).build().unwrap(), &Mutex::new(String::new()));
    let no_threads = sized(1).spawn_handler(|_| Err(io::Error::other("no"))).build().unwrap();
    let mut graph = Build::default();
    let [a, b, c, d, e] = ["a", "b", "c", "d", "e"].map(|name| {
        graph.add(name, (), move |()| {
            order.lock().unwrap().push_str(name);
            Ok(())
        })
    });
    graph.add_edge(c, d);
    graph.add_edge(c, e);
    no_threads.invoke(|| graph.run()).unwrap();
    for (node, cost) in [(a, 3), (b, 5), (c, 1), (d, 2), (e, 9)] {
        graph.set_cost(node, cost);
    }
    no_threads.invoke(|| graph.run()).unwrap();
    graph.set_cost(a, u64::MAX);
    pool.invoke(|| graph.run()).unwrap();
    assert_eq!(*order.lock().unwrap(), ["abcde", "cebad", "acebd"].concat());
}

/// The second thread has cheap nodes of its own when the first releases two costly ones.
#[test]
fn a_thread_prefers_anothers_costly_node_to_its_own_cheap_ones() {
    watchdog(|| {
        let [cheap_began, released, second_ran] = [(); 3].map(|()| Gate::new());
        let (pool, cheap_runs) = (sized(2).build().unwrap(), Counter::default());
        let mut graph = Build::default();
        let root = graph.add("root", (), |()| {
            cheap_began.wait();
            Ok(())
        });
        let first = graph.add("first", root, |()| {
            released.open();
            second_ran.wait();
            Ok(())
        });
        let second = graph.add("second", root, |()| {
            let cheap_runs = cheap_runs.get();
            second_ran.open();
            Ok(cheap_runs)
        });
        graph.set_cost(first, 200);
        graph.set_cost(second, 100);
        for _ in 0..20 {
            let cheap = graph.add("cheap", (), |()| {
                cheap_runs.add();
                cheap_began.open();
                released.wait();
                Ok(())
            });
            graph.set_cost(cheap, 1);
        }
        pool.invoke(|| graph.run()).unwrap();
        assert_eq!(graph.value(second), Some(&1));
    });
}

#[test]
fn with_no_thread_the_caller_runs_the_graph_and_nothing_else() {
    each_deque(|deque| {
        let refuse = |_| Err(io::Error::other("no threads"));
        let pool = deque.builder().parallelism(4).spawn_handler(refuse).build().unwrap();
        let (caller, unrelated) = (thread::current().id(), Counter::default());
        pool.invoke(|| {
            let earlier = ws_pool::fork(unrelated.adder());
            let mut graph = Build::default();
            let node = |_| graph.add("node", (), |()| Ok(thread::current().id() == caller));
            let nodes = Vec::from_iter((0..100).map(node));
            let all = graph.add("all", nodes, |here| Ok(here == [&true; 100]));
            graph.run().unwrap();
            assert_eq!((graph.value(all), unrelated.get()), (Some(&true), 0));
            earlier.join();
        });
    });
}

#[test]
fn a_node_may_join_block_and_run_a_graph_of_its_own() {
    each_pool(|pool| {
        let everyone = Latch::new(12);
        let mut graph = Build::default();
        let nodes = [(); 12].map(|()| {
            graph.add("outer", (), |()| {
                meet_blocking(&everyone);
                let mut inner = Build::default();
                let halves = [9, 8].map(|n| inner.add("half", (), move |()| Ok(fib(n))));
                let sum = inner.add("sum", halves, |[a, b]| Ok(a + b));
                inner.run().map_err(|_| "inner")?;
                inner.take(sum).ok_or("no sum")
            })
        });
        pool.invoke(|| graph.run()).unwrap();
        assert_eq!(nodes.map(|node| graph.take(node)), [Some(55); 12]);
    });
}

#[test]
fn a_long_run_lets_its_workers_serve_submissions() {
    fn grow_until<'env>(end: &'env Gate, growth: &Growth<'_, 'env, &'static str>) -> Node<()> {
        match end.is_open() {
            true => growth.add("end", (), |()| Ok(())),
            false => growth.add_growing("step", (), move |(), growth| Ok(grow_until(end, growth))),
        }
    }
    watchdog(|| {
        let (pool, began, served) = (sized(2).build().unwrap(), &Gate::new(), &Gate::new());
        let mut graph = Build::default();
        // The caller keeps one turn, so the submission needs the worker that runs the steps.
        graph.add("hold", (), |()| {
            served.wait();
            Ok(())
        });
        graph.add_growing("start", (), move |(), growth| {
            began.open();
            Ok(grow_until(served, growth))
        });
        thread::scope(|outside| {
            outside.spawn(|| {
                began.wait();
                let served = served.clone();
                pool.execute(move || served.open()).unwrap();
            });
            pool.invoke(|| graph.run()).unwrap();
        });
    });
}
