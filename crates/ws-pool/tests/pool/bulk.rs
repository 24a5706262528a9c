//! `invoke_all` and `invoke_any`.

use ws_pool::{InvokeAnyError, invoke_all, invoke_all_settled, invoke_any};
use ws_testkit::{Drops, Gate, Latch, Panics, WORKERS, each_builder, each_pool, each_pool_of};
use ws_testkit::{message, payload_of, raise, watchdog};

use crate::support::*;

#[test]
fn invoke_all_settled_gives_each_outcome_in_order() {
    each_pool(|pool| {
        let words = ["a", "", "ccc", "", "eeeee"];
        let measure = |word: &str| if word.is_empty() { raise("empty") } else { word.len() };
        let outcomes =
            pool.invoke(|| invoke_all_settled(words.iter().map(|word| || measure(word))));
        let shown = outcomes.into_iter().map(|outcome| outcome.map_err(|error| error.to_string()));
        let failed = || Err("the task panicked: empty".to_owned());
        assert_eq!(Vec::from_iter(shown), [Ok(1), failed(), Ok(3), failed(), Ok(5)]);
    });
}

#[test]
fn invoke_all_runs_everything_then_continues_the_first_panic() {
    each_builder(&WORKERS, |builder, _| {
        let (panics, ran) = (Panics::new(), Counter::default());
        let pool = builder.panic_handler(panics.handler()).build().unwrap();
        let task = |word| {
            ran.add();
            if word != "fine" {
                raise(word)
            }
        };
        let tasks = ["fine", "first", "fine", "second", "fine"].map(|word| move || task(word));
        let payload = payload_of(|| pool.invoke(|| invoke_all(tasks)));
        assert_eq!((message(&payload).as_str(), ran.get()), ("first", 5));
        assert_eq!(panics.messages(), ["second"]);
    });
}

#[test]
fn invoke_all_uses_the_whole_parallelism() {
    each_pool(|pool| {
        let latch = Latch::new(pool.parallelism());
        let results = pool.invoke(|| invoke_all((0..pool.parallelism()).map(|_| || latch.meet())));
        assert_eq!(results.len(), pool.parallelism());

        let latch = Latch::new(pool.parallelism());
        let tasks = (0..pool.parallelism()).map(|_| || latch.meet());
        let outcomes = pool.invoke(|| invoke_all_settled(tasks));
        assert_eq!(outcomes.iter().flatten().count(), pool.parallelism());
    });
}

#[test]
fn no_tasks_give_no_outcomes_and_no_winner() {
    watchdog(|| {
        assert!(invoke_all::<(), fn()>([]).is_empty());
        assert!(invoke_all_settled::<(), fn()>([]).is_empty());
        let winner = invoke_any::<(), (), fn() -> Result<(), ()>>([]);
        assert!(matches!(winner, Err(InvokeAnyError::Empty)));
    });
}

#[test]
fn invoke_any_finds_the_one_success_in_any_position() {
    each_pool(|pool| {
        for winner in 0..6 {
            let attempts = (0..6).map(|n| move || if n == winner { Ok(n) } else { Err(n) });
            assert_eq!(pool.invoke(|| invoke_any(attempts)).unwrap(), winner);
        }
    });
}

#[test]
fn invoke_any_cancels_the_losers_and_waits_for_them() {
    each_pool_of(&[2, 8], |pool| {
        let (drops, loser_started) = (Drops::new(), Gate::new());
        let attempt = |wins, held| {
            if wins {
                loser_started.wait();
            } else {
                loser_started.open();
                until_cancelled();
            }
            Ok::<_, ()>((wins, held))
        };
        let attempts = [true, false].map(|wins| {
            let held = drops.track();
            move || attempt(wins, held)
        });
        let (wins, _held) = pool.invoke(|| invoke_any(attempts)).unwrap();
        assert_eq!((wins, drops.live()), (true, 1));
    });
}

#[test]
fn invoke_any_starts_nothing_after_a_success() {
    each_pool_of(&[1], |pool| {
        let started = Counter::default();
        let attempts = (0..100).map(|_| || if started.add() == 2 { Ok(()) } else { Err(()) });
        pool.invoke(|| invoke_any(attempts)).unwrap();
        assert_eq!(started.get(), 3);
    });
}

#[test]
fn invoke_any_returns_one_failure_and_reports_the_other_panics() {
    each_builder(&WORKERS, |builder, _| {
        let panics = Panics::new();
        let pool = builder.panic_handler(panics.handler()).build().unwrap();
        let failed = pool.invoke(|| invoke_any([|| Err::<(), _>("no"); 3]));
        assert_eq!(failed.unwrap_err().to_string(), "every task failed, the last with: no");

        let panicked = pool.invoke(|| invoke_any::<(), (), _>([|| raise("attempt"); 3]));
        assert!(matches!(panicked, Err(InvokeAnyError::Panicked(_))));
        assert_eq!(panics.messages(), ["attempt"; 2]);
    });
}

#[test]
fn a_cancelled_invoke_any_still_reports_an_earlier_panic() {
    each_builder(&[1], |builder, _| {
        let (panics, second_started) = (Panics::new(), Gate::new());
        let pool = builder.panic_handler(panics.handler()).build().unwrap();
        let request = pool.submit(with!(second_started => {
            let attempt = |is_first| {
                if is_first {
                    raise("first");
                }
                second_started.open();
                until_cancelled();
                Err::<(), ()>(())
            };
            invoke_any([true, false].map(|is_first| move || attempt(is_first)))
        }));
        let request = request.unwrap();
        second_started.wait();
        request.cancel();
        assert_cancelled(request.try_join());
        assert_eq!(panics.messages(), ["first"]);
    });
}

#[test]
fn invoke_all_settled_runs_every_task_after_shutdown_now() {
    each_pool(|pool| {
        let started = Counter::default();
        let task = || {
            if started.add() + 1 == pool.parallelism() {
                pool.shutdown_now();
            }
            until_cancelled();
        };
        let outcomes = pool.invoke(|| invoke_all_settled([task; 20]));
        assert!(started.get() == 20 && outcomes.iter().all(Result::is_ok));
    });
}

#[test]
fn shutdown_now_racing_invoke_any_always_ends_it() {
    watchdog(|| {
        for round in 0..300 {
            let pool = sized(1).build().unwrap();
            let attempt = || {
                until_cancelled();
                Ok::<(), ()>(())
            };
            let request = move || invoke_any(vec![attempt; 2 + round % 3]);
            let request =
                if round % 2 == 0 { start(&pool, request) } else { pool.submit(request).unwrap() };
            pool.shutdown_now();
            assert_cancelled(request.try_join());
        }
    });
}
