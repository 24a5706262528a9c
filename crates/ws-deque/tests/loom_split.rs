//! Models of the split deque. Loom reports a slot that is read and written without ordering.
#![cfg(loom)]

mod models;

use std::sync::Arc;

use loom::sync::atomic::{AtomicBool, Ordering, fence};
use loom::thread;
use models::{assert_each_once, check, drain, thief};
use ws_deque::{
    Attempt, Deque, InspectingStealer, Mark, Offer, OfferingOwner, Owner, Split, SplitOwner,
    SplitStealer,
};

fn in_both_modes(preemptions: usize, model: fn(Split)) {
    for deque in [Split::new(), Split::fenced()] {
        check(preemptions, move || model(deque));
    }
}

/// An empty deque whose next push is private, or quiet if it is always fenced.
fn gone_private(deque: Split) -> (SplitOwner<u8>, Arc<SplitStealer<u8>>) {
    let (mut owner, stealer) = deque.create();
    // In a model one pop ends the spell of sharing, and the next push acts on that.
    for _ in 0..2 {
        owner.push(u8::MAX);
        assert_eq!(owner.pop(), Some(u8::MAX));
    }
    (owner, Arc::new(stealer))
}

/// A deque whose one item, 0, is private.
fn with_private_item(deque: Split) -> (SplitOwner<u8>, Arc<SplitStealer<u8>>) {
    let (mut owner, stealer) = gone_private(deque);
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

/// Takes as many of the public items as `choose` says, after a look at each.
fn chooser(stealer: SplitStealer<u8>, choose: usize) -> thread::JoinHandle<Vec<u8>> {
    thread::spawn(move || {
        let look = |offer: &Offer<u8>| {
            (0..offer.count()).for_each(|index| assert!(offer.inspect(index, |item| *item < 3)));
            choose
        };
        let mut haul = Vec::new();
        let attempt = stealer.take(|public| public, look, |item| haul.push(item));
        assert_eq!(matches!(attempt, Attempt::Taken(_)), !haul.is_empty());
        haul
    })
}

#[test]
fn a_batch_races_pops() {
    check(3, || {
        let (mut owner, stealer) = Split::fenced().create();
        (0..3).for_each(|item| owner.push(item));
        let thief = chooser(stealer, 2);
        assert_each_once(3, [drain(&mut owner), thief.join().unwrap()]);
    });
}

/// The owner writes the slot again, which must come after the look.
#[test]
fn a_look_that_takes_nothing_races_pop_and_push() {
    check(3, || {
        let (mut owner, stealer) = Split::fenced().create();
        owner.push(0);
        let thief = chooser(stealer, 0);
        assert_eq!(owner.pop(), Some(0));
        owner.push(1);
        assert_eq!((thief.join().unwrap(), owner.pop()), (vec![], Some(1)));
    });
}

#[test]
fn a_steal_races_the_end_of_sharing() {
    check(1, || {
        let (mut owner, stealer) = Split::new().create();
        owner.push(0);
        let thief = thief(&Arc::new(stealer), 2);
        owner.push(1);
        let popped = Vec::from_iter(owner.pop());
        owner.push(2);
        assert_each_once(3, [popped, drain(&mut owner), thief.join().unwrap()]);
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
    check(1, || {
        let (mut owner, stealer) = with_private_item(Split::new());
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
        let (mut owner, stealer) = gone_private(deque);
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

/// Pushes as a join does, and says whether that must be announced.
fn push_nested(owner: &SplitOwner<u8>, item: u8) -> (Mark, bool) {
    let end = owner.nested();
    // SAFETY: `owner` is alive and on this thread.
    let (mark, unfinished) = unsafe { end.push(item) };
    if unfinished {
        // SAFETY: `owner` is alive and on this thread.
        unsafe { end.finish_push() };
    }
    (mark, unfinished)
}

/// Offers `item` while `inside` runs, and adds it to the result unless it was stolen.
fn nest(owner: &SplitOwner<u8>, item: u8, inside: impl FnOnce() -> Vec<u8>) -> Vec<u8> {
    let (end, (mark, _announced)) = (owner.nested(), push_nested(owner, item));
    let mut kept = inside();
    // SAFETY: `owner` is alive and on this thread, and the retractions mirror the pushes.
    let quick = unsafe { end.retract(mark) };
    // SAFETY: `retract` has just failed.
    kept.extend(if quick { Some(item) } else { unsafe { end.finish_retract(mark) } });
    kept
}

#[test]
fn forced_steal_races_a_retraction() {
    in_both_modes(3, |deque| {
        let (owner, stealer) = gone_private(deque);
        let thief = thief(&stealer, 1);
        assert_each_once(1, [nest(&owner, 0, Vec::new), thief.join().unwrap()]);
    });
}

#[test]
fn steals_race_nested_retractions() {
    check(2, || {
        let (owner, stealer) = gone_private(Split::new());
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

/// A thief forces or outwaits the deque, and unmarks it if it is drained. `push` says whether to announce.
fn race_an_unmarking(deque: Split, push: fn(&SplitOwner<u8>) -> bool) {
    let (owner, stealer) = gone_private(deque);
    let is_marked = Arc::new(AtomicBool::new(true));
    let mark = Arc::clone(&is_marked);
    let thief = thread::spawn(move || {
        let look = || stealer.take(|_| 1, |_| 0, drop);
        if look() == Attempt::Private {
            stealer.force();
            look();
        }
        mark.store(false, Ordering::Relaxed);
        fence(Ordering::SeqCst);
        stealer.is_drained()
    });
    let is_announced = push(&owner) && {
        fence(Ordering::SeqCst);
        !is_marked.load(Ordering::Relaxed)
    };
    assert!(!thief.join().unwrap() || is_announced, "the push went unnoticed");
}

#[test]
fn a_push_is_seen_or_announced() {
    in_both_modes(3, |deque| race_an_unmarking(deque, |owner| owner.offer(0)));
}

#[test]
fn a_nested_push_is_seen_or_announced() {
    in_both_modes(3, |deque| race_an_unmarking(deque, |owner| push_nested(owner, 0).1));
}

/// Its next push would not be announced.
#[test]
fn a_private_deque_is_not_drained() {
    in_both_modes(1, |deque| {
        let (owner, stealer) = gone_private(deque);
        assert!(!stealer.is_drained() && !owner.offer(0));
        assert_eq!(owner.take_newest(), Some(0));
        owner.share();
        assert!(stealer.is_drained() && owner.offer(1));
    });
}

/// One look is not enough, and two are.
#[test]
fn an_absent_owners_quiet_deque_ends_up_drained() {
    check(1, || {
        let (owner, stealer) = gone_private(Split::fenced());
        let look = || (stealer.take(|_| 1, |_| 1, drop), stealer.is_drained());
        assert_eq!([look(), look()], [(Attempt::Private, false), (Attempt::Empty, true)]);
        assert!(owner.offer(0));
    });
}
