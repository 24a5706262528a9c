//! The operations of every stream.

use std::cmp::{self, Ordering};
use std::collections::{HashMap, LinkedList};
use std::hash::Hash;
use std::iter;

use either::Either;

use crate::accumulate::{Fold, ForEach, TryFold, consume};
use crate::adapt::any::{self, Quota};
use crate::adapt::flat_map_iter::{FlatMapIter, FlattenIter};
use crate::adapt::scratch::Scratch;
use crate::adapt::{
    Cancellable, Chain, FlatMap, Flatten, Intersperse, Partials, Planned, Staged, stage,
};
use crate::driver::{Place, Plan, Sink};
use crate::fallible::Try;
use crate::init::Seed;
use crate::keyed::{self, ByOperator, Distinct, Keyed};
use crate::names::iter as name;
use crate::plumbing::{UnindexedConsumer, sink_consumer};
use crate::sealed::Key;
use crate::search::{self, find_map};
use crate::{
    FromParallelIterator, IntoParallelIterator, ParallelExtend, collect, pipeline, scan, totals,
};

/// A stream of items that are processed in parallel.
///
/// Closures run in any order, but results are combined in the order of the source: operators must
/// be associative and need not be commutative. A panic in a closure stops the stream, and continues from
/// the operation that consumed it. Cancelling the enclosing task stops only a stream that is
/// [`cancellable`](Self::cancellable).
///
/// For a stream of your own, implement [`Source`](crate::Source), or this trait with [`plumbing`](crate::plumbing).
///
/// An error or a match stops the stream within a few items on each thread, even inside a long
/// chunk. One step of `step_by` is always finished, and so is a chunk that a later `zip`,
/// `enumerate` or the like counts. `take_any`, `take_any_while`, `while_some` and `cancellable`
/// stop only what comes before them in the chain.
#[must_use = "a stream does nothing until it is consumed"]
pub trait ParallelIterator: Sized + Send {
    /// What the stream yields.
    type Item: Send;

    /// Gives the items to `consumer`. This is [`plumbing`](crate::plumbing).
    fn drive_unindexed<C: UnindexedConsumer<Self::Item>>(self, consumer: C) -> C::Result;

    /// Adds the items to `acc`. The positions of `at` are the stream's alone.
    #[doc(hidden)]
    fn drive_sink<K: Sink<Self::Item>>(self, sink: &K, acc: &mut K::Acc, at: Place<'_>) {
        sink_consumer::drive(self, sink, acc, at);
    }

    /// `drive_unindexed`, once `opt_len` has been `Some`. Every stream of this crate that can say so replaces it.
    #[doc(hidden)]
    fn drive_by_position<C: UnindexedConsumer<Self::Item>>(self, consumer: C, _: Key) -> C::Result {
        self.drive_unindexed(consumer)
    }

    /// What the adapters ask of the whole stream.
    #[doc(hidden)]
    const PLAN: Plan = Plan::ADAPTIVE;

    /// Whether `opt_len` can be `Some`. If not, collecting in place need not be compiled.
    #[doc(hidden)]
    const MAY_KNOW_LEN: bool = true;

    /// Whether `only_item` yields the items.
    #[doc(hidden)]
    const AT_MOST_ONE: bool = false;

    /// The item, if there is at most one.
    #[doc(hidden)]
    fn only_item(_this: Self, _: Key) -> Option<Self::Item> {
        None
    }

    /// The number of items, if the stream knows it beforehand. Such a stream cuts its consumer only with `split_at`.
    // Collecting in place relies on this: such a stream gives each position one item at most.
    fn opt_len(&self) -> Option<usize> {
        None
    }

    /// Makes a `fold`, a search or a `try_` operation independent of timing and of the pool's size, as `sum`
    /// and `reduce` always are.
    ///
    /// A fold's stretches then depend on the stream's length alone, and of several errors or matches the
    /// first is returned. It applies to the whole stream, wherever in the chain it stands, even inside
    /// `flat_map`.
    ///
    /// There are up to 512 stretches, or 32 if the value is over a kilobyte or has a destructor,
    /// and more only where one would exceed a million items.
    fn deterministic(self) -> Planned<Self> {
        Planned::new(self)
    }

