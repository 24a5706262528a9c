//! Random graphs against a sequential run.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use ws_pool::graph::Node;
use ws_testkit::{Drops, WORKERS, raise, watchdog};

use super::*;
use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Plain,
    /// Its inputs are discovered as it runs.
    Growing,
    Error,
    Panic,
}

#[derive(Clone, Debug)]
struct Step {
    kind: Kind,
    /// Earlier steps.
    inputs: Vec<usize>,
    cost: u64,
    /// Its place in the order of declaring.
    place: u16,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let kind = prop_oneof![
        100 => Just(Kind::Plain),
        20 => Just(Kind::Growing),
        1 => Just(Kind::Error),
        1 => Just(Kind::Panic),
    ];
    let inputs = prop_oneof![30 => vec(any::<Index>(), 0..4), 1 => vec(any::<Index>(), 60..90)];
    vec((kind, inputs, 0..4_u64, any::<u16>()), 0..80).prop_map(|steps| {
        let step = |(number, (kind, picks, cost, place)): (usize, (_, Vec<Index>, _, _))| {
            let inputs = picks.iter().filter(|_| number > 0).map(|pick| pick.index(number));
            Step { kind, inputs: inputs.collect(), cost, place }
        };
        steps.into_iter().enumerate().map(step).collect()
    })
}

fn digest(number: usize, inputs: impl IntoIterator<Item = u64>) -> u64 {
    inputs.into_iter().fold(number as u64, |sum, input| sum.wrapping_mul(31).wrapping_add(input))
}

fn in_sequence(steps: &[Step]) -> Vec<(Outcome, Option<u64>)> {
    let mut ends: Vec<(Outcome, Option<u64>)> = Vec::new();
    for (number, step) in steps.iter().enumerate() {
        let inputs: Option<Vec<_>> = step.inputs.iter().map(|&input| ends[input].1).collect();
        ends.push(match (inputs, step.kind) {
            (None, _) => (Outcome::Skipped, None),
            (_, Kind::Error | Kind::Panic) => (Outcome::Failed, None),
            (Some(inputs), _) => (Outcome::Succeeded, Some(digest(number, inputs))),
        });
    }
    ends
}

fn build<'env>(steps: &[Step], calls: &'env [Counter]) -> (Build<'env>, Vec<Node<u64>>) {
    let mut graph = Build::default();
    let mut order = Vec::from_iter(0..steps.len());
    order.sort_by_key(|&number| steps[number].place);
    let mut nodes = Vec::from_iter(order.iter().map(|&n| (n, graph.declare(n.to_string()))));
    nodes.sort_by_key(|&(number, _)| number);
    let nodes = Vec::from_iter(nodes.into_iter().map(|(_, node)| node));
    for number in order {
        let kind = steps[number].kind;
        let inputs = Vec::from_iter(steps[number].inputs.iter().map(|&input| nodes[input]));
        let work = move |inputs: Vec<&u64>| {
            calls[number].add();
            match kind {
                Kind::Error => Err("error"),
                Kind::Panic => raise("panic"),
                _ => Ok(digest(number, inputs.into_iter().copied())),
            }
        };
        if kind == Kind::Growing {
            let adder = graph
                .add_growing("adder", (), move |(), it| Ok(it.add("grown", inputs.clone(), work)));
            graph.define(nodes[number], adder, |&value| Ok(value));
        } else {
            graph.define(nodes[number], inputs, work);
        }
    }
    (graph, nodes)
}

/// Calls `check` with this many graphs, each with whether it keeps going and one more random value.
fn for_random_graphs<T: Arbitrary>(
    cases: u32,
    check: impl Fn((Vec<Step>, bool, T)) -> Result<(), TestCaseError> + Send,
) {
    watchdog(move || {
        let config = Config { cases, failure_persistence: None, ..Config::default() };
        let random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
        let inputs = (steps(), any::<bool>(), any::<T>());
        TestRunner::new_with_rng(config, random).run(&inputs, check).unwrap();
    });
}

