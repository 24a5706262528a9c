//! Which loops of a program have lately been too short to be worth sharing.
//!
//! Finding the right block and handing some to another core takes several microseconds, which is longer
//! than a loop over thousands of numbers. So each thread keeps an account for the loops that it starts,
//! by their code and their length to within a factor of two. A loop that is in credit is run *alone*.
//! It earns what that saves, and pays all that sharing could have saved when it turns out to be long.
//! Wrong guesses thus cost about as much as right ones have gained, at the most.
//!
//! An account is only a hint: loops may push each other out.

use std::cell::Cell;
use std::time::Duration;

const SLOTS: usize = 64;

// All of these are nanoseconds.
/// Sharing a shorter loop gains nothing.
const SHORT: i64 = 12_000;
/// About what running a short loop alone saves.
const SAVING: i64 = 2_000;
/// A shared call that ends within this may be mostly overhead, which only a try can tell.
const MAYBE_SHORT: i64 = 2 * SHORT;
/// What each such call may risk for that.
const STAKE: i64 = 250;
/// A loop must first have eight such calls in a row.
const OPENING_BALANCE: i64 = -8 * STAKE;
/// Enough to outlast a preemption.
const MAX_CREDIT: i64 = 32_000_000;
/// A debt is forgiven after 4,000 calls that may be short.
const MAX_DEBT: i64 = 4_000 * STAKE;

/// A loop with this much credit is timed as a whole only now and then, to spare it the clock.
const TRUSTED: i64 = 64 * SAVING;
/// A prime, so that no short cycle of calls hides a long one.
const CALLS_PER_READING: u32 = 7;

/// The account of one loop.
#[derive(Clone, Copy)]
pub(super) struct Account {
    key: usize,
    balance: i32,
    calls: u32,
}

thread_local! {
    static ACCOUNTS: [Cell<Account>; SLOTS] = const { [const { Cell::new(Account::new(0)) }; SLOTS] };
}

impl Account {
    const fn new(key: usize) -> Self {
        Account { key, balance: OPENING_BALANCE as i32, calls: 0 }
    }

    #[inline]
    pub(super) fn of(code: usize, len: usize) -> Self {
        let key = code ^ (len.leading_zeros() as usize).rotate_right(usize::BITS.ilog2() + 1);
        let known = ACCOUNTS.with(|accounts| accounts[slot(key)].get());
        if known.key == key { known } else { Account::new(key) }
    }

    /// Whether to run the loop alone.
    #[inline]
    pub(super) fn is_short(self) -> bool {
        self.balance >= 0
    }

    /// Whether to time this call.
    #[inline]
    pub(super) fn is_due(self) -> bool {
        !self.is_trusted() || self.calls.is_multiple_of(CALLS_PER_READING)
    }

    #[inline]
    fn is_trusted(self) -> bool {
        i64::from(self.balance) >= TRUSTED
    }

    /// Notes a call that ran alone, and how long it took if it was timed.
    #[inline]
    pub(super) fn ran_alone(self, elapsed: Option<Duration>) {
        let amount = match elapsed.map_or(0, nanos) {
            0 => 0,
            ..=SHORT => SAVING,
            long => SHORT - long,
        };
        // A reading stands for the calls that had none.
        self.book(if self.is_trusted() { amount * i64::from(CALLS_PER_READING) } else { amount });
    }

    /// Notes a call that was offered to other threads as usual.
    pub(super) fn ran_shared(self, elapsed: Duration) {
        self.book(match nanos(elapsed) {
            // A coarse clock shows no time for long calls too.
            0 => 0,
            ..=MAYBE_SHORT => STAKE,
            _ => (OPENING_BALANCE - i64::from(self.balance)).min(0),
        });
    }

    #[inline]
    fn book(self, amount: i64) {
        let balance = (i64::from(self.balance) + amount).clamp(-MAX_DEBT, MAX_CREDIT) as i32;
        let account = Account { balance, calls: self.calls.wrapping_add(1), ..self };
        ACCOUNTS.with(|accounts| accounts[slot(self.key)].set(account));
    }
}

#[inline]
fn nanos(elapsed: Duration) -> i64 {
    elapsed.as_nanos().min(u32::MAX.into()) as i64
}

#[inline]
fn slot(key: usize) -> usize {
    ((key as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - SLOTS.ilog2())) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Makes calls that take so many microseconds alone and shared. Returns how many ran alone.
    fn calls(count: usize, alone: u64, shared: u64) -> usize {
        let call = |_: &usize| {
            let account = Account::of(16, 1000);
            match account.is_short() {
                true => account.ran_alone(account.is_due().then(|| Duration::from_micros(alone))),
                false => account.ran_shared(Duration::from_micros(shared)),
            }
            account.is_short()
        };
        (0..count).filter(call).count()
    }

    #[test]
    fn a_short_loop_soon_runs_alone_at_that_length() {
        assert_eq!((calls(7, 2, 10), calls(1, 100, 50), calls(100, 2, 10)), (0, 0, 92));
        assert!(!Account::of(32, 1000).is_short() && !Account::of(16, 1024).is_short());
    }

    #[test]
    fn a_loop_that_many_cores_make_short_is_seldom_tried_alone() {
        let tries = calls(100_000, 400, 20);
        assert!((1..100).contains(&tries), "{tries}");
    }

    #[test]
    fn a_preemption_is_forgiven_and_a_lasting_change_is_not() {
        calls(20_000, 2, 10);
        assert_eq!((calls(7, 4000, 4000), calls(20_000, 2, 10)), (7, 20_000));
        assert!((1..=14).contains(&calls(100, 3000, 100)));
    }

    #[test]
    fn rare_long_calls_are_shared() {
        let long_ones: usize = (0..100).map(|_| (calls(50, 2, 10), calls(1, 10_000, 200)).1).sum();
        assert!((1..=2).contains(&long_ones), "{long_ones}");
    }

    #[test]
    fn a_clock_that_stands_still_earns_nothing() {
        assert_eq!(calls(1000, 0, 0), 0);
    }
}
