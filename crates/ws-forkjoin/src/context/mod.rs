//! What a task inherits from those above it: its pool, its request and what can cancel it.
//!
//! A context belongs to a frame, and so to every job of that frame, on whichever thread. It holds no
//! cancellation state. That is all in [`Token`]s, and a context makes its token only when code inside
//! it asks, or forks a detached task. So a task that does neither pays nothing.

mod token;

use std::iter::successors;
use std::sync::Arc;
use std::{fmt, ptr};

use token::Link;
pub(crate) use token::cancellation_epoch;
pub use token::{Token, publish_cancellation, shutdown_now};
use ws_sched::{Frame, RequestRef, Scheduler, TaskId};
use ws_sync::OnceBox;
use ws_sync::clock::Deadline;

/// Something that can be cancelled by itself. It keeps its token, to cancel and to retire it.
pub(crate) trait Flag: Sync {
    /// The token, if it has one yet.
    fn token(&self) -> Option<Arc<Token>>;

    /// Takes `token` unless it has one, and returns the one that it keeps.
    fn adopt(&self, token: Arc<Token>) -> Arc<Token>;
}

/// The extent of a detached task, of something that can be cancelled, of an `invoke` into another pool,
/// or of an `uncancellable`. Other tasks and scopes use the context around them.
pub struct Context<'a> {
    outer: Option<&'a Context<'a>>,
    kind: Kind<'a>,
    flag: Option<&'a dyn Flag>,
    pool: Option<&'a Scheduler>,
    /// A shield does not hide it, and a call into another pool leaves it behind.
    request: Option<&'a RequestRef>,
    /// How many shields enclose it.
    shields: u32,
    token: OnceBox<Arc<Token>>,
}

#[derive(Clone, Copy)]
enum Kind<'a> {
    /// A detached task, with its forker's token. Without one, it heeds its pool's `shutdown_now`.
    Detached(Option<&'a Arc<Token>>),
    /// A call into another pool.
    Entry,
    /// A request that its caller runs.
    Request(Deadline),
    /// It hides the cancellations outside it.
    Shield,
    /// It adds only its flag.
    Plain,
}

impl<'a> Context<'a> {
    /// The context of a detached task, with what `bequest` gave its forker.
    #[inline]
    pub(crate) fn detached(
        pool: &'a Scheduler,
        inherited: Option<&'a Arc<Token>>,
        flag: Option<&'a dyn Flag>,
    ) -> Self {
        Self {
            outer: None,
            kind: Kind::Detached(inherited),
            flag,
            pool: Some(pool),
            request: inherited.and_then(|token| token.request()),
            shields: inherited.is_some_and(|token| token.is_shielded()).into(),
            token: OnceBox::default(),
        }
    }

    #[inline]
    fn inside(outer: Option<&'a Self>, kind: Kind<'a>, flag: Option<&'a dyn Flag>) -> Self {
        Self {
            outer,
            kind,
            flag,
            pool: outer.and_then(|outer| outer.pool),
            request: outer.and_then(|outer| outer.request),
            shields: Self::shields_of(outer) + u32::from(matches!(kind, Kind::Shield)),
            token: OnceBox::default(),
        }
    }

    /// A context inside `outer`, whose cancellation it hides if it `is_shield`.
    #[inline]
    pub(crate) fn within(
        outer: Option<&'a Self>,
        is_shield: bool,
        flag: Option<&'a dyn Flag>,
    ) -> Self {
        Self::inside(outer, if is_shield { Kind::Shield } else { Kind::Plain }, flag)
    }

    /// The context of a request that is called from `outer`. Its maker cancels its
    /// [token](Self::token) at the deadline.
    pub fn of_request(
        outer: Option<&'a Self>,
        request: &'a RequestRef,
        deadline: Deadline,
    ) -> Self {
        let mut context = Self::inside(outer, Kind::Request(deadline), None);
        context.request = Some(request);
        context
    }

    /// The context for a call from `outer` into `pool`, unless `outer` will do.
    pub fn entering(pool: &'a Scheduler, outer: Option<&'a Self>) -> Option<Self> {
        if outer.is_some_and(|outer| outer.is_in(pool)) {
            return None;
        }
        let mut context = Self::inside(outer, Kind::Entry, None);
        (context.pool, context.request) = (Some(pool), None);
        Some(context)
    }

    /// Runs `code` with the calling thread's context.
    #[inline]
    pub fn with_current<R>(code: impl FnOnce(Option<&Context<'_>>) -> R) -> R {
        // SAFETY: an entered frame outlives the calls made inside it.
        code(unsafe { Frame::current().as_ref() }.and_then(Context::of))
    }

    /// The context that a frame was made with.
    #[inline]
    pub(crate) fn of(frame: &Frame) -> Option<&Context<'_>> {
        // SAFETY: only `new_frame` gives a frame a context. That outlives the frame, and a shorter lifetime
        // suits all that it borrows.
        unsafe { frame.context().cast::<Context<'_>>().as_ref() }
    }

    /// A frame for the calling thread, whose jobs inherit `context`.
    ///
    /// # Safety
    /// As for [`Frame::new`], and the context outlives the frame.
    #[inline]
    pub(crate) unsafe fn new_frame(
        parent: *const Frame,
        task: Option<TaskId>,
        context: Option<&Context<'_>>,
    ) -> Frame {
        let (address, request) =
            (context.map_or(ptr::null(), ptr::from_ref), context.and_then(Context::request));
        // SAFETY: as the caller says. The request outlives the context.
        unsafe { Frame::new(parent, task, address.cast(), request) }
    }

    /// Runs `code`, and the jobs that it makes, in this context.
    #[inline]
    pub fn enter<R>(&self, code: impl FnOnce() -> R) -> R {
        // SAFETY: the frame is a local, inside both `outer` and the borrow of the context.
        Frame::with_current(|outer| unsafe { Self::new_frame(outer, None, Some(self)) }.enter(code))
    }

    /// The request that its work belongs to.
    #[inline]
    pub fn request(&self) -> Option<&'a RequestRef> {
        self.request
    }

