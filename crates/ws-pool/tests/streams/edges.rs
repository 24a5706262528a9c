//! Zero-sized items, extreme ranges and bad arguments.

use ws_pool::prelude::*;

use crate::support::{Counter, in_each_pool};

#[test]
fn zero_sized_items_are_counted_collected_and_sorted() {
    in_each_pool(|_| {
        let mut units = vec![(); 10_000];
        units.par_sort();
        units.par_sort_unstable();
        assert_eq!(units.par_iter_mut().count(), 10_000);
        assert_eq!(units.par_chunks(7).count(), 1429);
        assert_eq!(units.par_iter().filter(|_| true).copied().collect::<Vec<_>>(), units);
        assert_eq!(units.clone().into_par_iter().collect::<Vec<_>>(), units);
    });
}

#[test]
fn the_longest_slice_can_be_cut() {
    in_each_pool(|_| {
        let units = [(); usize::MAX];
        let lens: Vec<_> = units.par_chunks(usize::MAX - 1).map(<[()]>::len).collect();
        assert_eq!(lens, [usize::MAX - 1, 1]);
        assert_eq!(units.par_iter().enumerate().find_first(|(i, _)| *i == 99), Some((99, &())));
    });
}

#[test]
fn ranges_reach_the_ends_of_their_types() {
    macro_rules! ends {
        ($($int:ty)*) => {$(
            let (min, max) = (<$int>::MIN, <$int>::MAX);
            for range in [min..=min + 100, max - 100..=max, max..=max, max..=min] {
                assert_eq!(range.clone().into_par_iter().collect::<Vec<_>>(), Vec::from_iter(range));
            }
            assert_eq!((max - 100..max).into_par_iter().max(), Some(max - 1));
            assert_eq!((min..min).into_par_iter().count(), 0);
            assert_eq!((min..=max).into_par_iter().find_first(|&n| n > min + 99), Some(min + 100));
            assert!((min..max).into_par_iter().any(|n| n % 100 == 1 || n % 100 == -1_i8 as $int));
        )*};
    }
    in_each_pool(|_| {
        ends!(u8 i8 u16 i16 u32 i32 u64 i64 u128 i128 usize isize);
        assert_eq!((i16::MIN..=i16::MAX).into_par_iter().count(), 1 << 16);
    });
}

#[test]
fn an_exhausted_inclusive_range_is_empty() {
    let mut range = 5..=5;
    range.next();
    assert_eq!(range.into_par_iter().count(), 0);
}

#[test]
fn zip_runs_no_closure_on_the_surplus() {
    in_each_pool(|_| {
        let calls = Counter::default();
        let longer = (0..1000).into_par_iter().inspect(|_| _ = calls.bump());
        assert_eq!(longer.zip(0..10).count(), 10);
        assert_eq!(calls.get(), 10);
    });
}

#[test]
fn a_failed_fold_that_is_ignored_stops_nothing_else() {
    in_each_pool(|_| {
        let sums = (0..100_u32)
            .into_par_iter()
            .flat_map(|n| [n].into_par_iter().try_fold(|| 0, |_, n| (n % 2 == 0).then_some(n)));
        assert_eq!(sums.filter_map(|sum| sum).count(), 50);
    });
}

#[test]
#[should_panic(expected = "cannot be indexed")]
fn a_range_too_long_to_count_cannot_be_enumerated() {
    let _ = (0..=u128::MAX).into_par_iter().enumerate();
}

#[test]
#[should_panic(expected = "chunk size")]
fn empty_chunks_are_refused() {
    let _ = [1].par_chunks(0);
}

#[test]
#[should_panic(expected = "window")]
fn an_empty_window_is_refused() {
    let _ = (0..1).par_map_ordered(0, |n| n);
}

#[test]
fn an_empty_side_of_a_chain_still_runs_the_closures_that_it_skips() {
    let calls = Counter::default();
    let skipped = (0..10).into_par_iter().inspect(|_| _ = calls.bump()).skip(10);
    assert_eq!((skipped.chain(0..3).count(), calls.get()), (3, 10));
}

#[test]
fn taking_no_items_does_not_wait_for_one() {
    in_each_pool(|_| {
        assert_eq!((0..u64::MAX).into_par_iter().flat_map(|_| 0..0).take_any(0).count(), 0);
    });
}

#[test]
fn a_deterministic_search_cuts_a_chain_the_same_way_on_every_pool() {
    in_each_pool(|_| {
        let numbers = (1..3_u32).into_par_iter().chain(10..12).deterministic();
        assert_eq!(numbers.fold(|| 0, |sum, n| sum + n).find_first(|&sum| sum > 1), Some(12));
    });
}
