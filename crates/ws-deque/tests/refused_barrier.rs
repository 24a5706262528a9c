//! The split deque when the kernel refuses the barrier, as a sandbox may.
//!
//! A refusal is final for the process, so each test runs again in a child and does its work there.
#![cfg(all(target_os = "linux", not(loom), not(miri)))]

mod stress;

use std::sync::atomic::Ordering::Relaxed;

use stress::race;
use ws_deque::conformance::Kit;
use ws_deque::{
    Attempt, Deque, InspectingStealer, OfferingOwner, Owner, Split, SplitOwner, SplitStealer,
    Steal, Stealer,
};
use ws_sync::barrier::{self, Redeemed};
use ws_testkit::{expect_barrier, in_own_process, refuse_call, refuse_membarrier};

/// Pushes and pops undisturbed, for longer than any spell of sharing.
fn with_settled_item() -> (SplitOwner<u8>, SplitStealer<u8>) {
    let (mut owner, stealer) = Split::new().create();
    for _ in 0..2000 {
        owner.push(0);
        owner.pop();
    }
    assert!(!owner.offer(1), "the push was announced");
    (owner, stealer)
}

fn is_private(stealer: &SplitStealer<u8>) -> bool {
    stealer.take(|_| 1, |_| 0, drop) == Attempt::Private
}

fn assert_new_deques_are_fenced() {
    assert!(!barrier::register());
    assert!(!is_private(&with_settled_item().1));
    Kit::new().check(Split::new()).unwrap();
}

#[test]
fn refused_before_registration() {
    in_own_process(|| {
        refuse_membarrier();
        Kit::new().check(Split::new()).unwrap();
        assert_new_deques_are_fenced();
    });
}

#[test]
fn refused_with_its_substitute_while_an_item_is_private() {
    in_own_process(|| {
        if !expect_barrier() {
            return;
        }
        let (mut owner, stealer) = with_settled_item();
        assert!(is_private(&stealer));
        refuse_membarrier();
        refuse_call(libc::SYS_sched_setaffinity);

        let mut forced = None;
        while forced.is_none() {
            let stolen = stealer.steal_counting(&mut |redeemed| forced = Some(redeemed));
            assert!(!matches!(stolen, Steal::Taken(_)), "a private item went without a barrier");
        }
        assert_eq!(forced, Some(Redeemed::Refused));
        assert!(stealer.is_drained() && stealer.len() == 1);

        // From the owner's next operation on, everything is public at once.
        owner.push(2);
        owner.push(3);
        assert_eq!([(); 3].map(|()| stealer.steal()), [1, 2, 3].map(Steal::Taken));
        assert!(stealer.is_drained());
        assert!(owner.offer(4));
        assert_eq!(owner.pop(), Some(4));
        assert_new_deques_are_fenced();
    });
}

#[test]
fn refused_in_mid_race() {
    in_own_process(|| {
        if !expect_barrier() {
            return;
        }
        race(&Split::new().create(), 2, |forker| {
            forker.tree(12);
            forker.chain(8, &|forker| {
                refuse_membarrier();
                // Some leaf outlasts a thief's patience with an item still private.
                while barrier::is_ready() {
                    forker.tree(12);
                    forker.chain(8, &|_| std::thread::yield_now());
                }
                forker.tree(12);
            });
            forker.chain(300, &|forker| forker.stall_until_robbed());
            assert_eq!(forker.progress.refusals.load(Relaxed), 0, "the substitute failed too");
        });
        assert!(!barrier::is_ready());
    });
}

#[test]
fn an_owner_with_time_to_spare_learns_of_a_withdrawal_before_any_thief() {
    in_own_process(|| {
        if !expect_barrier() {
            return;
        }
        let (owner, _stealer) = Split::new().create::<u8>();
        refuse_membarrier();
        Split::fenced().create::<u8>().0.recheck_barrier();
        assert!(barrier::is_ready(), "a fenced deque made the system call");
        owner.recheck_barrier();
        assert!(!barrier::is_ready() && !is_private(&with_settled_item().1));
    });
}
