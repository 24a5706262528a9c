//! Streams end soon after a panic, an error, a find or a cancellation.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use ws_pool::Cancelled;
use ws_pool::prelude::*;

use crate::support::{Counter, fail, fails, in_each_pool, with_pools};

const ITEMS: usize = 1_000_000;
/// The manual allows a block an eighth of a thread's share.
const BLOCKS_PER_THREAD: usize = 8;

/// Counts the items that start after the bad one.
#[derive(Default)]
struct Aftermath {
    tripped: AtomicBool,
    late: Counter,
}

impl Aftermath {
    fn is_bad(&self, index: usize) -> bool {
        if self.tripped.load(SeqCst) && self.late.bump().is_multiple_of(1000) {
            // The thread with the news may have been preempted: give it the processor.
            thread::sleep(Duration::from_millis(1));
        }
        index == 5000 && !self.tripped.swap(true, SeqCst)
    }
}

/// Checks that `stream` notices the bad item, and that each thread then only ends its block.
fn stops_soon(stream: fn(&(dyn Fn(usize) -> bool + Sync)) -> bool) {
    in_each_pool(|workers| {
        let aftermath = Aftermath::default();
        assert!(stream(&|index| aftermath.is_bad(index)));
        let late = aftermath.late.get();
        let block = ITEMS / workers / BLOCKS_PER_THREAD;
        assert!(late <= (workers - 1) * block, "{late} late items on {workers} workers");
    });
}

fn items() -> impl IndexedParallelIterator<Item = usize> {
    (0..ITEMS).into_par_iter()
}

#[test]
fn few_items_start_after_a_panic() {
    stops_soon(|bad| {
        fails(|| {
            items().for_each(|index| {
                if bad(index) {
                    fail()
                }
            })
        })
    });
    stops_soon(|bad| {
        fails(|| items().deterministic().map(|i| bad(i) && fail()).collect::<Vec<_>>())
    });
}

#[test]
fn few_items_start_after_an_error() {
    stops_soon(|bad| items().try_for_each(|i| (!bad(i)).then_some(())).is_none());
    stops_soon(|bad| items().map(|i| (!bad(i)).then_some(i)).collect::<Option<Vec<_>>>().is_none());
    stops_soon(|bad| items().try_fold(|| (), |(), i| (!bad(i)).then_some(())).any(|f| f.is_none()));
}

#[test]
fn few_items_start_after_a_find() {
    stops_soon(|bad| items().any(bad));
    stops_soon(|bad| items().find_first(|&index| bad(index)).is_some());
}

#[test]
fn a_stop_reaches_every_inner_stream_of_flat_map() {
    in_each_pool(|_| {
        let endless = || {
            (0..8).into_par_iter().flat_map(|i| (0..u64::MAX).into_par_iter().map(move |j| (i, j)))
        };
        assert!(endless().any(|pair| pair == (0, 5000)));
        assert_eq!(endless().find_first(|&pair| pair == (0, 5000)), Some((0, 5000)));
        assert!(fails(|| endless().for_each(|pair| if pair == (0, 5000) {
            fail()
        })));
    });
}

#[test]
fn a_failure_on_a_thief_stops_the_caller() {
    with_pools(&[2, 8], |pool, _| {
        let endless = || (0..usize::MAX).into_par_iter();
        let stolen = |index| index >= usize::MAX / 2;
        assert!(pool.invoke(|| endless().any(stolen)));
        assert!(fails(|| pool.invoke(|| endless().for_each(|index| if stolen(index) {
            fail()
        }))));
    });
}

/// Runs `stream` in a task that it can cancel.
pub(crate) fn in_cancellable_task<R>(stream: impl FnOnce(&(dyn Fn() + Sync)) -> R) -> R {
    let mut result = None;
    _ = ws_pool::try_scope(|scope| {
        result = Some(stream(&|| _ = scope.fork(|| Err::<(), _>(())).try_join()));
        Ok(())
    });
    result.expect("the body has run")
}

type Visit<'a> = &'a (dyn Fn(usize) + Sync);

fn total(stream: impl ParallelIterator) -> Result<usize, Cancelled> {
    stream.map(|_| 1).cancellable().sum()
}

fn endless() -> impl IndexedParallelIterator<Item = usize> {
    (0..usize::MAX).into_par_iter()
}

