//! A cancellation flag for a stretch of code that is no task.

use std::sync::Arc;

use ws_sched::{Context, Flag, Screen, Token, publish_cancellation};
use ws_sync::Mutex;
use ws_sync::atomic::{AtomicBool, Ordering};

#[derive(Default)]
pub(crate) struct Switch {
    /// Relaxed: the epoch publishes it, and the lock orders it against the making of a token.
    is_on: AtomicBool,
    token: Mutex<Option<Arc<Token>>>,
}

impl Switch {
    /// Runs `code` so that [`cancel`](Self::cancel) reaches it and its descendants.
    pub(crate) fn govern<R>(&self, code: impl FnOnce() -> R) -> R {
        Context::with_current(|outer| Context::within(outer, Screen::Open, Some(self)).enter(code))
    }

    pub(crate) fn cancel(&self) {
        self.is_on.store(true, Ordering::Relaxed);
        let token = self.settle_token();
        publish_cancellation();
        token.inspect(|token| token.release_dormant());
    }

    fn settle_token(&self) -> Option<Arc<Token>> {
        let slot = self.token.lock();
        slot.clone().inspect(|token| token.settle(self.is_raised()))
    }
}

impl Flag for Switch {
    fn is_raised(&self) -> bool {
        self.is_on.load(Ordering::Relaxed)
    }

    fn existing_token(&self) -> Option<Arc<Token>> {
        self.token.lock().clone()
    }

    fn token_under(&self, outer: Option<Arc<Token>>) -> Arc<Token> {
        let mut slot = self.token.lock();
        let token = slot.get_or_insert_with(|| Token::new(outer));
        if self.is_raised() {
            token.settle(true);
        }
        Arc::clone(token)
    }
}

impl Drop for Switch {
    fn drop(&mut self) {
        self.settle_token().inspect(|token| token.release_dormant());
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
