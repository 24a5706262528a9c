//! What the system says about the calling thread's time. All times are in nanoseconds.

/// Tests put a simulated one in the system's place.
pub(crate) trait Clock: Send + Sync + 'static {
    /// Monotonic, and cheap to read.
    fn wall(&self) -> u64;

    /// How long the thread has run. It costs a system call.
    fn cpu(&self) -> Option<u64>;

    /// Why the thread has not run. It costs several system calls.
    fn waits(&self) -> Option<Waits>;
}

/// Totals over a thread's life.
#[derive(Clone, Copy)]
pub(crate) struct Waits {
    /// Time spent ready to run, but without a core.
    pub(crate) for_a_core: u64,
    /// How often it went to sleep.
    pub(crate) sleeps: u64,
}

pub(crate) struct SystemClock;

impl Clock for SystemClock {
    fn wall(&self) -> u64 {
        ws_sync::clock::nanos()
    }

    #[cfg(all(any(target_os = "linux", target_os = "macos"), not(miri)))]
    fn cpu(&self) -> Option<u64> {
        // SAFETY: it consists of integers.
        let mut time: libc::timespec = unsafe { std::mem::zeroed() };
        // SAFETY: `time` is writable.
        let status = unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
        (status == 0).then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
    }

    #[cfg(not(all(any(target_os = "linux", target_os = "macos"), not(miri))))]
    fn cpu(&self) -> Option<u64> {
        None
    }

    #[cfg(all(target_os = "linux", not(miri)))]
    fn waits(&self) -> Option<Waits> {
        let schedstat = std::fs::read_to_string("/proc/thread-self/schedstat").ok()?;
        let for_a_core = schedstat.split(' ').nth(1)?.parse().ok()?;
        // SAFETY: it consists of integers.
        let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
        // SAFETY: `usage` is writable.
        let status = unsafe { libc::getrusage(libc::RUSAGE_THREAD, &mut usage) };
        (status == 0).then_some(Waits { for_a_core, sleeps: usage.ru_nvcsw as u64 })
    }

    #[cfg(not(all(target_os = "linux", not(miri))))]
    fn waits(&self) -> Option<Waits> {
        None
    }
}
