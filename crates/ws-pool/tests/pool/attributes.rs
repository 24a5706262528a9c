//! Reads and changes what a Linux thread passes on to those that it starts.

use std::{fs, mem, ptr, thread};

use libc::{c_int, c_long, pid_t};

/// The system may refuse any of them.
pub(crate) const CHANGES: &[(&str, fn())] = &[
    ("affinity", pin),
    ("nice value", be_nice),
    ("idle policy", be_idle),
    ("batch policy", || set_policy(libc::SCHED_BATCH, 0)),
    ("real-time policy", || set_policy(libc::SCHED_RR, 1)),
    ("I/O priority", || unless_filtered(libc::SYS_ioprio_set, [1, 0, 3 << 13])),
    ("timer slack", || _ = with_integers(libc::SYS_prctl, [libc::PR_SET_TIMERSLACK as _, 777, 0])),
    ("memory policy", || unless_filtered(libc::SYS_set_mempolicy, [MPOL_LOCAL, 0, 0])),
    ("signal mask", block_a_signal),
    ("rounding mode", round_toward_zero),
];

const MPOL_LOCAL: c_long = 4;

/// For what a pool leaves alone where there may be a seccomp filter, as in a container or qemu-user.
fn unless_filtered(call: c_long, arguments: [c_long; 3]) {
    if with_integers(libc::SYS_prctl, [libc::PR_GET_SECCOMP as _, 0, 0]) == 0 {
        with_integers(call, arguments);
    }
}

#[link(name = "m")]
unsafe extern "C" {
    safe fn fegetround() -> c_int;
    fn fesetround(mode: c_int) -> c_int;
}

/// Only for calls that take no addresses, or null ones.
fn with_integers(number: c_long, [a, b, c]: [c_long; 3]) -> c_long {
    // SAFETY: this file passes only calls that touch no memory.
    unsafe { libc::syscall(number, a, b, c, 0_usize, 0_usize) }
}

/// All of them, for the calling thread.
pub(crate) fn attributes() -> String {
    let status = fs::read_to_string("/proc/thread-self/status").unwrap();
    let blocked = status.lines().find(|line| line.starts_with("SigBlk")).unwrap();
    let policy = with_integers(libc::SYS_sched_getscheduler, [0; 3]);
    let io = with_integers(libc::SYS_ioprio_get, [1, 0, 0]);
    // A real-time thread has none to speak of.
    let slack = (policy != libc::SCHED_RR as c_long)
        .then(|| with_integers(libc::SYS_prctl, [libc::PR_GET_TIMERSLACK as _, 0, 0]));
    let mut memory: c_int = 0;
    // SAFETY: it writes the mode, and is given no other address.
    unsafe {
        libc::syscall(libc::SYS_get_mempolicy, &raw mut memory, 0_usize, 0_usize, 0_usize, 0_usize)
    };
    let (affinity, nice, rounding) = (affinity(0), nice(), fegetround());
    format!(
        "{affinity:?} nice {nice} policy {policy} io {io} {slack:?} memory {memory} {blocked} rounding {rounding}"
    )
}

pub(crate) fn own_id() -> pid_t {
    with_integers(libc::SYS_gettid, [0; 3]) as pid_t
}

pub(crate) fn main_id() -> pid_t {
    std::process::id() as pid_t
}

pub(crate) fn thread_ids() -> Vec<pid_t> {
    let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
    threads.map(|thread| thread.file_name().to_str().unwrap().parse().unwrap()).collect()
}

pub(crate) fn affinity(thread: pid_t) -> Vec<usize> {
    // SAFETY: the empty set is all zeros.
    let mut set: libc::cpu_set_t = unsafe { mem::zeroed() };
    // SAFETY: the size is the set's own.
    assert_eq!(unsafe { libc::sched_getaffinity(thread, size_of_val(&set), &mut set) }, 0);
    // SAFETY: it only reads a bit, with a bounds check.
    (0..8 * size_of_val(&set)).filter(|&bit| unsafe { libc::CPU_ISSET(bit, &set) }).collect()
}

