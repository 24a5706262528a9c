//! Carrying a `tracing` span, and its subscriber, to the thread that runs a task.

use std::mem::ManuallyDrop;
use std::ptr;

use tracing::dispatcher::{self, DefaultGuard};
use tracing::span::EnteredSpan;
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, Span};

/// Guards against a subscriber whose current span never changes.
const MOST_SPANS_LEFT: usize = 1024;

/// The subscriber goes along, since the forker's may be local to its thread.
#[derive(Clone)]
pub(crate) struct Carried {
    /// Taken by the destructor, which is then compiled once and not in each crate that joins.
    parts: ManuallyDrop<Option<(Dispatch, Span)>>,
    /// Whether it may be dropped where another subscriber is the default.
    may_outlive_fork: bool,
}

impl Carried {
    /// With no subscriber there is nothing to carry. To set that as a default would hide a later global
    /// one, and end tracing's fallback to `log` for good.
    pub(crate) fn capture(may_outlive_fork: bool) -> Option<Self> {
        // One that the user has set, to mute some work, is at another address.
        let address =
            |dispatch: &Dispatch| dispatch.downcast_ref::<NoSubscriber>().map(ptr::from_ref);
        let own = |dispatch: &Dispatch| {
            (address(dispatch) != address(&Dispatch::none())).then(|| dispatch.clone())
        };
        let dispatch = dispatcher::get_default(own)?;
        Some(Self { parts: ManuallyDrop::new(Some((dispatch, Span::current()))), may_outlive_fork })
    }
}

impl Drop for Carried {
    fn drop(&mut self) {
        // A registry closes a span's parent through whichever subscriber is the default.
        if let Some((dispatch, span)) = self.parts.take()
            && self.may_outlive_fork
            && !span.is_none()
        {
            dispatcher::with_default(&dispatch, || drop(span));
        }
    }
}

/// A thread's stay in a task's span. The destructor takes the fields, as that of [`Carried`] does.
#[derive(Default)]
pub(crate) struct Visit {
    inside: ManuallyDrop<Option<(EnteredSpan, DefaultGuard)>>,
    /// The thread's own spans, innermost first.
    left: ManuallyDrop<Vec<Span>>,
}

impl Visit {
    pub(crate) fn begin(carried: Option<Carried>) -> Self {
        let mut visit = Self::default();
        let wanted = carried.as_ref().and_then(|carried| Some(&carried.parts.as_ref()?.1));
        // There is no entering "no span", and entering one again does not make it current. So the
        // thread leaves its own, as a future does between polls.
        while visit.left.len() < MOST_SPANS_LEFT {
            let own = Span::current();
            if own.is_none() || visit.left.is_empty() && Some(&own) == wanted {
                break;
            }
            own.with_subscriber(|(id, dispatch)| dispatch.exit(id));
            visit.left.push(own);
        }
        if let Some((dispatch, span)) = carried.and_then(|mut carried| carried.parts.take()) {
            let subscriber = dispatcher::set_default(&dispatch);
            *visit.inside = Some((span.entered(), subscriber));
        }
        visit
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        *self.inside = None;
        for own in std::mem::take(&mut *self.left).iter().rev() {
            own.with_subscriber(|(id, dispatch)| dispatch.enter(id));
        }
    }
}
