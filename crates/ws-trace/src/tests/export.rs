use std::collections::BTreeMap;
use std::thread;

use serde_json::{Value, json};
use ws_flow::Graph;
use ws_forkjoin::join;
use ws_sched::{Activity, suspended};
use ws_testkit::Gate;

use super::*;

pub(super) fn events(recording: &Recording, phase: &str) -> Vec<Value> {
    let mut text = Vec::new();
    recording.write_chrome_trace(&mut text).unwrap();
    let trace: Value = serde_json::from_slice(&text).unwrap();
    assert_eq!(trace["otherData"]["dropped_events"], recording.dropped_events());
    let events = trace["traceEvents"].as_array().unwrap();
    events.iter().filter(|event| event["ph"] == phase).cloned().collect()
}

pub(super) fn picture(recording: &Recording) -> String {
    let mut text = Vec::new();
    recording.write_svg(&mut text).unwrap();
    String::from_utf8(text).unwrap()
}

pub(super) fn texts(picture: &str) -> Vec<String> {
    let document = roxmltree::Document::parse(picture).unwrap();
    let texts = document.descendants().filter(|node| node.is_text());
    texts.map(|node| node.text().unwrap().trim().to_owned()).collect()
}

fn block_for(time: u64) {
    suspended(Activity::Blocked, || sleep(time));
}

#[test]
fn both_formats_show_when_a_thread_did_what() {
    let recording = Rig::new(1).record(|| {
        compute(MILLI);
        block_for(2 * MILLI);
        compute(MILLI);
    });
    let millis = |micros: &Value| (micros.as_f64().unwrap() / 1e3).round() as u64;
    let summary =
        |event: &Value| json!([event["name"], millis(&event["ts"]), millis(&event["dur"])]);
    let stretches = Value::from_iter(events(&recording, "X").iter().map(summary));
    assert_eq!(stretches, json!([["running", 0, 1], ["blocked", 1, 2], ["running", 3, 1]]));

    let picture = picture(&recording);
    let document = roxmltree::Document::parse(&picture).unwrap();
    let bars = document.descendants().filter(|node| node.attribute("height") == Some("18"));
    let bars = bars.map(|bar| ["x", "width", "fill"].map(|name| bar.attribute(name).unwrap()));
    let expected = [["0", "180", "#0072b2"], ["180", "360", "#d55e00"], ["540", "180", "#0072b2"]];
    assert_eq!(Vec::from_iter(bars), expected);
    for text in ["running", "helping", "searching", "blocked", "parked", "steal", "0", "4ms"] {
        assert!(texts(&picture).contains(&text.to_owned()), "{text}");
    }
}

#[test]
fn a_steal_is_marked_on_the_thiefs_lane() {
    let stolen = Gate::new();
    let recording = Rig::new(2).record(|| _ = join(|| stolen.wait(), || stolen.open()));
    let [steal] = &events(&recording, "i")[..] else { panic!("there was one steal") };
    assert_eq!((&steal["name"], &steal["args"]["from"]), (&json!("steal"), &json!("a guest")));
    let thief = events(&recording, "M").into_iter().find(|event| event["tid"] == steal["tid"]);
    assert!(thief.unwrap()["args"]["name"].as_str().unwrap().starts_with("ws-pool-"));
    assert_eq!(picture(&recording).matches("class=\"steals\"").count(), 1);
}

/// Perfetto rounds each number to nanoseconds, and drops a slice that begins inside another of its
/// track and ends after it. Returns the depth of the deepest slice.
fn assert_slices_nest(recording: &Recording) -> usize {
    let nanos = |micros: &Value| (micros.as_f64().unwrap() * 1e3).round() as u64;
    let mut tracks = BTreeMap::<_, Vec<_>>::new();
    for slice in events(recording, "X") {
        let (start, length) = (nanos(&slice["ts"]), nanos(&slice["dur"]));
        tracks.entry(slice["tid"].as_u64()).or_default().push((start, start + length));
    }
    let mut deepest = 0;
    for slices in tracks.values() {
        assert!(slices.is_sorted_by_key(|(start, _)| start));
        let mut open_until = Vec::new();
        for &(start, end) in slices {
            open_until.retain(|&outer| outer > start);
            assert!(open_until.iter().all(|&outer| end <= outer), "{start}..{end}, {open_until:?}");
            open_until.push(end);
            deepest = deepest.max(open_until.len());
        }
    }
    deepest
}

