//! What the system says about another thread of this process.
//!
//! A probe holds only a number that the kernel checks, so it may outlive its thread.

use std::num::NonZero;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

/// Names a thread to the system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThreadProbe(NonZero<u32>);

impl ThreadProbe {
    /// For the calling thread, if the system can tell anything. It makes no system call.
    #[inline]
    pub fn current() -> Option<Self> {
        NonZero::new(system::current()).map(Self)
    }

    /// How long it has run.
    pub fn cpu_time(self) -> Option<Duration> {
        system::cpu_time(self.0.get())
    }

    /// Whether it is running or waits for a processor.
    pub fn is_runnable(self) -> Option<bool> {
        system::is_runnable(self.0.get())
    }

    /// Runs `wait`, during which a model's probes find the calling thread asleep.
    #[cfg(loom)]
    pub fn asleep<R>(wait: impl FnOnce() -> R) -> R {
        system::ASLEEP.with_borrow_mut(|asleep| asleep.push(system::current()));
        let result = wait();
        system::ASLEEP.with_borrow_mut(|asleep| asleep.retain(|&id| id != system::current()));
        result
    }
}

/// A probe that other threads can read. Relaxed: an old one only gives no answer, or a late one.
#[derive(Debug, Default)]
pub struct ProbeCell(AtomicU32);

impl ProbeCell {
    /// Makes it the calling thread's.
    #[inline]
    pub fn set_current(&self) {
        let current = system::current();
        if self.0.load(Relaxed) != current {
            self.0.store(current, Relaxed);
        }
    }

    /// The probe, if one has been set.
    pub fn get(&self) -> Option<ThreadProbe> {
        NonZero::new(self.0.load(Relaxed)).map(ThreadProbe)
    }
}

/// The number is the id of the thread's clock.
#[cfg(all(target_os = "linux", not(any(miri, loom))))]
mod system {
    use std::path::Path;
    use std::time::Duration;
    use std::{fs, mem};

    #[inline]
    pub(super) fn current() -> u32 {
        // SAFETY: it has no preconditions.
        let thread = unsafe { libc::pthread_self() };
        let mut clock = 0;
        // SAFETY: the calling thread is alive, and `clock` is writable. After an error it is still zero.
        unsafe { libc::pthread_getcpuclockid(thread, &mut clock) };
        clock as u32
    }

    pub(super) fn cpu_time(clock: u32) -> Option<Duration> {
        // SAFETY: it consists of integers.
        let mut time: libc::timespec = unsafe { mem::zeroed() };
        // SAFETY: `time` is writable.
        let status = unsafe { libc::clock_gettime(clock as libc::clockid_t, &mut time) };
        (status == 0).then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }

    pub(super) fn is_runnable(clock: u32) -> Option<bool> {
        // This is the kernel's `CPUCLOCK_PID`.
        let id = (!(clock as i32 >> 3)).to_string();
        // `/proc` uses the ids of the PID namespace that mounted it, which may be an outer one. The last
        // number in `NSpid` is the one that the thread itself knows.
        let state_in = |task: &Path| {
            let status = String::from_utf8_lossy(&fs::read(task.join("status")).ok()?).into_owned();
            let field = |name| status.lines().find_map(|line| line.strip_prefix(name));
            let own = field("NSpid:").or_else(|| field("Pid:"))?.split_whitespace().next_back()?;
            field("State:").filter(|_| own == id).map(|state| !state.trim().starts_with(['S', 'D']))
        };
        let tasks = Path::new("/proc/self/task");
        state_in(&tasks.join(&id))
            .or_else(|| fs::read_dir(tasks).ok()?.find_map(|task| state_in(&task.ok()?.path())))
    }
}

/// The number is the thread's Mach port.
#[cfg(all(target_os = "macos", not(any(miri, loom))))]
mod system {
    use std::mem;
    use std::time::Duration;

    pub(super) fn current() -> u32 {
        // SAFETY: it has no preconditions.
        let thread = unsafe { libc::pthread_self() };
        // SAFETY: the calling thread is alive.
        unsafe { libc::pthread_mach_thread_np(thread) }
    }

    fn info(port: u32) -> Option<libc::thread_basic_info> {
        // SAFETY: it consists of integers.
        let mut info: libc::thread_basic_info = unsafe { mem::zeroed() };
        let (flavor, mut count) = (libc::THREAD_BASIC_INFO as _, libc::THREAD_BASIC_INFO_COUNT);
        // SAFETY: `info` has room for `count` integers.
        let status = unsafe { libc::thread_info(port, flavor, (&raw mut info).cast(), &mut count) };
        (status == libc::KERN_SUCCESS).then_some(info)
    }

    pub(super) fn cpu_time(port: u32) -> Option<Duration> {
        let duration = |time: libc::time_value_t| {
            Duration::new(time.seconds as u64, time.microseconds as u32 * 1000)
        };
        info(port).map(|info| duration(info.user_time) + duration(info.system_time))
    }

    pub(super) fn is_runnable(port: u32) -> Option<bool> {
        info(port).map(|info| info.run_state == libc::TH_STATE_RUNNING)
    }
}

/// A model says which of its threads are asleep.
#[cfg(loom)]
mod system {
    use std::cell::{Cell, RefCell};
    use std::time::Duration;

    std::thread_local! {
        static THREADS: Cell<u32> = const { Cell::new(0) };
        pub(super) static ASLEEP: RefCell<Vec<u32>> = const { RefCell::new(Vec::new()) };
    }

    loom::thread_local! { static ID: u32 = THREADS.replace(THREADS.get() + 1) + 1; }

    pub(super) fn current() -> u32 {
        ID.with(|id| *id)
    }

    pub(super) fn cpu_time(_: u32) -> Option<Duration> {
        Some(Duration::ZERO)
    }

    pub(super) fn is_runnable(id: u32) -> Option<bool> {
        Some(!ASLEEP.with_borrow(|asleep| asleep.contains(&id)))
    }
}

#[cfg(all(not(loom), any(miri, not(any(target_os = "linux", target_os = "macos")))))]
mod system {
    pub(super) fn current() -> u32 {
        0
    }

    pub(super) fn cpu_time(_: u32) -> Option<std::time::Duration> {
        None
    }

    pub(super) fn is_runnable(_: u32) -> Option<bool> {
        None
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
