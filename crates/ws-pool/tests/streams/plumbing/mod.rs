//! Other crates' producers, consumers and adapters, among the native ones.

mod foreign;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicUsize;

use ws_pool::iter::{Either, repeat, walk_tree_prefix};
use ws_pool::prelude::*;
use ws_testkit::Latch;

use crate::stopping::in_cancellable_task;
use crate::support::{Census, Counter, Token, check, dawdle, fail, fails, in_each_pool, numbers};
use foreign::{Claiming, Halved, Listed, Wrapped, listed};

/// Consumes the stream in each way that has a sink of its own.
#[track_caller]
fn assert_yields<I: ParallelIterator<Item = u32>>(stream: impl Fn() -> I, expected: &[u32]) {
    let stream = || stream().inspect(|&item| dawdle(item));
    assert_eq!(stream().collect::<Vec<_>>(), expected);
    assert_eq!(stream().map(|it| (it, ())).unzip::<_, _, Vec<_>, ()>().0, expected);
    assert_eq!(stream().map(Some).collect::<Option<Vec<_>>>().unwrap(), expected);
    assert_eq!(stream().map(f64::from).sum::<f64>(), expected.iter().sum::<u32>().into());
    let push = |list: Vec<u32>, item| [list, vec![item]].concat();
    assert_eq!(stream().fold(Vec::new, push).reduce(Vec::new, |a, b| [a, b].concat()), expected);
    let mut matches = expected.iter().copied().filter(|item| item % 50 == 7);
    assert_eq!(stream().find_first(|item| item % 50 == 7), matches.clone().next());
    assert_eq!(stream().find_last(|item| item % 50 == 7), matches.next_back());
    let mut written = Vec::new();
    stream().for_each_ordered(|item| written.push(item));
    assert_eq!(written, expected);
    assert_eq!(stream().take_any(5).count(), expected.len().min(5));
    assert_eq!(stream().map_init(|| 1, |one, _| *one).sum::<usize>(), expected.len());
}

#[test]
fn a_foreign_producer_feeds_every_sink_and_adapter() {
    check(12, numbers, |items| {
        let foreign = || listed(items.clone());
        assert_yields(foreign, &items);
        let expected = items.iter().zip(items.iter().rev()).map(|(a, b)| a + 2 * b).skip(3);
        let stream = || foreign().zip(foreign().rev()).map(|(a, b)| a + 2 * b).skip(3);
        assert_yields(stream, &Vec::from_iter(expected));
        assert_eq!(foreign().chunks(7).collect::<Vec<_>>(), Vec::from_iter(items.chunks(7)));
        let len = items.len() as u32;
        assert_yields(|| Halved(0..len.into()).map(|it| it as u32), &Vec::from_iter(0..len));
    });
}

#[test]
fn a_foreign_adapter_takes_streams_that_know_their_length() {
    check(12, numbers, |items| {
        let (native, twice) = (|| items.par_iter().copied(), items.repeat(2));
        assert_yields(|| Claiming(native(), Some(items.len())), &items);
        let chained =
            || native().map_init(|| 0, |zero, it| it + *zero).chain(listed(items.clone()));
        assert_yields(|| Wrapped(chained()), &twice);
        assert_yields(|| Wrapped(chained()).rev().rev().with_min_len(3), &twice);
        let spaced = || native().intersperse(0);
        let claimed = Claiming(spaced(), Some(spaced().len()));
        assert_eq!(claimed.collect::<Vec<_>>(), spaced().collect::<Vec<_>>());
        let either = || Either::<_, Listed<'_, _>>::Left(native().by_uniform_blocks(100));
        assert_eq!(Wrapped(either()).collect::<Vec<_>>(), items);
        assert!(Wrapped(native()).rev().eq(items.par_iter().rev().copied()));
    });
}

#[test]
fn a_foreign_adapter_takes_streams_that_do_not() {
    check(12, numbers, |items| {
        let native = || items.par_iter().copied().inspect(|&item| dawdle(item));
        let expected = Vec::from_iter(items.iter().flat_map(|&item| item..item + item % 3));
        assert_yields(|| Wrapped(native().flat_map(|item| item..item + item % 3)), &expected);
        assert_eq!(Wrapped(items.iter().par_bridge()).count(), items.len());
        assert_eq!(Wrapped(native().fold(|| 0, |n, _| n + 1)).sum::<usize>(), items.len());
        let tree = || walk_tree_prefix(1, |&node| (2 * node..2 * node + 2).filter(|&it| it < 600));
        assert_eq!(Wrapped(tree()).collect::<Vec<_>>(), tree().collect::<Vec<_>>());
    });
}

#[test]
fn a_search_or_a_quota_ends_an_endless_stream_across_the_boundary() {
    in_each_pool(|_| {
        let (foreign, native) = (|| Halved(0..u64::MAX), || (0..u64::MAX).into_par_iter());
        assert_eq!(foreign().find_first(|&item| item == 9999), Some(9999));
        assert_eq!(Wrapped(foreign()).find_any(|&item| item == 9999), Some(9999));
        assert_eq!(foreign().take_any(9999).count(), 9999);
        assert_eq!(foreign().try_for_each(|item| (item != 9999).then_some(())), None);
        assert_eq!(Wrapped(native()).find_first(|&item| item == 9999), Some(9999));
        assert_eq!(Wrapped(native().filter(|_| true)).find_first(|&it| it == 9999), Some(9999));
        let rare = || Wrapped(native()).filter(|&item| item == 99_999);
        assert_eq!(rare().take_any(1).count(), 1);
        let check = |item: u64| _ = (item == 99_999).then(|| fail());
        assert!(fails(|| foreign().panic_fuse().for_each(check)));
        assert!(fails(|| Wrapped(native().panic_fuse()).for_each(check)));
        assert_eq!(Wrapped(repeat(1)).take_any(9999).count(), 9999);
    });
}

