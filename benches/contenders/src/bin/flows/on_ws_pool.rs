//! Tasks that wait for one another, as continuations or as a graph.

use std::convert::Infallible;

use ws_bench_contenders::flows::{Form, Plan, Run};
use ws_pool::{Graph, JoinHandle, Pool};

pub(crate) fn make<'a>(pool: &'a Pool, form: Form, plan: &'static Plan) -> Run<'a> {
    match form {
        Form::Then => behind_a_promise(pool, plan, chain),
        Form::After => behind_a_promise(pool, plan, forks),
        Form::Graph => {
            let mut graph = graph(plan);
            Box::new(move || pool.invoke(|| graph.run()).expect("no node fails"))
        }
    }
}

fn behind_a_promise<'a>(
    pool: &'a Pool,
    plan: &'static Plan,
    make: fn(JoinHandle<()>, &'static Plan) -> JoinHandle<()>,
) -> Run<'a> {
    let mut ends = pool.invoke(|| {
        let (promise, gate) = ws_pool::promise();
        Some((promise, make(gate, plan)))
    });
    Box::new(move || {
        let (promise, last) = ends.take().expect("continuations run once");
        pool.invoke(|| {
            _ = promise.complete(());
            last.join();
        });
    })
}

fn chain(gate: JoinHandle<()>, plan: &'static Plan) -> JoinHandle<()> {
    (0..plan.tasks()).fold(gate, |last, task| last.then(move |()| plan.compute(task)))
}

fn forks(gate: JoinHandle<()>, plan: &'static Plan) -> JoinHandle<()> {
    let mut ends = Vec::with_capacity(plan.tasks());
    (1..plan.tasks()).fold(gate.then(|()| plan.compute(0)), |last, task| {
        ends.push(last.completion());
        let before = plan.before(task).iter().map(|&before| ends[before as usize].clone());
        ws_pool::fork_after(before, move || plan.compute(task))
    })
}

fn graph(plan: &'static Plan) -> Graph<'static, Infallible> {
    let (mut graph, mut nodes) = (Graph::default(), Vec::with_capacity(plan.tasks()));
    for task in 0..plan.tasks() {
        let node = graph.add("task", (), move |()| {
            plan.compute(task);
            Ok(())
        });
        plan.before(task).iter().for_each(|&before| graph.add_edge(nodes[before as usize], node));
        nodes.push(node);
    }
    graph
}
