//! `cargo xtask sanitize`: runs the tests under AddressSanitizer or ThreadSanitizer.

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

/// They overflow the sanitizer's own record of the call stack, which has a fixed size.
const TOO_DEEP_FOR_THREAD_SANITIZER: [&str; 2] =
    ["a_chain_of_a_hundred_thousand_joins", "forks_left_behind_cost_the_same_at_any_depth"];

/// Run the tests under AddressSanitizer, with stack-use-after-return and leak detection.
#[derive(clap::Args)]
pub(crate) struct Sanitize {
    /// Use ThreadSanitizer instead. It needs the toolchain's rust-src component.
    #[arg(long)]
    thread: bool,
    /// Test this package, not the whole workspace. May be repeated.
    #[arg(short, long)]
    package: Vec<String>,
    /// Passed to the test programs, such as part of a test's name.
    #[arg(last = true)]
    test_args: Vec<String>,
}

impl Sanitize {
    pub(crate) fn run(self, sh: &Shell) -> Result<()> {
        let sanitizer = if self.thread { "thread" } else { "address" };
        // Naming the target keeps the sanitizer out of build scripts and macros.
        let host = cmd!(sh, "rustc --print host-tuple").read()?;
        let mut test = cmd!(sh, "cargo test --tests --no-fail-fast --target {host}")
            .args(["--target-dir", &format!("target/sanitize-{sanitizer}")])
            // Sanitizers are unstable options, but stable toolchains ship their runtimes.
            .env("RUSTC_BOOTSTRAP", "1");

        let mut flags = format!("-Zsanitizer={sanitizer} -Copt-level=1 -Cdebug-assertions");
        if self.thread {
            require_library_source(sh)?;
            // The sanitizer ignores fences, and with this crossbeam does not rely on them alone.
            flags += " --cfg crossbeam_sanitize_thread";
            let suppressions = sh.current_dir().join("xtask/tsan-suppressions.txt");
            // Some tests start threads in the child of a `fork(2)`.
            let options = format!(
                "halt_on_error=1:die_after_fork=0:suppressions='{}'",
                suppressions.display()
            );
            test = test.arg("-Zbuild-std").env("TSAN_OPTIONS", options);
        } else {
            test = test.env("ASAN_OPTIONS", "detect_stack_use_after_return=1:detect_leaks=1");
        }

        if self.package.is_empty() {
            test = test.args(["--workspace", "--exclude", "xtask"]);
        }
        let packages = self.package.iter().flat_map(|package| ["--package", package]);
        let skipped = TOO_DEEP_FOR_THREAD_SANITIZER.iter().filter(|_| self.thread);
        let test = test.env("RUSTFLAGS", flags).args(packages).arg("--");
        Ok(test.args(skipped.flat_map(|name| ["--skip", name])).args(&self.test_args).run()?)
    }
}

fn require_library_source(sh: &Shell) -> Result<()> {
    let sysroot = cmd!(sh, "rustc --print sysroot").read()?;
    let source = Path::new(&sysroot).join("lib/rustlib/src/rust/library");
    ensure!(
        source.is_dir(),
        "ThreadSanitizer must rebuild the standard library, but its source is not in {}. \
         Install it with `rustup component add rust-src`.",
        source.display()
    );
    Ok(())
}
