//! The SVG timeline. Lengths are in pixels.

use std::time::Duration;

use svg::node::element::{Group, Path, Rectangle, Text, Title};
use svg::{Document, Node};
use ws_sched::{Activity, Priority};

use super::{name_of, name_of_priority};
use crate::Recording;
use crate::timeline::Timeline;

/// Okabe and Ito's colours, which colour-blind readers can tell apart, and a grey.
const COLOURS: [(Activity, &str); 5] = [
    (Activity::Running, "#0072b2"),
    (Activity::Helping, "#56b4e9"),
    (Activity::Searching, "#f0e442"),
    (Activity::Blocked, "#d55e00"),
    (Activity::Parked, "#dddddd"),
];
const INK: &str = "#222222";

const LEFT: usize = 160;
const COLUMNS: usize = 720;
const WIDTH: usize = LEFT + COLUMNS + 30;
const TOP: usize = 44;
const LANE_PITCH: usize = 28;
const BAR_HEIGHT: usize = 18;
/// The strip that shows priorities fits between a bar and the next lane's steals.
const STRIP_HEIGHT: usize = 4;
const LEGEND_HEIGHT: usize = 22;
const LONGEST_LABEL: usize = 20;
const NARROWEST_NODE: usize = 3;
/// Enough for most characters of a node's name.
const CHARACTER_WIDTH: usize = 7;

pub(crate) fn draw(recording: &Recording) -> Document {
    let bottom = TOP + recording.timelines.len() * LANE_PITCH;
    let has_priorities = (recording.timelines.iter())
        .any(|timeline| timeline.priorities(recording.start, recording.end).next().is_some());
    let below_axis = bottom + 30;
    let height = below_axis + if has_priorities { LEGEND_HEIGHT } else { 0 };
    let scale = Scale { duration: (recording.end - recording.start).max(1) };
    let mut picture = Document::new()
        .set("viewBox", (0, 0, WIDTH, height))
        .set("width", WIDTH)
        .set("height", height)
        .set("font-family", "DejaVu Sans, Verdana, sans-serif")
        .set("font-size", 12)
        .set("fill", INK)
        .add(Title::new("What each thread of the pool did, over time"))
        .add(block(0, 0, WIDTH, height, "white"))
        .add(legend(recording.dropped_events()))
        .add(axis(scale, bottom));
    if has_priorities {
        picture.append(priority_legend(below_axis));
    }
    for (row, timeline) in recording.timelines.iter().enumerate() {
        let place = format!("translate({LEFT} {})", TOP + row * LANE_PITCH);
        picture.append(lane(recording, timeline, scale).set("transform", place));
    }
    picture
}

#[derive(Clone, Copy)]
struct Scale {
    /// In nanoseconds, and not zero.
    duration: u64,
}

impl Scale {
    fn x(self, time: u64) -> f64 {
        time as f64 / self.duration as f64 * COLUMNS as f64
    }

    /// A round number of nanoseconds that gives at most eight intervals.
    fn tick(self) -> u64 {
        let power = 10_u64.pow((self.duration / 8).max(1).ilog10());
        let fits = |step: &u64| self.duration / step <= 8;
        [power, 2 * power, 5 * power].into_iter().find(fits).unwrap_or(10 * power)
    }
}

fn lane(recording: &Recording, timeline: &Timeline, scale: Scale) -> Group {
    let name = printable(&timeline.label());
    let label = Text::new(shorten(&name, LONGEST_LABEL))
        .set("x", -8)
        .set("y", 13)
        .set("text-anchor", "end");
    let mut lane = Group::new().add(Title::new(name)).add(label);

    paint(&mut lane, &column_colours(recording, timeline, scale), 0, BAR_HEIGHT);
    paint(&mut lane, &strip_colours(recording, timeline, scale), BAR_HEIGHT, STRIP_HEIGHT);
    for work in timeline.named(recording.start, recording.end) {
        let (left, right) = (scale.x(work.start) as usize, scale.x(work.end) as usize);
        if work.depth == 0 && right - left >= NARROWEST_NODE {
            lane.append(node(work.name, left, right - left));
        }
    }
    let steals = timeline.steals(recording.start).map(|(time, _)| scale.x(time) as usize);
    let mut steals = Vec::from_iter(steals);
    steals.dedup();
    if !steals.is_empty() {
        lane.append(steal_marks(steals, 0).set("class", "steals"));
    }
    lane
}

/// Adds one block for each run of columns that have the same colour.
fn paint(lane: &mut Group, columns: &[Option<&str>], y: usize, height: usize) {
    let mut x = 0;
    for run in columns.chunk_by(PartialEq::eq) {
        if let Some(colour) = run[0] {
            lane.append(block(x, y, run.len(), height, colour));
        }
        x += run.len();
    }
}

/// A frame over the lane, with as much of the name as fits, and all of it under the pointer.
fn node(name: &str, x: usize, width: usize) -> Group {
    let name = printable(name);
    let frame =
        block(x, 0, width, BAR_HEIGHT, "white").set("fill-opacity", 0).set("stroke", "white");
    let mut node = Group::new().set("class", "node").add(Title::new(&name)).add(frame);
    let room = (width - NARROWEST_NODE) / CHARACTER_WIDTH;
    if room >= name.chars().count().min(4) {
        let label = Text::new(shorten(&name, room)).set("x", x + NARROWEST_NODE).set("y", 13);
        node.append(label.set("font-size", 11).set("fill", "white"));
    }
    node
}

