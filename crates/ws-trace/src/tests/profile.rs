use std::panic::catch_unwind;
use std::thread;
use std::time::Duration;

use ws_forkjoin::{Admitted, fork, join, scope, scope_in, submit};
use ws_iter::prelude::*;
use ws_sched::{Activity, suspended};

use super::*;
use crate::recorder::MOST_TRACKS;
use crate::{Diagnosis, Profile};

fn tree(depth: u32, leaf: &(impl Fn() + Sync)) {
    if depth == 0 { leaf() } else { _ = join(|| tree(depth - 1, leaf), || tree(depth - 1, leaf)) }
}

/// How a task that left the CPU is measured: the CPU clock also counts one reading of the wall's.
fn interrupted(work: u64) -> u64 {
    work + READING
}

fn work_and_span(profile: &Profile) -> (u64, u64) {
    (profile.work.as_nanos() as u64, profile.span.as_nanos() as u64)
}

/// The answer must not depend on who runs what. Returns the last profile, for four cores.
#[track_caller]
fn check(job: impl Fn() + Sync, work: u64, span: u64, diagnosis: Diagnosis) -> Profile {
    let [.., last] =
        [1, 2, 4].map(|parallelism| Rig::new(parallelism).record(&job).profile(4)).map(|profile| {
            assert_eq!(work_and_span(&profile), (work, span), "{profile}");
            assert_eq!(profile.diagnosis(), diagnosis, "{profile}");
            profile
        });
    last
}

#[test]
fn a_balanced_tree_is_fine() {
    let job = || tree(6, &|| compute(50 * MICRO));
    let profile = check(job, 64 * 50 * MICRO, 50 * MICRO, Diagnosis::Fine);
    assert_eq!([4, 64, 128].map(|cores| profile.speedup_bound(cores)), [4.0, 64.0, 64.0]);
    let report = "\
work         3.2ms in 127 tasks
span         50.0µs, of which 0.0ns around forks and joins
parallelism  64.0
blocked      0.0ns undeclared, 0.0ns declared

task size        tasks  share of work
< 100ns             63             0%
< 100µs             64           100%

cores                       4      8     16     32     64    128
speed-up (upper bound)    4.0    8.0   16.0   32.0   64.0   64.0

Fine: tasks average 25.2µs, and the parallelism is 64.0.";
    assert_eq!(profile.to_string(), report);
}

#[test]
fn the_cost_of_recording_does_not_hide_tiny_tasks() {
    check(|| tree(12, &|| compute(10)), 4096 * 10, 10, Diagnosis::TooFine);
}

#[test]
fn a_few_large_leaves_are_too_coarse_unless_cores_are_few() {
    let job = || tree(3, &|| compute(MILLI));
    let mut profile = check(job, 8 * MILLI, MILLI, Diagnosis::TooCoarse);
    profile.cores = 2;
    assert_eq!(profile.diagnosis(), Diagnosis::Fine);
}

#[test]
fn many_rounds_are_judged_as_one_round_is() {
    let coarse = || (0..500).for_each(|_| tree(1, &|| compute(MILLI)));
    check(coarse, 1000 * MILLI, 500 * MILLI, Diagnosis::TooCoarse);

    let round = |_| {
        compute(9 * MICRO);
        tree(3, &|| compute(MICRO));
    };
    let serial = || (0..500).for_each(round);
    let profile = check(serial, 500 * 17 * MICRO, 500 * 10 * MICRO, Diagnosis::SerialPart);
    assert!((profile.serial.div_duration_f64(profile.span) - 0.9).abs() < 0.01, "{profile}");
}

#[test]
fn scopes_and_handles_put_only_what_they_wait_for_in_sequence() {
    let scoped = || {
        scope(|s| {
            s.fork(|| compute(5 * MILLI));
            compute(MILLI);
            s.fork(|| drop(s.fork(|| compute(7 * MILLI))));
        });
        compute(MILLI);
    };
    check(scoped, 14 * MILLI, 9 * MILLI, Diagnosis::TooCoarse);

    let handles = || {
        let [long, short] = [9, 2].map(|size| fork(move || compute(size * MILLI)));
        short.join();
        compute(8 * MILLI);
        long.join();
    };
    check(handles, 19 * MILLI, 10 * MILLI, Diagnosis::SerialPart);
}

#[test]
fn a_stream_is_as_parallel_as_its_items_however_it_was_split() {
    let stream = |items: u32| (0..items).into_par_iter().with_max_len(1);
    check(|| stream(3).for_each(|_| compute(MILLI)), 3 * MILLI, MILLI, Diagnosis::TooCoarse);
    let with_tail = || {
        stream(100).for_each(|_| compute(MILLI));
        compute(50 * MILLI);
    };
    check(with_tail, 150 * MILLI, 51 * MILLI, Diagnosis::SerialPart);
    check(
        || (0..2).into_par_iter().for_each(|_| compute(MILLI)),
        2 * MILLI,
        MILLI,
        Diagnosis::TooCoarse,
    );
}

