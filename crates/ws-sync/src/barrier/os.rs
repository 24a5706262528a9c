//! The system call that makes every running thread of the process execute a full fence.

pub(super) use imp::{SUPPORTED, issue, register};

#[cfg(all(target_os = "linux", not(loom), not(miri)))]
mod imp {
    pub(crate) const SUPPORTED: bool = true;

    fn membarrier(command: libc::c_int) -> bool {
        // SAFETY: membarrier(2) takes three integers and touches no memory of ours.
        unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
    }

    pub(crate) fn register() -> bool {
        // A filter may allow registering and still refuse the barrier itself.
        membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) && issue()
    }

    pub(crate) fn issue() -> bool {
        membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED)
    }
}

/// In a model the `SeqCst` fences in `light` and `redeem` stand for the barrier. Elsewhere
/// there is none.
#[cfg(not(all(target_os = "linux", not(loom), not(miri))))]
mod imp {
    pub(crate) const SUPPORTED: bool = false;

    pub(crate) fn register() -> bool {
        cfg!(loom)
    }

    pub(crate) fn issue() -> bool {
        cfg!(loom)
    }
}