    #[inline]
    fn shields_of(context: Option<&Context<'_>>) -> u32 {
        context.map_or(0, |context| context.shields)
    }

    /// Whether a shield lies between `outer` and a context inside it.
    #[inline]
    pub(crate) fn is_shield_between(
        outer: Option<&Context<'_>>,
        inner: Option<&Context<'_>>,
    ) -> bool {
        Self::shields_of(inner) > Self::shields_of(outer)
    }

    fn and_outer(&self) -> impl Iterator<Item = &Self> {
        successors(Some(self), |context| context.outer)
    }

    #[inline]
    fn is_in(&self, pool: &Scheduler) -> bool {
        self.pool.is_some_and(|own| ptr::eq(own, pool))
    }

    /// Whether a task or an `invoke` of this pool encloses it, on any thread.
    pub(crate) fn is_inside(&self, pool: &Scheduler) -> bool {
        self.and_outer().any(|context| context.is_in(pool))
    }

    /// The chain of all that can cancel the code in it.
    #[inline]
    pub fn token(&self) -> &Arc<Token> {
        self.token.get().unwrap_or_else(|| self.keep_token())
    }

    /// Its token, if anything has needed that yet. Making one writes to the token of the context around it.
    #[inline]
    pub fn token_if_made(&self) -> Option<&Arc<Token>> {
        self.token.get()
    }

    #[cold]
    fn keep_token(&self) -> &Arc<Token> {
        self.token.get_or_init(|| self.known_token().unwrap_or_else(|| self.make_tokens()))
    }

    /// The token for a detached fork to inherit. A fork that only its pool can cancel needs none.
    #[inline]
    pub(crate) fn bequest(&self) -> Option<Arc<Token>> {
        match (self.flag, self.kind, self.outer) {
            (None, Kind::Detached(inherited), _) if self.token.get().is_none() => {
                inherited.cloned()
            }
            (None, Kind::Entry, None) => None,
            _ => Some(self.known_token().unwrap_or_else(|| self.make_tokens())),
        }
    }

    #[inline]
    fn known_token(&self) -> Option<Arc<Token>> {
        self.token.get().cloned().or_else(|| self.flag?.token())
    }

    /// The context whose token comes next in the chain.
    fn next_in_chain(&self) -> Option<&'a Self> {
        self.outer.filter(|_| !matches!(self.kind, Kind::Shield))
    }

    /// Each context keeps its token, so asking and forking cost the same at any depth.
    fn make_tokens(&self) -> Arc<Token> {
        let mut tokenless = Vec::new();
        let nearest =
            successors(self.next_in_chain(), |it| it.next_in_chain()).find_map(|context| {
                context.known_token().or_else(|| (tokenless.push(context), None).1)
            });
        let outer = tokenless.into_iter().rfold(nearest, |outer, it| Some(it.make_token(outer)));
        self.make_token(outer)
    }

    fn make_token(&self, mut outer: Option<Arc<Token>>) -> Arc<Token> {
        let mut link = Link { request: self.request, ..Link::default() };
        match self.kind {
            Kind::Detached(None) => link.pool = self.pool,
            Kind::Detached(inherited) => outer = inherited.cloned(),
            Kind::Entry => {
                let is_new =
                    |pool: &&Scheduler| !outer.as_ref().is_some_and(|it| it.carry_into(pool));
                link.pool = self.pool.filter(is_new).filter(|pool| !self.is_shielded_from(pool));
            }
            Kind::Request(deadline) => link.deadline = deadline,
            Kind::Shield => link.is_shield = true,
            Kind::Plain => {}
        }
        let token = Token::new(outer, link);
        match self.flag {
            Some(flag) => flag.adopt(token),
            None => Arc::clone(self.token.get_or_init(|| token)),
        }
    }

    /// A shield hides the shutdown of each pool that its caller was inside. A detached task does not know
    /// which those were, so from one that was forked behind a shield they are all hidden.
    fn is_shielded_from(&self, pool: &Scheduler) -> bool {
        self.and_outer().skip(1).any(|context| match context.kind {
            Kind::Detached(_) if context.shields > 0 => true,
            _ => context.is_in(pool) && context.shields < self.shields,
        })
    }
}

impl Drop for Context<'_> {
    #[inline]
    fn drop(&mut self) {
        if let (None, Some(token)) = (self.flag, self.token.get()) {
            token.retire();
        }
    }
}

impl fmt::Debug for Context<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").finish_non_exhaustive()
    }
}