    /// Yields each item in `Ok`, until the enclosing task is cancelled. The stream then stops within a few
    /// items on each thread, and yields one `Err` for all those that are missing.
    ///
    /// So `collect`, `sum`, `product` and the `try_` operations give a whole result or an error. A search
    /// must accept the `Err` too: `find_any(|item| item.as_ref().map_or(true, is_wanted))`.
    ///
    /// Put it after `filter` or `skip_any`, which could drop the `Err`, and after `flat_map`. It looks only
    /// between its own items, so put it before `chunks`.
    ///
    /// ```
    /// # mod ws_pool { pub use {ws_forkjoin::*, ws_iter::prelude}; }
    /// use ws_pool::Cancelled;
    /// use ws_pool::prelude::*;
    ///
    /// let total = |end| (0..end).into_par_iter().map(|n| n % 7).cancellable().sum::<Result<u64, _>>();
    /// assert_eq!(total(7), Ok(21));
    /// _ = ws_pool::try_scope(|scope| {
    ///     _ = scope.fork(|| Err::<(), _>("stop")).try_join();
    ///     assert_eq!(total(u64::from(u32::MAX)), Err(Cancelled));
    ///     Ok(())
    /// });
    /// ```
    fn cancellable(self) -> Cancellable<Self> {
        Cancellable(self)
    }

    /// Ends the stream early once the enclosing task is cancelled, wherever in the chain this stands.
    ///
    /// The result then covers the items that were processed, which need not be the first ones, and nothing
    /// in it says so. That suits a search for the best so far. For a result that must be whole, use
    /// [`cancellable`](Self::cancellable).
    ///
    /// ```
    /// # use ws_iter as ws_pool;
    /// # use ws_forkjoin::try_scope;
    /// use ws_pool::prelude::*;
    ///
    /// let total = std::sync::Mutex::new(0);
    /// let outcome: Result<(), _> = try_scope(|scope| {
    ///     _ = scope.fork(|| Err::<(), _>("stop")).try_join();
    ///     let mut total = total.lock().unwrap();
    ///     *total += (0..1000).into_par_iter().until_cancelled().count();
    ///     Ok(())
    /// });
    /// assert_eq!((outcome, *total.lock().unwrap()), (Err("stop"), 0));
    /// ```
    fn until_cancelled(self) -> Planned<Self, false, true> {
        Planned::new(self)
    }

    /// Replaces each item by what `f` makes of it.
    fn map<F, R: Send>(self, f: F) -> name::Map<Self, F>
    where
        F: Fn(Self::Item) -> R + Sync + Send,
    {
        Staged { base: self, stage: stage::Map(f) }
    }

    /// Like `map`, and lends `f` scratch state made by `init`.
    ///
    /// `init` is called at most once for each thread that takes part. That thread alone uses the state, and drops it
    /// before the stream ends, so it need not be `Send`. Each part of an earlier `chain`, each inner
    /// stream of an earlier `flat_map`, each round of `by_uniform_blocks` and the like, and each stolen branch
    /// of a tree may count as a stream of its own.
    ///
    /// In a pipeline, a thread that leaves and comes back makes new state.
    fn map_init<F, INIT, T, R: Send>(self, init: INIT, f: F) -> name::MapInit<Self, INIT, F>
    where
        F: Fn(&mut T, Self::Item) -> R + Sync + Send,
        INIT: Fn() -> T + Sync + Send,
    {
        name::MapInit { base: self, init, f }
    }

    /// Like [`map_init`](Self::map_init), with clones of `init` as the states.
    fn map_with<F, T: Send + Clone, R: Send>(self, init: T, f: F) -> name::MapWith<Self, T, F>
    where
        F: Fn(&mut T, Self::Item) -> R + Sync + Send,
    {
        Staged { base: self, stage: Scratch::new(Seed::new(init), f) }
    }

    /// Copies each referenced item.
    fn copied<'a, T: 'a + Copy + Send>(self) -> name::Copied<Self>
    where
        Self: ParallelIterator<Item = &'a T>,
    {
        name::Copied::new(self.cloned())
    }

    /// Clones each referenced item.
    fn cloned<'a, T: 'a + Clone + Send>(self) -> name::Cloned<Self>
    where
        Self: ParallelIterator<Item = &'a T>,
    {
        Staged { base: self, stage: stage::Cloned }
    }

