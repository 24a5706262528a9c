//! Models of the Chase-Lev deque. Loom reports a slot that is read and written without ordering.
#![cfg(loom)]

mod models;

use std::sync::Arc;

use models::{assert_each_once, check, drain, thief};
use ws_deque::{ChaseLev, Deque, Owner};

#[test]
fn steal_races_pop_for_the_last_item() {
    check(4, || {
        let (mut owner, stealer) = ChaseLev.create();
        let thief = thief(&Arc::new(stealer), 1);
        owner.push(0);
        assert_each_once(1, [drain(&mut owner), thief.join().unwrap()]);
    });
}

#[test]
fn two_steals_race_a_pop_that_claims_nothing() {
    check(3, || {
        let (mut owner, stealer) = ChaseLev.create();
        (0..2).for_each(|item| owner.push(item));
        let thief = thief(&Arc::new(stealer), 2);
        assert_each_once(2, [drain(&mut owner), thief.join().unwrap()]);
    });
}

#[test]
fn two_thieves_race_each_other_and_pop() {
    check(2, || {
        let (mut owner, stealer) = ChaseLev.create();
        (0..2).for_each(|item| owner.push(item));
        let stealer = Arc::new(stealer);
        let [first, second] = [thief(&stealer, 1), thief(&stealer, 1)];
        assert_each_once(2, [drain(&mut owner), first.join().unwrap(), second.join().unwrap()]);
    });
}

/// The third push either reuses the slot of a stolen item or moves to a new buffer.
#[test]
fn steals_race_growth_and_shrinking() {
    check(3, || {
        let (mut owner, stealer) = ChaseLev.create();
        (0..2).for_each(|item| owner.push(item));
        let thief = thief(&Arc::new(stealer), 2);
        (2..4).for_each(|item| owner.push(item));
        assert_each_once(4, [drain(&mut owner), thief.join().unwrap()]);
    });
}
