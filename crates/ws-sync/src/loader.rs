//! What Windows' loader forbids the calling thread.
//!
//! Windows runs thread-local destructors and `DllMain` under the loader lock, which every thread
//! needs in order to start or end.

/// The loader's state, as it concerns the calling thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loader {
    /// The thread may wait for others. Other systems are always in this state.
    Free,
    /// The thread holds the loader lock, so it must not wait for another to start or end.
    Locked,
    /// The process is exiting, and its other threads have been killed, perhaps with locks held.
    Exiting,
}

impl Loader {
    /// The state now.
    pub fn current() -> Self {
        #[cfg(all(windows, not(miri)))]
        if ntdll::is_exiting() {
            return Self::Exiting;
        } else if ntdll::holds_loader_lock() {
            return Self::Locked;
        }
        Self::Free
    }
}

/// These functions are in no header of the SDK, so they are looked up, and one that is missing counts as a no.
#[cfg(all(windows, not(miri)))]
mod ntdll {
    use std::ffi::{CStr, c_void};

    use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleA, GetProcAddress};

    /// Where the process environment block points to the loader lock, in every Windows and in Wine.
    const LOADER_LOCK_OFFSET: usize = if cfg!(target_pointer_width = "64") { 0x110 } else { 0xa0 };

    pub(super) fn is_exiting() -> bool {
        // SAFETY: that is its type. It has no preconditions.
        let ask = unsafe { find::<extern "system" fn() -> u8>(c"RtlDllShutdownInProgress") };
        ask.is_some_and(|ask| ask() != 0)
    }

    pub(super) fn holds_loader_lock() -> bool {
        type IsMine = unsafe extern "system" fn(*const c_void) -> u8;
        // SAFETY: that is its type. It has no preconditions.
        let block = unsafe { find::<extern "system" fn() -> *const u8>(c"RtlGetCurrentPeb") };
        // SAFETY: that is its type. The result is 0 or 1, so its lowest byte is enough.
        let is_mine = unsafe { find::<IsMine>(c"RtlIsCriticalSectionLockedByThread") };
        block.zip(is_mine).is_some_and(|(block, is_mine)| {
            // SAFETY: the block lasts as long as the process, and this field is set before any program runs.
            let lock =
                unsafe { block().wrapping_add(LOADER_LOCK_OFFSET).cast::<*const c_void>().read() };
            // SAFETY: the loader lock is a critical section that is never freed.
            unsafe { is_mine(lock) != 0 }
        })
    }

    /// # Safety
    /// `F` is a pointer to a function of the type that this one has.
    unsafe fn find<F>(name: &CStr) -> Option<F> {
        // SAFETY: the name ends with a zero.
        let ntdll = unsafe { GetModuleHandleA(c"ntdll.dll".as_ptr().cast()) };
        // SAFETY: the name ends with a zero, and every process keeps that module loaded.
        let function = unsafe { GetProcAddress(ntdll, name.as_ptr().cast()) }?;
        // SAFETY: as the caller says.
        Some(unsafe { std::mem::transmute_copy(&function) })
    }
}
