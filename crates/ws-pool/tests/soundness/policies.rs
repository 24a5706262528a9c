//! Policies that panic, talk nonsense or call back into the pool.

use std::cell::Cell;
use std::sync::Arc;

use ws_pool::policy::{Backoff, Idle, NeverPark, Parking, Probe, VictimPolicy};
use ws_pool::{PoolBuilder, blocking, fork, scope};
use ws_testkit::{Latch, Panics, each_builder, raise, stolen_join};

use crate::{exercise, sum_borrowed};

/// Serves as all three policies, and gives whatever answer its closure does.
#[derive(Clone)]
struct Answers(Arc<dyn Fn() -> usize + Send + Sync>);

impl VictimPolicy for Answers {
    fn choose(&mut self, _: Probe) -> usize {
        self.0()
    }

    fn stole_from(&mut self, _: usize) {
        self.0();
    }
}

impl Backoff for Answers {
    fn pause(&self, _: Idle) {
        self.0();
    }
}

impl Parking for Answers {
    fn should_park(&self, _: Idle) -> bool {
        self.0() % 2 == 1
    }
}

/// Runs work with `answer` in each role, and passes `check` the panics that were handled.
fn in_each_role(answer: fn() -> usize, check: impl Fn(Vec<String>)) {
    let roles: [fn(PoolBuilder, Answers) -> PoolBuilder; 3] = [
        |builder, answers| builder.victim_policy(answers),
        |builder, answers| builder.backoff(answers).parking(NeverPark),
        |builder, answers| builder.parking(answers),
    ];
    for role in roles {
        each_builder(&[2, 8], |builder, _| {
            let (panics, asked) = (Panics::new(), Latch::new(1));
            let note = asked.clone();
            let answers = Answers(Arc::new(move || {
                note.count_down();
                answer()
            }));
            let pool = role(builder, answers).panic_handler(panics.handler()).build().unwrap();
            // A thread that waits for a stolen half asks all three.
            pool.invoke(|| stolen_join(|| (), || exercise(&pool)));
            while asked.remaining() > 0 {
                exercise(&pool);
            }
            exercise(&pool);
            drop(pool);
            check(panics.messages());
        });
    }
}

fn no_panics(messages: Vec<String>) {
    assert_eq!(messages, [""; 0]);
}

#[test]
fn a_policy_that_panics_is_reported_and_done_without() {
    in_each_role(
        || raise("policy"),
        |messages| {
            assert!(!messages.is_empty() && messages.iter().all(|message| message == "policy"));
        },
    );
}

#[test]
fn a_policy_that_always_gives_one_answer_hides_no_work() {
    in_each_role(|| 0, no_panics);
    in_each_role(|| usize::MAX, no_panics);
}

#[test]
fn a_policy_may_use_the_pool() {
    // Each call makes work, which leads to more calls, so each thread stops after a few.
    thread_local!(static CALLS: Cell<usize> = const { Cell::new(0) });
    let use_the_pool = || {
        let calls = CALLS.replace(CALLS.get() + 1);
        if calls < 4 {
            sum_borrowed(8);
            scope(|scope| drop(scope.fork(|| sum_borrowed(2))));
            drop(fork(|| ()));
            blocking(|| fork(|| ()).join());
        }
        calls
    };
    in_each_role(use_the_pool, |messages| {
        CALLS.set(0);
        no_panics(messages);
    });
}

#[test]
fn a_victim_policy_that_panics_when_cloned_is_done_without() {
    struct Unclonable;
    impl Clone for Unclonable {
        fn clone(&self) -> Self {
            raise("clone")
        }
    }
    impl VictimPolicy for Unclonable {
        fn choose(&mut self, _: Probe) -> usize {
            unreachable!("no thread has a clone")
        }
    }
    each_builder(&[2], |builder, _| {
        let panics = Panics::new();
        exercise(
            &builder.victim_policy(Unclonable).panic_handler(panics.handler()).build().unwrap(),
        );
        assert_eq!(panics.messages()[..2], ["clone"; 2]);
    });
}
