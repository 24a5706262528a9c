//! The Trace Event Format: complete events (`X`), instants (`i`) and metadata (`M`).
//!
//! Not with serde_json, whose comparisons of numbers with its values would change type inference
//! in every crate that links this one.

use std::fmt::{self, Display};
use std::io::{self, Write};

use nojson::{DisplayJson, JsonObjectFormatter, object};

use super::{name_of, name_of_priority};
use crate::Recording;
use crate::timeline::Timeline;

/// Perfetto takes a thread whose id is the process's for the main one, so theirs come after it.
const PROCESS: usize = 1;

type Members<'a> = &'a [(&'a str, &'a dyn DisplayJson)];

/// Events are written one at a time, since there may be millions.
pub(crate) fn write(recording: &Recording, out: &mut dyn Write) -> io::Result<()> {
    let notes = object(|notes| notes.member("dropped_events", recording.dropped_events()));
    let name = object(|args| args.member("name", "ws-pool"));
    let process: Members<'_> = &[("name", &"process_name"), ("args", &name)];
    write!(out, "{{\"otherData\":{notes},\"traceEvents\":[\n{}", event("M", None, process))?;
    for (thread, timeline) in (PROCESS + 1..).zip(&recording.timelines) {
        write_thread(recording, timeline, |phase, members| {
            write!(out, ",\n{}", event(phase, Some(thread), members))
        })?;
        // On tracks of their own, since a viewer needs the events of one to nest.
        let beside = thread + recording.timelines.len();
        write_named(recording, timeline, |phase, members| {
            write!(out, ",\n{}", event(phase, Some(beside), members))
        })?;
        let beside = beside + recording.timelines.len();
        write_priorities(recording, timeline, |phase, members| {
            write!(out, ",\n{}", event(phase, Some(beside), members))
        })?;
    }
    writeln!(out, "\n]}}")
}

fn write_thread(
    recording: &Recording,
    timeline: &Timeline,
    mut write: impl FnMut(&str, Members<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let label = object(|args| args.member("name", timeline.label()));
    write("M", &[("name", &"thread_name"), ("args", &label)])?;
    for stretch in timeline.stretches(recording.start, recording.end) {
        let (start, length) = (micros(stretch.start), micros(stretch.end - stretch.start));
        write("X", &[("name", &name_of(stretch.state)), ("ts", &start), ("dur", &length)])?;
    }

    let mut instant = |name: &str, time: u64, args: Members<'_>| {
        let args = object(|object| add(object, args));
        write("i", &[("s", &"t"), ("name", &name), ("ts", &micros(time)), ("args", &args)])
    };
    for (time, steal) in timeline.steals(recording.start) {
        let victim = steal.victim.map_or("a guest".into(), |index| format!("worker {index}"));
        instant("steal", time, &[("from", &victim), ("forced", &steal.forced)])?;
    }
    if let Some(time) = timeline.cut_off() {
        instant("buffer full", time - recording.start, &[("dropped_events", &timeline.dropped)])?;
    }
    Ok(())
}

fn write_named(
    recording: &Recording,
    timeline: &Timeline,
    mut write: impl FnMut(&str, Members<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let named = timeline.named(recording.start, recording.end);
    if !named.is_empty() {
        let label = object(|args| args.member("name", format!("{}: nodes", timeline.label())));
        write("M", &[("name", &"thread_name"), ("args", &label)])?;
    }
    named.iter().try_for_each(|work| {
        let (start, length) = (micros(work.start), micros(work.end - work.start));
        write("X", &[("name", &work.name), ("cat", &"node"), ("ts", &start), ("dur", &length)])
    })
}

fn write_priorities(
    recording: &Recording,
    timeline: &Timeline,
    mut write: impl FnMut(&str, Members<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let mut stretches = timeline.priorities(recording.start, recording.end).peekable();
    if stretches.peek().is_some() {
        let label = object(|args| args.member("name", format!("{}: priority", timeline.label())));
        write("M", &[("name", &"thread_name"), ("args", &label)])?;
    }
    stretches.try_for_each(|stretch| {
        let name = name_of_priority(stretch.state);
        let (start, length) = (micros(stretch.start), micros(stretch.end - stretch.start));
        write("X", &[("name", &name), ("cat", &"priority"), ("ts", &start), ("dur", &length)])
    })
}

/// Perfetto rounds a start and a length to nanoseconds separately. Any coarser rounding here would make
/// neighbours overlap.
fn micros(nanos: u64) -> f64 {
    nanos as f64 / 1e3
}

fn event(phase: &str, thread: Option<usize>, members: Members<'_>) -> impl Display {
    object(move |event| {
        event.member("ph", phase)?;
        event.member("pid", PROCESS)?;
        event.members(thread.map(|thread| ("tid", thread)))?;
        add(event, members)
    })
}

fn add(object: &mut JsonObjectFormatter<'_, '_, '_>, members: Members<'_>) -> fmt::Result {
    object.members(members.iter().copied())
}
