//! What can cancel a detached task.

use std::sync::Arc;

use super::bit;
use crate::context::{Context, Token};

/// Where a detached task comes from.
#[derive(Clone, Copy)]
pub(crate) enum Descent<'a> {
    /// The calling task, if there is one, whose cancellation it can see.
    Fork,
    /// Nobody, but it keeps the token of the code that made it, to know whether that still runs.
    Promise,
    /// Nobody. It goes to the submission queue if it is `from_outside`.
    Submission { from_outside: bool },
    /// Nobody, and it begins the request that has this token.
    Request(&'a Arc<Token>),
}

impl Descent<'_> {
    /// The fixed bits of such a task, and its token.
    #[inline(always)]
    pub(super) fn bequest(self) -> (u32, Option<Arc<Token>>) {
        match self {
            Self::Fork => Context::with_current(|context| {
                context.map_or((0, None), |context| (bit::FORKED, context.bequest()))
            }),
            Self::Promise => (0, Context::with_current(|it| it.map(Context::token).cloned())),
            Self::Submission { from_outside } => {
                (if from_outside { bit::SUBMITTED } else { 0 }, None)
            }
            Self::Request(token) => (bit::FIRST, Some(Arc::clone(token))),
        }
    }
}
