//! The builder's errors, and the global pool.

use std::time::Duration;
use std::{env, thread};

use ws_pool::{ConfigError, MAX_THREADS, Pool, PoolBuilder, global, scope, worker_index};
use ws_testkit::{in_own_process, in_own_process_with, stolen_join, watchdog};

use crate::check_tree;

const THREADS: &str = "WS_POOL_THREADS";

type Setter = fn(PoolBuilder, usize) -> PoolBuilder;

#[test]
fn a_number_out_of_range_is_named_with_its_limits() {
    let largest_stack = if usize::BITS > 32 { 1 << 20 } else { 1 << 10 } << 20;
    let limits: [(&str, Setter, usize, usize); 5] = [
        ("parallelism", PoolBuilder::parallelism, 1, MAX_THREADS),
        ("max_spares", PoolBuilder::max_spares, 0, MAX_THREADS),
        ("min_runnable", PoolBuilder::min_runnable, 0, MAX_THREADS),
        ("submission_capacity", PoolBuilder::submission_capacity, 1, usize::MAX),
        ("stack_size", PoolBuilder::stack_size, 32 << 10, largest_stack),
    ];
    for (name, set, least, most) in limits {
        for good in [least, most] {
            watchdog(|| drop(set(Pool::builder(), good).build().unwrap()));
        }
        for bad in [least.checked_sub(1), most.checked_add(1)].into_iter().flatten() {
            let error = set(Pool::builder(), bad).build().unwrap_err();
            assert!(
                matches!(error, ConfigError::OutOfRange { setting, value, .. } if (setting, value) == (name, bad))
            );
            assert_eq!(
                error.to_string(),
                format!("`{name}` is {bad}, but must be from {least} to {most}")
            );
        }
    }
}

#[test]
fn a_zero_duration_is_named() {
    let error = Pool::builder().keep_alive(Duration::ZERO).build().unwrap_err();
    assert!(matches!(error, ConfigError::ZeroDuration { setting: "keep_alive", .. }));
    assert_eq!(error.to_string(), "`keep_alive` must be longer than zero");
}

#[test]
fn the_environment_sizes_the_global_pool_and_no_other() {
    for value in ["1", "5", " 7\r\n", "32767"] {
        let errors = in_own_process_with(&[(THREADS, value)], || {
            check_tree(100);
            assert_eq!(Ok(global().parallelism()), env::var(THREADS).unwrap().trim().parse());
            assert_eq!(Pool::new().parallelism(), thread::available_parallelism().unwrap().get());
        });
        assert_eq!(errors, "");
    }
}

#[test]
fn a_bad_environment_value_gives_one_warning_and_the_default() {
    let texts = ["", "0", "-1", "32768", "99999999999999999999999", "four", "2.5", "\u{1b}[2J\n"];
    let values = texts.into_iter().map(std::ffi::OsString::from);
    #[cfg(unix)]
    let values = values.chain([std::os::unix::ffi::OsStringExt::from_vec(vec![0xff])]);
    for value in values {
        let errors = in_own_process_with(&[(THREADS, &value)], || {
            check_tree(100);
            assert_eq!(global().parallelism(), thread::available_parallelism().unwrap().get());
        });
        let warning = format!(
            "warning: ignoring {THREADS}={value:?}: expected a whole number from 1 to 32767\n"
        );
        assert_eq!(errors, if value.is_empty() { "" } else { &warning });
    }
}

#[test]
fn build_global_overrides_the_environment_and_works_once() {
    in_own_process_with(&[(THREADS, "5")], || {
        let refused = Pool::builder().parallelism(0).build_global();
        assert!(matches!(refused, Err(ConfigError::OutOfRange { .. })));

        let pool =
            Pool::builder().parallelism(3).thread_name(|_| "mine".into()).build_global().unwrap();
        assert!(std::ptr::eq(pool, global()));
        let seen_by_thief =
            || (ws_pool::current_parallelism(), thread::current().name() == Some("mine"));
        assert_eq!(stolen_join(|| (), seen_by_thief).1, (3, true));
        assert_eq!(Pool::builder().build_global().unwrap_err(), ConfigError::GlobalPoolExists);
    });
}

#[test]
fn build_global_is_too_late_after_a_join() {
    in_own_process(|| {
        check_tree(2);
        assert_eq!(Pool::builder().build_global().unwrap_err(), ConfigError::GlobalPoolExists);
    });
}

#[test]
fn a_global_pool_without_guests_leaves_only_a_scopes_body_to_the_caller() {
    in_own_process(|| {
        Pool::builder().parallelism(1).guests(false).build_global().unwrap();
        let on_worker = || worker_index().is_some();
        assert_eq!(ws_pool::join(on_worker, on_worker), (true, true));
        let mut unjoined = false;
        scope(|scope| {
            scope.fork(|| unjoined = on_worker());
            assert!(!on_worker() && scope.fork(on_worker).join());
        });
        assert!(unjoined);
    });
}
