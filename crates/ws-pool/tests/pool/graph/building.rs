use ws_pool::Graph;
use ws_pool::graph::Outcome::*;
use ws_testkit::{Drops, each_pool, message, payload_of};

use super::*;

#[test]
fn nodes_borrow_and_pass_values_of_any_shape() {
    each_pool(|pool| {
        let (text, mut log) = (String::from("a bb ccc"), Vec::new());
        let mut graph = Build::default();
        let words = graph.add("split", (), |()| Ok(Vec::from_iter(text.split(' ').map(str::len))));
        let nth = [0, 1, 2].map(|n| graph.add(format!("word {n}"), words, move |all| Ok(all[n])));
        let sum = graph.add("sum", nth, |[a, b, c]| Ok((a + b + c) as f64));
        let inputs = (sum, nth.to_vec(), Some(words), None::<()>);
        let all = graph.add("all", inputs, |values| Ok(format!("{values:?}")));
        graph.add("log", all, |line| {
            log.push(line.clone());
            Ok(())
        });
        pool.invoke(|| graph.run()).unwrap();
        assert_eq!(graph.value(sum), Some(&6.0));
        drop(graph);
        assert_eq!(log, ["(6.0, [1, 2, 3], Some([1, 2, 3]), None)"]);
    });
}

#[test]
fn each_run_starts_afresh_and_the_graph_can_change_between_them() {
    let (drops, mut runs) = (Drops::new(), 0);
    let mut graph = Build::default();
    assert!(graph.run().is_ok());
    let count = graph.add("count", (), |()| {
        runs += 1;
        if runs == 3 { Err("third") } else { Ok(runs) }
    });
    let held = graph.add("held", count, |_| Ok(drops.track()));
    assert_eq!((graph.value(count), graph.outcome(count)), (None, Unfinished));
    graph.run().unwrap();
    let double = graph.add("double", (count, count), |(a, b)| Ok(a + b));
    assert_eq!((graph.value(count), graph.value(double)), (Some(&1), None));
    graph.run().unwrap();
    assert_eq!((graph.take(double), graph.take(double), drops.live()), (Some(4), None, 1));
    graph.run().unwrap_err();
    assert_eq!((graph.value(count), graph.outcome(held), drops.live()), (None, Skipped, 0));
    graph.run().unwrap();
    assert_eq!(graph.value(double), Some(&8));
    drop(graph);
    assert_eq!((drops.live(), drops.dropped()), (0, 3));
}

#[test]
fn nodes_can_be_defined_in_any_order_but_must_all_be_defined_once() {
    let mut graph = Build::default();
    let [late, early] = ["late", "early"].map(|name| graph.declare::<u32>(name));
    graph.define(late, early, |early| Ok(early + 1));
    let refusal = graph.run().unwrap_err().to_string();
    assert_eq!(refusal, r#"the node "early" was declared and never defined"#);
    graph.define(early, (), |()| Ok(1));
    let twice = payload_of(|| graph.define(early, late, |_| Ok(5)));
    assert_eq!(message(&twice), r#"the node "early" is defined already"#);
    graph.run().unwrap();
    assert_eq!(graph.value(late), Some(&2));
}

#[test]
fn a_cycle_is_refused_with_only_the_names_on_it() {
    let mut graph = Build::default();
    let [before, a, b, c, after, _] =
        ["before", "a", "b", "c", "after", "apart"].map(|name| graph.add(name, (), |()| Ok(())));
    for (from, to) in [(before, a), (a, b), (b, c), (c, after)] {
        graph.add_edge(from, to);
    }
    graph.run().unwrap();
    graph.add_edge(c, a);
    let refusal = graph.run().unwrap_err().to_string();
    assert_eq!(refusal, r#"the graph has a cycle: "a" -> "b" -> "c" -> "a""#);
    assert_eq!(cycle(graph.run()), ["a", "b", "c"]);
    assert_eq!(outcomes(&graph), [Unfinished; 6]);

    let mut graph = Build::default();
    let itself = graph.declare::<()>("itself");
    graph.define(itself, itself, |()| Ok(()));
    assert_eq!(cycle(graph.run()), ["itself"]);
}

#[test]
fn another_graphs_node_is_refused_and_changes_nothing() {
    let foreign = Build::default().add("foreign", (), |()| Ok(1));
    let mut graph = Build::default();
    let own = graph.add("own", (), |()| Ok(2));
    let refusals = [
        payload_of(|| graph.add("sum", (own, foreign), |(a, b)| Ok(a + b))),
        payload_of(|| graph.add_growing("grow", foreign, move |_, _| Ok(own))),
        payload_of(|| graph.define(foreign, (), |()| Ok(3))),
        payload_of(|| graph.add_edge(own, foreign)),
        payload_of(|| graph.add_edge(foreign, own)),
        payload_of(|| graph.set_cost(foreign, 1)),
        payload_of(|| graph.outcome(foreign)),
        payload_of(|| graph.value(foreign).copied()),
        payload_of(|| graph.take(foreign)),
    ];
    for refusal in refusals {
        assert!(message(&refusal).starts_with("the node belongs to another graph"));
    }
    graph.run().unwrap();
    assert_eq!(outcomes(&graph), [Succeeded]);
}

#[test]
fn dot_has_every_edge_and_keeps_names_as_text() {
    let mut graph = Graph::new();
    let first = graph.add("a\"]; x -> y [z=\"\\N\n&lt;\0é\\", (), |()| Ok(()));
    let grown = graph.add_growing("grow", first, move |(), growth| {
        Ok(growth.add("bad", first, |()| Err::<(), _>("no".into())))
    });
    graph.run().unwrap_err();
    assert_eq!(graph.outcome(grown), Skipped);
    let expected = r#"digraph {
    n0 [label="a\"]; x -> y [z=\"\\N\n&amp;lt;�é\\", color=darkgreen];
    n1 [label="grow", style=dashed];
    n2 [label="bad", color=red, style=bold];
    n0 -> n1;
"#;
    let dot = graph.dot().to_string();
    let mut grown_edges = Vec::from_iter(dot.strip_prefix(expected).expect(&dot).lines());
    grown_edges.sort_unstable();
    assert_eq!(grown_edges, ["    n0 -> n2;", "    n2 -> n1;", "}"]);
}

#[test]
fn a_long_chain_is_checked_ranked_run_skipped_and_dropped_in_constant_stack() {
    const LENGTH: usize = 50_000;
    on_a_small_stack(|pool| {
        let mut first_answer = Some(0);
        let mut graph = Build::default();
        let first = graph.add("first", (), |()| first_answer.take().ok_or("second run"));
        let last = (1..LENGTH).fold(first, |last, _| graph.add("link", last, |n| Ok(n + 1)));
        graph.set_cost(last, 1);
        pool.invoke(|| graph.run()).unwrap();
        assert_eq!(graph.value(last), Some(&(LENGTH - 1)));
        pool.invoke(|| graph.run()).unwrap_err();
        assert_eq!(graph.outcome(last), Skipped);
        graph.add_edge(last, first);
        let refusal = graph.run();
        assert!(refusal.as_ref().unwrap_err().to_string().ends_with(r#"49980 more -> "first""#));
        assert_eq!(cycle(refusal).len(), LENGTH);
    });
}
