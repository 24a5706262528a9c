//! What can cancel a detached task.

use std::sync::Arc;

use ws_sched::{Context, Scheduler, Token};

use super::bit;
use crate::cancel::screen_here;

/// Where a detached task comes from.
#[derive(Clone, Copy)]
pub(crate) enum Descent<'a> {
    /// The caller, with which it is cancelled.
    Fork,
    /// Nobody. It goes to the submission queue if it is `from_outside`.
    Submission { from_outside: bool },
    /// Nobody, and it begins the request that has this token.
    Request(&'a Arc<Token>),
}

impl Descent<'_> {
    /// The fixed bits of such a task, and its token.
    #[inline(always)]
    pub(super) fn bequest(self, pool: &Scheduler) -> (u32, Option<Arc<Token>>) {
        match self {
            Self::Submission { from_outside } => {
                (if from_outside { bit::SUBMITTED } else { 0 }, None)
            }
            Self::Request(token) => (bit::FIRST, Some(Arc::clone(token))),
            Self::Fork if screen_here().is_some() => (bit::SHIELDED, request_alone()),
            Self::Fork => Context::with_current(|context| {
                let Some(context) = context else { return (0, None) };
                let (heeds_pool, token) = context.bequest(pool);
                let screened = if context.is_screened() { bit::SOFTENED } else { 0 };
                (if heeds_pool { screened } else { bit::SHIELDED }, token)
            }),
        }
    }
}

/// What a destructor's fork inherits.
#[cold]
fn request_alone() -> Option<Arc<Token>> {
    Context::with_current(|context| context?.request().map(Token::carrying))
}
