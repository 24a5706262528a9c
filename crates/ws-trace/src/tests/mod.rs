//! Real pools on a simulated clock, so that every time is known exactly.

mod export;
mod nodes;
mod priorities;
mod profile;

use std::cell::Cell;
use std::sync::Arc;

use ws_forkjoin::{Instruments, invoke};
use ws_sched::{Config, Scheduler};

use crate::clock::{Clock, Waits};
use crate::{Recorder, Recording};

const MICRO: u64 = 1000;
const MILLI: u64 = 1000 * MICRO;
/// What a reading of the wall clock costs.
const READING: u64 = 40;

thread_local! {
    static RAN: Cell<u64> = const { Cell::new(0) };
    static SLEPT: Cell<u64> = const { Cell::new(0) };
    static QUEUED: Cell<u64> = const { Cell::new(0) };
    static STOLEN: Cell<u64> = const { Cell::new(0) };
}

fn compute(time: u64) {
    RAN.set(RAN.get() + time);
}

fn sleep(time: u64) {
    SLEPT.set(SLEPT.get() + time);
}

fn wait_for_a_core(time: u64) {
    QUEUED.set(QUEUED.get() + time);
}

fn lose_to_the_hypervisor(time: u64) {
    STOLEN.set(STOLEN.get() + time);
}

/// Each thread's time passes only when the thread says so.
struct Simulated;

impl Clock for Simulated {
    fn wall(&self) -> u64 {
        compute(READING);
        RAN.get() + SLEPT.get() + QUEUED.get() + STOLEN.get()
    }

    fn cpu(&self) -> Option<u64> {
        Some(RAN.get())
    }

    fn waits(&self) -> Option<Waits> {
        Some(Waits { for_a_core: QUEUED.get(), sleeps: SLEPT.get() })
    }
}

struct Rig {
    scheduler: Arc<Scheduler>,
    recorder: Recorder,
}

impl Rig {
    fn new(parallelism: usize) -> Self {
        Self::with_capacity(parallelism, 1000)
    }

    fn with_capacity(parallelism: usize, events: usize) -> Self {
        Self::with_recorder(parallelism, Recorder::with_clock(Simulated, events))
    }

    fn with_recorder(parallelism: usize, recorder: Recorder) -> Self {
        let (mut config, mut instruments) = (Config::default(), Instruments::default());
        crate::install(&recorder, &mut config, &mut instruments);
        (config.parallelism, config.instrumented) = (Some(parallelism), instruments.need());
        config.extensions.push(Box::new(instruments));
        Self { scheduler: Scheduler::new(config).unwrap(), recorder }
    }

    fn run(&self, job: impl FnOnce() + Send) {
        ws_testkit::watchdog(|| invoke(&self.scheduler, job));
    }

    fn record(&self, job: impl FnOnce() + Send) -> Recording {
        self.run(job);
        self.recorder.take()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.scheduler.close();
    }
}
