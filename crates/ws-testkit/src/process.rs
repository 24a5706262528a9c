//! For tests that change or measure the whole process.

use std::ffi::OsStr;
use std::process::Command;
use std::{env, thread};

use crate::watchdog;

const IS_CHILD: &str = "WS_TESTKIT_CHILD";

/// Runs the calling `#[test]` again, alone in a child process, and calls `test` only there.
pub fn in_own_process(test: impl FnOnce()) {
    in_own_process_with::<&str>(&[], test);
}

/// As [`in_own_process`], with these environment variables set in the child.
///
/// The child ends in its first call, so a test may call this in a loop, with the same closure.
pub fn in_own_process_with<V: AsRef<OsStr>>(variables: &[(&str, V)], test: impl FnOnce()) {
    const PASSED: &str = "the child passed";
    if env::var_os(IS_CHILD).is_some() {
        watchdog(test);
        println!("{PASSED}");
        std::process::exit(0);
    }
    let name = thread::current().name().expect("the harness names the thread").to_owned();
    let output = Command::new(env::current_exe().expect("the test has a binary"))
        .args(["--exact", &name, "--nocapture"])
        .envs(variables.iter().map(|(name, value)| (name, value)))
        .env(IS_CHILD, "1")
        .output()
        .expect("the child starts");
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "the child ended with {}", output.status);
    assert!(String::from_utf8_lossy(&output.stdout).contains(PASSED), "the child ran no test");
}
