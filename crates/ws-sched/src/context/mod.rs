//! What a task inherits from those above it: their cancellation, any shield, its pool and its
//! request.
//!
//! A context belongs to a frame, and so to every job of that frame, on whichever thread. Cancelling
//! sets one flag. Descendants find it by walking up: through contexts, which are on the stacks of the
//! tasks that wait for them, then through [`Token`]s, which stand for tasks that a detached fork may
//! outlive. Joins take no part, and a walk is needed only if something in the process has been
//! cancelled since the last one.

mod token;

use std::iter::successors;
use std::sync::Arc;
use std::{fmt, ptr};

pub use token::Token;
use ws_sync::OnceBox;
use ws_sync::atomic::{AtomicU64, Ordering};

use crate::{Frame, Request, Scheduler};

ws_sync::shared_static! {
    /// How many cancellations there have been.
    static EPOCH: AtomicU64 = AtomicU64::new(0);
}

/// Above every note. A flag can be found before it is published, and must then stay found: a task
/// that has seen it may return half a result.
const FOUND_BINDING: u64 = u64::MAX;

/// Call after raising a [`Flag`].
pub fn publish_cancellation() {
    // Release: pairs with `epoch`, and shows the flag.
    EPOCH.fetch_add(1, Ordering::Release);
}

#[inline]
fn epoch() -> u64 {
    // Acquire: pairs with `publish_cancellation`.
    EPOCH.load(Ordering::Acquire)
}

/// Something that can be cancelled by itself.
pub trait Flag: Sync {
    /// Whether it has been.
    fn is_raised(&self) -> bool;

    /// What [`token_under`](Self::token_under) has given, if anything.
    fn existing_token(&self) -> Option<Arc<Token>>;

    /// The one token that mirrors this flag, made on the first call.
    fn token_under(&self, outer: Option<Arc<Token>>) -> Arc<Token>;
}

/// What a task is to do about the cancellations above it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cancellation {
    /// Nothing: there is none.
    None,
    /// Stop when it can. Nothing unwinds, and no task is skipped.
    Advised,
    /// Unwind.
    Binding,
}

/// How much of the cancellations outside it gets into a context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Screen {
    /// All.
    Open,
    /// They are only [advised](Cancellation::Advised).
    Soft,
    /// None.
    Shield,
}

/// The extent of something that can be cancelled, of an `invoke` into another pool, or of a screen.
/// Other tasks and scopes use the context around them.
pub struct Context<'a> {
    flag: Option<&'a dyn Flag>,
    outer: Option<&'a Context<'a>>,
    screen: Screen,
    /// In place of `outer`, for a detached task.
    inherited: Option<&'a Arc<Token>>,
    pool: Option<&'a Scheduler>,
    /// No screen hides it, and a call into another pool leaves it behind.
    request: Option<&'a Arc<Request>>,
    /// Whether that pool's `shutdown_now` reaches here unscreened.
    heeds_pool: bool,
    /// Whether pools that are entered from here go unheeded too.
    is_deaf: bool,
    /// How many shields and soft screens enclose it.
    screens: [u32; 2],
    /// Twice the epoch of the latest look, plus one if it found a cancellation advised, or else
    /// `FOUND_BINDING`. Relaxed: a cache of what any thread could find.
    note: AtomicU64,
    /// For a context with no flag to keep it.
    token: OnceBox<Option<Arc<Token>>>,
}

impl<'a> Context<'a> {
    /// The context of a detached task, with what [`bequest`](Self::bequest) gave its forker.
    #[inline]
    pub fn detached(
        pool: &'a Scheduler,
        heeds_pool: bool,
        inherited: Option<&'a Arc<Token>>,
        flag: Option<&'a dyn Flag>,
    ) -> Self {
        let request = inherited.and_then(|token| token.request());
        let plain = Self::within(None, Screen::Open, flag);
        Self { pool: Some(pool), heeds_pool, inherited, request, ..plain }
    }

    /// The context of a request that is called from `outer`, and that `token` can cancel.
    pub fn of_request(outer: Option<&'a Self>, token: &'a Arc<Token>) -> Self {
        Self { request: token.request(), ..Self::within(outer, Screen::Open, Some(token)) }
    }

