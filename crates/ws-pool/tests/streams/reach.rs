//! Every way of stopping reaches inside every adapter.
//!
//! One thread is kept busy in endless *hay*, which yields nothing, while another finds the *needle*.

use std::iter;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use ws_pool::iter::{once, repeat, repeat_n, walk_tree, walk_tree_postfix};
use ws_pool::prelude::*;
use ws_testkit::{spin_until, watchdog_for};

use crate::support::{fail, fails, in_each_pool, with_pools};

/// Too many items to finish, with room for the adapters that add more.
const ENDLESS: usize = usize::MAX / 16;

#[derive(Default)]
struct Field {
    is_entered: AtomicBool,
}

impl Field {
    /// Called for each straw of the hay.
    fn straw<T>(&self, _: T) {
        self.is_entered.store(true, SeqCst);
    }

    fn needle(&self) -> impl ParallelIterator<Item = ()> {
        once(()).map(|()| spin_until(|| self.is_entered.load(SeqCst)))
    }

    /// For a search in order, which is free to leave the hay alone until the needle has been seen.
    fn impatient_needle(&self) -> impl ParallelIterator<Item = ()> {
        let end = Instant::now() + Duration::from_millis(5);
        once(()).map(move |()| spin_until(|| self.is_entered.load(SeqCst) || Instant::now() > end))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Panic,
    Cancellation,
    WhileSome,
    TakeAnyWhile,
    TakeAny,
    TryForEach,
}

/// Stops `stream` at its first item. The ways share one chain, which compiles once.
fn stop(way: Way, stream: impl ParallelIterator<Item = ()>) {
    // Closures written here would each have the stream's long type in their names.
    fn none_if(stops: bool) -> impl Fn(()) -> Option<()> + Sync {
        move |()| (!stops).then_some(())
    }
    fn false_if(stops: bool) -> impl Fn(&()) -> bool + Sync {
        move |()| !stops
    }
    let run = |unwind: Unwind<'_>| {
        (stream.inspect(unwind).map(none_if(way == Way::WhileSome)).while_some())
            .take_any_while(false_if(way == Way::TakeAnyWhile))
            .take_any(if way == Way::TakeAny { 1 } else { usize::MAX })
            .cancellable()
            .map(Result::ok)
            .while_some()
            .try_for_each(none_if(way == Way::TryForEach))
    };
    assert_ends(way, Box::new(run));
}

/// Panics or cancels, if that is the way to stop.
type Unwind<'a> = &'a (dyn Fn(&()) + Sync);