    /// Shows each item to `f` as it passes.
    fn inspect<F>(self, f: F) -> name::Inspect<Self, F>
    where
        F: Fn(&Self::Item) + Sync + Send,
    {
        Staged { base: self, stage: stage::Inspect(f) }
    }

    /// Lets `f` change each item as it passes.
    fn update<F>(self, f: F) -> name::Update<Self, F>
    where
        F: Fn(&mut Self::Item) + Sync + Send,
    {
        Staged { base: self, stage: stage::Update(f) }
    }

    /// Keeps the items that satisfy `predicate`.
    fn filter<P>(self, predicate: P) -> name::Filter<Self, P>
    where
        P: Fn(&Self::Item) -> bool + Sync + Send,
    {
        Staged { base: self, stage: stage::Filter(predicate) }
    }

    /// Keeps the values that `f` returns in `Some`.
    fn filter_map<F, R: Send>(self, f: F) -> name::FilterMap<Self, F>
    where
        F: Fn(Self::Item) -> Option<R> + Sync + Send,
    {
        Staged { base: self, stage: stage::FilterMap(f) }
    }

    /// Replaces each item by a stream, which is itself processed in parallel.
    fn flat_map<F, I: IntoParallelIterator>(self, f: F) -> FlatMap<Self, F>
    where
        F: Fn(Self::Item) -> I + Sync + Send,
    {
        FlatMap { base: self, f }
    }

    /// Replaces each item by a sequential iterator, which may be endless if the stream is stopped.
    fn flat_map_iter<F, I>(self, f: F) -> name::FlatMapIter<Self, F>
    where
        F: Fn(Self::Item) -> I + Sync + Send,
        I: IntoIterator<Item: Send>,
    {
        Staged { base: self, stage: FlatMapIter(f) }
    }

    /// Replaces each item, which can itself be streamed, by its items.
    fn flatten(self) -> Flatten<Self>
    where
        Self::Item: IntoParallelIterator,
    {
        Flatten(self)
    }

    /// Replaces each item, which is a sequential iterator, by its items.
    fn flatten_iter(self) -> name::FlattenIter<Self>
    where
        Self::Item: IntoIterator<Item: Send>,
    {
        Staged { base: self, stage: FlattenIter }
    }

    /// Goes on with the items of `other`. The two are processed at the same time.
    fn chain<C>(self, other: C) -> Chain<Self, C::Iter>
    where
        C: IntoParallelIterator<Item = Self::Item>,
    {
        Chain { first: self, second: other.into_par_iter() }
    }

    /// Puts a clone of `separator` between every two items.
    fn intersperse(self, separator: Self::Item) -> Intersperse<Self>
    where
        Self::Item: Clone,
    {
        Intersperse { base: self, separator: Seed::new(separator) }
    }

    /// Keeps the `n` items that threads come to first, in their order, and then stops the stream so far.
    ///
    /// Which those are depends on timing, even in a `deterministic` stream.
    fn take_any(self, n: usize) -> name::TakeAny<Self> {
        Staged { base: self, stage: any::TakeAny(Quota::new(n)) }
    }

    /// Leaves out the `n` items that threads come to first.
    fn skip_any(self, n: usize) -> name::SkipAny<Self> {
        Staged { base: self, stage: any::SkipAny(Quota::new(n)) }
    }

    /// Keeps items that satisfy `predicate`, until a thread comes to one that does not.
    ///
    /// Some items before that one may be missing, and some after it may be kept.
    fn take_any_while<P>(self, predicate: P) -> name::TakeAnyWhile<Self, P>
    where
        P: Fn(&Self::Item) -> bool + Sync + Send,
    {
        Staged { base: self, stage: any::TakeAnyWhile(predicate) }
    }

    /// Leaves out items that satisfy `predicate`, until a thread comes to one that does not.
    fn skip_any_while<P>(self, predicate: P) -> name::SkipAnyWhile<Self, P>
    where
        P: Fn(&Self::Item) -> bool + Sync + Send,
    {
        Staged { base: self, stage: any::SkipAnyWhile::new(predicate) }
    }

    /// Yields the values in `Some`, until a thread comes to a `None`, as `take_any_while` does.
    fn while_some<T: Send>(self) -> name::WhileSome<Self>
    where
        Self: ParallelIterator<Item = Option<T>>,
    {
        Staged { base: self, stage: any::WhileSome }
    }