#[test]
fn a_panic_ends_its_task() {
    let job = || {
        let fail = || {
            compute(2 * MILLI);
            ws_testkit::raise("failed")
        };
        assert!(catch_unwind(|| join(fail, || compute(MILLI))).is_err());
        compute(MILLI);
    };
    check(job, 4 * MILLI, 3 * MILLI, Diagnosis::TooCoarse);
}

#[test]
fn time_without_a_core_is_neither_work_nor_blocking() {
    for lose in [wait_for_a_core, lose_to_the_hypervisor] {
        let leaf = || (compute(5 * MICRO), lose(10 * MILLI)).0;
        let size = interrupted(5 * MICRO);
        let profile = check(|| tree(6, &leaf), 64 * size, size, Diagnosis::Fine);
        assert_eq!(profile.undeclared_blocks, Duration::ZERO);
    }
}

#[test]
fn sleep_is_blocking_declared_or_not() {
    let nap = || (sleep(MILLI), wait_for_a_core(5 * MILLI)).0;
    let readings = Duration::from_nanos(64 * READING);
    let (total, none) = (Duration::from_millis(64), Duration::ZERO);
    let (leaf, size) = (|| (compute(MILLI), nap()).0, interrupted(MILLI));
    let profile = check(|| tree(6, &leaf), 64 * size, size, Diagnosis::Blocked);
    assert_eq!((profile.undeclared_blocks, profile.declared_blocks), (total - readings, none));
    assert!(profile.to_string().contains("50% of their time, mostly without telling"));

    let leaf = || (compute(MILLI), suspended(Activity::Blocked, nap)).0;
    let profile = check(|| tree(6, &leaf), 64 * MILLI, MILLI, Diagnosis::Blocked);
    assert_eq!((profile.undeclared_blocks, profile.declared_blocks), (none, total));
    assert!(profile.to_string().contains("mostly in declared blocks"));
}

#[test]
fn an_outside_threads_calls_are_in_sequence_and_its_own_time_is_not_work() {
    let rig = Rig::new(2);
    rig.run(|| compute(MILLI));
    compute(100 * MILLI);
    let handles = [2, 3]
        .map(|size| submit(Admitted::new(&rig.scheduler).unwrap(), move || compute(size * MILLI)));
    handles.into_iter().for_each(|handle| handle.join());
    scope_in(&rig.scheduler, |_| compute(4 * MILLI));
    assert_eq!(work_and_span(&rig.recorder.take().profile(2)), (10 * MILLI, 8 * MILLI));
}

#[test]
fn each_take_starts_afresh() {
    let rig = Rig::new(2);
    let old = submit(Admitted::new(&rig.scheduler).unwrap(), || compute(50 * MILLI));
    assert!(rig.scheduler.await_quiescence(ws_sync::clock::Deadline::NEVER));
    assert_eq!(work_and_span(&rig.recorder.take().profile(2)), (50 * MILLI, 50 * MILLI));

    let empty = rig.recorder.take().profile(2);
    assert_eq!((empty.diagnosis(), empty.parallelism()), (Diagnosis::Empty, 1.0));
    old.join();
    let next = rig.record(|| tree(2, &|| compute(MILLI)));
    assert_eq!(work_and_span(&next.profile(2)), (4 * MILLI, MILLI));
}

#[test]
fn threads_that_come_and_go_cost_their_events_but_not_their_work() {
    let (rig, threads) = (Rig::new(1), MOST_TRACKS as u64 + 10);
    for _ in 0..threads {
        let guest = || invoke(&rig.scheduler, || compute(MILLI));
        thread::scope(|s| s.spawn(guest).join().unwrap());
    }
    let recording = rig.recorder.take();
    assert_eq!((recording.timelines.len(), recording.dropped_events()), (10, 2 * 1024));
    assert_eq!(work_and_span(&recording.profile(2)), (threads * MILLI, MILLI));
}

#[test]
#[cfg(all(target_os = "linux", not(miri)))]
fn the_systems_clock_tells_sleep_from_work() {
    let nap = 50 * MILLI;
    let clock = crate::clock::SystemClock;
    let mut stopwatch = crate::stopwatch::Stopwatch::start(&clock);
    thread::sleep(Duration::from_nanos(nap));
    let lap = stopwatch.lap(&clock);
    assert!(lap.ran < nap / 2 && lap.off_cpu > nap / 2);
    // A kernel may be built without scheduler statistics.
    assert_eq!(lap.slept.is_some_and(|slept| slept > 0), clock.waits().is_some());
}