fn assert_ends(way: Way, run: Box<dyn FnOnce(Unwind<'_>) -> Option<()> + '_>) {
    let mut ending = None;
    let panicked = fails(|| {
        ending = Some(ws_pool::try_scope(|scope| {
            Ok(run(&|()| match way {
                Way::Panic => fail(),
                Way::Cancellation => drop(scope.fork(|| Err::<(), ()>(())).try_join()),
                _ => {}
            }))
        }));
    });
    let expected = match way {
        Way::Panic => None,
        Way::Cancellation => Some(Err(())),
        Way::TryForEach => Some(Ok(None)),
        _ => Some(Ok(Some(()))),
    };
    assert_eq!((panicked, ending), (way == Way::Panic, expected));
}

const WAYS: [Way; 6] = {
    use Way::*;
    [Panic, Cancellation, WhileSome, TakeAnyWhile, TakeAny, TryForEach]
};

/// Runs `test` for each of the named places, and gives it the lengths that make just that one endless.
fn for_each_place<const N: usize>(places: [&str; N], test: fn(&str, [usize; N])) {
    with_pools(&[3], |pool, _| {
        for place in places {
            pool.invoke(|| test(place, places.map(|it| if it == place { ENDLESS } else { 1 })));
        }
    });
}

/// Stops the hay in each way.
macro_rules! assert_stops {
    ($place:expr, |$field:ident| $hay:expr) => {{
        let $field = &Field::default();
        let hay = || {
            $field.is_entered.store(false, SeqCst);
            $hay.filter_map(|_| None)
        };
        for way in WAYS {
            let case = format!("{way:?} in {}", $place);
            watchdog_for(&case, || stop(way, $field.needle().chain(hay())));
        }
        watchdog_for(&format!("find_first in {}", $place), || {
            assert_eq!($field.impatient_needle().chain(hay()).find_first(|()| true), Some(()));
        });
    }};
}

#[test]
fn a_stop_reaches_inner_streams_and_iterators() {
    let places = ["flat_map", "flat_map_iter", "flatten", "flatten_iter"];
    for_each_place(places, |place, [a, b, c, d]| {
        assert_stops!(place, |field| {
            let outer = (0..2).into_par_iter().flat_map(|_| 0..a).flat_map_iter(|_| 0..b);
            outer.map(|_| 0..c).flatten().map(|_| 0..d).flatten_iter().map(|n| field.straw(n))
        });
    });
}

#[test]
fn a_stop_reaches_adapters_that_pass_over_many_items() {
    for_each_place(["skip", "fold_chunks"], |place, [skipped, size]| {
        assert_stops!(place, |field| {
            let straws = (0..2 * ENDLESS).into_par_iter().map(|n| field.straw(n));
            straws.skip(skipped).fold_chunks(size, || (), |(), ()| ())
        });
    });
}

#[test]
fn a_stop_reaches_adapters_that_weave_or_swallow() {
    for_each_place(["every adapter"], |place, [len]| {
        assert_stops!(place, |field| {
            let straws = repeat_n((), len).map_init(|| (), |(), ()| field.straw(()));
            let woven = straws.interleave(repeat_n((), len)).intersperse(()).rev().enumerate();
            let kept = woven.zip(0..4 * len).positions(|_| true).skip_any(1).filter(|_| true);
            kept.fold(|| (), |(), _| ()).skip_any_while(|()| true)
        });
    });
}

#[test]
fn a_stop_reaches_endless_sources() {
    for_each_place(["the source"], |_, _| {
        assert_stops!("repeat", |field| repeat(()).map(|()| field.straw(())));
        assert_stops!("par_bridge", |field| (0_u64..).par_bridge().map(|n| field.straw(n)));
        let below = |&depth: &u32| vec![depth + 1; if depth < 64 { 2 } else { 0 }];
        assert_stops!("a tree", |field| walk_tree(0, below).map(|n| field.straw(n)));
        assert_stops!("a tree, leaves first", |field| {
            walk_tree_postfix(0, below).map(|n| field.straw(n))
        });
    });
}

#[test]
fn the_other_searches_and_fallible_forms_reach_an_endless_iterator() {
    for_each_place(["flat_map_iter"], |_, _| {
        let field = &Field::default();
        let hay = || {
            field.is_entered.store(false, SeqCst);
            let straws = (0..2).into_par_iter().flat_map_iter(|_| iter::repeat(()));
            straws.map(|()| field.straw(())).filter(|()| false)
        };
        let stream = || field.needle().chain(hay());
        assert!(stream().any(|()| true));
        assert_eq!(stream().map(|()| None::<u8>).collect::<Option<Vec<_>>>(), None);
        assert_eq!(stream().try_fold(|| (), |(), ()| None).try_reduce(|| (), |(), ()| None), None);
        assert_eq!(hay().chain(field.impatient_needle()).find_last(|()| true), Some(()));
    });
}

#[test]
fn an_endless_iterator_is_stopped_by_one_of_its_own_items() {
    in_each_pool(|_| {
        let endless = || (0..4).into_par_iter().flat_map_iter(|_| 0_u64..);
        for way in WAYS {
            stop(way, endless().filter(|&n| n == 1000).map(drop));
        }
        assert_eq!(endless().find_first(|&n| n > 1000), Some(1001));
    });
}
