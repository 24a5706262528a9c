use std::collections::BTreeSet;

use serde_json::{Value, json};
use ws_forkjoin::join;
use ws_request::{Terms, invoke_request, submit_request};
use ws_sched::{Activity, Priority, SeatId, suspended};
use ws_testkit::{Gate, watchdog};

use super::export::{events, picture, texts};
use super::*;

const HIGH: &str = "#cc79a7";
const LOW: &str = "#009e73";

impl Rig {
    /// Tells the recorder what the scheduler would, at a time that the test chooses.
    fn change_to(&self, priority: Priority) {
        self.scheduler.config().observers[0].priority(SeatId { index: 0, worker: None }, priority);
    }

    fn compute_at(&self, priority: Priority, time: u64) {
        self.change_to(priority);
        compute(time);
    }
}

fn priority_events(recording: &Recording) -> Vec<Value> {
    events(recording, "X").into_iter().filter(|event| event["cat"] == "priority").collect()
}

/// Each one's name, start and length, in milliseconds.
fn priorities(recording: &Recording) -> Value {
    let millis = |micros: &Value| (micros.as_f64().unwrap() / 1e3).round() as u64;
    let summary =
        |event: Value| json!([event["name"], millis(&event["ts"]), millis(&event["dur"])]);
    priority_events(recording).into_iter().map(summary).collect()
}

/// The left edge, width and colour of each piece of a strip.
fn strips(recording: &Recording) -> Value {
    let picture = picture(recording);
    let document = roxmltree::Document::parse(&picture).unwrap();
    let strips = document.descendants().filter(|node| node.attribute("y") == Some("18"));
    let summary = |strip: roxmltree::Node<'_, '_>| {
        let number = |name| strip.attribute(name).unwrap().parse::<u64>().unwrap();
        json!([number("x"), number("width"), strip.attribute("fill")])
    };
    strips.map(summary).collect()
}

#[test]
fn both_formats_show_when_a_thread_had_which_priority() {
    let rig = Rig::new(1);
    let recording = rig.record(|| {
        compute(MILLI);
        rig.compute_at(Priority::Low, 2 * MILLI);
        rig.compute_at(Priority::High, MILLI);
        rig.compute_at(Priority::Normal, 3 * MILLI);
    });
    assert_eq!(priorities(&recording), json!([["low priority", 1, 2], ["high priority", 3, 1]]));
    let track = &priority_events(&recording)[0]["tid"];
    let names = events(&recording, "M").into_iter().filter(|event| event["tid"] == *track);
    let [name] = &Vec::from_iter(names)[..] else { panic!("the track is not its own") };
    assert!(name["args"]["name"].as_str().unwrap().ends_with(" (guest): priority"));

    assert_eq!(strips(&recording), json!([[102, 206, LOW], [308, 104, HIGH]]));
    for text in ["high priority", "low priority"] {
        assert!(texts(&picture(&recording)).contains(&text.to_owned()), "{text}");
    }
}

#[test]
fn urgent_work_shows_however_brief() {
    let rig = Rig::new(1);
    let recording = rig.record(|| {
        rig.compute_at(Priority::Low, 100 * MILLI + 500 * MICRO);
        rig.compute_at(Priority::High, MICRO);
        rig.compute_at(Priority::Low, 619 * MILLI + 500 * MICRO);
        rig.change_to(Priority::Normal);
    });
    assert_eq!(strips(&recording), json!([[0, 100, LOW], [100, 1, HIGH], [101, 619, LOW]]));
}

#[test]
fn a_recording_without_priorities_does_not_mention_them() {
    let recording = Rig::new(1).record(|| compute(MILLI));
    assert!(!picture(&recording).contains("priority"));
    assert_eq!(strips(&recording), json!([]));
    assert_eq!([events(&recording, "M").len(), events(&recording, "X").len()], [2, 1]);
}

#[test]
fn a_priority_carries_over_into_the_next_recording() {
    let rig = Rig::new(1);
    let recording = rig.record(|| {
        rig.change_to(Priority::Low);
        rig.recorder.take();
        suspended(Activity::Parked, || sleep(2 * MILLI));
        rig.compute_at(Priority::Normal, MILLI);
    });
    assert_eq!(priorities(&recording), json!([["low priority", 0, 2]]));
}

#[test]
fn a_priority_is_shown_only_as_far_as_the_buffer_reaches() {
    let rig = Rig::with_capacity(1, 3);
    let recording = rig.record(|| {
        rig.compute_at(Priority::High, MILLI);
        suspended(Activity::Blocked, || sleep(5 * MILLI));
        rig.change_to(Priority::Normal);
    });
    assert_eq!(priorities(&recording), json!([["high priority", 0, 1]]));
}

#[test]
fn the_scheduler_reports_the_priority_of_a_request_on_each_of_its_threads() {
    let terms = |priority| Terms { priority: Some(priority), ..Terms::default() };
    let rig = Rig::new(2);
    watchdog(|| {
        let stolen = Gate::new();
        let urgent = || join(|| stolen.wait(), || stolen.open());
        invoke_request(&rig.scheduler, terms(Priority::High), urgent).unwrap();
        let batch = submit_request(&rig.scheduler, terms(Priority::Low), true, || ()).unwrap();
        // A `join` could run it here, while a worker that has taken its job reports the priority too.
        batch.join_timeout(std::time::Duration::MAX).unwrap().unwrap();
    });
    let events = priority_events(&rig.recorder.take());
    let threads = |name: &str| {
        let named = events.iter().filter(|event| event["name"] == name);
        BTreeSet::from_iter(named.map(|event| event["tid"].as_u64())).len()
    };
    assert_eq!([threads("high priority"), threads("low priority")], [2, 1]);
}