    /// Makes a panic stop each thread at its next item. Without it, they finish their blocks, or their parts of another
    /// crate's stream.
    fn panic_fuse(self) -> name::PanicFuse<Self> {
        Staged { base: self, stage: Default::default() }
    }

    /// Folds stretches of adjacent items, and yields one value for each stretch.
    ///
    /// How many there are is unspecified, so follow it with `reduce`, `sum` or the like.
    fn fold<T: Send, ID, F>(self, identity: ID, step: F) -> name::Fold<Self, ID, F>
    where
        ID: Fn() -> T + Sync + Send,
        F: Fn(T, Self::Item) -> T + Sync + Send,
    {
        Partials { base: self, fold: Fold { identity, step } }
    }

    /// Like `fold`, starting each stretch from a clone of `init`.
    fn fold_with<F, T: Send + Clone>(self, init: T, step: F) -> name::FoldWith<Self, T, F>
    where
        F: Fn(T, Self::Item) -> T + Sync + Send,
    {
        name::FoldWith::new(Partials { base: self, fold: Fold { identity: Seed::new(init), step } })
    }

    /// Like `fold`, but a stretch that fails skips its remaining items and yields the failure.
    fn try_fold<T, R, ID, F>(self, identity: ID, step: F) -> name::TryFold<Self, R, ID, F>
    where
        ID: Fn() -> T + Sync + Send,
        F: Fn(T, Self::Item) -> R + Sync + Send,
        R: Try<Output = T> + Send,
    {
        name::TryFold::new(Partials { base: self, fold: TryFold { identity, step } })
    }

    /// Like `try_fold`, starting each stretch from a clone of `init`.
    fn try_fold_with<F, T, R>(self, init: T, step: F) -> name::TryFoldWith<Self, R, F>
    where
        F: Fn(T, Self::Item) -> R + Sync + Send,
        R: Try<Output = T> + Send,
        T: Clone + Send,
    {
        name::TryFoldWith::new(Partials {
            base: self,
            fold: TryFold { identity: Seed::new(init), step },
        })
    }

    /// Combines the values of equal keys with the associative `op`, in order. Yields each key once, with its total,
    /// in the order in which the keys first came.
    ///
    /// Like a `fold`, it takes all items before it yields any, and groups them by timing unless the stream is
    /// `deterministic`. Its memory grows with the number of keys.
    ///
    /// The hash is seeded at random, and no result shows it.
    ///
    /// ```
    /// # use ws_iter as ws_pool;
    /// use ws_pool::prelude::*;
    ///
    /// let ones = "to be or not to be".par_split(' ').map(|word| (word, 1));
    /// let counts: Vec<_> = ones.reduce_by_key(|a, b| a + b).collect();
    /// assert_eq!(counts, [("to", 2), ("be", 2), ("or", 1), ("not", 1)]);
    /// ```
    fn reduce_by_key<K, V, OP>(self, op: OP) -> Keyed<Self, ByOperator<OP>>
    where
        Self: ParallelIterator<Item = (K, V)>,
        K: Eq + Hash + Send,
        V: Send,
        OP: Fn(V, V) -> V + Sync + Send,
    {
        Keyed { base: self, reduction: ByOperator(op) }
    }

    /// Keeps the first of equal items, in order. It takes all items before it yields any.
    fn distinct(self) -> Keyed<Self, Distinct>
    where
        Self::Item: Eq + Hash,
    {
        Keyed { base: self, reduction: Distinct }
    }

    /// Calls `f` on each item.
    fn for_each<F>(self, f: F)
    where
        F: Fn(Self::Item) + Sync + Send,
    {
        consume(self, &ForEach(f));
    }

    /// Like `for_each`, with scratch state as in [`map_init`](Self::map_init).
    fn for_each_init<F, INIT, T>(self, init: INIT, f: F)
    where
        F: Fn(&mut T, Self::Item) + Sync + Send,
        INIT: Fn() -> T + Sync + Send,
    {
        self.map_init(init, f).for_each(drop);
    }

    /// Like `for_each`, with scratch state as in [`map_with`](Self::map_with).
    fn for_each_with<F, T: Send + Clone>(self, init: T, f: F)
    where
        F: Fn(&mut T, Self::Item) + Sync + Send,
    {
        self.map_with(init, f).for_each(drop);
    }