#[test]
fn random_graphs_end_as_a_sequential_run_does() {
    let pools = WORKERS.map(|workers| sized(workers).build().unwrap());
    let check = |(steps, keeps_going, has_costs): (Vec<Step>, bool, bool)| {
        let expected = in_sequence(&steps);
        let can_fail = expected.iter().any(|end| end.0 == Outcome::Failed);
        let calls = Vec::from_iter(steps.iter().map(|_| Counter::default()));
        let (mut graph, nodes) = build(&steps, &calls);
        graph.keep_going(keeps_going);
        for (step, &node) in steps.iter().zip(&nodes).filter(|_| has_costs) {
            graph.set_cost(node, step.cost);
        }
        for pool in &pools {
            let calls_before = Vec::from_iter(calls.iter().map(Counter::get));
            let mut failed: Vec<usize> = match pool.invoke(|| graph.run()) {
                Ok(()) => Vec::new(),
                Err(GraphError::Failed(all)) => {
                    all.iter().map(|it| it.node().parse().unwrap()).collect()
                }
                Err(other) => panic!("{other}"),
            };
            prop_assert_eq!(failed.is_empty(), !can_fail);
            for (number, &node) in nodes.iter().enumerate() {
                let end = (graph.outcome(node), graph.value(node).copied());
                let calls = calls[number].get() - calls_before[number];
                if end.0 == Outcome::Unfinished {
                    prop_assert!(can_fail && !keeps_going && calls <= 1);
                } else {
                    prop_assert_eq!(end, expected[number]);
                    prop_assert_eq!(calls, usize::from(end.0 != Outcome::Skipped));
                }
            }
            failed.sort_unstable();
            let has_failed = |&number: &usize| graph.outcome(nodes[number]) == Outcome::Failed;
            prop_assert_eq!(failed, Vec::from_iter((0..steps.len()).filter(has_failed)));
        }
        Ok(())
    };
    for_random_graphs(150, check);
}

/// Each step that can fail does so once, and about half of the values are transient.
#[test]
fn random_graphs_resume_to_the_values_of_a_run_without_failures() {
    let pools = WORKERS.map(|workers| sized(workers).build().unwrap());
    let check = |(steps, keeps_going, pool): (Vec<Step>, bool, Index)| {
        let (drops, calls) =
            (&Drops::new(), Vec::from_iter(steps.iter().map(|_| Counter::default())));
        let (mut graph, mut nodes, mut expected) =
            (Build::default(), Vec::new(), Vec::<(u64, bool)>::new());
        graph.keep_going(keeps_going);
        for (number, step) in steps.iter().enumerate() {
            let calls = &calls[number];
            let work = move |inputs: Vec<&(u64, _)>| {
                calls.add();
                let has_failed = step.cost == 0 && calls.get() == 1;
                let value = digest(number, inputs.iter().map(|input| input.0));
                if has_failed { Err("once") } else { Ok((value, drops.track())) }
            };
            let inputs = Vec::from_iter(step.inputs.iter().map(|&input| nodes[input]));
            let node = match step.kind {
                Kind::Growing => graph.add_growing("adder", (), move |(), it| {
                    Ok(it.add("grown", inputs.clone(), work))
                }),
                _ => graph.add("plain", inputs, work),
            };
            let is_transient = step.kind != Kind::Growing && step.place % 2 == 0;
            if is_transient {
                graph.set_transient(node);
            }
            nodes.push(node);
            let inputs = step.inputs.iter().map(|&input| expected[input]);
            expected.push((digest(number, inputs.map(|(value, _)| value)), is_transient));
        }
        prop_assert!((0..=steps.len()).any(|_| pool.get(&pools).invoke(|| graph.resume()).is_ok()));
        let expected = Vec::from_iter(expected.iter().map(|it| (!it.1).then_some(it.0)));
        prop_assert_eq!(drops.live(), expected.iter().flatten().count());
        prop_assert_eq!(Vec::from_iter(nodes.iter().map(|&it| Some(graph.value(it)?.0))), expected);
        let grown = steps.iter().filter(|step| step.kind == Kind::Growing).count();
        prop_assert_eq!(outcomes(&graph), vec![Outcome::Succeeded; steps.len() + grown]);
        Ok(())
    };
    for_random_graphs(100, check);
}
