//! Running a loop alone that its [`Account`] says is short.
//!
//! The first item still runs with all the others on offer, and is timed. So a loop whose items have
//! become slow, or wait for each other, is shared as any other.

use std::mem;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use ws_sync::clock;

use super::account::Account;
use super::branch::offer_if;
use super::{ALIGNMENT, Driver, MAX_BLOCK, Piece, QUICK_LEN, Sink, run_block};
use crate::Source;

/// A first item that takes longer shows that the loop is not short this time.
const QUICK_FIRST_ITEM: Duration = Duration::from_nanos(500);
/// How long a thief waits for the first item to end.
const THIEF_PATIENCE_NANOS: u64 = 2_000;

impl<S: Source, K: Sink<S::Item>> Driver<'_, S, K> {
    /// Runs the whole source, alone or shared.
    #[inline]
    pub(super) fn alone_or_shared(&self, piece: Piece<S>, acc: &mut K::Acc) {
        if !(self.whole.plan().is_free() && (2..=MAX_BLOCK).contains(&piece.len)) {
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
        let since = |started: Duration| clock::now().saturating_sub(started);
        // Relaxed: it only advises the thief, and the join decides who has the items.
        let (mut started, was_quick) = (None, AtomicBool::new(false));
        let near = |acc: &mut K::Acc| {
            // Little is lost by missing a slow item if there is one thread, or a few items.
            started = (self.threads > 1 && len > QUICK_LEN || account.is_due()).then(clock::now);
            self.unless_skipped(first, acc, 0);
            was_quick.store(started.is_none_or(|at| since(at) <= QUICK_FIRST_ITEM), Relaxed);
        };
        let stolen = |rest, acc: &mut K::Acc| self.share(rest, acc);
        let to = (self.sink, acc as &mut K::Acc, self.whole);
        let is_wanted = || stays_unset(&was_quick);
        let Some(mut rest) = offer_if(to, Self::BACKWARD, near, rest, is_wanted, stolen) else {
            return started.map_or((), |started| account.ran_shared(since(started)));
        };
        if !was_quick.into_inner() {
            return self.shared(rest, acc, account);
        }
        if !Self::BACKWARD && rest.len >= 2 * ALIGNMENT {
            let aligned = Self::keep(&mut rest, ALIGNMENT - 1);
            self.unless_skipped(mem::replace(&mut rest, aligned), acc, QUICK_LEN);
        }
        self.unless_skipped(rest, acc, QUICK_LEN);
        self.whole.note_short(len);
        account.ran_alone(started.filter(|_| account.is_due()).map(since));
    }

    #[inline]
    fn unless_skipped(&self, piece: Piece<S>, acc: &mut K::Acc, quick: usize) {
        if !self.place(&piece).is_skipped() {
            self.feed(piece, acc, quick);
        }
    }
}

#[cold]
fn stays_unset(flag: &AtomicBool) -> bool {
    let until = clock::ticks() + THIEF_PATIENCE_NANOS;
    while !flag.load(Relaxed) {
        if clock::ticks() >= until {
            return true;
        }
        std::hint::spin_loop();
    }
    false
}
