//! Models of dealing a loop's shares. See `docs/protocols/sleep.md#standing-by`.
#![cfg(loom)]

#[path = "../../ws-sched/tests/loom_support/mod.rs"]
mod loom_support;

use loom_support::{SpinOnce, StartingGun, Tally, check, config, start_one_thief};
use ws_forkjoin::{invoke, join_share};
use ws_sched::Config;
use ws_sched::policy::NeverPark;

/// Leaves the thief standing by, or about to stop.
fn have_a_share_stolen() {
    let stolen = StartingGun::load();
    join_share(1, || stolen.wait(), |_| stolen.fire());
}

fn tiring() -> Config {
    let mut config = config::<1, 0>();
    config.parking = Box::new(SpinOnce);
    config
}

/// The worker takes the job, or finds it as it closes the slot, or the caller recalls it.
#[test]
fn a_dealt_share_runs_once() {
    check(2, tiring, |pool| {
        start_one_thief(pool);
        invoke(pool, || {
            have_a_share_stolen();
            let runs = Tally::default();
            join_share(1, || (), |_| runs.add());
            assert_eq!(runs.get(), 1);
        });
    });
}

/// The caller cannot recall it, since it waits for it.
#[test]
fn a_share_that_comes_as_the_worker_leaves_is_not_lost() {
    check(2, tiring, |pool| {
        start_one_thief(pool);
        invoke(pool, || (0..2).for_each(|_| have_a_share_stolen()));
    });
}

#[test]
fn a_worker_that_stands_by_comes_for_a_plain_join() {
    let tireless = || {
        let mut config = config::<1, 0>();
        config.parking = Box::new(NeverPark);
        config
    };
    check(1, tireless, |pool| {
        start_one_thief(pool);
        invoke(pool, || {
            have_a_share_stolen();
            let stolen = StartingGun::load();
            ws_forkjoin::join(|| stolen.wait(), || stolen.fire());
        });
    });
}
