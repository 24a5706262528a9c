//! The global pool. Each test has its own process, and so its own.

use ws_pool::{ConfigError, PoolState, current_parallelism, fork, global};
use ws_testkit::{Latch, in_own_process, in_own_process_with};

use crate::support::*;

#[test]
fn it_ignores_shutdown() {
    in_own_process(|| {
        global().shutdown();
        global().shutdown_now();
        assert!(!global().await_termination(BRIEFLY));
        assert_eq!(global().state(), PoolState::Running);
        assert!(!on_worker(global(), ws_pool::is_cancelled));
    });
}

#[test]
fn it_can_be_resized_but_not_built_after_its_first_use() {
    in_own_process(|| {
        assert_eq!(fib(10), 55);
        assert_eq!(sized(3).build_global().unwrap_err(), ConfigError::GlobalPoolExists);
        for parallelism in [5, 1] {
            global().set_parallelism(parallelism).unwrap();
            assert_eq!([current_parallelism(), global().parallelism()], [parallelism; 2]);
            meet(global(), parallelism, Latch::meet);
        }
    });
}

#[test]
fn its_builder_wins_over_the_environment() {
    in_own_process_with(&[("WS_POOL_THREADS", "7")], || {
        assert!(sized(0).build_global().is_err());
        sized(3).thread_name(|_| "global".into()).build_global().unwrap();
        let name = outcome(fork(|| std::thread::current().name().map(String::from))).unwrap();
        assert_eq!((current_parallelism(), name.as_deref()), (3, Some("global")));
    });
}

#[test]
fn the_environment_sizes_it_unless_that_is_nonsense() {
    for setting in ["7", " 7\r", "", "0", "-1", "many", "99999999999999999999"] {
        in_own_process_with(&[("WS_POOL_THREADS", setting)], || {
            let is_valid = std::env::var("WS_POOL_THREADS").unwrap().contains('7');
            let processors = std::thread::available_parallelism().unwrap().get();
            assert_eq!(current_parallelism(), if is_valid { 7 } else { processors });
        });
    }
}
