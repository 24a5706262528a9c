//! What a recorder hands over.

use std::fmt;
use std::io::{self, Write};
use std::time::Duration;

use crate::graph::Tally;
use crate::timeline::Timeline;
use crate::{Profile, export};

/// A run, as [taken](crate::Recorder::take) from a recorder.
pub struct Recording {
    /// Guests first, then workers by index.
    pub(crate) timelines: Vec<Timeline>,
    /// The times of the first and the last event.
    pub(crate) start: u64,
    pub(crate) end: u64,
    tally: Tally,
    dropped: u64,
}

impl Recording {
    pub(crate) fn new(mut timelines: Vec<Timeline>, tally: Tally, evicted_events: u64) -> Self {
        timelines.retain(|timeline| !timeline.is_blank());
        timelines.sort_by_key(|timeline| (timeline.worker, timeline.extent));
        let extents = timelines.iter().filter_map(|timeline| timeline.extent);
        let (start, end) = extents.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
        let dropped = timelines.iter().fold(evicted_events, |sum, timeline| sum + timeline.dropped);
        Self { timelines, start, end, tally, dropped }
    }

    /// The time from the first event to the last, with the cost of recording.
    pub fn duration(&self) -> Duration {
        Duration::from_nanos(self.end - self.start)
    }

    /// How many events are missing from the timeline, because the recorder was full.
    pub fn dropped_events(&self) -> u64 {
        self.dropped
    }

    /// The run's work and span, with advice for a machine that has this many cores.
    pub fn profile(&self, cores: usize) -> Profile {
        Profile::new(&self.tally, cores)
    }

    /// Writes the timeline as Chrome trace JSON, which <https://ui.perfetto.dev> opens. A graph's
    /// nodes, and work of high or low priority, have tracks beside the thread's.
    ///
    /// # Errors
    /// If `out` fails.
    pub fn write_chrome_trace(&self, out: impl Write) -> io::Result<()> {
        buffered(out, |out| export::chrome::write(self, out))
    }

    /// Writes the timeline as a picture, with a lane for each thread. Each pixel shows the
    /// activity that took most of its time, so a long run makes no larger file. A graph's nodes are
    /// framed and named where they are at least three pixels wide. A strip under the lane marks work
    /// of high or low priority, however brief.
    ///
    /// # Errors
    /// If `out` fails.
    pub fn write_svg(&self, out: impl Write) -> io::Result<()> {
        buffered(out, |out| writeln!(out, "{}", export::picture::draw(self)))
    }
}

fn buffered(out: impl Write, write: impl Fn(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = io::BufWriter::new(out);
    write(&mut out)?;
    out.flush()
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording")
            .field("threads", &self.timelines.len())
            .field("duration", &self.duration())
            .field("dropped_events", &self.dropped)
            .finish_non_exhaustive()
    }
}
