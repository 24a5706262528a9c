//! Running a loop alone that its [`Account`] says is short.
//!
//! The first item still runs with all the others on offer, and is timed. So a loop whose items have
//! become slow, or wait for each other, is shared as any other.

use std::mem;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use ws_sync::clock;

use super::account::Account;
use super::branch::offer;
use super::cut::ALIGNMENT;
use super::{Driver, MAX_BLOCK, Piece, QUICK_LEN, Sink, run_block};
use crate::Source;

/// A first item that takes longer shows that the loop is not short this time.
const QUICK_FIRST_ITEM: Duration = Duration::from_nanos(500);

impl<S: Source, K: Sink<S::Item>> Driver<'_, S, K> {
    /// Runs the whole source, alone or shared.
    #[inline]
    pub(super) fn alone_or_shared(&self, piece: Piece<S>, acc: &mut K::Acc) {
        if !(self.cutter.whole.plan().is_free() && (2..=MAX_BLOCK).contains(&piece.len)) {
            return self.share(piece, acc);
        }
        let account = Account::of(run_block::<S, K> as *const () as usize, piece.len);
        if account.is_short() {
            return self.attend(piece, |piece| self.alone(piece, acc, account));
        }
        self.shared(piece, acc, account);
    }

    #[inline(never)]
    fn shared(&self, piece: Piece<S>, acc: &mut K::Acc, account: Account) {
        let started = clock::now();
        self.share(piece, acc);
        account.ran_shared(clock::now().saturating_sub(started));
    }

    #[inline]
    fn alone(&self, mut first: Piece<S>, acc: &mut K::Acc, account: Account) {
        let (len, rest) = (first.len, Self::keep(&mut first, 1));
        let (mut started, was_quick) = (None, AtomicBool::new(false));
        let near = |acc: &mut K::Acc| {
            // Little is lost by missing a slow item if there is one thread, or a few items.
            started =
                (self.cutter.threads > 1 && len > QUICK_LEN || account.is_due()).then(clock::now);
            self.unless_skipped(first, acc, 0);
            // Relaxed: it only advises a thief.
            was_quick.store(since(started) <= Some(QUICK_FIRST_ITEM), Relaxed);
        };
        let stolen = |rest, acc: &mut K::Acc| self.share(rest, acc);
        let to = (self.sink, acc as &mut K::Acc, self.cutter.whole);
        let Some(mut rest) = offer(to, Self::BACKWARD, near, rest, Some(&was_quick), stolen) else {
            return account.ran_shared(since(started).unwrap_or_default());
        };
        if !was_quick.into_inner() {
            return self.shared(rest, acc, account);
        }
        if !Self::BACKWARD && rest.len >= 2 * ALIGNMENT {
            let aligned = Self::keep(&mut rest, ALIGNMENT - 1);
            self.unless_skipped(mem::replace(&mut rest, aligned), acc, QUICK_LEN);
        }
        self.unless_skipped(rest, acc, QUICK_LEN);
        self.cutter.whole.note_short(len);
        account.ran_alone(if account.is_due() { since(started) } else { None });
    }

    #[inline]
    fn unless_skipped(&self, piece: Piece<S>, acc: &mut K::Acc, quick: usize) {
        if !self.place(&piece).is_skipped() {
            self.feed(piece, acc, quick);
        }
    }
}

#[inline]
fn since(started: Option<Duration>) -> Option<Duration> {
    started.map(|started| clock::now().saturating_sub(started))
}