/// Graphs within nodes, whose innermost nodes block for odd numbers of nanoseconds.
fn nested_graphs(depth: u64) {
    let mut graph = Graph::new();
    for node in 0..6 {
        graph.add("node", (), move |()| {
            if depth > 1 {
                nested_graphs(depth - 1)
            } else {
                block_for(1 + 337 * node)
            }
            Ok(())
        });
    }
    graph.run().unwrap();
}

#[test]
fn the_slices_of_each_track_nest_as_perfetto_requires() {
    const WEEK: u64 = 7 * 24 * 3600 * 1000 * MILLI;
    for (capacity, delay) in [(usize::MAX, 0), (usize::MAX, WEEK), (101, 0)] {
        let recording = Rig::with_capacity(1, capacity).record(|| {
            block_for(delay);
            nested_graphs(3);
        });
        assert_eq!(assert_slices_nest(&recording), 3);
    }
    // On the real clock, with thieves, and cut into recordings while nodes are running.
    let rig = Rig::with_recorder(4, Recorder::timeline_only(100_000));
    thread::scope(|scope| {
        let work = scope.spawn(|| rig.run(|| nested_graphs(4)));
        while !work.is_finished() {
            assert_slices_nest(&rig.recorder.take());
        }
    });
    assert_slices_nest(&rig.recorder.take());
}

#[test]
fn names_stay_text() {
    let names = ["</text><script>alert(1)</script>", "\"}]&amp;\\']]>", "a\u{1b}\n\u{ffff}é猫"];
    let rig = Rig::new(1);
    for name in names {
        let guest = thread::Builder::new().name(name.into());
        thread::scope(|s| drop(guest.spawn_scoped(s, || rig.run(|| compute(MILLI))).unwrap()));
    }
    let recording = rig.recorder.take();
    let (metadata, texts) = (events(&recording, "M"), texts(&picture(&recording)));
    for label in names.map(|name| format!("{name} (guest)")) {
        assert!(metadata.iter().any(|event| event["args"]["name"] == label), "{label}");
        let printable = label.replace(['\u{1b}', '\n', '\u{ffff}'], "\u{fffd}");
        assert!(texts.contains(&printable), "{label}");
    }
}

#[test]
fn a_full_buffer_counts_what_it_drops_and_spares_the_profile() {
    for capacity in [0, 5] {
        let recording = Rig::with_capacity(1, capacity).record(|| {
            (0..10).for_each(|_| (compute(MILLI), block_for(MILLI)).0);
        });
        let dropped = 22 - capacity as u64;
        assert_eq!(recording.dropped_events(), dropped);
        assert_eq!(recording.profile(1).work.as_millis(), 10);
        assert_eq!(recording.duration().as_millis(), 20);
        assert_eq!(events(&recording, "X").len(), capacity);
        assert_eq!(events(&recording, "i")[0]["args"]["dropped_events"], dropped);
        assert!(texts(&picture(&recording)).contains(&format!("{dropped} events dropped")));
    }
}

#[test]
fn the_picture_of_a_long_run_is_small() {
    let job = || (0..20_000).for_each(|_| block_for(MILLI));
    assert!(picture(&Rig::with_capacity(1, usize::MAX).record(job)).len() < 5000);
}

#[test]
fn an_empty_recording_is_valid_and_a_failed_write_is_an_error() {
    let recording = Recorder::new().take();
    assert!(events(&recording, "X").is_empty());
    assert!(texts(&picture(&recording)).contains(&"0".to_owned()));
    assert!(recording.write_svg(&mut [0; 10][..]).is_err());
    assert!(recording.write_chrome_trace(&mut [0; 10][..]).is_err());
}

#[test]
fn a_timeline_only_recorder_shows_steals_and_blocks_and_leaves_joins_alone() {
    let rig = Rig::with_recorder(2, Recorder::timeline_only(1000));
    assert_eq!(rig.scheduler.config().instrumented, ws_sched::Instrumented::No);
    let stolen = Gate::new();
    let recording = rig.record(|| {
        join(|| suspended(Activity::Blocked, || stolen.wait()), || stolen.open());
    });
    assert_eq!(events(&recording, "i").len(), 1);
    assert!(events(&recording, "X").iter().any(|event| event["name"] == "blocked"));
    assert_eq!(recording.profile(2).diagnosis(), crate::Diagnosis::Empty);
}
