//! `Completer`, in the uses that Java documents for `CountedCompleter`, and when things go wrong.

use std::sync::Mutex;
use std::{io, thread};

use ws_pool::Completer;
use ws_testkit::{
    Drops, Gate, Latch, Panics, each_builder, each_pool, each_pool_of, message, payload_of, raise,
    watchdog,
};

use crate::support::*;

#[test]
fn for_each_has_a_step_for_each_task_and_no_values() {
    fn double<'s>(mut items: &'s mut [u32], completer: Completer<'s, '_, ()>) {
        let completer = completer.on_completion(drop);
        while items.len() > 1 {
            let (left, right) = items.split_at_mut(items.len() / 2);
            completer.fork(|completer| double(right, completer));
            items = left;
        }
        items[0] *= 2;
        completer.pass();
    }
    each_pool(|pool| {
        let mut items = Vec::from_iter(0..500);
        assert_eq!(pool.invoke(|| Completer::run(|root| double(&mut items, root))), [()]);
        assert!(items.into_iter().eq((0..1000).step_by(2)));
    });
}

#[test]
fn a_search_ends_at_its_first_find() {
    fn search<'s>(
        mut range: std::ops::Range<u64>,
        is_wanted: &'s (dyn Fn(u64) -> bool + Sync),
        completer: Completer<'s, '_, u64>,
    ) {
        while range.end - range.start > 1 {
            let right = range.start.midpoint(range.end)..range.end;
            range.end = right.start;
            completer.fork(move |completer| search(right, is_wanted, completer));
        }
        if is_wanted(range.start) { completer.complete_root(range.start) } else { completer.pass() }
    }
    each_pool(|pool| {
        let find = |end, is_wanted: fn(u64) -> bool| {
            pool.invoke(|| Completer::run(|root| search(0..end, &is_wanted, root)))
        };
        assert_eq!(find(300, |n| n == 211), [211]);
        assert_eq!(find(300, |_| false), []);
        // It would never get through these.
        assert!(matches!(find(1 << 60, |n| n % 100 == 99)[..], [found] if found % 100 == 99));
    });
}

#[test]
fn map_reduce_keeps_the_order_of_its_parts() {
    fn spell<'s>(mut digits: &'s [u32], mut completer: Completer<'s, '_, String>) {
        while digits.len() > 1 {
            completer = completer.on_completion(|parts| parts.concat());
            let mut thirds = digits.chunks(digits.len().div_ceil(3));
            digits = thirds.next().unwrap();
            thirds.for_each(|third| completer.fork(move |completer| spell(third, completer)));
        }
        completer.complete(digits[0].to_string());
    }
    each_pool(|pool| {
        let digits = Vec::from_iter(0..400);
        let text = pool.invoke(|| Completer::run(|root| spell(&digits, root)));
        assert_eq!(text, [String::from_iter(digits.iter().map(u32::to_string))]);
    });
}

#[test]
fn a_hook_is_a_trigger_that_runs_once_on_the_last_to_complete() {
    watchdog(|| {
        let sent = Mutex::new(Vec::new());
        let sender = Completer::run(|root| {
            let header = root.on_completion(|parts| {
                sent.lock().unwrap().push((parts, thread::current().id()));
                "sent"
            });
            let body = header.another();
            body.complete("body");
            assert!(sent.lock().unwrap().is_empty());
            thread::scope(|threads| _ = threads.spawn(|| header.complete("header")));
        });
        let [(parts, thread)] = &sent.lock().unwrap()[..] else { panic!("it must run once") };
        assert_eq!((sender, parts), (vec!["sent"], &vec!["header", "body"]));
        assert_ne!(*thread, thread::current().id());
    });
}

#[test]
fn a_deep_tower_is_completed_or_abandoned_in_constant_stack_with_no_thread() {
    let pool = sized(2).spawn_handler(|_| Err(io::Error::other("no threads"))).build().unwrap();
    let tower = |is_completed: bool| {
        pool.invoke(|| {
            Completer::run(|root| {
                let top = (0..50_000).fold(root, |below, _| below.on_completion(|n| n[0] + 1));
                top.fork(move |last| if is_completed { last.complete(0) } else { drop(last) });
                top.pass();
            })
        })
    };
    thread::scope(|threads| {
        let small = thread::Builder::new().stack_size(256 << 10);
        let test = || {
            assert_eq!(tower(true), [50_000]);
            assert!(message(&payload_of(|| tower(false))).starts_with("a completer was dropped"));
        };
        small.spawn_scoped(threads, move || watchdog(test)).unwrap();
    });
}

#[test]
fn each_panic_arrives_once_and_no_hook_sees_half_the_values() {
    each_builder(&[3], |builder, _| {
        let (panics, drops, hooks) = (Panics::new(), Drops::new(), Counter::default());
        let pool = builder.panic_handler(panics.handler()).build().unwrap();
        let both = &Latch::new(2);
        let first = payload_of(|| {
            pool.invoke(|| {
                Completer::run(|root| {
                    let step = root.on_completion(|_| (hooks.add(), drops.track()).1);
                    for text in ["one", "two"] {
                        step.fork(move |_| {
                            both.meet();
                            raise(text)
                        });
                    }
                    step.complete(drops.track());
                })
            })
        });
        let mut all = [vec![message(&first)], panics.messages()].concat();
        all.sort();
        assert_eq!((all, hooks.get(), drops.live()), (vec!["one".into(), "two".into()], 0, 0));
    });
}

#[test]
fn a_hooks_panic_reaches_the_caller_and_cancels_running_tasks() {
    each_pool_of(&[2], |pool| {
        let started = Gate::new();
        let run = || {
            Completer::run(|root| {
                root.fork(|completer| {
                    started.open();
                    until_cancelled();
                    completer.complete(());
                });
                started.wait();
                root.on_completion(|_| raise("hook")).pass();
            })
        };
        assert_eq!(message(&payload_of(|| pool.invoke(run))), "hook");
    });
}

#[test]
fn cancelling_the_caller_ends_an_endless_computation_that_asks_quietly() {
    fn for_ever(completer: Completer<'_, '_, ()>) {
        ws_pool::cancellation_point();
        completer.fork(for_ever);
        completer.pass();
    }
    each_builder(&[1, 2], |builder, _| {
        let panics = Panics::new();
        let pool = builder.panic_handler(panics.handler()).build().unwrap();
        let caller = start(&pool, || Completer::run(for_ever));
        caller.cancel();
        assert_cancelled(outcome(caller));
        assert!(panics.messages().is_empty());
    });
}