#[test]
fn until_cancelled_ends_an_endless_stream_across_the_boundary() {
    fn gets_to_cancel<I: ParallelIterator<Item = u64>>(
        stream: I,
        cancel: &(dyn Fn() + Sync),
    ) -> bool {
        stream.inspect(|&item| _ = (item == 9999).then(cancel)).map(drop).collect::<Vec<_>>().len()
            > 9999
    }
    in_each_pool(|_| {
        let (foreign, native) = (|| Halved(0..u64::MAX), || (0..u64::MAX / 2).into_par_iter());
        assert!(in_cancellable_task(|cancel| gets_to_cancel(foreign().until_cancelled(), cancel)));
        assert!(in_cancellable_task(|cancel| gets_to_cancel(
            Wrapped(native()).until_cancelled(),
            cancel
        )));
        assert!(in_cancellable_task(|cancel| gets_to_cancel(
            Wrapped(native().until_cancelled()),
            cancel
        )));
    });
}

#[test]
fn a_pipeline_takes_an_endless_foreign_stream_from_its_front() {
    in_each_pool(|workers| {
        let (made, mut next) = (Counter::default(), 0);
        let stream = || Halved(0..u64::MAX).inspect(|_| _ = made.bump());
        let outcome = stream().try_for_each_ordered(|item| {
            assert_eq!(item, next);
            next += 1;
            (item < 99_999).then_some(())
        });
        assert!(outcome.is_none() && made.get() < 100_000 + 4 * 17_500 * workers);
        assert!(fails(|| stream().for_each_ordered(|item| _ = (item == 99_999).then(|| fail()))));
    });
}

#[test]
fn separators_are_written_between_native_and_foreign_parts() {
    in_each_pool(|_| {
        let parts = |outer: u64| match outer % 3 {
            0 => Either::Left(Halved(0..outer % 7)),
            _ => Either::Right((0..outer % 5 * 40).into_par_iter()),
        };
        let stream =
            || (0..300).into_par_iter().flat_map(parts).map(|it| it as u32).intersperse(999);
        let mut written = Vec::new();
        stream().inspect(|&item| dawdle(item)).for_each_ordered(|item| written.push(item));
        assert_eq!(written, stream().collect::<Vec<_>>());
    });
}

#[test]
fn the_first_items_of_a_foreign_stream_are_shared_out() {
    in_each_pool(|workers| {
        let latches = [(); 2].map(|()| Latch::new(workers.min(2)));
        let meet = |latch: &Latch, item| _ = (item < workers.min(2)).then(|| latch.meet());
        listed(Vec::from_iter(0..100_000)).for_each(|item| meet(&latches[0], item));
        Wrapped((0..500).into_par_iter()).for_each(|item| meet(&latches[1], item));
    });
}

#[test]
fn a_producer_whose_cuts_copy_is_not_copied_for_each_block() {
    in_each_pool(|_| {
        let (len, copied) = (200_000, AtomicUsize::new(0));
        let stream = || Listed { items: vec![1_u8; len], len, copied: &copied };
        assert_eq!(stream().with_max_len(16).count(), len);
        assert!(copied.into_inner() < 40 * len);
    });
}

#[test]
fn a_folder_is_not_made_for_each_block() {
    in_each_pool(|workers| {
        let made = Counter::default();
        let stream = (0..100_000).into_par_iter().with_max_len(1).filter(|_| true);
        let counts = Wrapped(stream).fold(|| (made.bump(), 0).1, |n, _| n + 1);
        assert_eq!(counts.sum::<usize>(), 100_000);
        assert!(made.get() <= if workers == 1 { 1 } else { 5000 }, "{} folders", made.get());
    });
}

#[test]
fn a_panic_on_either_side_drops_each_item_once() {
    in_each_pool(|_| {
        let census = Census::new(3000);
        let check = |token: &Token<'_>| _ = (token.id == 2000).then(|| fail());
        let (foreign, native) = (|| listed(census.tokens()), || census.tokens().into_par_iter());
        assert!(fails(|| foreign().inspect(check).collect::<Vec<_>>()));
        assert!(fails(|| Wrapped(native()).inspect(check).collect::<Vec<_>>()));
        assert!(fails(|| Wrapped(native().inspect(check)).rev().collect::<Vec<_>>()));
        assert!(fails(|| Wrapped(native().filter(|_| true)).inspect(check).collect::<Vec<_>>()));
        assert!(fails(|| Wrapped(native().inspect(check).filter(|_| true)).collect::<Vec<_>>()));
        census.assert_each_dropped_once();
    });
}

#[test]
fn a_wrong_length_fails_a_collect_and_drops_each_item_once() {
    fn is_refused(stream: impl ParallelIterator) -> bool {
        catch_unwind(AssertUnwindSafe(|| stream.collect::<Vec<_>>())).is_err()
    }
    in_each_pool(|_| {
        let census = Census::new(1000);
        let native = || census.tokens().into_par_iter();
        for len in [0, 999, 1001, 5000] {
            let lying = || Listed { len, ..listed(census.tokens()) };
            assert!(len == 0 || is_refused(lying()), "{len}");
            assert!(is_refused(Claiming(native(), Some(len))), "{len}");
            assert!(is_refused(Claiming(Wrapped(native()), Some(len))), "{len}");
            assert!(len == 0 || is_refused(Wrapped(lying())), "{len}");
        }
        // The right length, from a stream that does not cut its consumer at positions.
        assert!(is_refused(Claiming(Wrapped(native().filter(|_| true)), Some(1000))));
        census.assert_each_dropped_once();
    });
}
