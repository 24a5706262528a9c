//! What the threads of one pass over a source share: which positions are still wanted.
//!
//! Every atomic here is relaxed. They only save work, and results travel through `join`.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use ws_forkjoin::is_cancelled;

use super::{Plan, Start, Stop};
use crate::pipeline::Ticket;

/// One pass over a source.
pub(crate) struct Run<'a> {
    plan: Plan,
    /// Blocks that end at or before this position are skipped.
    floor: AtomicUsize,
    /// Blocks that start at or after this position are skipped.
    cutoff: AtomicUsize,
    /// The part of the enclosing stream that this one stands for.
    outer: Option<Place<'a>>,
    /// The run that encloses all others, unless that is this one, and this one's position in it.
    outermost: Option<(&'a Run<'a>, usize)>,
    /// Whether this run or one inside it has been cut. Until then, no outer place need be looked at.
    was_cut: AtomicBool,
    /// In a pipeline, if its items all go to one accumulator: says when those before that have been used.
    ticket: Option<&'a Ticket<'a>>,
}

impl<'a> Run<'a> {
    #[inline]
    pub(crate) fn new(plan: Plan) -> Self {
        let [floor, cutoff] = [0, usize::MAX].map(AtomicUsize::new);
        Run {
            plan,
            floor,
            cutoff,
            outer: None,
            outermost: None,
            was_cut: false.into(),
            ticket: None,
        }
    }

    pub(crate) fn with_ticket(self, ticket: &'a Ticket<'a>) -> Self {
        Run { ticket: Some(ticket), ..self }
    }

    /// All of its positions.
    #[inline]
    pub(crate) fn whole(&self) -> Place<'_> {
        let (gate, outer_leaves) = self.outer.map_or((None, 1), |it| (it.gate, it.outer_leaves));
        let (start, end, accumulator) = (0, usize::MAX, Start::First);
        Place { run: self, gate, start, end, quick: 0, accumulator, outer_leaves }
    }

    /// Runs `work`, and stops every other thread if it unwinds.
    #[inline]
    pub(crate) fn stop_on_unwind<R>(&self, work: impl FnOnce() -> R) -> R {
        struct Guard<'a>(&'a Run<'a>);
        impl Drop for Guard<'_> {
            fn drop(&mut self) {
                self.0.whole().cut(Stop::All);
            }
        }
        let guard = Guard(self);
        let result = work();
        std::mem::forget(guard);
        result
    }
}

/// Lets an adapter such as `take_any` end the stream before it, while those after it finish with the
/// items that it has let through.
#[derive(Debug)]
pub(crate) struct Gate<'a> {
    closed: AtomicBool,
    /// Whether it is that of a `cancellable`.
    closes_if_cancelled: bool,
    /// The next gate that the items come to.
    downstream: Option<&'a Gate<'a>>,
}

/// Adjacent positions of a run: those of a block, or those that a stream may use.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    run: &'a Run<'a>,
    gate: Option<&'a Gate<'a>>,
    start: usize,
    end: usize,
    /// So many items have been cheap enough here that a stream of them is not worth splitting.
    pub(crate) quick: usize,
    pub(crate) accumulator: Start,
    /// How many leaves the streams around a stream at this place have together, as far as it can count.
    pub(super) outer_leaves: u8,
}

impl std::fmt::Debug for Place<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.positions().fmt(f)
    }
}

impl<'a> Place<'a> {
    #[inline]
    pub(crate) fn plan(self) -> Plan {
        self.run.plan
    }

    #[inline]
    pub(crate) fn positions(self) -> Range<usize> {
        self.start..self.end
    }

    /// Whether these are positions of the stream that is consumed, and not of one inside it.
    #[inline]
    pub(crate) fn is_outermost(self) -> bool {
        self.run.outer.is_none()
    }

    /// The positions at these offsets, which the caller knows to be here.
    #[inline]
    pub(super) fn part(self, offsets: Range<usize>) -> Self {
        Place { start: self.start + offsets.start, end: self.start + offsets.end, ..self }
    }

    /// The first `len` positions, or all if there are fewer, and the others.
    #[inline]
    pub(crate) fn split_at(self, len: usize) -> [Self; 2] {
        let middle = self.start.saturating_add(len).min(self.end);
        [Place { end: middle, ..self }, Place { start: middle, ..self }]
    }

    /// The last position, which a match anywhere else makes needless.
    #[inline]
    pub(crate) fn last(self) -> Self {
        Place { start: self.end.saturating_sub(1), ..self }
    }

    #[inline]
    pub(crate) fn with_quick(self, quick: usize) -> Self {
        Place { quick, ..self }
    }

    #[inline]
    pub(super) fn starting(self, accumulator: Start) -> Self {
        Place { accumulator, ..self }
    }

    /// For the blocks of a source that has so many leaves.
    #[inline]
    pub(super) fn among_leaves(self, leaves: usize) -> Self {
        let leaves = leaves.try_into().unwrap_or(u8::MAX);
        Place { outer_leaves: self.outer_leaves.saturating_mul(leaves), ..self }
    }

