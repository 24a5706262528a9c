//! The simulated system calls, once their arguments have been read.
#![forbid(unsafe_code)]

use std::env;
use std::ffi::{c_int, c_long};
use std::sync::atomic::{AtomicU32, Ordering};

use ws_sim_model::protocol::{self, call};
use ws_sim_model::{Computer, Costs, Event, NEVER, ThreadId};

use crate::fibers::{give_way, keep_pace};
use crate::host::reset_watchdog;
use crate::state::with;

/// A result, or an `errno`.
pub(crate) type Outcome = Result<c_long, c_int>;

/// When a sleep gives up.
#[derive(Clone, Copy)]
pub(crate) enum Timeout {
    At(u64),
    After(u64),
}

pub(crate) fn pay(cost: impl FnOnce(&Costs) -> u64) {
    with(|computer| computer.charge(cost));
    keep_pace();
}

/// Returns whether it timed out.
pub(crate) fn sleep(event: Event, timeout: Timeout) -> bool {
    with(|computer| match timeout {
        Timeout::At(time) => computer.sleep(event, time),
        Timeout::After(time) => computer.sleep(event, computer.now().saturating_add(time)),
    });
    give_way();
    with(|computer| computer.timed_out())
}

pub(crate) fn read_clock() -> u64 {
    with(|computer| computer.charge(|costs| costs.clock_read));
    if with(|computer| computer.is_far_ahead()) {
        give_way();
    }
    with(|computer| computer.now())
}

pub(crate) fn futex_wait(word: &AtomicU32, expected: u32, timeout: Timeout) -> Outcome {
    pay(|costs| costs.system_call);
    if word.load(Ordering::Relaxed) != expected {
        return Err(libc::EAGAIN);
    }
    if sleep(Event::Futex(word.as_ptr().addr()), timeout) { Err(libc::ETIMEDOUT) } else { Ok(0) }
}

pub(crate) fn futex_wake(address: usize, most: u32) -> Outcome {
    pay(|costs| costs.system_call);
    Ok(with(|computer| computer.wake(Event::Futex(address), most.into())) as c_long)
}

pub(crate) fn membarrier(command: c_int) -> Outcome {
    const ISSUE: c_int = libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED;
    const REGISTER: c_int = libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED;
    if env::var_os(protocol::NO_BARRIER).is_some() {
        return Err(libc::ENOSYS);
    }
    keep_pace();
    match command {
        libc::MEMBARRIER_CMD_QUERY => return Ok((ISSUE | REGISTER).into()),
        REGISTER => with(|computer| computer.charge(|costs| costs.barrier_call)),
        ISSUE => with(Computer::barrier),
        _ => return Err(libc::EINVAL),
    }
    keep_pace();
    Ok(0)
}

pub(crate) fn join(thread: ThreadId) {
    if !with(|computer| computer.has_ended(thread)) {
        sleep(Event::Exit(thread), Timeout::At(NEVER));
    }
}

/// The calls with which the rows compute and are measured.
pub(crate) fn measure(number: c_long, first: u64, second: u64) -> Outcome {
    if matches!(number, call::LEAF | call::OVERHEAD | call::STEP) {
        with(|computer| computer.spend(second));
    }
    if number == call::STEP {
        return Ok(0);
    }
    keep_pace();
    match number {
        call::PRESENT => reset_watchdog(),
        call::LEAF => with(|computer| computer.record_leaf(first, second)),
        call::OVERHEAD => {}
        call::BEGIN => with(Computer::begin_run),
        call::AWAIT_BEGIN => _ = sleep(Event::Start, Timeout::At(NEVER)),
        call::AWAIT_LEAVES => {
            with(|computer| computer.await_leaves(first));
            give_way();
        }
        call::END => with(|computer| computer.end_run(first)),
        call::REPORT => {
            println!("{}", with(|computer| computer.report(first)));
            reset_watchdog();
        }
        _ => return Err(libc::ENOSYS),
    }
    Ok(0)
}
