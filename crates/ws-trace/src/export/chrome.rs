//! The Trace Event Format: complete events (`X`), instants (`i`) and metadata (`M`).

use std::io::{self, Write};

use serde_json::{Value, json};

use super::name_of;
use crate::Recording;
use crate::timeline::Timeline;

/// Events are written one at a time, since there may be millions.
pub(crate) fn write(recording: &Recording, out: &mut dyn Write) -> io::Result<()> {
    let process = json!({"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "ws-pool"}});
    let notes = json!({"dropped_events": recording.dropped_events()});
    write!(out, "{{\"otherData\":{notes},\"traceEvents\":[\n{process}")?;
    // Perfetto takes a thread whose id is the process's for the main one.
    for (thread_id, timeline) in (2..).zip(&recording.timelines) {
        for mut event in events(recording, timeline) {
            (event["pid"], event["tid"]) = (json!(1), json!(thread_id));
            write!(out, ",\n{event}")?;
        }
    }
    writeln!(out, "\n]}}")
}

fn events(recording: &Recording, timeline: &Timeline) -> impl Iterator<Item = Value> {
    let micros = |nanos: u64| nanos as f64 / 1e3;
    let instant = move |name: &str, time: u64, args: Value| json!({"ph": "i", "s": "t", "name": name, "ts": micros(time), "args": args});
    let name = json!({"ph": "M", "name": "thread_name", "args": {"name": timeline.label()}});
    let stretches = timeline.stretches(recording.start, recording.end).map(move |stretch| {
        let (start, length) = (micros(stretch.start), micros(stretch.end - stretch.start));
        json!({"ph": "X", "name": name_of(stretch.activity), "ts": start, "dur": length})
    });
    let steals = timeline.steals(recording.start).map(move |(time, steal)| {
        let victim = steal.victim.map_or("a guest".into(), |index| format!("worker {index}"));
        instant("steal", time, json!({"from": victim, "forced": steal.forced}))
    });
    let cut_off = timeline.cut_off().map(|time| {
        instant("buffer full", time - recording.start, json!({"dropped_events": timeline.dropped}))
    });
    [name].into_iter().chain(stretches).chain(steals).chain(cut_off)
}
