//! What the system says about another thread of this process.
//!
//! A probe holds only numbers that the kernel checks, so it may outlive its thread.

pub use system::ThreadProbe;

#[cfg(all(target_os = "linux", not(any(miri, loom))))]
mod system {
    use std::cell::Cell;
    use std::time::Duration;
    use std::{fs, mem};

    /// Names a thread to the system.
    #[derive(Clone, Copy, Debug)]
    pub struct ThreadProbe {
        clock: libc::clockid_t,
        /// As `/proc` numbers it.
        id: libc::c_long,
    }

    /// `/proc` uses the ids of the PID namespace that mounted it, which may be an outer one.
    fn id_in_proc() -> libc::c_long {
        thread_local! {
            /// With the generation of the process, since a `fork(2)` outdates it. A guest asks at each entry.
            static KNOWN: Cell<Option<(u32, libc::c_long)>> = const { Cell::new(None) };
        }
        let generation = crate::process_generation();
        if let Some((_, id)) = KNOWN.get().filter(|known| known.0 == generation) {
            return id;
        }
        // It links to `PID/task/TID`, since Linux 3.17.
        let link = fs::read_link("/proc/thread-self").ok();
        let id = link.and_then(|link| link.file_name()?.to_str()?.parse().ok());
        // SAFETY: `gettid` takes no arguments.
        let id = id.unwrap_or_else(|| unsafe { libc::syscall(libc::SYS_gettid) });
        KNOWN.set(Some((generation, id)));
        id
    }

    impl ThreadProbe {
        /// For the calling thread, if the system can tell anything.
        pub fn current() -> Option<Self> {
            // SAFETY: it has no preconditions.
            let thread = unsafe { libc::pthread_self() };
            let mut clock = 0;
            // SAFETY: the calling thread is alive, and `clock` is writable.
            let status = unsafe { libc::pthread_getcpuclockid(thread, &mut clock) };
            (status == 0).then(|| Self { clock, id: id_in_proc() })
        }

        /// How long it has run.
        pub fn cpu_time(self) -> Option<Duration> {
            // SAFETY: it consists of integers.
            let mut time: libc::timespec = unsafe { mem::zeroed() };
            // SAFETY: `time` is writable.
            let status = unsafe { libc::clock_gettime(self.clock, &mut time) };
            (status == 0).then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
        }

        /// Whether it is running or waits for a processor.
        pub fn is_runnable(self) -> Option<bool> {
            let stat = fs::read(format!("/proc/self/task/{}/stat", self.id)).unwrap_or_default();
            // The state follows the bracketed name, which may hold any bytes.
            let state = stat.iter().rposition(|&byte| byte == b')').and_then(|at| stat.get(at + 2));
            state.map(|state| !matches!(state, b'S' | b'D'))
        }
    }
}

#[cfg(all(target_os = "macos", not(any(miri, loom))))]
mod system {
    use std::mem;
    use std::time::Duration;

    /// Names a thread to the system.
    #[derive(Clone, Copy, Debug)]
    pub struct ThreadProbe(libc::mach_port_t);

    impl ThreadProbe {
        /// For the calling thread, if the system can tell anything.
        pub fn current() -> Option<Self> {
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

        /// How long it has run.
        pub fn cpu_time(self) -> Option<Duration> {
            let duration = |time: libc::time_value_t| {
                Duration::new(time.seconds as u64, time.microseconds as u32 * 1000)
            };
            self.info().map(|info| duration(info.user_time) + duration(info.system_time))
        }

        /// Whether it is running or waits for a processor.
        pub fn is_runnable(self) -> Option<bool> {
            self.info().map(|info| info.run_state == libc::TH_STATE_RUNNING)
        }
    }
}

#[cfg(any(miri, loom, not(any(target_os = "linux", target_os = "macos"))))]
mod system {
    use std::time::Duration;

    /// Names a thread to the system.
    #[derive(Clone, Copy, Debug)]
    pub enum ThreadProbe {}

    impl ThreadProbe {
        /// For the calling thread, if the system can tell anything.
        pub fn current() -> Option<Self> {
            None
        }

        /// How long it has run.
        pub fn cpu_time(self) -> Option<Duration> {
            match self {}
        }

        /// Whether it is running or waits for a processor.
        pub fn is_runnable(self) -> Option<bool> {
            match self {}
        }
    }
}

#[cfg(all(test, target_os = "linux", not(any(miri, loom))))]
mod tests {
    use std::process::Command;
    use std::sync::mpsc;
    use std::{env, thread};

    use super::ThreadProbe;

    #[test]
    fn a_probe_tells_a_running_thread_from_a_sleeping_one() {
        let own = ThreadProbe::current().unwrap();
        assert!(own.is_runnable() == Some(true) && own.cpu_time().is_some());

        let ((sender, probe), (_keep_asleep, wake)) = (mpsc::channel(), mpsc::channel::<()>());
        thread::spawn(move || (sender.send(ThreadProbe::current()), wake.recv()));
        let sleeper = probe.recv().unwrap().unwrap();
        while sleeper.is_runnable().unwrap() {
            thread::yield_now();
        }
        assert!(sleeper.cpu_time().is_some());
    }

    #[test]
    fn it_does_so_where_proc_belongs_to_an_outer_pid_namespace() {
        let unshare = |options| {
            let mut command = Command::new("unshare");
            command.arg(options);
            command
        };
        // The second is for a user without privileges.
        let is_allowed =
            |options: &_| unshare(*options).arg("true").output().is_ok_and(|o| o.status.success());
        let Some(options) = ["-pf", "-Urpf"].into_iter().find(is_allowed) else {
            return eprintln!("skipped: `unshare` cannot make a PID namespace here");
        };
        let mut test = unshare(options);
        test.arg(env::current_exe().unwrap()).arg("a_probe_tells_a_running_thread");
        let report = String::from_utf8(test.output().unwrap().stdout).unwrap();
        assert!(report.contains("ok. 1 passed"), "{report}");
    }
}
