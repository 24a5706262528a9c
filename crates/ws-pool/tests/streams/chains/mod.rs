//! Random chains against the sequential iterator, with trouble planted at a random moment.

mod adapters;
mod ends;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use proptest::prelude::*;
use ws_testkit::in_own_leaking_process;

use crate::support::check;
use world::{Trouble, World, mix};

const CASES: u32 = 4;
/// A moment that does not come.
const NEVER: usize = usize::MAX;

/// Builds a stream by the dice, runs it and checks the result.
type Trial = for<'w> fn(&'w World<'w>);

/// Returns how many chances the trouble had.
fn run(trial: Trial, seed: u64, trouble: Trouble, moment: usize) -> usize {
    let mut chances = None;
    let _ = ws_pool::try_scope(|scope| {
        let cancel = || drop(scope.fork(|| Err::<(), ()>(())).try_join());
        let world = World::new(seed, trouble, moment, &cancel);
        match (catch_unwind(AssertUnwindSafe(|| trial(&world))), trouble) {
            (Ok(()), Trouble::Panic | Trouble::PanicInDrop) => {
                assert!(!world.has_struck(), "the panic was lost. {}", world.story());
            }
            (Ok(()), _) => {}
            (Err(_), Trouble::Lie) if moment != NEVER => {}
            (Err(payload), _) if payload.downcast_ref() == Some(&"planted") => {}
            (Err(payload), _) => {
                eprintln!("{}", world.story());
                resume_unwind(payload);
            }
        }
        let (leaked, doubled) = world.leaked_and_doubled();
        assert_eq!(doubled, 0, "items were dropped twice. {}", world.story());
        // Rust itself leaks a function's result when the destructor of one of its locals panics.
        if trouble != Trouble::PanicInDrop {
            assert_eq!(leaked, 0, "items were leaked. {}", world.story());
        }
        chances = Some(world.chances());
        Ok(())
    });
    chances.expect("the body ran to its end")
}

/// Runs each trial once to count the trouble's chances, and again with one of them taken.
fn run_all(seed: u64, trouble: Trouble) {
    for (index, &trial) in (0..).zip(adapters::TRIALS.iter().chain(ends::TRIALS)) {
        let seed = seed ^ u64::from(mix(index, trouble as u32)) << 32;
        let chances = run(trial, seed, trouble, NEVER);
        if chances > 0 {
            run(trial, seed, trouble, mix(seed as u32, index) as usize % chances);
        }
    }
}

fn seeds() -> impl Strategy<Value = u64> {
    any::<u64>().no_shrink()
}

#[test]
fn chains_match_the_sequential_iterator() {
    check(3 * CASES, seeds, |seed| run_all(seed, Trouble::None));
}

#[test]
fn a_panic_reaches_the_caller_and_drops_every_item_once() {
    check(CASES, seeds, |seed| run_all(seed, Trouble::Panic));
}

#[test]
fn a_panicking_destructor_reaches_the_caller_and_drops_no_item_twice() {
    in_own_leaking_process(|| check(CASES, seeds, |seed| run_all(seed, Trouble::PanicInDrop)));
}

#[test]
fn the_stream_of_a_cancelled_task_is_whole_and_drops_every_item_once() {
    check(CASES, seeds, |seed| run_all(seed, Trouble::Cancellation));
}

#[test]
fn a_lying_source_drops_every_item_once() {
    check(CASES, seeds, |seed| run_all(seed, Trouble::Lie));
}
