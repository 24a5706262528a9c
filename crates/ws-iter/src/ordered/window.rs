//! The items that have been read and not yet yielded, and what the consumer does about them.
//!
//! Cheap items are mapped *solo*, by the consumer as it reads them, whenever the [`Contest`] finds that quicker.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;
use std::{mem, vec};

use ws_forkjoin::current_parallelism;
use ws_sync::clock;

use super::batch::{Batch, HOLD_UP, Task, Timing, Tray};
use super::contest::Contest;

/// What a batch should take, to make up for its task and for moving it to another core.
const BATCH_TIME: Duration = Duration::from_micros(64);
/// A wide window is filled no further than keeps the threads busy.
const BATCHES_PER_THREAD: usize = 32;
/// One is read, one is mapped, one is yielded, and one takes up the slack.
const FEWEST_BATCHES: usize = 4;
const LONGEST_BATCH: usize = 1024;
/// Items that take longer are always shared. It leaves room for an allocator that makes them five times slower then.
const CHEAP: Duration = Duration::from_micros(24);
/// The solo items between readings of the clock. If they turn slow, so many run before the pool gets any.
const LAP: usize = 32;

/// `F` maps an item, and `K` forks the task of a batch.
pub(super) struct Window<T, R, H: Task, F, K> {
    /// How many more items may be read.
    room: usize,
    /// From the oldest to the newest: `ready`, `batches` and `reading`.
    ready: vec::IntoIter<R>,
    batches: VecDeque<Batch<T, R, H>>,
    /// Kept here in case the source panics.
    reading: Vec<T>,
    has_ended: bool,
    batch: usize,
    longest_batch: usize,
    is_cheap: bool,
    /// Whether the last batch held nobody up.
    was_quick: bool,
    /// During a lap of solo items, how many are left. The window is empty meanwhile.
    lap: Option<usize>,
    contest: Contest,
    /// The time before this is known to the contest.
    mark: Duration,
    map: F,
    fork: K,
}

impl<T, R, H: Task, F: Fn(T) -> R, K: Fn(Arc<Tray<T, R>>) -> H> Window<T, R, H, F, K> {
    pub(super) fn new(room: usize, map: F, fork: K) -> Self {
        let (ready, batches, reading, has_ended, is_cheap, was_quick, lap, mark) =
            Default::default();
        // A small window is refilled item by item.
        let longest_batch = if room < LAP { 1 } else { (room / FEWEST_BATCHES).min(LONGEST_BATCH) };
        let (batch, contest) = (1, Contest::new());
        Window {
            room,
            ready,
            batches,
            reading,
            has_ended,
            batch,
            longest_batch,
            is_cheap,
            was_quick,
            lap,
            contest,
            mark,
            map,
            fork,
        }
    }

    #[inline]
    pub(super) fn next(&mut self, source: &mut impl Iterator<Item = T>) -> Option<R> {
        if self.lap.is_none_or(|left| left == 0) && !self.begins_lap(source) {
            return self.ready.next().inspect(|_| self.room += 1);
        }
        self.lap = self.lap.map(|left| left - 1);
        let item = source.next();
        if item.is_none() {
            (self.has_ended, self.lap) = (true, None);
        }
        item.map(&self.map)
    }

    /// Otherwise it returns with some results ready, or with nothing left.
    #[inline(never)]
    fn begins_lap(&mut self, source: &mut impl Iterator<Item = T>) -> bool {
        if self.lap.take().is_some() {
            self.is_cheap = self.note_done(LAP).fitting(CHEAP) > 0;
        }
        loop {
            // The pool should have work while the caller uses the result.
            while self.has_room() {
                self.read(source);
            }
            if self.ready.len() > 0 {
                return false;
            } else if !self.batches.is_empty() {
                self.work_on_front();
            } else if !self.reading.is_empty() {
                self.start_batch();
            } else if self.has_ended {
                return false;
            } else if self.contest.is_round_over() {
                self.contest.next_round();
            } else {
                self.lap = Some(LAP);
                return true;
            }
        }
    }

    /// The window runs empty before a solo round.
    fn has_room(&self) -> bool {
        let drains = self.is_cheap && (self.contest.is_solo() || self.contest.is_round_over());
        !self.has_ended
            && !drains
            && self.room >= self.batch
            && self.batches.len() < BATCHES_PER_THREAD * current_parallelism()
    }

    /// Tells the contest of the time since the last call.
    fn note_done(&mut self, items: usize) -> Timing {
        let last = mem::replace(&mut self.mark, clock::now());
        let timing = Timing { items, time: self.mark.saturating_sub(last) };
        if self.is_cheap {
            self.contest.record(timing);
        }
        timing
    }

    fn read(&mut self, source: &mut impl Iterator<Item = T>) {
        self.reading.reserve_exact(self.batch);
        while self.reading.len() < self.batch && !self.has_ended {
            match source.next() {
                Some(item) => self.reading.push(item),
                None => self.has_ended = true,
            }
        }
        self.start_batch();
    }

    fn start_batch(&mut self) {
        if !self.reading.is_empty() {
            self.room -= self.reading.len();
            self.batches.push_back(Batch::start(mem::take(&mut self.reading), &self.fork));
        }
    }

    /// Takes a step towards the first result.
    fn work_on_front(&mut self) {
        if self.batches[0].is_finished() {
            return self.retire_front();
        }
        // A later batch is worth running meanwhile, unless it would keep the first result waiting for long.
        let queued = self.batches.iter().position(Batch::is_queued).filter(|_| self.was_quick);
        self.batches[queued.unwrap_or(0)].join();
    }

    /// Takes the results of the first batch, which has ended, or else resumes its panic.
    fn retire_front(&mut self) {
        if self.batches[0].has_items() {
            self.unbatch();
        }
        let front = &mut self.batches[0];
        self.ready = front.take_results();
        let has_failed_item = front.len() > 0;
        if has_failed_item && self.ready.len() > 0 {
            return;
        }
        self.room += front.len();
        match self.batches.pop_front().map(Batch::into_outcome) {
            Some(Ok(mapping)) if mapping.items > 0 => {
                self.note_done(mapping.items);
                self.was_quick = mapping.time < HOLD_UP;
                let longest = self.longest_batch.min(4 * mapping.items.max(self.batch));
                self.batch = mapping.fitting(BATCH_TIME).clamp(1, longest);
                self.is_cheap = self.longest_batch > 1 && mapping.fitting(CHEAP) > 0;
            }
            Some(Err(panic)) => panic.resume(),
            _ => {}
        }
    }

    /// Gives each item that has not been begun a task of its own.
    #[cold]
    fn unbatch(&mut self) {
        for mut batch in mem::take(&mut self.batches) {
            let is_alone = batch.len() == 1 && !batch.is_finished();
            let items = if is_alone { Default::default() } else { batch.take_items() };
            self.batches.push_back(batch);
            self.batches.extend(items.map(|item| Batch::start(vec![item], &self.fork)));
        }
    }
}
