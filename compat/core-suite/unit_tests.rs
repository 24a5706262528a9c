//! A crate root for rayon-core's unit tests, in which the names that they import are the adapter's.

use rayon_core::*;

mod test;

mod broadcast {
    mod test;
}

mod join {
    use crate::{join, join_context, unwind};
    mod test;
}

mod scope {
    mod test;
}

mod spawn {
    use crate::{spawn, spawn_fifo};
    mod test;
}

mod thread_pool {
    mod test;
}

// The tests use two private helpers, whose work the public interface can do.

mod unwind {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    pub fn halt_unwinding<R>(code: impl FnOnce() -> R) -> std::thread::Result<R> {
        catch_unwind(AssertUnwindSafe(code))
    }
}

mod registry {
    pub fn in_worker(code: impl FnOnce((), ()) + Send) {
        rayon_core::scope(|_| code((), ()));
    }
}
