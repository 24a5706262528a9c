// Stands in for the helpers of rayon's `producer_split_at.rs`, which cut through `plumbing`.

use std::fmt::Debug;

use ws_pool::prelude::*;

fn check<I>(expected: &[I::Item], mut make: impl FnMut() -> I)
where
    I: IntoParallelIterator<Iter: IndexedParallelIterator, Item: PartialEq + Debug>,
{
    map_triples(expected.len() + 1, |start, middle, end| {
        Split::forward(make(), start, middle, end, expected);
        Split::reverse(make(), start, middle, end, expected);
    });
}

/// Calls `visit` with every three positions below `limit` that are in order.
fn map_triples(limit: usize, mut visit: impl FnMut(usize, usize, usize)) {
    for (start, end) in (0..limit).flat_map(|end| (0..=end).map(move |start| (start, end))) {
        (start..=end).for_each(|middle| visit(start, middle, end));
    }
}

/// Cuts out the items from `start` to `end`, and reads them in blocks that `middle` limits.
struct Split;

impl Split {
    fn forward<I>(items: I, start: usize, middle: usize, end: usize, expected: &[I::Item])
    where
        I: IntoParallelIterator<Iter: IndexedParallelIterator, Item: PartialEq + Debug>,
    {
        let stream = items.into_par_iter();
        assert_eq!(stream.len(), expected.len());
        let run = stream.take(end).skip(start).with_max_len(middle - start + 1);
        assert_eq!(run.collect::<Vec<_>>(), &expected[start..end], "{start}..{end}");
    }

    fn reverse<I>(items: I, start: usize, middle: usize, end: usize, expected: &[I::Item])
    where
        I: IntoParallelIterator<Iter: IndexedParallelIterator, Item: PartialEq + Debug>,
    {
        let run = items.into_par_iter().rev().skip(expected.len() - end).take(end - start);
        let mut backwards: Vec<_> = run.with_max_len(middle - start + 1).collect();
        backwards.reverse();
        assert_eq!(backwards, &expected[start..end], "{start}..{end}, backwards");
    }
}
