//! Models of the split deque. Loom reports a slot that is read and written without ordering.
#![cfg(loom)]

mod models;

use std::sync::Arc;

use loom::thread;
use models::{assert_each_once, check, drain, thief};
use ws_deque::{Deque, Mark, Owner, Split, SplitOwner, SplitStealer, Watch};

fn in_both_modes(preemptions: usize, model: fn(Split)) {
    for deque in [Split::new(), Split::fenced()] {
        check(preemptions, move || model(deque));
    }
}

/// An empty deque whose next push is private.
fn with_open_gate(deque: Split) -> (SplitOwner<u8>, Arc<SplitStealer<u8>>) {
    let (mut owner, stealer) = deque.create();
    owner.push(u8::MAX);
    assert_eq!(owner.pop(), Some(u8::MAX));
    (owner, Arc::new(stealer))
}

/// A deque whose one item, 0, is private.
fn with_private_item(deque: Split) -> (SplitOwner<u8>, Arc<SplitStealer<u8>>) {
    let (mut owner, stealer) = with_open_gate(deque);
    owner.push(0);
    (owner, stealer)
}

#[test]
fn public_steal_races_pop() {
    in_both_modes(3, |deque| {
        let (mut owner, stealer) = deque.create();
        owner.push(0);
        let thief = thief(&Arc::new(stealer), 1);
        assert_each_once(1, [Vec::from_iter(owner.pop()), thief.join().unwrap()]);
    });
}

#[test]
fn forced_steal_races_pop_and_push() {
    in_both_modes(3, |deque| {
        let (mut owner, stealer) = with_private_item(deque);
        let thief = thief(&stealer, 1);
        let popped = Vec::from_iter(owner.pop());
        owner.push(1);
        assert_each_once(2, [popped, thief.join().unwrap(), drain(&mut owner)]);
    });
}

#[test]
fn two_thieves_share_a_barrier() {
    in_both_modes(2, |deque| {
        let (mut owner, stealer) = with_private_item(deque);
        let [first, second] = [thief(&stealer, 1), thief(&stealer, 1)];
        let popped = Vec::from_iter(owner.pop());
        assert_each_once(1, [popped, first.join().unwrap(), second.join().unwrap()]);
    });
}

#[test]
fn absent_owner_loses_its_private_item() {
    in_both_modes(3, |deque| {
        let (_owner, stealer) = with_private_item(deque);
        assert_eq!(thief(&stealer, 1).join().unwrap(), [0]);
    });
}

#[test]
fn forced_steal_races_the_push_of_its_item() {
    in_both_modes(3, |deque| {
        let (mut owner, stealer) = with_open_gate(deque);
        let thief = thief(&stealer, 1);
        owner.push(0);
        assert_each_once(1, [thief.join().unwrap(), drain(&mut owner)]);
    });
}

#[test]
fn steals_race_growth() {
    in_both_modes(2, |deque| {
        let (mut owner, stealer) = with_private_item(deque);
        let thief = thief(&stealer, 2);
        (1..3).for_each(|item| owner.push(item));
        assert_each_once(3, [thief.join().unwrap(), drain(&mut owner)]);
    });
}

#[test]
fn steal_races_shrinking() {
    in_both_modes(3, |deque| {
        let (mut owner, stealer) = with_private_item(deque);
        owner.push(1);
        let thief = thief(&stealer, 1);
        assert_each_once(2, [drain(&mut owner), thief.join().unwrap()]);
    });
}

/// Pushes as a join does, and says whether that was awaited.
fn push_nested(owner: &SplitOwner<u8>, item: u8) -> (Mark, bool) {
    let end = owner.unfenced().unwrap();
    // SAFETY: `owner` is alive and on this thread.
    let (mark, unfinished) = unsafe { end.push(item) };
    // SAFETY: as above.
    (mark, unfinished && unsafe { end.finish_push() })
}

/// Offers `item` while `inside` runs, and adds it to the result unless it was stolen.
fn nest(owner: &SplitOwner<u8>, item: u8, inside: impl FnOnce() -> Vec<u8>) -> Vec<u8> {
    let (end, (mark, _awaited)) = (owner.unfenced().unwrap(), push_nested(owner, item));
    let mut kept = inside();
    // SAFETY: `owner` is alive and on this thread, and the retractions mirror the pushes.
    let quick = unsafe { end.retract(mark) };
    // SAFETY: `retract` has just failed.
    kept.extend(if quick { Some(item) } else { unsafe { end.finish_retract(mark) } });
    kept
}

#[test]
fn forced_steal_races_a_retraction() {
    check(3, || {
        let (owner, stealer) = with_open_gate(Split::new());
        let thief = thief(&stealer, 1);
        assert_each_once(1, [nest(&owner, 0, Vec::new), thief.join().unwrap()]);
    });
}

#[test]
fn steals_race_nested_retractions() {
    check(2, || {
        let (owner, stealer) = with_open_gate(Split::new());
        let mut robber = None;
        let start_thief = || {
            robber = Some(thief(&stealer, 2));
            Vec::new()
        };
        let kept = nest(&owner, 0, || nest(&owner, 1, start_thief));
        let stolen = robber.unwrap().join().unwrap();
        assert_each_once(3, [kept, stolen, nest(&owner, 2, Vec::new)]);
    });
}

/// `push` says whether it was awaited.
fn race_a_sleeper(deque: Split, push: fn(&SplitOwner<u8>) -> bool) {
    let (owner, stealer) = with_open_gate(deque);
    let sleeper = thread::spawn(move || {
        if let Watch::Unsure(ticket) = stealer.watch() {
            ticket.redeem();
        }
        stealer.watch() == Watch::Quiet
    });
    let reported = push(&owner);
    let slept = sleeper.join().unwrap();
    assert!(reported || !slept, "the push woke nobody");
}

#[test]
fn a_push_is_seen_or_reported() {
    in_both_modes(3, |deque| race_a_sleeper(deque, |owner| owner.offer(0)));
}

#[test]
fn a_nested_push_is_seen_or_reported() {
    check(3, || race_a_sleeper(Split::new(), |owner| push_nested(owner, 0).1));
}
