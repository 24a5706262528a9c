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
        if ask_ntdll(c"RtlDllShutdownInProgress") {
            return Self::Exiting;
        } else if ask_ntdll(c"RtlIsThreadWithinLoaderCallout") {
            return Self::Locked;
        }
        Self::Free
    }
}

/// Calls one of the two functions above. They are in no header of the SDK, so one that is missing
/// counts as false.
#[cfg(all(windows, not(miri)))]
fn ask_ntdll(name: &std::ffi::CStr) -> bool {
    use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleA, GetProcAddress};

    // SAFETY: the name ends with a zero.
    let ntdll = unsafe { GetModuleHandleA(c"ntdll.dll".as_ptr().cast()) };
    // SAFETY: the name ends with a zero, and every process keeps that module loaded.
    let Some(function) = (unsafe { GetProcAddress(ntdll, name.as_ptr().cast()) }) else {
        return false;
    };
    // SAFETY: both functions take nothing and return a `BOOLEAN`, which is one byte.
    let function: unsafe extern "system" fn() -> u8 = unsafe { std::mem::transmute(function) };
    // SAFETY: neither has preconditions.
    unsafe { function() != 0 }
}
