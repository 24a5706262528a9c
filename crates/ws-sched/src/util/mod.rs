//! Small tools that know nothing of scheduling.

mod contain;
mod erase;
mod index_set;
mod table;
mod wait_list;

pub use contain::{AbortOnUnwind, PanicHandler, Payload, log_panic, panic_message, silently};
pub(crate) use erase::erased;
pub(crate) use index_set::IndexSet;
pub use table::Table;
pub(crate) use wait_list::WaitList;

/// Calls its closure when it is dropped.
pub(crate) struct Defer<F: FnMut()>(pub(crate) F);

impl<F: FnMut()> Drop for Defer<F> {
    #[inline]
    fn drop(&mut self) {
        (self.0)();
    }
}

/// Implements `Debug` for a part of the scheduler, whose state would mean nothing to a user.
macro_rules! opaque_debug {
    ($name:ident) => {
        impl std::fmt::Debug for $name {
            #[inline]
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}
pub(crate) use opaque_debug;