/// It does nothing to a thread that has ended.
pub(crate) fn set_affinity(thread: pid_t, processors: &[usize]) {
    // SAFETY: the empty set is all zeros.
    let mut set: libc::cpu_set_t = unsafe { mem::zeroed() };
    // SAFETY: it only sets a bit, with a bounds check.
    processors.iter().for_each(|&bit| unsafe { libc::CPU_SET(bit, &mut set) });
    // SAFETY: the size is the set's own.
    unsafe { libc::sched_setaffinity(thread, size_of_val(&set), &set) };
}

pub(crate) fn pin() {
    set_affinity(0, &affinity(0)[..1]);
}

pub(crate) fn nice() -> i32 {
    20 - with_integers(libc::SYS_getpriority, [libc::PRIO_PROCESS as _, 0, 0]) as i32
}

pub(crate) fn set_nice(thread: pid_t, nice: i32) {
    with_integers(libc::SYS_setpriority, [libc::PRIO_PROCESS as _, thread as _, nice as _]);
}

pub(crate) fn be_nice() {
    set_nice(0, nice() + 1);
}

pub(crate) fn be_idle() {
    set_policy(libc::SCHED_IDLE, 0);
}

fn set_policy(policy: c_int, priority: c_int) {
    // SAFETY: it only reads the kernel's `sched_param`, which is one `int`.
    unsafe { libc::syscall(libc::SYS_sched_setscheduler, 0, policy, &raw const priority) };
}

fn block_a_signal() {
    // SAFETY: on Linux the empty set is all zeros.
    let mut set: libc::sigset_t = unsafe { mem::zeroed() };
    // SAFETY: the set is writable.
    unsafe { libc::sigaddset(&mut set, libc::SIGUSR1) };
    // SAFETY: it only reads the set.
    unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, &set, ptr::null_mut()) };
}

fn round_toward_zero() {
    let mode = match () {
        () if cfg!(target_arch = "x86_64") => 0xc00,
        () if cfg!(target_arch = "aarch64") => 0xc0_0000,
        () => return,
    };
    // SAFETY: nothing that these tests check depends on floating-point arithmetic.
    unsafe { fesetround(mode) };
}

pub(crate) fn may_raise_priority() -> bool {
    let before = nice();
    thread::spawn(move || (be_nice(), set_nice(0, before), nice()).2).join().unwrap() == before
}

/// For every thread of the process, and for good.
pub(crate) fn give_up_privileges() {
    // SAFETY: it only reads the limit.
    unsafe { libc::setrlimit(libc::RLIMIT_NICE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
    // SAFETY: it takes an integer. It fails for a user who has no privileges to give up.
    unsafe { libc::setuid(65_534) };
    assert!(!may_raise_priority());
}

/// Filters the calling thread, and those that it starts.
pub(crate) fn kill_process_on(calls: &[c_long]) {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, k, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let number = mem::offset_of!(libc::seccomp_data, nr) as u32;
    let mut steps = vec![step(BPF_LD | BPF_W | BPF_ABS, number, 0)];
    for &call in calls {
        steps.push(step(BPF_JMP | BPF_JEQ | BPF_K, call as u32, 1));
        steps.push(step(BPF_RET | BPF_K, libc::SECCOMP_RET_KILL_PROCESS, 0));
    }
    steps.push(step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0));
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    assert_eq!(with_integers(libc::SYS_prctl, [libc::PR_SET_NO_NEW_PRIVS as _, 1, 0]), 0);
    let mode = libc::SECCOMP_SET_MODE_FILTER;
    // SAFETY: the kernel copies the filter, which outlives the call.
    assert_eq!(unsafe { libc::syscall(libc::SYS_seccomp, mode, 0, &raw const filter) }, 0);
}
