//! The simulated machine's own system calls. None touches a simulated cache line.

use ws_sim_model::protocol::call;

#[cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
#[inline(always)]
fn ask(number: i64, first: u64, second: u64) -> bool {
    // SAFETY: the machine takes the arguments as integers, and Linux has no call of that number.
    unsafe { libc::syscall(number, first, second) == 0 }
}

#[cfg(not(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu")))]
fn ask(_number: i64, _first: u64, _second: u64) -> bool {
    false
}

pub(crate) fn is_present() -> bool {
    ask(call::PRESENT, 0, 0)
}

/// Computes for `nanos`. The number tells this leaf from the run's others.
#[inline(always)]
pub(crate) fn leaf(number: u64, nanos: u64) {
    ask(call::LEAF, number, nanos);
}

/// Computes for `nanos`, as work that a runtime may do more or less of. It is in no ledger.
pub(crate) fn overhead(nanos: u64) {
    ask(call::OVERHEAD, 0, nanos);
}

/// An [`overhead`] too short to be worth a switch of threads. The others catch up at this thread's
/// next atomic operation, as they do after plain code.
#[inline(always)]
pub(crate) fn step(nanos: u64) {
    ask(call::STEP, 0, nanos);
}

pub(crate) fn begin() {
    ask(call::BEGIN, 0, 0);
}

/// Sleeps until the moment at which the next run begins.
pub(crate) fn await_begin() {
    ask(call::AWAIT_BEGIN, 0, 0);
}

/// Sleeps until the moment at which this run has had `count` leaves.
pub(crate) fn await_leaves(count: u64) {
    ask(call::AWAIT_LEAVES, count, 0);
}

pub(crate) fn end(span: u64) {
    ask(call::END, span, 0);
}

pub(crate) fn report(cores: u64) {
    ask(call::REPORT, cores, 0);
}
