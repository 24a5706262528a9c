//! What POSIX has every new thread inherit: the signal mask and the floating-point mode.

use std::ptr;

use super::float::FloatMode;

/// Room for a `sigset_t`, which cannot be compared.
type Signals = [u64; 16];
const _: () = assert!(size_of::<libc::sigset_t>() <= size_of::<Signals>());

#[derive(Clone, Copy)]
pub(crate) struct Modes {
    blocked: Signals,
    pub(super) float: FloatMode,
}

impl Modes {
    pub(crate) fn of_caller() -> Self {
        let mut blocked: Signals = [0; 16];
        // SAFETY: with no new mask it only writes the old one, for which there is room.
        unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), (&raw mut blocked).cast()) };
        Self { blocked, float: FloatMode::current() }
    }

    /// Gives them to the calling thread. It unblocks no signal: a program that waits for one with `sigwait`
    /// blocks it in the only thread, perhaps after building the pool, and relies on each new thread to inherit that.
    pub(super) fn apply(&self) {
        let own = Self::of_caller();
        if own.blocked != self.blocked {
            let blocked = (&raw const self.blocked).cast();
            // SAFETY: it only reads the mask, which an earlier call wrote.
            unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, blocked, ptr::null_mut()) };
        }
        if own.float != self.float {
            self.float.set();
        }
    }
}

#[cfg(not(target_os = "linux"))]
impl Modes {
    pub(crate) fn of_process() -> Self {
        Self::of_caller()
    }

    pub(crate) fn spawn(
        self,
        thread: std::thread::Builder,
        body: crate::template::Body,
    ) -> std::io::Result<std::thread::JoinHandle<()>> {
        thread.spawn(move || {
            self.apply();
            body(false);
        })
    }
}