    /// Calls `f` on each item until a call fails, and returns one of the failures.
    ///
    /// `R` is `Result<(), E>`, `Option<()>` or `ControlFlow<B>`.
    fn try_for_each<F, R>(self, f: F) -> R
    where
        F: Fn(Self::Item) -> R + Sync + Send,
        R: Try<Output = ()> + Send,
    {
        self.map(f).try_reduce(|| (), |(), ()| R::from_output(()))
    }

    /// Like `try_for_each`, with scratch state as in [`map_init`](Self::map_init).
    fn try_for_each_init<F, INIT, T, R>(self, init: INIT, f: F) -> R
    where
        F: Fn(&mut T, Self::Item) -> R + Sync + Send,
        INIT: Fn() -> T + Sync + Send,
        R: Try<Output = ()> + Send,
    {
        self.map_init(init, f).try_for_each(|outcome| outcome)
    }

    /// Like `try_for_each`, with scratch state as in [`map_with`](Self::map_with).
    fn try_for_each_with<F, T: Send + Clone, R>(self, init: T, f: F) -> R
    where
        F: Fn(&mut T, Self::Item) -> R + Sync + Send,
        R: Try<Output = ()> + Send,
    {
        self.map_with(init, f).try_for_each(|outcome| outcome)
    }

    /// Calls `f` on each item in the stream's order, one call at a time, while earlier steps run in parallel.
    ///
    /// That holds after `par_bridge` too, where a result is delivered as soon as those before it are, even while the
    /// source waits for input. Threads take turns to call `f`. Only a few batches are under way for each, so a slow
    /// `f` holds the source back, and the stream may be endless. To end it at a certain item, use
    /// [`try_for_each_ordered`](Self::try_for_each_ordered): `while_some` and `take_any` go by time, not by position.
    ///
    /// A batch is about 32 µs of work, or one slow item. After `flat_map`, it keeps up to 16,384
    /// results and then waits for the batches before it.
    ///
    /// ```
    /// # use ws_iter as ws_pool;
    /// use ws_pool::prelude::*;
    ///
    /// let mut text = String::new();
    /// "a b c".split(' ').par_bridge().map(str::to_uppercase).for_each_ordered(|word| text += &word);
    /// assert_eq!(text, "ABC");
    /// ```
    fn for_each_ordered<F: FnMut(Self::Item) + Send>(self, mut f: F) {
        self.try_for_each_ordered(|item| {
            f(item);
            Some(())
        });
    }

    /// Like [`for_each_ordered`](Self::for_each_ordered), until a call fails. No later item is given to `f`, and those
    /// that were read ahead are dropped. A source that is waiting for input is waited for.
    fn try_for_each_ordered<F, R>(self, f: F) -> R
    where
        F: FnMut(Self::Item) -> R + Send,
        R: Try<Output = ()> + Send,
    {
        pipeline::try_for_each(self, f)
    }

    /// Combines the items with `op`. `identity` may be called often, and must change no result.
    ///
    /// They are combined in a balanced tree whose shape depends only on the length of the source. So floats
    /// give the same bits on every run and pool size, and values that grow take no quadratic time.
    fn reduce<OP, ID>(self, identity: ID, op: OP) -> Self::Item
    where
        OP: Fn(Self::Item, Self::Item) -> Self::Item + Sync + Send,
        ID: Fn() -> Self::Item + Sync + Send,
    {
        totals::reduce(self, || Some(identity()), op).unwrap_or_else(identity)
    }

    /// Combines the items with `op`, or returns `None` if there are none.
    fn reduce_with<OP>(self, op: OP) -> Option<Self::Item>
    where
        OP: Fn(Self::Item, Self::Item) -> Self::Item + Sync + Send,
    {
        totals::reduce(self, || None, op)
    }

    /// Like `reduce` over successes, until an item or `op` fails.
    fn try_reduce<T, OP, ID>(self, identity: ID, op: OP) -> Self::Item
    where
        OP: Fn(T, T) -> Self::Item + Sync + Send,
        ID: Fn() -> T + Sync + Send,
        Self::Item: Try<Output = T>,
    {
        let identity = || Self::Item::from_output(identity());
        totals::try_reduce(self, || Some(identity()), op).unwrap_or_else(identity)
    }