/// Replaces what XML cannot hold at all, even escaped.
fn printable(name: &str) -> String {
    name.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}

/// Keeps both ends, since threads' names tend to differ at the end.
fn shorten(name: &str, longest: usize) -> String {
    let (length, half) = (name.chars().count(), longest / 2);
    if length <= longest {
        return name.to_owned();
    }
    name.chars().take(half - 1).chain(['…']).chain(name.chars().skip(length - half)).collect()
}

/// For each column, the colour of the activity that fills most of it.
fn column_colours(
    recording: &Recording,
    timeline: &Timeline,
    scale: Scale,
) -> Vec<Option<&'static str>> {
    let mut columns = vec![[0.0; COLOURS.len()]; COLUMNS];
    for stretch in timeline.stretches(recording.start, recording.end) {
        let Some(kind) = COLOURS.iter().position(|&(activity, _)| activity == stretch.state) else {
            continue;
        };
        let (left, right) = (scale.x(stretch.start), scale.x(stretch.end));
        for (x, shares) in
            columns.iter_mut().enumerate().take(right.ceil() as usize).skip(left as usize)
        {
            shares[kind] += right.min(x as f64 + 1.0) - left.max(x as f64);
        }
    }
    let largest = |shares: [f64; COLOURS.len()]| {
        let present = shares.into_iter().zip(COLOURS).filter(|&(share, _)| share > 0.0);
        present.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, (_, colour))| colour)
    };
    columns.into_iter().map(largest).collect()
}

/// For each column, the colour of the highest priority that touches it, apart from the normal one.
/// Urgent work tends to be too brief to fill most of a column.
fn strip_colours(
    recording: &Recording,
    timeline: &Timeline,
    scale: Scale,
) -> Vec<Option<&'static str>> {
    let mut columns = vec![None; COLUMNS];
    for stretch in timeline.priorities(recording.start, recording.end) {
        let (left, right) = (scale.x(stretch.start), scale.x(stretch.end));
        for highest in columns.iter_mut().take(right.ceil() as usize).skip(left as usize) {
            *highest = Some(stretch.state).max(*highest);
        }
    }
    columns.into_iter().map(|highest| highest.map(colour_of_priority)).collect()
}

/// Two more of Okabe and Ito's.
fn colour_of_priority(priority: Priority) -> &'static str {
    const LOWEST_FIRST: [&str; Priority::ALL.len()] = ["#009e73", "none", "#cc79a7"];
    LOWEST_FIRST[priority as usize]
}

fn priority_legend(y: usize) -> Group {
    const PITCH: usize = 120;
    let mut legend = Group::new();
    let shown = Priority::ALL.iter().rev().copied().filter(|&it| it != Priority::Normal);
    for (x, priority) in (LEFT..).step_by(PITCH).zip(shown) {
        legend.append(block(x, y + 6, 12, STRIP_HEIGHT, colour_of_priority(priority)));
        legend.append(Text::new(name_of_priority(priority)).set("x", x + 17).set("y", y + 12));
    }
    legend
}

fn legend(dropped_events: u64) -> Group {
    const PITCH: usize = 95;
    let caption = |text: &str, x: usize| Text::new(text).set("x", x).set("y", 22);
    let mut legend = Group::new();
    let mut x = LEFT;
    for (activity, colour) in COLOURS {
        legend.append(block(x, 12, 12, 12, colour));
        legend.append(caption(name_of(activity), x + 17));
        x += PITCH;
    }
    legend.append(steal_marks([x + 6], 21));
    legend.append(caption("steal", x + 17));
    if dropped_events > 0 {
        let warning = caption(&format!("{dropped_events} events dropped"), LEFT + COLUMNS);
        legend.append(warning.set("text-anchor", "end").set("font-weight", "bold"));
    }
    legend
}

fn axis(scale: Scale, y: usize) -> Group {
    let mut axis = Group::new().set("text-anchor", "middle").add(block(LEFT, y, COLUMNS, 1, INK));
    let tick = scale.tick();
    for time in (0..=scale.duration / tick).map(|count| count * tick) {
        let x = LEFT + scale.x(time) as usize;
        let label =
            if time == 0 { "0".into() } else { format!("{:?}", Duration::from_nanos(time)) };
        axis.append(block(x, y, 1, 5, INK));
        axis.append(Text::new(label).set("x", x).set("y", y + 19));
    }
    axis
}

fn block(x: usize, y: usize, width: usize, height: usize, colour: &str) -> Rectangle {
    let placed = Rectangle::new().set("x", x).set("y", y);
    placed.set("width", width).set("height", height).set("fill", colour)
}

/// Triangles that point down at these places.
fn steal_marks(xs: impl IntoIterator<Item = usize>, y: usize) -> Path {
    Path::new().set("d", String::from_iter(xs.into_iter().map(|x| format!("M{x} {y}l-3-6h6z"))))
}
