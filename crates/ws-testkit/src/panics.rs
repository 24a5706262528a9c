use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

type Payload = Box<dyn Any + Send>;

/// Collects the messages that reach a pool's panic handler. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Panics(Arc<(Mutex<Vec<String>>, Condvar)>);

impl Panics {
    /// An empty collection.
    pub fn new() -> Self {
        Self::default()
    }

    /// The argument for `PoolBuilder::panic_handler`.
    pub fn handler(&self) -> impl Fn(Payload) + Send + Sync + use<> {
        let shared = Arc::clone(&self.0);
        move |payload| {
            shared.0.lock().push(message(&payload));
            shared.1.notify_all();
        }
    }

    /// The messages so far, oldest first.
    pub fn messages(&self) -> Vec<String> {
        self.wait_for(0)
    }

    /// Blocks until there are at least `count` messages, and returns them all.
    pub fn wait_for(&self, count: usize) -> Vec<String> {
        let mut messages = self.0.0.lock();
        self.0.1.wait_while(&mut messages, |messages| messages.len() < count);
        messages.clone()
    }
}

/// The text of a panic, or `"(not text)"`.
pub fn message(payload: &Payload) -> String {
    let literal = payload.downcast_ref::<&str>().copied();
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    literal.or(formatted).unwrap_or("(not text)").to_owned()
}

/// Panics with `payload`, and prints nothing.
pub fn raise(payload: impl Any + Send) -> ! {
    panic::resume_unwind(Box::new(payload))
}

/// The payload with which `action` panics.
///
/// # Panics
/// If it does not.
#[track_caller]
pub fn payload_of<T>(action: impl FnOnce() -> T) -> Payload {
    panic::catch_unwind(AssertUnwindSafe(action)).err().expect("it should have panicked")
}