    /// Like `reduce_with` over successes, until an item or `op` fails.
    fn try_reduce_with<T, OP>(self, op: OP) -> Option<Self::Item>
    where
        OP: Fn(T, T) -> Self::Item + Sync + Send,
        Self::Item: Try<Output = T>,
    {
        totals::try_reduce(self, || None, op)
    }

    /// Adds the items up. As with [`reduce`](Self::reduce), floats give the same bits every time.
    fn sum<S>(self) -> S
    where
        S: Send + iter::Sum<Self::Item> + iter::Sum<S>,
    {
        totals::sum(self)
    }

    /// Multiplies the items.
    fn product<P>(self) -> P
    where
        P: Send + iter::Product<Self::Item> + iter::Product<P>,
    {
        totals::product(self)
    }

    /// Counts the items.
    fn count(self) -> usize {
        self.map(|_| 1_usize).sum()
    }

    /// The least item; of equal ones, the first.
    fn min(self) -> Option<Self::Item>
    where
        Self::Item: Ord,
    {
        if const { fits_a_vector_lane::<Self::Item>() } {
            totals::select(self, cmp::min)
        } else {
            self.min_by(Ord::cmp)
        }
    }

    /// The least item by `compare`; of equal ones, the first.
    fn min_by<F>(self, compare: F) -> Option<Self::Item>
    where
        F: Fn(&Self::Item, &Self::Item) -> Ordering + Sync + Send,
    {
        totals::extreme(self, |best, later| compare(best, later).is_gt())
    }

    /// The item with the least key; of equal ones, the first.
    fn min_by_key<K: Ord + Send, F>(self, key: F) -> Option<Self::Item>
    where
        F: Fn(&Self::Item) -> K + Sync + Send,
    {
        self.map(|item| (key(&item), item)).min_by(|a, b| a.0.cmp(&b.0)).map(|(_, item)| item)
    }

    /// The greatest item; of equal ones, the last.
    fn max(self) -> Option<Self::Item>
    where
        Self::Item: Ord,
    {
        if const { fits_a_vector_lane::<Self::Item>() } {
            totals::select(self, cmp::max)
        } else {
            self.max_by(Ord::cmp)
        }
    }

    /// The greatest item by `compare`; of equal ones, the last.
    fn max_by<F>(self, compare: F) -> Option<Self::Item>
    where
        F: Fn(&Self::Item, &Self::Item) -> Ordering + Sync + Send,
    {
        totals::extreme(self, |best, later| compare(best, later).is_le())
    }

    /// The item with the greatest key; of equal ones, the last.
    fn max_by_key<K: Ord + Send, F>(self, key: F) -> Option<Self::Item>
    where
        F: Fn(&Self::Item) -> K + Sync + Send,
    {
        self.map(|item| (key(&item), item)).max_by(|a, b| a.0.cmp(&b.0)).map(|(_, item)| item)
    }

    /// Whether some item satisfies `predicate`. Stops once one does.
    fn any<P>(self, predicate: P) -> bool
    where
        P: Fn(Self::Item) -> bool + Sync + Send,
    {
        self.find_map_any(|item| predicate(item).then_some(())).is_some()
    }

    /// Whether every item satisfies `predicate`. Stops once one does not.
    fn all<P>(self, predicate: P) -> bool
    where
        P: Fn(Self::Item) -> bool + Sync + Send,
    {
        !self.any(|item| !predicate(item))
    }

    /// Some item that satisfies `predicate`. Stops once one is found.
    fn find_any<P>(self, predicate: P) -> Option<Self::Item>
    where
        P: Fn(&Self::Item) -> bool + Sync + Send,
    {
        self.find_map_any(|item| predicate(&item).then_some(item))
    }

    /// The first item that satisfies `predicate`. All threads search near the front, and a match stops
    /// the search of later items.
    fn find_first<P>(self, predicate: P) -> Option<Self::Item>
    where
        P: Fn(&Self::Item) -> bool + Sync + Send,
    {
        self.find_map_first(|item| predicate(&item).then_some(item))
    }

