//! Which panics reach the handler.

use std::process::Command;
use std::{env, thread};

use rayon_core::ThreadPoolBuilder;
use ws_testkit::{Panics, message, payload_of, raise, watchdog};

#[test]
fn only_panics_that_nobody_waits_for_reach_the_handler() {
    watchdog(|| {
        let panics = Panics::new();
        let builder = ThreadPoolBuilder::new().num_threads(1).panic_handler(panics.handler());
        let pool = builder.build().unwrap();
        assert_eq!(message(&payload_of(|| pool.join(|| raise("a"), || raise("b")))), "a");
        payload_of(|| pool.scope(|scope| (0..2).for_each(|_| scope.spawn(|_| raise("scoped")))));
        pool.spawn(|| raise("spawned"));
        assert_eq!(panics.wait_for(1), ["spawned"]);
    });
}

#[test]
fn a_panic_that_nothing_handles_aborts() {
    const CASE: &str = "ABORTING_CASE";
    let test = thread::current().name().unwrap().to_owned();
    if let Ok(case) = env::var(CASE) {
        let mut builder = ThreadPoolBuilder::new().num_threads(1);
        if case == "handler panics" {
            builder = builder.panic_handler(|_| raise("again"));
        }
        let pool = builder.build().unwrap();
        pool.spawn(|| raise("spawned"));
        // It returns, and the child succeeds, if the worker outlives the panic.
        return pool.install(|| ());
    }
    for case in ["no handler", "handler panics"] {
        let mut child = Command::new(env::current_exe().unwrap());
        let output = watchdog(|| child.args(["--exact", &test]).env(CASE, case).output().unwrap());
        // The harness reports a mere failure with 101.
        assert!(!matches!(output.status.code(), Some(0 | 101)), "{case}: {output:?}");
    }
}
