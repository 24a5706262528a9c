use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{process, thread};

use crate::process::emulator;

fn limit() -> Duration {
    Duration::from_secs(if emulator().is_some() { 300 } else { 60 })
}

/// Runs `test` on this thread, and aborts the process, naming the test, if it takes a minute, or
/// five under an emulator.
pub fn watchdog<T>(test: impl FnOnce() -> T) -> T {
    watchdog_for("", test)
}

/// As [`watchdog`], and a hang or a panic also names `case`.
pub fn watchdog_for<T>(case: &str, test: impl FnOnce() -> T) -> T {
    let (mut test, mut result) = (Some(test), None);
    watch(case, &mut || result = test.take().map(|test| test()));
    result.expect("the test has run")
}

/// Not generic, so that starting a thread is compiled once for all tests.
fn watch(case: &str, test: &mut dyn FnMut()) {
    let name = format!("{} {case}", thread::current().name().unwrap_or("a test"));
    let limit = limit();
    thread::scope(|scope| {
        let (_running, finished) = mpsc::channel::<()>();
        let name = &name;
        scope.spawn(move || {
            if finished.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
                // The harness would capture `eprintln!`, and lose it in the abort.
                let _ = writeln!(io::stderr(), "\nHUNG for {limit:?}: {name}");
                process::abort();
            }
        });
        let _blame = Blame(name);
        test();
    });
}

struct Blame<'a>(&'a str);

impl Drop for Blame<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("failed: {}", self.0);
        }
    }
}
