//! The part of a context that a detached fork takes with it.

mod sleepers;

use std::iter::successors;
use std::sync::Arc;
use std::{fmt, ptr};

use sleepers::Sleepers;
use ws_sync::Mutex;
use ws_sync::atomic::{AtomicU8, AtomicU64, Ordering};

use super::{Cancellation, Flag};
use crate::{Request, Scheduler};

const LIVE: u8 = 0;
const CANCELLED: u8 = 1;
/// Its task has finished, so it can only pass on its ancestors' cancellation.
const RETIRED: u8 = 2;

/// One link in the chain of what can cancel a detached task. It may outlive what it stands for.
pub struct Token {
    kind: Kind,
    /// That of the tasks which have this token. Each link has it, since those further out may go.
    request: Option<Arc<Request>>,
    /// Relaxed: the epoch publishes a cancellation, and retirement carries no data.
    state: AtomicU8,
    /// An epoch at which it was not cancelled. Relaxed: a cache of what any thread could find.
    clean_at: AtomicU64,
    outer: Mutex<Option<Arc<Token>>>,
    /// Descendants that are not running, and so cannot ask.
    sleepers: Mutex<Sleepers>,
}

enum Kind {
    Flag,
    Pool(Arc<Scheduler>),
    SoftScreen,
}

impl Token {
    /// One for a [`Flag`](super::Flag), which must [`settle`](Self::settle) it.
    pub fn new(outer: Option<Arc<Self>>) -> Arc<Self> {
        // A task that keeps forking its successor would otherwise build an endless chain.
        if let Some(outer) = &outer {
            outer.next_needed();
        }
        Self::link(Kind::Flag, outer)
    }

    /// One that begins a request. Whoever makes it must [`settle`](Self::settle) it.
    pub fn of_request(request: &Arc<Request>, outer: Option<Arc<Self>>) -> Arc<Self> {
        Self::link_in(Some(Arc::clone(request)), Kind::Flag, outer)
    }

    /// One that passes a request on, and no cancellation.
    pub fn carrying(request: &Arc<Request>) -> Arc<Self> {
        let token = Self::of_request(request, None);
        token.settle(false);
        token
    }

    /// The request of the tasks that have it.
    #[inline]
    pub fn request(&self) -> Option<&Arc<Request>> {
        self.request.as_ref()
    }

    pub(super) fn of_pool(pool: &Scheduler, outer: Option<Arc<Self>>) -> Arc<Self> {
        let has_it = |outer: &Arc<Self>| {
            (outer.and_outer().take_while(|token| !token.is_soft_screen()))
                .any(|token| matches!(&token.kind, Kind::Pool(other) if ptr::eq(&**other, pool)))
        };
        match outer {
            Some(outer) if has_it(&outer) => outer,
            outer => Self::link(Kind::Pool(pool.share()), outer),
        }
    }

    pub(super) fn softening(outer: Arc<Self>) -> Arc<Self> {
        let token = Self::link(Kind::SoftScreen, Some(outer));
        // The walk unlinks what is no longer needed.
        token.and_outer().for_each(drop);
        token
    }

    fn link(kind: Kind, outer: Option<Arc<Self>>) -> Arc<Self> {
        Self::link_in(outer.as_ref().and_then(|outer| outer.request.clone()), kind, outer)
    }

    fn link_in(request: Option<Arc<Request>>, kind: Kind, outer: Option<Arc<Self>>) -> Arc<Self> {
        let (state, clean_at) = (AtomicU8::new(LIVE), AtomicU64::new(0));
        Arc::new(Self {
            kind,
            request,
            state,
            clean_at,
            outer: Mutex::new(outer),
            sleepers: Mutex::default(),
        })
    }

    /// Says that its flag has been raised, or now never will be.
    pub fn settle(&self, is_cancelled: bool) {
        self.state.store(if is_cancelled { CANCELLED } else { RETIRED }, Ordering::Relaxed);
    }

    fn state(&self) -> u8 {
        self.state.load(Ordering::Relaxed)
    }

    fn is_soft_screen(&self) -> bool {
        matches!(self.kind, Kind::SoftScreen)
    }

    /// Unlinks the tokens that come next and have no effect. Locks go from inner to outer.
    fn next_needed(&self) -> Option<Arc<Self>> {
        let is_needless = |outer: &mut Arc<Self>| {
            outer.state() == RETIRED || outer.is_soft_screen() && self.is_soft_screen()
        };
        let mut link = self.outer.lock();
        while let Some(needless) = link.take_if(is_needless) {
            *link = needless.outer.lock().clone();
        }
        link.clone()
    }

    fn and_outer(self: &Arc<Self>) -> impl Iterator<Item = Arc<Self>> {
        successors(Some(Arc::clone(self)), |token| token.next_needed())
    }

    pub(super) fn cancellation(self: &Arc<Self>, epoch: u64) -> Cancellation {
        let mut strength = Cancellation::Binding;
        let unchecked = |token: &Arc<Self>| token.clean_at.load(Ordering::Relaxed) != epoch;
        for token in self.and_outer().take_while(unchecked) {
            match &token.kind {
                Kind::Flag if token.state() == CANCELLED => return strength,
                Kind::Pool(pool) if pool.is_cancelled() => return strength,
                Kind::SoftScreen => strength = Cancellation::Advised,
                Kind::Flag | Kind::Pool(_) => {}
            }
        }
        self.clean_at.store(epoch, Ordering::Relaxed);
        Cancellation::None
    }
}

/// A request's token is its own flag.
impl Flag for Arc<Token> {
    fn is_raised(&self) -> bool {
        self.state() == CANCELLED
    }

    fn existing_token(&self) -> Option<Arc<Token>> {
        Some(Arc::clone(self))
    }

    fn token_under(&self, _: Option<Arc<Token>>) -> Arc<Token> {
        Arc::clone(self)
    }
}

impl Drop for Token {
    /// A loop, since recursion over a long chain would overflow the stack.
    fn drop(&mut self) {
        let mut next = self.outer.lock().take();
        while let Some(token) = next.and_then(Arc::into_inner) {
            next = token.outer.lock().take();
        }
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").finish_non_exhaustive()
    }
}
