//! `for_each_ordered` and `try_for_each_ordered`.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc;
use std::{hint, iter, thread};

use ws_pool::iter::{repeat, split, walk_tree_postfix, walk_tree_prefix};
use ws_pool::prelude::*;
use ws_testkit::Latch;

use crate::support::{Census, Counter, check, dawdle, fail, fails, in_each_pool, numbers};

/// Long enough that items are shared out.
fn work<T>(item: T) -> T {
    (0..100).for_each(|step| _ = hint::black_box(step));
    item
}

fn written<I: ParallelIterator>(stream: I) -> Vec<I::Item> {
    let mut items = Vec::new();
    stream.map(work).for_each_ordered(|item| items.push(item));
    items
}

#[test]
fn any_stream_is_written_in_the_order_that_collect_gives() {
    fn agrees<I: ParallelIterator<Item = u32>>(stream: impl Fn() -> I) -> bool {
        written(stream().inspect(|&item| dawdle(item))) == stream().collect::<Vec<_>>()
    }
    check(16, numbers, |items| {
        let all = || items.par_iter().copied();
        assert_eq!(written(items.iter().copied().par_bridge()), items);
        let push = |mut rows: Vec<u32>, row| (rows.push(row), rows).1;
        let bridged = items.iter().copied().par_bridge().inspect(|&item| dawdle(item));
        assert_eq!(written(bridged.fold(Vec::new, push)).concat(), items);
        assert!(agrees(|| all().filter(|item| item % 3 > 0).chain(all().rev().step_by(2))));
        assert!(agrees(|| all().flat_map(|item| 0..item % 7).intersperse(9)));
        assert!(agrees(|| all().filter(|item| item % 40 == 0).intersperse(9).intersperse(8)));
        let in_rows =
            all().inspect(|&it| dawdle(it)).filter(|_| true).intersperse(9).fold(Vec::new, push);
        assert_eq!(written(in_rows).concat(), all().intersperse(9).collect::<Vec<_>>());
        let spaced = |_| all().take(30).flat_map(|item| 0..item % 3).intersperse(9);
        assert!(agrees(|| all().take(9).flat_map(spaced).intersperse(8)));
        assert!(agrees(|| all().take(20).intersperse(1).flat_map(|item| 0..item)));
        assert!(agrees(|| all().take(9).flat_map(|_| all().take(9).flat_map(|item| 0..item))));
        assert!(agrees(|| all().map_init(|| 1, |one, item| item + *one).zip(all()).map(|it| it.0)));
        assert!(agrees(|| all()
            .by_uniform_blocks(90)
            .flat_map_iter(|item| 0..item % 4)
            .distinct()));
        assert!(agrees(|| all().deterministic().fold(|| 0, |a, b| a ^ b).flat_map(|it| 0..it % 9)));
        let children = |&node: &u32| (2 * node..2 * node + 2).filter(|&it| it < items.len() as u32);
        assert!(
            agrees(|| walk_tree_prefix(1, children)) && agrees(|| walk_tree_postfix(1, children))
        );
        let parts = split(&items[..], |all| (&all[..all.len() / 2], Some(&all[all.len() / 2..])));
        assert_eq!(written(parts).concat(), items);
    });
}

#[test]
fn a_result_is_delivered_while_the_source_waits_for_it() {
    in_each_pool(|_| {
        // The source goes on only once all of its last burst has been written.
        let ((sender, receiver), mut next) = (mpsc::channel(), 0);
        let source = (0..20_000).inspect(move |item| {
            if item % 997 == 1 {
                receiver.recv().unwrap()
            }
        });
        source.par_bridge().map(work).for_each_ordered(|item| {
            assert_eq!(item, next);
            next += 1;
            if item % 997 == 0 {
                sender.send(()).unwrap();
            }
        });
        assert_eq!(next, 20_000);
    });
}

