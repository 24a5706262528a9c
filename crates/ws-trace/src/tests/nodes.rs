//! A graph's nodes in the timeline and the profile.

use serde_json::{Value, json};
use ws_flow::Graph;

use super::export::{events, picture, texts};
use super::*;

const HOSTILE: &str = "</text><script>\"&\\\0";

/// The ends take 1 ms each, and between them are a node of 2 ms and one that grows one of 4 ms.
fn diamond() {
    let taking = |millis| {
        compute(millis * MILLI);
        Ok(())
    };
    let mut graph = Graph::new();
    let first = graph.add("first", (), move |()| taking(1));
    let left = graph.add("left", first, move |()| taking(2));
    let right = graph
        .add_growing("right", first, move |(), it| Ok(it.add(HOSTILE, (), move |()| taking(4))));
    graph.add("last", (left, right), move |_| taking(1));
    graph.run().unwrap();
}

fn nodes(recording: &Recording) -> Vec<Value> {
    events(recording, "X").into_iter().filter(|event| event["cat"] == "node").collect()
}

#[test]
fn both_formats_show_nodes_by_name_as_text() {
    let recording = Rig::new(1).record(diamond);
    let summary =
        |event: &Value| json!([event["name"], event["dur"].as_f64().unwrap() as u64 / 1000]);
    let expected = json!([["first", 1], ["left", 2], ["right", 0], [HOSTILE, 4], ["last", 1]]);
    assert_eq!(Value::from_iter(nodes(&recording).iter().map(summary)), expected);

    let texts = texts(&picture(&recording));
    let count = |name: &str| texts.iter().filter(|text| *text == name).count();
    let hostile = HOSTILE.replace('\0', "\u{fffd}");
    assert_eq!(["first", "left", "right", &hostile, "last"].map(count), [2, 2, 0, 2, 2]);
}

#[test]
fn a_recorder_that_ignores_forks_has_the_names_too_up_to_its_capacity() {
    let names = |events| {
        let recording = Rig::with_recorder(1, Recorder::timeline_only(events)).record(diamond);
        picture(&recording);
        nodes(&recording).len()
    };
    assert_eq!([names(1000), names(2), names(0)], [5, 1, 0]);
}

#[test]
fn the_span_is_the_critical_path_whoever_runs_the_nodes() {
    for parallelism in [1, 2, 4] {
        let profile = Rig::new(parallelism).record(diamond).profile(4);
        assert_eq!((profile.work.as_micros(), profile.span.as_micros()), (8000, 6000), "{profile}");
    }
}
