//! Running what the driver cannot cut into blocks.
//!
//! A consumer must be cut before its items come, and each part costs a folder and a reduction, which may be a large
//! table and its merge. An unindexed producer can only be halved. So both are halved to a depth, into a few parts
//! for each thread that takes some.

use ws_forkjoin::current_parallelism;

use super::{Consumer, Folder, Producer, Reducer, UnindexedConsumer, UnindexedProducer};
use crate::driver::{Plan, Run, in_current_pool, join};

/// How often a thread's share is halved, and each stolen part.
const PER_THREAD: u32 = 2;
/// The first parts are smaller by so many halvings, so that a stream whose slow items come first is shared too.
const LEAD_IN: u32 = 6;
/// A chain of thefts needs no more stack than this.
const DEEPEST: u32 = 96;

/// A producer with its consumer.
trait Part: Send + Sized {
    type Result: Send;
    type Reducer: Reducer<Self::Result>;

    /// Gives the part back if it stays whole. Its limits may overrule whether a cut `is_wanted`.
    fn halve(self, is_wanted: bool) -> Result<(Self, Self, Self::Reducer), Self>;

    fn fold(self) -> Self::Result;
}

/// How deep a part lies, and to what depths its first leaf and its others are cut.
#[derive(Clone, Copy)]
struct Depths {
    here: u32,
    first: u32,
    others: u32,
}

impl Depths {
    fn of_whole() -> Self {
        match current_parallelism() {
            1 => Depths { here: 0, first: 0, others: 0 },
            threads => {
                let others = threads.ilog2() + PER_THREAD;
                Depths { here: 0, first: others + LEAD_IN, others }
            }
        }
    }

    /// For the later half. A theft shows that threads are short of work.
    fn of_later(self, is_stolen: bool) -> Self {
        let others = match is_stolen {
            true => self.others.max(self.here + PER_THREAD).min(DEEPEST),
            false => self.others,
        };
        Depths { first: others + if is_stolen { PER_THREAD } else { 0 }, others, ..self }
    }
}

fn run<P: Part>(part: P) -> P::Result {
    let mut result = None;
    in_current_pool(|| result = divide(part, Depths::of_whole(), &Run::new(Plan::ADAPTIVE)));
    result.expect("only a panic skips a part, and that has unwound")
}

/// Gives `None` once another part has panicked.
fn divide<P: Part>(part: P, depths: Depths, run: &Run<'_>) -> Option<P::Result> {
    if run.whole().is_skipped() {
        return None;
    }
    run.stop_on_unwind(|| {
        let (left, right, reducer) = match part.halve(depths.here < depths.first) {
            Ok(halves) => halves,
            Err(whole) => return Some(whole.fold()),
        };
        let (depths, mut results) = (Depths { here: depths.here + 1, ..depths }, (None, None));
        join(
            || results.0 = divide(left, depths, run),
            |is_stolen| results.1 = divide(right, depths.of_later(is_stolen), run),
        );
        Some(reducer.reduce(results.0?, results.1?))
    })
}

/// Starts and ends a folder, and lets `fill` give it items unless none is needed.
fn fold<T, C: Consumer<T>>(consumer: C, fill: impl FnOnce(C::Folder) -> C::Folder) -> C::Result {
    let is_full = consumer.full();
    let folder = consumer.into_folder();
    if is_full { folder } else { fill(folder) }.complete()
}

pub(super) fn of_producer<P, C>(producer: P, len: usize, consumer: C) -> C::Result
where
    P: Producer,
    C: Consumer<P::Item>,
{
    let (min, max) = (producer.min_len().max(1), producer.max_len());
    run(Counted { producer, consumer, len, min, max })
}

struct Counted<P, C> {
    producer: P,
    consumer: C,
    len: usize,
    min: usize,
    max: usize,
}

impl<P: Producer, C: Consumer<P::Item>> Part for Counted<P, C> {
    type Result = C::Result;
    type Reducer = C::Reducer;

    fn halve(self, is_wanted: bool) -> Result<(Self, Self, C::Reducer), Self> {
        let Counted { len, min, max, .. } = self;
        if len / 2 < min || !is_wanted && len <= max || self.consumer.full() {
            return Err(self);
        }
        let (producers, consumers) =
            (self.producer.split_at(len / 2), self.consumer.split_at(len / 2));
        let half = |producer, consumer, len| Counted { producer, consumer, len, min, max };
        let left = half(producers.0, consumers.0, len / 2);
        Ok((left, half(producers.1, consumers.1, len - len / 2), consumers.2))
    }

    fn fold(self) -> C::Result {
        fold(self.consumer, |folder| self.producer.fold_with(folder))
    }
}

pub(super) fn of_unindexed<P, C>(producer: P, consumer: C) -> C::Result
where
    P: UnindexedProducer,
    C: UnindexedConsumer<P::Item>,
{
    run(Uncounted(producer, consumer))
}

struct Uncounted<P, C>(P, C);

impl<P: UnindexedProducer, C: UnindexedConsumer<P::Item>> Part for Uncounted<P, C> {
    type Result = C::Result;
    type Reducer = C::Reducer;

    fn halve(self, is_wanted: bool) -> Result<(Self, Self, C::Reducer), Self> {
        let Uncounted(producer, consumer) = self;
        match if is_wanted && !consumer.full() { producer.split() } else { (producer, None) } {
            (whole, None) => Err(Uncounted(whole, consumer)),
            (left, Some(right)) => {
                let (left, reducer) =
                    (Uncounted(left, consumer.split_off_left()), consumer.to_reducer());
                Ok((left, Uncounted(right, consumer), reducer))
            }
        }
    }

    fn fold(self) -> C::Result {
        fold(self.1, |folder| self.0.fold_with(folder))
    }
}
