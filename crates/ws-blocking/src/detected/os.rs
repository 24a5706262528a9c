//! What the system says about another thread of this process.
//!
//! A probe holds only numbers that the kernel checks, so it may outlive its thread.

pub(super) use system::ThreadProbe;

#[cfg(all(target_os = "linux", not(miri)))]
mod system {
    use std::time::Duration;
    use std::{fs, mem};

    #[derive(Clone, Copy)]
    pub(crate) struct ThreadProbe {
        clock: libc::clockid_t,
        id: libc::c_long,
    }

    impl ThreadProbe {
        pub(crate) fn current() -> Option<Self> {
            // SAFETY: it has no preconditions.
            let thread = unsafe { libc::pthread_self() };
            // SAFETY: `gettid` takes no arguments.
            let id = unsafe { libc::syscall(libc::SYS_gettid) };
            let mut clock = 0;
            // SAFETY: the calling thread is alive, and `clock` is writable.
            let status = unsafe { libc::pthread_getcpuclockid(thread, &mut clock) };
            (status == 0).then_some(Self { clock, id })
        }

        pub(crate) fn cpu_time(self) -> Option<Duration> {
            // SAFETY: it consists of integers.
            let mut time: libc::timespec = unsafe { mem::zeroed() };
            // SAFETY: `time` is writable.
            let status = unsafe { libc::clock_gettime(self.clock, &mut time) };
            (status == 0).then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
        }

        /// False if `/proc` cannot tell.
        pub(crate) fn is_runnable(self) -> bool {
            let stat = fs::read(format!("/proc/self/task/{}/stat", self.id)).unwrap_or_default();
            // The state follows the bracketed name, which may hold any bytes.
            let state = stat.iter().rposition(|&byte| byte == b')').and_then(|at| stat.get(at + 2));
            state.is_some_and(|state| !matches!(state, b'S' | b'D'))
        }
    }
}

#[cfg(all(target_os = "macos", not(miri)))]
mod system {
    use std::mem;
    use std::time::Duration;

    #[derive(Clone, Copy)]
    pub(crate) struct ThreadProbe(libc::mach_port_t);

    impl ThreadProbe {
        pub(crate) fn current() -> Option<Self> {
            // SAFETY: it has no preconditions.
            let thread = unsafe { libc::pthread_self() };
            // SAFETY: the calling thread is alive.
            Some(Self(unsafe { libc::pthread_mach_thread_np(thread) }))
        }

        fn info(self) -> Option<libc::thread_basic_info> {
            // SAFETY: it consists of integers.
            let mut info: libc::thread_basic_info = unsafe { mem::zeroed() };
            let (flavor, mut count) = (libc::THREAD_BASIC_INFO as _, libc::THREAD_BASIC_INFO_COUNT);
            // SAFETY: `info` has room for `count` integers.
            let status =
                unsafe { libc::thread_info(self.0, flavor, (&raw mut info).cast(), &mut count) };
            (status == libc::KERN_SUCCESS).then_some(info)
        }

        pub(crate) fn cpu_time(self) -> Option<Duration> {
            let duration = |time: libc::time_value_t| {
                Duration::new(time.seconds as u64, time.microseconds as u32 * 1000)
            };
            self.info().map(|info| duration(info.user_time) + duration(info.system_time))
        }

        pub(crate) fn is_runnable(self) -> bool {
            self.info().is_some_and(|info| info.run_state == libc::TH_STATE_RUNNING)
        }
    }
}

#[cfg(any(miri, not(any(target_os = "linux", target_os = "macos"))))]
mod system {
    use std::time::Duration;

    #[derive(Clone, Copy)]
    pub(crate) enum ThreadProbe {}

    impl ThreadProbe {
        pub(crate) fn current() -> Option<Self> {
            None
        }

        pub(crate) fn cpu_time(self) -> Option<Duration> {
            match self {}
        }

        pub(crate) fn is_runnable(self) -> bool {
            match self {}
        }
    }
}