    /// The last item that satisfies `predicate`. The search starts at the back.
    ///
    /// It reads each block forwards, so the inner iterators of a `flat_map_iter` must end.
    fn find_last<P>(self, predicate: P) -> Option<Self::Item>
    where
        P: Fn(&Self::Item) -> bool + Sync + Send,
    {
        self.find_map_last(|item| predicate(&item).then_some(item))
    }

    /// An older name of `find_any`.
    #[deprecated(note = "use `find_any` or `find_first`")]
    fn find<P>(self, predicate: P) -> Option<Self::Item>
    where
        P: Fn(&Self::Item) -> bool + Sync + Send,
    {
        self.find_any(predicate)
    }

    /// Some value that `f` returns in `Some`. Stops once there is one.
    ///
    /// For a search that can fail, return `Option<Result<T, E>>`.
    fn find_map_any<F, R: Send>(self, f: F) -> Option<R>
    where
        F: Fn(Self::Item) -> Option<R> + Sync + Send,
    {
        find_map(self, search::Any, f)
    }

    /// The first value that `f` returns in `Some`. A match stops the search of later items.
    fn find_map_first<F, R: Send>(self, f: F) -> Option<R>
    where
        F: Fn(Self::Item) -> Option<R> + Sync + Send,
    {
        find_map(self, search::First, f)
    }

    /// The last value that `f` returns in `Some`. A match stops the search of earlier items.
    fn find_map_last<F, R: Send>(self, f: F) -> Option<R>
    where
        F: Fn(Self::Item) -> Option<R> + Sync + Send,
    {
        find_map(self, search::Last, f)
    }

    /// Gathers the items, in order. See [`FromParallelIterator`] for the targets.
    fn collect<C: FromParallelIterator<Self::Item>>(self) -> C {
        C::from_par_iter(self)
    }

    /// Gathers the items, in order, into as many `Vec`s as saves copying them.
    fn collect_vec_list(self) -> LinkedList<Vec<Self::Item>> {
        collect::vecs(self).into_iter().collect()
    }

    /// Gathers the items that satisfy `predicate` and those that do not, each in order.
    fn partition<A, B, P>(self, predicate: P) -> (A, B)
    where
        A: Default + Send + ParallelExtend<Self::Item>,
        B: Default + Send + ParallelExtend<Self::Item>,
        P: Fn(&Self::Item) -> bool + Sync + Send,
    {
        self.partition_map(
            |item| if predicate(&item) { Either::Left(item) } else { Either::Right(item) },
        )
    }

    /// Gathers the values that `f` returns in `Left` and those in `Right`, each in order.
    fn partition_map<A, B, F, L: Send, R: Send>(self, f: F) -> (A, B)
    where
        A: Default + Send + ParallelExtend<L>,
        B: Default + Send + ParallelExtend<R>,
        F: Fn(Self::Item) -> Either<L, R> + Sync + Send,
    {
        let mut both = <(A, B)>::default();
        both.par_extend(self.map(f));
        both
    }

    /// Gathers the first and the second halves of pairs, each in order.
    fn unzip<A: Send, B: Send, FromA, FromB>(self) -> (FromA, FromB)
    where
        Self: ParallelIterator<Item = (A, B)>,
        FromA: Default + Send + ParallelExtend<A>,
        FromB: Default + Send + ParallelExtend<B>,
    {
        let mut both = <(FromA, FromB)>::default();
        both.par_extend(self);
        both
    }

    /// Gathers the items under their keys, each group in order.
    fn group_by_key<K: Eq + Hash + Send, F>(self, key: F) -> HashMap<K, Vec<Self::Item>>
    where
        F: Fn(&Self::Item) -> K + Sync + Send,
    {
        keyed::groups(self, key)
    }

    /// The running totals under the associative `op`: `[a, op(a, b), op(op(a, b), c), ...]`.
    ///
    /// Calls `op` up to twice for each item, grouped the same way every time.
    fn prefix_scan<OP>(self, op: OP) -> Vec<Self::Item>
    where
        OP: Fn(&Self::Item, &Self::Item) -> Self::Item + Sync + Send,
    {
        let mut items = Vec::from_par_iter(self);
        scan::in_place(&mut items, op);
        items
    }
}

/// Whether a loop with no branch is likely to find the extreme of several items at once.
const fn fits_a_vector_lane<T>() -> bool {
    size_of::<T>() <= 4
}