    /// Ends `items` when an error or a match elsewhere makes them needless. It costs each item one load,
    /// which suits a loop that branches on each item anyway.
    #[inline]
    pub(crate) fn until_stopped<I: Iterator>(self, items: I) -> impl Iterator<Item = I::Item> {
        items.take_while(self.is_wanted())
    }

    #[inline]
    fn is_wanted<T>(self) -> impl Fn(&T) -> bool {
        let (run, start) = self.in_outermost();
        move |_| start < run.cutoff.load(Relaxed)
    }

    #[inline]
    fn in_outermost(self) -> (&'a Run<'a>, usize) {
        self.run.outermost.unwrap_or((self.run, self.start))
    }

    /// Whether none of the items here is wanted any more.
    #[inline]
    pub(crate) fn is_skipped(self) -> bool {
        let ends_early = || {
            let ends = self.run.plan.until_cancelled && is_cancelled();
            if ends {
                // This closes the gate of any `cancellable` further on, which must still yield its error.
                self.meets_closed_gate();
            }
            ends
        };
        self.is_cut_off()
            || ends_early()
            || self.run.outermost.is_some_and(|(run, _)| run.was_cut.load(Relaxed))
                && self.is_outer_cut_off()
            || self.gate.is_some() && self.meets_closed_gate()
    }

    #[inline]
    fn is_cut_off(self) -> bool {
        let floor = self.run.floor.load(Relaxed);
        self.start >= self.run.cutoff.load(Relaxed) || self.start < floor && self.end <= floor
    }

    fn is_outer_cut_off(self) -> bool {
        std::iter::successors(self.run.outer, |outer| outer.run.outer).any(Place::is_cut_off)
    }

    /// Whether a gate is closed. It closes that of a `cancellable` if the task is cancelled.
    ///
    /// Only this place's own gates count: those of an outer place may lie behind its items.
    pub(crate) fn meets_closed_gate(self) -> bool {
        std::iter::successors(self.gate, |gate| gate.downstream).any(|gate| {
            if gate.closes_if_cancelled && is_cancelled() {
                gate.closed.store(true, Relaxed);
            }
            gate.closed.load(Relaxed)
        })
    }

    /// A run that stands for this place. It stops with it, and is deterministic if it is.
    #[inline]
    pub(crate) fn nested(self, plan: Plan) -> Run<'a> {
        let outermost = Some(self.in_outermost());
        Run {
            outer: Some(self),
            outermost,
            ticket: self.run.ticket,
            ..Run::new(plan.and(self.run.plan))
        }
    }

    /// As `nested`, with another ticket. Whatever gives a pipeline's sink several accumulators must hide the ticket.
    #[inline]
    pub(crate) fn nested_in(self, ticket: Option<&'a Ticket<'a>>) -> Run<'a> {
        Run { ticket, ..self.nested(Plan::ADAPTIVE) }
    }

    #[inline]
    pub(crate) fn ticket(self) -> Option<Ticket<'a>> {
        self.run.ticket.copied()
    }

    /// Runs `work`, and stops every other thread if it unwinds.
    #[inline]
    pub(crate) fn stop_on_unwind<R>(self, work: impl FnOnce() -> R) -> R {
        self.run.stop_on_unwind(work)
    }

    /// Reports a result found here.
    #[cold]
    pub(crate) fn stop(self, stop: Stop) {
        self.cut(match stop {
            // Of several errors or matches, only the first is the same every time.
            Stop::All if self.run.plan.deterministic => Stop::Later,
            stop => stop,
        });
    }

    /// Ends the stream on every thread, even a deterministic one.
    pub(crate) fn stop_all(self) {
        self.cut(Stop::All);
    }

    #[cold]
    fn cut(self, stop: Stop) {
        for place in std::iter::successors(Some(self), |place| place.run.outer) {
            match stop {
                Stop::Later => place.run.cutoff.fetch_min(place.end, Relaxed),
                Stop::Earlier => place.run.floor.fetch_max(place.start, Relaxed),
                Stop::All => place.run.cutoff.swap(0, Relaxed),
            };
            place.run.was_cut.store(true, Relaxed);
        }
    }

    /// An open gate, for a stream whose items come to this place.
    #[inline]
    pub(crate) fn new_gate(self, closes_if_cancelled: bool) -> Gate<'a> {
        Gate { closed: AtomicBool::new(false), closes_if_cancelled, downstream: self.gate }
    }

    #[inline]
    pub(crate) fn before(self, gate: &'a Gate<'a>) -> Self {
        Place { gate: Some(gate), ..self }
    }

    #[inline]
    pub(crate) fn past_gate(self) -> Self {
        Place { gate: self.gate.and_then(|gate| gate.downstream), ..self }
    }

    /// Whether the nearest gate is closed.
    #[inline]
    pub(crate) fn is_gate_closed(self) -> bool {
        self.gate.is_some_and(|gate| gate.closed.load(Relaxed))
    }

    /// Closes the nearest gate.
    #[cold]
    pub(crate) fn close_gate(self) {
        if let Some(gate) = self.gate {
            gate.closed.store(true, Relaxed);
        }
    }
}
