//! `par_bridge` and `par_map_ordered`.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Barrier, mpsc};
use std::time::Duration;
use std::{iter, thread};

use ws_pool::prelude::*;
use ws_testkit::Latch;

use crate::support::{Census, Counter, Token, dawdle, fail, fails, in_each_pool, with_pools};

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

/// Enough cheap items for an ordered map to have begun batching, and a window that allows it.
const CHEAP: usize = 4000;
const WIDE: usize = 256;

#[test]
fn batches_keep_the_order_and_the_window_and_need_no_send_source() {
    in_each_pool(|_| {
        let read = Rc::new(Cell::new(0));
        let source = (0..2 * CHEAP).inspect({
            let read = Rc::clone(&read);
            move |index| read.set(index + 1)
        });
        let results = source.par_map_ordered(WIDE, |index| index);
        assert!(results.inspect(|index| assert!(read.get() - index <= WIDE)).eq(0..2 * CHEAP));
    });
}

#[test]
fn panics_of_cheap_items_arrive_in_their_turns_and_lose_no_other_item() {
    in_each_pool(|_| {
        let is_bad = |id: usize| [100, 101, 107].contains(&(id % 500));
        let census = Census::new(2 * CHEAP);
        ws_pool::scope(|scope| {
            let map = move |token: Token<'_>| match token.id {
                // After a slow first item, the next thousand are in batches.
                0 => (thread::sleep(Duration::from_millis(5)), 0).1,
                id if is_bad(id) => fail(),
                id => id,
            };
            let mut results = census.tokens().into_iter().par_map_ordered_in(scope, WIDE, map);
            for id in 0..2 * CHEAP {
                assert_eq!(fails(|| assert_eq!(results.next(), Some(id))), is_bad(id));
            }
            assert_eq!(results.next(), None);
        });
        census.assert_each_dropped_once();
    });
}

#[test]
fn a_panic_of_the_source_loses_nothing_that_was_read() {
    in_each_pool(|_| {
        let source = (0..2 * CHEAP).inspect(|&index| assert!(index != CHEAP || fail()));
        let (mut results, mut seen) = (source.par_map_ordered(WIDE, |index| index), Vec::new());
        assert!(fails(|| results.by_ref().for_each(|index| seen.push(index))));
        seen.extend(results);
        assert!(seen.into_iter().eq((0..2 * CHEAP).filter(|&index| index != CHEAP)));
    });
}

#[test]
fn dropping_batches_drops_each_item_and_result_once() {
    in_each_pool(|_| {
        let census = Census::new(2 * CHEAP);
        ws_pool::scope(|scope| {
            let results = census.tokens().into_iter().par_map_ordered_in(scope, WIDE, |item| item);
            assert_eq!(results.take(CHEAP).count(), CHEAP);
        });
        census.assert_each_dropped_once();
    });
}

#[test]
fn slow_items_fill_the_pool_from_the_start() {
    with_pools(&[2, 8], |pool, workers| {
        let all = Barrier::new(workers);
        let meet = |_| all.wait().is_leader();
        let leaders = pool.invoke(|| {
            ws_pool::scope(|scope| {
                (0..workers).par_map_ordered_in(scope, WIDE, meet).filter(|&leads| leads).count()
            })
        });
        assert_eq!(leaders, 1);
    });
}

#[test]
fn slow_items_that_share_a_batch_are_spread_over_the_pool() {
    with_pools(&[8], |pool, _| {
        let (running, have_overlapped) = (AtomicUsize::new(0), AtomicBool::new(false));
        // The test ends only if two of the slow items run at once.
        let map = |index| {
            if index >= CHEAP && !have_overlapped.load(SeqCst) {
                have_overlapped.fetch_or(running.fetch_add(1, SeqCst) > 0, SeqCst);
                thread::sleep(Duration::from_millis(5));
                running.fetch_sub(1, SeqCst);
            }
            have_overlapped.load(SeqCst)
        };
        pool.invoke(|| {
            ws_pool::scope(|scope| assert!((0..).par_map_ordered_in(scope, WIDE, map).any(|b| b)))
        });
    });
}

#[test]
fn the_results_of_a_slow_source_do_not_wait_for_the_window() {
    in_each_pool(|_| {
        let read = Counter::default();
        let source = (0..).inspect(|_| (read.bump(), thread::sleep(Duration::from_millis(2))).1);
        assert!(source.par_map_ordered(usize::MAX, |n| n).take(5).eq(0..5));
        assert!(read.get() < 1000);
    });
}

#[test]
fn a_bridge_whose_source_waits_for_its_own_items_holds_none_back() {
    in_each_pool(|_| {
        // Each burst is sent when the last item of the one before has been used.
        let ((sender, receiver), used) = (mpsc::channel(), Counter::default());
        let send_burst = || (0..500).for_each(|item| _ = sender.send(item));
        send_burst();
        receiver.into_iter().take(CHEAP).par_bridge().for_each(|_| {
            if used.bump() % 500 == 499 {
                send_burst();
            }
        });
        assert_eq!(used.get(), CHEAP);
    });
}

#[test]
fn slow_items_that_follow_cheap_ones_on_a_bridge_run_at_once() {
    in_each_pool(|workers| {
        let all = Barrier::new(workers);
        let leads = |&index: &usize| index >= CHEAP && all.wait().is_leader();
        assert_eq!((0..CHEAP + workers).par_bridge().filter(leads).count(), 1);
    });
}

#[test]
fn a_bridge_that_stops_drops_each_item_of_its_batches_once() {
    in_each_pool(|_| {
        let census = Census::new(2 * CHEAP);
        let bridge = || census.tokens().into_iter().par_bridge();
        assert_eq!(bridge().map(|token| token.id).sum::<usize>(), (0..2 * CHEAP).sum());
        assert!(bridge().any(|token| token.id == CHEAP));
        assert_eq!(bridge().take_any(CHEAP).count(), CHEAP);
        assert!(fails(|| bridge().for_each(|token| assert!(token.id != CHEAP || fail()))));
        census.assert_each_dropped_once();
    });
}

#[test]
fn an_ordered_map_that_is_dropped_early_loses_no_panic() {
    for (workers, first_bad) in
        [1, 2].into_iter().flat_map(|it| (5000..5010).map(move |bad| (it, bad)))
    {
        let [raised, handled] = [(); 2].map(|()| std::sync::Arc::new(Counter::default()));
        let (to_raise, to_handle) = (raised.clone(), handled.clone());
        let builder = ws_pool::Pool::builder().parallelism(workers);
        let pool = builder.panic_handler(move |_| _ = to_handle.bump()).build().unwrap();
        let map = move |item: usize| {
            std::hint::black_box((0..200).sum::<usize>());
            if item >= first_bad {
                to_raise.bump();
                fail();
            }
        };
        pool.invoke(|| (0..).par_map_ordered(2048, map).take(first_bad - 1).count());
        drop(pool);
        assert_eq!(handled.get(), raised.get());
    }
}
