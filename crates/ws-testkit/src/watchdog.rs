use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{process, thread};

const LIMIT: Duration = Duration::from_secs(60);

/// Runs `test` on this thread, and aborts the process, naming the test, if it takes a minute.
pub fn watchdog<T>(test: impl FnOnce() -> T) -> T {
    watchdog_for("", test)
}

/// As [`watchdog`], and a hang or a panic also names `case`.
pub fn watchdog_for<T>(case: &str, test: impl FnOnce() -> T) -> T {
    let name = format!("{} {case}", thread::current().name().unwrap_or("a test"));
    thread::scope(|scope| {
        let (_running, finished) = mpsc::channel::<()>();
        let name = &name;
        scope.spawn(move || {
            if finished.recv_timeout(LIMIT) == Err(RecvTimeoutError::Timeout) {
                // The harness would capture `eprintln!`, and lose it in the abort.
                let _ = writeln!(io::stderr(), "\nHUNG for {LIMIT:?}: {name}");
                process::abort();
            }
        });
        let _blame = Blame(name);
        test()
    })
}

struct Blame<'a>(&'a str);

impl Drop for Blame<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("failed: {}", self.0);
        }
    }
}