#[test]
fn a_cancellable_stream_stops_within_a_few_items_however_long_its_blocks_have_grown() {
    let streams: [fn(Visit<'_>) -> Result<usize, Cancelled>; 11] = [
        |visit| total(endless().map(visit)),
        |visit| total(endless().deterministic().map(visit)),
        |visit| total(endless().map(visit).enumerate()),
        |visit| total(endless().map(visit).filter(|()| false)),
        |visit| total(endless().fold(|| (), |(), n| visit(n))),
        |visit| total(endless().map(visit).take_any(usize::MAX).chain(endless().map(visit))),
        |visit| total((0..9).into_par_iter().flat_map(|_| endless()).map(visit)),
        |visit| total((0..9).into_par_iter().flat_map_iter(|_| 0..).map(visit)),
        |visit| total((0..).par_bridge().map(visit)),
        |visit| total((0..).par_bridge().deterministic().map(visit)),
        |visit| {
            let children =
                |&depth: &usize| (0..2).filter(move |_| depth < 60).map(move |_| depth + 1);
            total(ws_pool::iter::walk_tree(0, children).map(visit))
        },
    ];
    in_each_pool(|workers| {
        for (index, stream) in streams.into_iter().enumerate() {
            let (seen, late) = (Counter::default(), Counter::default());
            let result = in_cancellable_task(|cancel| {
                stream(&|_| {
                    if ws_pool::is_cancelled() {
                        late.bump();
                    } else if seen.bump() == 20_000 {
                        cancel();
                    }
                })
            });
            assert_eq!(result, Err(Cancelled), "stream {index}");
            assert!(late.get() <= 2 * workers, "{} late items in stream {index}", late.get());
        }
    });
}

#[test]
fn a_cancellable_stream_gives_a_whole_result_or_an_error() {
    const LEN: usize = 20_000;
    type Consumer = fn(Visit<'_>) -> Result<bool, Cancelled>;
    fn numbers(visit: Visit<'_>) -> impl ParallelIterator<Item = Result<usize, Cancelled>> {
        (0..LEN).into_par_iter().inspect(|&n| visit(n)).cancellable()
    }
    fn is_odd_or_error(item: &Result<usize, Cancelled>) -> bool {
        item.map_or(true, |n| n % 5000 == 2501)
    }
    let consumers: [Consumer; 6] = [
        |visit| Ok(numbers(visit).sum::<Result<usize, _>>()? == LEN * (LEN - 1) / 2),
        |visit| Ok(numbers(visit).collect::<Result<Vec<_>, _>>()?.into_iter().eq(0..LEN)),
        |visit| Ok(numbers(visit).try_reduce(|| 0, |a, b| Ok(a.max(b)))? == LEN - 1),
        |visit| {
            let count = Counter::default();
            numbers(visit).try_for_each(|item| item.map(|_| _ = count.bump()))?;
            Ok(count.get() == LEN)
        },
        |visit| Ok(numbers(visit).find_first(is_odd_or_error).transpose()? == Some(2501)),
        |visit| Ok(numbers(visit).find_last(is_odd_or_error).transpose()? == Some(17_501)),
    ];
    in_each_pool(|_| {
        for consumer in consumers {
            assert_eq!(consumer(&|_| ()), Ok(true));
            assert_eq!(
                in_cancellable_task(|cancel| (cancel(), consumer(&|_| ())).1),
                Err(Cancelled)
            );
            for moment in (0..LEN).step_by(LEN / 8).chain([LEN - 1]) {
                let result =
                    in_cancellable_task(|cancel| consumer(&|n| _ = (n == moment).then(cancel)));
                assert_ne!(result, Ok(false), "cancelled at {moment}");
            }
        }
    });
}

#[test]
fn a_stream_that_also_ends_early_still_gives_its_error() {
    in_each_pool(|_| {
        let result = in_cancellable_task(|cancel| (cancel(), total(endless().until_cancelled())).1);
        assert_eq!(result, Err(Cancelled));
    });
}

#[test]
fn it_ends_only_the_stream_before_it() {
    in_each_pool(|_| {
        let (errors, after) = in_cancellable_task(|cancel| {
            cancel();
            let errors = (0..100).into_par_iter().flat_map(|_| endless().cancellable()).count();
            (errors, endless().cancellable().flatten().chain((0..100).into_par_iter()).count())
        });
        assert_eq!((errors, after), (100, 100));
    });
}

/// The worker is at the start of a long block when the caller finds a reason to stop.
#[test]
fn few_items_start_after_an_error_or_a_match_even_in_a_long_block() {
    type Item<'a> = &'a (dyn Fn(u32) -> Option<()> + Sync);
    let streams: [fn(Item<'_>); 5] = [
        |item| _ = (0..400_000).into_par_iter().with_min_len(200_000).try_for_each(item),
        |item| _ = (0..400_000).into_par_iter().with_min_len(200_000).all(|n| item(n).is_some()),
        |item| {
            _ = (0..400_000).into_par_iter().with_min_len(200_000).map(item).while_some().count()
        },
        |item| {
            _ = (0..400_000)
                .into_par_iter()
                .with_min_len(200_000)
                .map(item)
                .collect::<Option<Vec<_>>>()
        },
        |item| {
            let folds =
                (0..400_000).into_par_iter().with_min_len(200_000).try_fold(|| (), |(), n| item(n));
            folds.try_reduce(|| (), |(), ()| Some(()));
        },
    ];
    with_pools(&[2], |pool, _| {
        for stream in streams {
            let (is_in_block, started) = (ws_testkit::Latch::new(1), Counter::default());
            let item = |n| match n {
                0 => (is_in_block.wait(), None).1,
                200_000 => {
                    let parks = || pool.stats().guests.parks;
                    let before = parks();
                    is_in_block.count_down();
                    // The caller parks only once it has reported the stop.
                    while parks() == before {
                        std::thread::yield_now();
                    }
                    Some(())
                }
                _ => Some(_ = started.bump()),
            };
            pool.invoke(|| stream(&item));
            assert!(started.get() <= 1, "{} items started", started.get());
        }
    });
}
