//! Telling a deadlock from a long wait, by asking the system whether threads use the processor.

use std::time::Duration;

use ws_sync::{ThreadProbe, clock};

use crate::seat::Seat;

/// Finds the threads that have been asleep from one look to the next.
#[derive(Debug, Default)]
pub struct Watch {
    /// By seat: its thread, and the processor time that it had used at the last look.
    samples: Vec<Option<(ThreadProbe, Duration)>>,
}

/// What a [`Watch`] has found.
#[derive(Debug, Default)]
pub struct Census {
    /// The threads that have run, wait for a processor, or were not seen before.
    pub running: usize,
    /// The seats of the others.
    pub asleep: Vec<usize>,
}

impl Watch {
    /// Looks at those of the `seats` whose threads are in users' code. Where the system cannot tell,
    /// they all count as running.
    pub fn look(&mut self, seats: &mut dyn Iterator<Item = &Seat>) -> Census {
        let mut census = Census::default();
        for seat in seats.filter(|seat| seat.is_busy()) {
            let (index, probe) = (seat.id.index, seat.flags.probe.get());
            let sample = probe.and_then(|probe| Some((probe, probe.cpu_time()?)));
            self.samples.resize(self.samples.len().max(index + 1), None);
            let is_unchanged = std::mem::replace(&mut self.samples[index], sample) == sample;
            // The second question is the dearer one.
            if is_unchanged && probe.and_then(ThreadProbe::is_runnable) == Some(false) {
                census.asleep.push(index);
            } else {
                census.running += 1;
            }
        }
        census
    }
}

/// Breaks a deadlock that a [`Watch`] cannot see, such as one in which threads spin.
///
/// It runs out when a line has not moved for a while, and then lasts twice as long. So a line that is
/// merely slow lets few threads too many through.
#[derive(Debug)]
pub struct Patience {
    since: Duration,
    length: Duration,
}

impl Default for Patience {
    fn default() -> Self {
        // Without a probe, this is all that breaks any deadlock.
        let millis = if ThreadProbe::current().is_some() { 1000 } else { 50 };
        Self { since: clock::now(), length: Duration::from_millis(millis) }
    }
}

impl Patience {
    /// The line has moved.
    pub fn renew(&mut self) {
        self.since = clock::now();
    }

    /// Whether to let a thread through now.
    pub fn runs_out(&mut self) -> bool {
        let has_run_out = clock::now().saturating_sub(self.since) >= self.length;
        if has_run_out {
            self.renew();
            self.length *= 2;
        }
        has_run_out
    }
}
