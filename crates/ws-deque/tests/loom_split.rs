//! Models of the split deque. Loom reports a slot that is read and written without ordering.
#![cfg(loom)]

use std::sync::Arc;

use loom::thread;
use ws_deque::{Deque, Owner, Split, SplitStealer, Steal, Stealer, Watch};

fn in_both_modes(model: fn(Split)) {
    for deque in [Split::new(), Split::fenced()] {
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound = Some(3);
        builder.check(move || model(deque));
    }
}

fn thief(stealer: &Arc<SplitStealer<u8>>, attempts: usize) -> thread::JoinHandle<Vec<u8>> {
    let stealer = Arc::clone(stealer);
    thread::spawn(move || {
        let taken = |steal| if let Steal::Taken(item) = steal { Some(item) } else { None };
        (0..attempts).filter_map(|_| taken(stealer.steal())).collect()
    })
}

fn assert_each_once(mut items: Vec<u8>, count: u8) {
    items.sort_unstable();
    assert_eq!(items, Vec::from_iter(0..count));
}

/// An owner whose gate is open and whose one item, 0, is private.
fn with_private_item(deque: Split) -> (impl Owner<u8>, Arc<SplitStealer<u8>>) {
    let (mut owner, stealer) = deque.create();
    owner.push(u8::MAX);
    assert_eq!(owner.pop(), Some(u8::MAX));
    owner.push(0);
    (owner, Arc::new(stealer))
}

#[test]
fn public_steal_races_pop() {
    in_both_modes(|deque| {
        let (mut owner, stealer) = deque.create();
        owner.push(0);
        let thief = thief(&Arc::new(stealer), 1);
        let mut items = Vec::from_iter(owner.pop());
        items.extend(thief.join().unwrap());
        assert_each_once(items, 1);
    });
}

#[test]
fn forced_steal_races_pop_and_push() {
    in_both_modes(|deque| {
        let (mut owner, stealer) = with_private_item(deque);
        let thief = thief(&stealer, 1);
        let mut items = Vec::from_iter(owner.pop());
        owner.push(1);
        items.extend(thief.join().unwrap());
        items.extend(std::iter::from_fn(|| owner.pop()));
        assert_each_once(items, 2);
    });
}

#[test]
fn two_thieves_share_a_barrier() {
    in_both_modes(|deque| {
        let (mut owner, stealer) = with_private_item(deque);
        let thieves = [thief(&stealer, 1), thief(&stealer, 1)];
        let mut items = Vec::from_iter(owner.pop());
        items.extend(thieves.into_iter().flat_map(|thief| thief.join().unwrap()));
        assert_each_once(items, 1);
    });
}

#[test]
fn absent_owner_loses_its_private_item() {
    in_both_modes(|deque| {
        let (_owner, stealer) = with_private_item(deque);
        assert_eq!(thief(&stealer, 1).join().unwrap(), [0]);
    });
}

#[test]
fn steals_race_growth_and_shrinking() {
    in_both_modes(|deque| {
        let (mut owner, stealer) = with_private_item(deque);
        let thief = thief(&stealer, 2);
        (1..4).for_each(|item| owner.push(item));
        let mut items = Vec::from_iter(std::iter::from_fn(|| owner.pop()));
        items.extend(thief.join().unwrap());
        assert_each_once(items, 4);
    });
}

#[test]
fn steals_race_nested_retractions() {
    loom::model(|| {
        let (owner, stealer) = Split::new().create::<u8>();
        let thief = thief(&Arc::new(stealer), 2);
        let end = owner.unfenced().unwrap();
        let push = |item| {
            // SAFETY: `owner` is alive and on this thread.
            let (mark, unfinished) = unsafe { end.push(item) };
            // SAFETY: as above.
            let _awaited = unfinished && unsafe { end.finish_push() };
            (mark, item)
        };
        let retract = |(mark, item)| {
            // SAFETY: as above, and the retractions mirror the pushes.
            let quick = unsafe { end.retract(mark) };
            // SAFETY: `retract` has just failed.
            if quick { Some(item) } else { unsafe { end.finish_retract(mark) } }
        };
        let outer = push(0);
        let mut items = Vec::from_iter(retract(push(1)));
        items.extend(retract(outer));
        items.extend(thief.join().unwrap());
        assert_each_once(items, 2);
    });
}

#[test]
fn a_push_is_seen_or_reported() {
    in_both_modes(|deque| {
        let (mut owner, stealer) = deque.create::<u8>();
        owner.push(0);
        owner.pop();
        let sleeper = thread::spawn(move || {
            if let Watch::Unsure(ticket) = stealer.watch() {
                ticket.redeem();
            }
            stealer.watch() == Watch::Quiet
        });
        let reported = owner.offer(1);
        let slept = sleeper.join().unwrap();
        assert!(reported || !slept, "the push woke nobody");
    });
}
