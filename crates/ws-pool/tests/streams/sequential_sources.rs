//! `par_bridge` and `par_map_ordered`.

use std::iter;
use std::sync::mpsc;

use ws_pool::prelude::*;
use ws_testkit::Latch;

use crate::support::{Counter, dawdle, fail, fails, in_each_pool, with_pools};

const WINDOW: usize = 16;

#[test]
fn an_endless_source_is_mapped_in_order_within_the_window_while_the_first_item_is_slow() {
    in_each_pool(|_| {
        let read = Counter::default();
        let others = Latch::new(WINDOW - 1);
        let source = (0_usize..).inspect(|_| _ = read.bump());
        let results = source.par_map_ordered(WINDOW, move |index| {
            match index {
                0 => ws_pool::blocking(|| others.wait()),
                _ => others.count_down(),
            }
            index
        });
        for (yielded, result) in results.take(500).enumerate() {
            assert_eq!(result, yielded);
            assert_eq!(read.get(), yielded + WINDOW);
        }
    });
}

#[test]
fn dropping_the_consumer_cancels_the_window() {
    in_each_pool(|_| {
        let (alive, freed) = mpsc::channel::<()>();
        let mut results = (0..).par_map_ordered(2, move |index| {
            let _held_until_the_last_task_is_gone = &alive;
            while index > 0 && !ws_pool::is_cancelled() {
                ws_pool::blocking(std::thread::yield_now);
            }
            index
        });
        assert_eq!(results.next(), Some(0));
        drop(results);
        assert!(ws_pool::blocking(|| freed.recv()).is_err());
    });
}

#[test]
fn a_panic_in_an_ordered_map_arrives_in_its_turn() {
    in_each_pool(|_| {
        let mut results = (0..).par_map_ordered(WINDOW, |n| if n == 3 { fail() } else { n });
        assert!(results.by_ref().take(3).eq(0..3));
        assert!(fails(|| results.next()));
    });
}

#[test]
fn the_source_may_itself_use_the_pool() {
    in_each_pool(|_| {
        let nested = |n: u32| (200..300).into_par_iter().inspect(|&x| dawdle(x)).count() as u32 + n;
        let source = || (0..50).map(nested).map(|n| ws_pool::fork(move || n).join());
        assert_eq!(source().par_bridge().sum::<u32>(), (100..150).sum::<u32>());
        assert!(source().par_map_ordered(WINDOW, |n| n).eq(100..150));
        let chained = source().par_map_ordered(WINDOW, |n| n).par_bridge();
        assert_eq!(chained.sum::<u32>(), (100..150).sum::<u32>());
    });
}

#[test]
fn readers_that_wait_for_the_source_let_its_producer_run() {
    with_pools(&[2, 8], |pool, _| {
        let source = (0..20).map(|n| {
            let (sender, receiver) = mpsc::channel();
            pool.execute(move || sender.send(n).unwrap()).unwrap();
            receiver.recv().unwrap()
        });
        assert_eq!(pool.invoke(|| source.par_bridge().sum::<u32>()), 190);
    });
}

#[test]
fn a_bridge_stops_reading_an_endless_source() {
    in_each_pool(|_| {
        let endless = || (0_u64..).par_bridge();
        assert_eq!(endless().find_any(|&n| n == 5000), Some(5000));
        assert_eq!(endless().find_first(|&n| n == 5000), Some(5000));
        assert_eq!(endless().deterministic().find_first(|&n| n >= 5000), Some(5000));
        assert!(fails(|| endless().for_each(|n| if n == 5000 {
            fail()
        })));
    });
}

#[test]
fn a_source_that_ended_or_panicked_is_not_read_again() {
    in_each_pool(|_| {
        for panics in [false, true] {
            let calls = Counter::default();
            let source = iter::from_fn(|| (calls.bump() != 300 || panics && fail()).then_some(250));
            assert_eq!(fails(|| source.par_bridge().for_each(dawdle)), panics);
            assert_eq!(calls.get(), 301);
        }
    });
}

#[test]
fn an_ordered_map_in_a_scope_may_borrow_and_be_dropped_early() {
    in_each_pool(|_| {
        let (text, calls) = ("one two three ".repeat(100), Counter::default());
        let counted = |word| (calls.bump(), word).1;
        let words: Vec<&str> = ws_pool::scope(|scope| {
            text.split(' ').par_map_ordered_in(scope, WINDOW, counted).take(4).collect()
        });
        assert_eq!(words, ["one", "two", "three", "one"]);
        assert!(calls.get() < 4 + WINDOW);
    });
}
