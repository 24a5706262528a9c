//! Ending a stream at its next item after a panic.
//!
//! The driver stops between blocks anyway. Another crate's stream may run in parts that take much longer.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use super::stage::{OneToOne, Stage};
use crate::driver::Place;
use crate::source::Effects;

/// The stage of `panic_fuse`. Relaxed: it only saves work.
#[derive(Debug, Default)]
pub struct Fuse(AtomicBool);

impl Clone for Fuse {
    fn clone(&self) -> Self {
        Fuse::default()
    }
}

impl OneToOne for Fuse {}

impl<T: Send> Stage<T> for Fuse {
    type Out = T;
    const ONE_TO_ONE: bool = true;
    const GATED: bool = true;
    const EFFECTS: Effects = Effects::NONE;

    #[inline]
    fn apply(&self, items: impl Iterator<Item = T>, at: Place<'_>) -> impl Iterator<Item = T> {
        Wire { items, fuse: self, at, began_in_panic: thread::panicking() }
    }
}

/// Blows the fuse if its block unwinds.
struct Wire<'a, 'b, I> {
    items: I,
    fuse: &'a Fuse,
    at: Place<'b>,
    /// A stream may run in a destructor, during a panic that is not its own.
    began_in_panic: bool,
}

impl<I: Iterator> Iterator for Wire<'_, '_, I> {
    type Item = I::Item;

    #[inline]
    fn next(&mut self) -> Option<I::Item> {
        if self.fuse.0.load(Relaxed) { None } else { self.items.next() }
    }
}

impl<I> Drop for Wire<'_, '_, I> {
    #[inline]
    fn drop(&mut self) {
        if !self.began_in_panic && thread::panicking() {
            self.fuse.0.store(true, Relaxed);
            self.at.close_gate();
        }
    }
}
