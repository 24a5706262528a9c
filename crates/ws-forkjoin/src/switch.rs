//! A cancellation flag for a stretch of code that is no task.

use std::sync::Arc;

use ws_sync::Mutex;
use ws_sync::atomic::{AtomicBool, Ordering};

use crate::context::{Context, Flag, Token};

#[derive(Default)]
pub(crate) struct Switch {
    /// Written under the token's lock.
    is_on: AtomicBool,
    token: Mutex<Option<Arc<Token>>>,
}

impl Switch {
    /// Runs `code` so that [`cancel`](Self::cancel) reaches it and its descendants.
    pub(crate) fn govern<R>(&self, code: impl FnOnce() -> R) -> R {
        Context::with_current(|outer| Context::within(outer, false, Some(self)).enter(code))
    }

    pub(crate) fn cancel(&self) {
        let token = self.token.lock();
        token.as_ref().inspect(|token| token.cancel());
        // Release: pairs with `is_on`. Whoever joins a task that was skipped for this is cancelled too.
        self.is_on.store(true, Ordering::Release);
    }

    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        // Acquire: pairs with `cancel`.
        self.is_on.load(Ordering::Acquire)
    }
}

impl Flag for Switch {
    fn token(&self) -> Option<Arc<Token>> {
        self.token.lock().clone()
    }

    fn adopt(&self, token: Arc<Token>) -> Arc<Token> {
        let mut slot = self.token.lock();
        if slot.is_none() && self.is_on() {
            token.cancel();
        }
        Arc::clone(slot.get_or_insert(token))
    }
}

impl Drop for Switch {
    fn drop(&mut self) {
        self.token.lock().as_ref().inspect(|token| token.retire());
    }
}

/// The first error of some work, which cancels the rest.
pub(crate) struct FirstError<E> {
    pub(crate) switch: Switch,
    first: Mutex<Option<E>>,
}

impl<E> FirstError<E> {
    pub(crate) fn new() -> Self {
        Self { switch: Switch::default(), first: Mutex::new(None) }
    }

    #[cold]
    pub(crate) fn record(&self, error: E) {
        let mut first = self.first.lock();
        // A later error is dropped on return, after the lock.
        if first.is_none() {
            *first = Some(error);
        }
        drop(first);
        self.switch.cancel();
    }

    pub(crate) fn take(&self) -> Option<E> {
        self.first.lock().take()
    }
}