    /// The request that its work belongs to.
    #[inline]
    pub fn request(&self) -> Option<&'a Arc<Request>> {
        self.request
    }

    /// A context inside `outer`.
    #[inline]
    pub fn within(outer: Option<&'a Self>, screen: Screen, flag: Option<&'a dyn Flag>) -> Self {
        let [shields, soft] = Self::screens_of(outer);
        Self {
            flag,
            outer,
            screen,
            inherited: None,
            pool: outer.and_then(|outer| outer.pool),
            request: outer.and_then(|outer| outer.request),
            heeds_pool: screen == Screen::Open && outer.is_some_and(|outer| outer.heeds_pool),
            is_deaf: outer.is_some_and(|outer| outer.is_deaf),
            screens: [
                shields + u32::from(screen == Screen::Shield),
                soft + u32::from(screen == Screen::Soft),
            ],
            note: AtomicU64::new(0),
            token: OnceBox::default(),
        }
    }

    /// Makes it, if `is_deaf`, heed no pool that is entered from inside it.
    #[inline]
    #[must_use]
    pub fn deaf_if(self, is_deaf: bool) -> Self {
        Self { is_deaf: self.is_deaf || is_deaf, ..self }
    }

    /// Whether a screen encloses it, or enclosed its forker.
    #[inline]
    pub fn is_screened(&self) -> bool {
        self.is_deaf || self.screens != [0; 2]
    }

    /// The context for a call from `outer` into `pool`, unless `outer` will do. A screen that hides a
    /// pool's shutdown hides it from calls back into that pool too.
    pub fn entering(pool: &'a Scheduler, outer: Option<&'a Self>) -> Option<Self> {
        if outer.is_some_and(|outer| outer.is_in(pool)) {
            return None;
        }
        let mut is_screened = false;
        let earlier = outer.into_iter().flat_map(Self::and_outer).find(|context| {
            is_screened |= context.screen != Screen::Open;
            context.is_in(pool)
        });
        let heeds_pool = outer.is_none_or(|outer| !outer.is_deaf)
            && earlier.is_none_or(|earlier| earlier.heeds_pool && !is_screened);
        let inner = Self::within(outer, Screen::Open, None);
        Some(Self { pool: Some(pool), heeds_pool, request: None, ..inner })
    }

    /// Runs `code` with the calling thread's context.
    #[inline]
    pub fn with_current<R>(code: impl FnOnce(Option<&Context<'_>>) -> R) -> R {
        // SAFETY: an entered frame outlives the calls made inside it.
        code(unsafe { Frame::current().as_ref() }.and_then(Frame::context))
    }

    /// Runs `code`, and the jobs that it makes, in this context.
    #[inline]
    pub fn enter<R>(&self, code: impl FnOnce() -> R) -> R {
        // SAFETY: the frame is a local, inside both `outer` and the borrow of the context.
        Frame::with_current(|outer| unsafe { Frame::new(outer, None, Some(self)) }.enter(code))
    }

    #[inline]
    fn screens_of(context: Option<&Context<'_>>) -> [u32; 2] {
        context.map_or([0; 2], |context| context.screens)
    }

    /// The strongest screen between `outer` and a context inside it.
    #[inline]
    pub fn screen_between(outer: Option<&Context<'_>>, inner: Option<&Context<'_>>) -> Screen {
        let (outer, inner) = (Self::screens_of(outer), Self::screens_of(inner));
        match () {
            () if inner[0] > outer[0] => Screen::Shield,
            () if inner[1] > outer[1] => Screen::Soft,
            () => Screen::Open,
        }
    }

    fn and_outer(&self) -> impl Iterator<Item = &Self> {
        successors(Some(self), |context| context.outer)
    }

    /// This context, and those whose cancellation it can see.
    fn and_visible(&self) -> impl Iterator<Item = &Self> {
        successors(Some(self), |context| context.outer.filter(|_| context.screen != Screen::Shield))
    }

    #[inline]
    fn is_in(&self, pool: &Scheduler) -> bool {
        self.pool.is_some_and(|own| ptr::eq(own, pool))
    }

    #[inline]
    fn heeded_pool(&self) -> Option<&'a Scheduler> {
        self.pool.filter(|_| self.heeds_pool)
    }

    /// Whether a task or an `invoke` of this pool encloses it, on any thread.
    pub fn is_inside(&self, pool: &Scheduler) -> bool {
        self.and_outer().any(|context| context.is_in(pool))
    }

    /// While nothing new is cancelled anywhere, this costs two loads.
    #[inline]
    pub fn cancellation(&self) -> Cancellation {
        let epoch = epoch();
        self.noted_at(epoch).unwrap_or_else(|| self.walk(epoch))
    }

    #[inline]
    fn noted_at(&self, epoch: u64) -> Option<Cancellation> {
        match self.note.load(Ordering::Relaxed) {
            note if note == 2 * epoch => Some(Cancellation::None),
            note if note == 2 * epoch + 1 => Some(Cancellation::Advised),
            note => (note == FOUND_BINDING).then_some(Cancellation::Binding),
        }
    }

    fn walk(&self, epoch: u64) -> Cancellation {
        // Of the contexts `passed`, the first `softened` have a soft screen before the source.
        let (mut passed, mut softened, mut found) = (0, 0, None);
        for context in self.and_visible() {
            passed += 1;
            found = context.noted_at(epoch).or_else(|| context.own_cancellation(epoch));
            if found.is_some() {
                break;
            } else if context.screen == Screen::Soft {
                softened = passed;
            }
        }
        let found = found.unwrap_or(Cancellation::None);
        let seen_from =
            |index| if index < softened { found.min(Cancellation::Advised) } else { found };
        for (index, context) in self.and_visible().take(passed).enumerate() {
            context.take_note(seen_from(index), epoch);
        }
        seen_from(0)
    }

    /// `None` leaves it to the context outside.
    fn own_cancellation(&self, epoch: u64) -> Option<Cancellation> {
        if self.flag.is_some_and(Flag::is_raised)
            || self.heeded_pool().is_some_and(Scheduler::is_cancelled)
        {
            return Some(Cancellation::Binding);
        }
        self.inherited.map(|token| token.cancellation(epoch))
    }

    fn take_note(&self, finding: Cancellation, epoch: u64) {
        let note = match finding {
            Cancellation::None => 2 * epoch,
            Cancellation::Advised => 2 * epoch + 1,
            Cancellation::Binding => FOUND_BINDING,
        };
        if self.note.load(Ordering::Relaxed) < note {
            self.note.fetch_max(note, Ordering::Relaxed);
        }
    }

    /// What a detached fork into `pool` inherits from here: whether it heeds that pool, and a token for
    /// everything else that can cancel it.
    #[inline]
    pub fn bequest(&self, pool: &Scheduler) -> (bool, Option<Arc<Token>>) {
        (
            self.heeds_pool || !self.is_in(pool),
            self.known_token().unwrap_or_else(|| self.make_token()),
        )
    }

    #[inline]
    fn known_token(&self) -> Option<Option<Arc<Token>>> {
        match self.flag {
            Some(flag) => flag.existing_token().map(Some),
            None if self.outer.is_none()
                || self.screen == Screen::Shield && self.request.is_none() =>
            {
                Some(self.inherited.cloned())
            }
            None => self.token.get().cloned(),
        }
    }

    /// Each context keeps its token, so a fork costs the same at any depth.
    fn make_token(&self) -> Option<Arc<Token>> {
        let mut tokenless = Vec::new();
        let nearest = self.and_visible().find_map(|context| {
            context.known_token().or_else(|| (tokenless.push(context), None).1)
        });
        tokenless.into_iter().rfold(nearest.flatten(), |outer, context| context.token_under(outer))
    }

    fn token_under(&self, outer: Option<Arc<Token>>) -> Option<Arc<Token>> {
        let mut token = outer.or_else(|| self.inherited.cloned());
        if self.screen == Screen::Shield {
            token = self.request.map(Token::carrying);
        }
        // A fork from here will not itself ask the pool that is left behind.
        if let Some(left) = self.outer.and_then(Self::heeded_pool)
            && self.screen != Screen::Shield
            && !(self.heeds_pool && self.is_in(left) || left.is_global())
        {
            token = Some(Token::of_pool(left, token));
        }
        if self.screen == Screen::Soft {
            token = token.map(Token::softening);
        }
        match self.flag {
            Some(flag) => Some(flag.token_under(token)),
            None => self.token.get_or_init(|| token).clone(),
        }
    }
}

impl fmt::Debug for Context<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("screen", &self.screen).finish_non_exhaustive()
    }
}