#[test]
fn a_result_is_delivered_while_an_inner_source_waits_for_it() {
    in_each_pool(|_| {
        let (sender, receiver) = mpsc::channel();
        sender.send(1).unwrap();
        let mut sender = Some(sender);
        let first: Box<dyn Iterator<Item = u32> + Send> =
            Box::new([250; 40].into_iter().inspect(|&it| dawdle(it)));
        let inner = [first, Box::new(receiver.into_iter())].into_par_iter();
        inner
            .flat_map(|it| it.par_bridge())
            .for_each_ordered(|item| drop(sender.take_if(|_| item == 1)));
        assert!(sender.is_none());
    });
}

#[test]
fn a_separator_may_lead_to_an_endless_stream() {
    in_each_pool(|_| {
        let outer = [true, false].into_par_iter().filter(|_| true).intersperse(false);
        let items = outer.flat_map_iter(|ends| (0..).take(if ends { 3000 } else { usize::MAX }));
        let outcome = items.map(work).try_for_each_ordered(|item| (item < 50_000).then_some(()));
        assert_eq!(outcome, None);
    });
}

#[test]
fn a_slow_step_holds_the_source_back() {
    in_each_pool(|workers| {
        let (made, mut used) = (AtomicUsize::new(0), 0);
        let make = |item: u64| work((made.fetch_add(1, SeqCst), item).1);
        let mut write = |bound: usize, end| {
            used += 1;
            if used % 5000 == 1 {
                thread::sleep(std::time::Duration::from_millis(3));
            }
            assert!(made.load(SeqCst) - used <= bound);
            (used < end).then_some(())
        };
        let flat = 6 * 256 * workers;
        assert_eq!(
            (0..).par_bridge().map(make).try_for_each_ordered(|_| write(flat, 60_000)),
            None
        );
        // Each of these items leads to endless others.
        let nested = flat + 4 * 17_500 * workers;
        let inner = (0..9).into_par_iter().flat_map(|_| repeat(1)).map(make);
        assert_eq!(inner.try_for_each_ordered(|_| write(nested, 160_000)), None);
        let inner = (0..9).into_par_iter().flat_map_iter(|_| 0..).map(make);
        assert_eq!(inner.try_for_each_ordered(|_| write(2 * nested, 260_000)), None);
        let spaced = (0..9).into_par_iter().flat_map_iter(|_| 0..).intersperse(0).map(make);
        assert_eq!(spaced.try_for_each_ordered(|_| write(3 * nested, 560_000)), None);
    });
}

#[test]
fn slow_items_fill_the_pool_from_the_start() {
    in_each_pool(|workers| {
        let all = Latch::new(workers);
        assert!(
            written((0..workers).par_bridge().inspect(|_| all.meet())).into_iter().eq(0..workers)
        );
    });
}

#[test]
fn the_first_error_in_order_ends_the_writing_and_drops_the_rest() {
    in_each_pool(|_| {
        let (census, calls) = (Census::new(9000), Counter::default());
        let outcome =
            census.tokens().into_iter().par_bridge().map(work).try_for_each_ordered(|token| {
                calls.bump();
                if token.id >= 4321 { Err(token.id) } else { Ok(()) }
            });
        assert_eq!((outcome, calls.get()), (Err(4321), 4322));
        census.assert_each_dropped_once();
    });
}

#[test]
fn a_panic_in_any_step_ends_the_stream_and_leaves_no_gap() {
    in_each_pool(|_| {
        for step in 0..3 {
            let (census, mut next) = (Census::new(9000), 0);
            let check = |here, id| _ = (here == step && id == 4321).then(|| fail());
            let source = census.tokens().into_iter().inspect(|token| check(0, token.id));
            let stream = source.par_bridge().map(work).inspect(|token| check(1, token.id));
            assert!(fails(|| stream.for_each_ordered(|token| {
                assert_eq!(token.id, next);
                next += 1;
                check(2, token.id);
            })));
            assert!(next <= 4322);
            census.assert_each_dropped_once();
        }
        // The later inner streams are waiting for their turn by then.
        let inner = |outer| iter::repeat(outer).enumerate().map(|it| it.0 == 90_000 && it.1 == 0);
        let stream = (0..9).into_par_iter().flat_map_iter(inner);
        assert!(fails(|| stream.for_each_ordered(|is_bad| _ = is_bad.then(|| fail()))));
    });
}
