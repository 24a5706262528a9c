//! The C library's functions that the program gets from here instead.
//!
//! Each asks of its caller what the original does. A pointer that must be valid is a reference.

use std::cell::RefCell;
use std::ffi::{c_int, c_long, c_void};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use libc::{clockid_t, pthread_attr_t, pthread_t, timespec};
use ws_sim_model::protocol::call;
use ws_sim_model::{Event, MAX_THREADS, NEVER};

use crate::fibers;
use crate::host::{self, Start, Storage, halt};
use crate::kernel::{self, Outcome, Timeout};
use crate::state::Confined;

/// The handle of thread 1 and up, and what each has returned.
static THREADS: Confined<RefCell<Vec<(pthread_t, *mut c_void)>>> =
    Confined(RefCell::new(Vec::new()));

fn nanos(time: &timespec) -> u64 {
    (time.tv_sec as u64).saturating_mul(1_000_000_000).saturating_add(time.tv_nsec as u64)
}

/// The original is variadic, which on x86-64 passes integers in the same places.
#[unsafe(no_mangle)]
unsafe extern "C" fn syscall(
    number: c_long,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> c_long {
    let outcome = match number {
        call::PRESENT.. => kernel::measure(number, a as u64, b as u64),
        // SAFETY: the caller passes a futex's arguments.
        libc::SYS_futex => unsafe { futex(a, b as c_int, c as u32, d) },
        libc::SYS_membarrier => kernel::membarrier(a as c_int),
        // SAFETY: the caller answers for the arguments.
        _ => match unsafe { host::system_call(number, [a, b, c, d, e, f]) } {
            error @ -4095..0 => Err(-error as c_int),
            result => Ok(result),
        },
    };
    outcome.unwrap_or_else(|error| {
        // SAFETY: it has no preconditions.
        let errno = unsafe { libc::__errno_location() };
        // SAFETY: that is the calling thread's own `errno`.
        unsafe { errno.write(error) };
        -1
    })
}

/// # Safety
/// For a wait, `word` is the address of a live futex, and `timeout` that of a `timespec`, or 0.
unsafe fn futex(word: usize, operation: c_int, value: u32, timeout: usize) -> Outcome {
    let kind = match operation & libc::FUTEX_CMD_MASK {
        libc::FUTEX_WAKE => return kernel::futex_wake(word, value),
        libc::FUTEX_WAIT => Timeout::After,
        libc::FUTEX_WAIT_BITSET => Timeout::At,
        _ => halt("the program used a futex operation that is not simulated"),
    };
    // SAFETY: this is a wait, so the caller vouches for the timeout.
    let timeout = unsafe { ptr::with_exposed_provenance::<timespec>(timeout).as_ref() };
    // SAFETY: and for the word.
    let word = unsafe { AtomicU32::from_ptr(ptr::with_exposed_provenance_mut(word)) };
    kernel::futex_wait(word, value, kind(timeout.map_or(NEVER, nanos)))
}

#[unsafe(no_mangle)]
extern "C" fn sched_yield() -> c_int {
    kernel::pay(|costs| costs.system_call);
    0
}

/// Every thread has a core of its own, and the host's would differ from run to run.
#[unsafe(no_mangle)]
extern "C" fn sched_getcpu() -> c_int {
    -1
}

/// Every clock shows the calling thread's virtual time.
#[unsafe(no_mangle)]
extern "C" fn clock_gettime(_clock: clockid_t, time: &mut MaybeUninit<timespec>) -> c_int {
    let now = Duration::from_nanos(kernel::read_clock());
    time.write(timespec { tv_sec: now.as_secs() as i64, tv_nsec: now.subsec_nanos().into() });
    0
}

#[unsafe(no_mangle)]
extern "C" fn clock_nanosleep(
    _clock: clockid_t,
    flags: c_int,
    time: &timespec,
    _left: *mut timespec,
) -> c_int {
    let kind = if flags & libc::TIMER_ABSTIME == 0 { Timeout::After } else { Timeout::At };
    kernel::sleep(Event::Timer, kind(nanos(time)));
    0
}

#[unsafe(no_mangle)]
extern "C" fn nanosleep(time: &timespec, _left: *mut timespec) -> c_int {
    kernel::sleep(Event::Timer, Timeout::After(nanos(time)));
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    handle: &mut MaybeUninit<pthread_t>,
    _attributes: *const pthread_attr_t,
    start: Start,
    argument: *mut c_void,
) -> c_int {
    kernel::pay(|costs| costs.start_call);
    let index = THREADS.borrow().len();
    // A runtime would get by without the thread, and the figures would be wrong in silence.
    if index + 1 == MAX_THREADS {
        halt(&format!("the program started more than the simulator's {MAX_THREADS} threads"));
    }
    let body = move || {
        // SAFETY: the caller vouches that `start` may have `argument` on another thread.
        let result = unsafe { start(argument) };
        THREADS.borrow_mut()[index].1 = result;
    };
    let started = Storage::borrow()
        .and_then(|(lender, storage)| fibers::spawn(storage, body).map(|_| lender));
    let lender = started.unwrap_or_else(|| halt("the real machine refused a thread or a stack"));
    THREADS.borrow_mut().push((lender, ptr::null_mut()));
    handle.write(lender);
    0
}

#[unsafe(no_mangle)]
extern "C" fn pthread_join(
    handle: pthread_t,
    result: Option<&mut MaybeUninit<*mut c_void>>,
) -> c_int {
    let Some(index) = THREADS.borrow().iter().position(|thread| thread.0 == handle) else {
        return libc::ESRCH;
    };
    kernel::join(index + 1);
    if let Some(result) = result {
        result.write(THREADS.borrow()[index].1);
    }
    0
}
