//! The items that have been read and not yet yielded, and what the consumer does about them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;
use std::{mem, vec};

use ws_forkjoin::{current_parallelism, must_work_alone, surplus};
use ws_sync::clock;

use super::batch::{Batch, Task, Timing, Tray};
use super::pace::{BATCH_TIME, Pace, WAIT};

/// A thread that is awake gives a cheap item back within this. Any longer is not the item's cost.
const ROUND_TRIP: Duration = Duration::from_micros(16);
/// How long a thread may take to start, and how often a patient consumer looks whether one has.
const START_TIME: Duration = Duration::from_millis(20);
const START_STEP: Duration = Duration::from_micros(250);
/// A batch that holds the consumer up for this long has a slow item.
const HOLD_UP: Duration = Duration::from_millis(1);
/// While the pool is at work, the clock is read once for this many items of the source.
const ITEMS_PER_READING: usize = 16;

/// `F` maps an item, and `K` forks the task of a batch.
pub(super) struct Window<T, R, H: Task, F, K> {
    /// How many more items may be read.
    room: usize,
    /// From the oldest to the newest: `ready`, `batches` and `reading`.
    ready: vec::IntoIter<R>,
    batches: VecDeque<Batch<T, R, H>>,
    /// Kept here in case the source panics.
    reading: Vec<T>,
    /// Whether any item may be waiting behind another in its batch.
    is_batched: bool,
    has_ended: bool,
    /// During a lap of solo items, how many are left. The window is empty meanwhile.
    lap: Option<usize>,
    /// The time before this is known to `pace`.
    mark: Duration,
    pace: Pace,
    map: F,
    fork: K,
}

impl<T, R, H: Task, F: Fn(T) -> R, K: Fn(Arc<Tray<T, R>>) -> H> Window<T, R, H, F, K> {
    pub(super) fn new(room: usize, pace: Pace, map: F, fork: K) -> Self {
        let (ready, batches, reading, is_batched, has_ended, lap, mark) = Default::default();
        Window { room, ready, batches, reading, is_batched, has_ended, lap, mark, pace, map, fork }
    }

    #[inline]
    pub(super) fn next(&mut self, source: &mut impl Iterator<Item = T>) -> Option<R> {
        if let Some(left @ 1..) = &mut self.lap {
            *left -= 1;
            return self.read_solo(source).map(&self.map);
        }
        self.next_between_laps(source)
    }

    #[inline(never)]
    fn next_between_laps(&mut self, source: &mut impl Iterator<Item = T>) -> Option<R> {
        if self.lap.take().is_some() {
            let lap = self.timing(self.pace.lap());
            self.pace.record_lap(lap, None);
        }
        // The pool should have work while the caller uses the result.
        if self.has_room() && !self.pace.is_patient() {
            self.read(source);
        }
        if self.ready.len() == 0 && self.get_results(source) {
            return self.begin_lap(source);
        }
        self.ready.next().inspect(|_| self.room += 1)
    }

    #[inline]
    fn has_room(&self) -> bool {
        self.room >= self.pace.batch() && !self.has_ended && !self.pace.may_go_solo()
    }

    /// The time since the last call, as that of so many items.
    fn timing(&mut self, items: usize) -> Timing {
        let last = mem::replace(&mut self.mark, clock::now());
        Timing { items, time: self.mark.saturating_sub(last) }
    }

    /// Returns with some results ready or with nothing left, or else `true`, to go solo.
    fn get_results(&mut self, source: &mut impl Iterator<Item = T>) -> bool {
        while self.ready.len() == 0 {
            let is_empty = self.batches.is_empty() && self.reading.is_empty();
            if is_empty && self.has_ended {
                break;
            }
            if is_empty && self.pace.goes_solo() {
                return true;
            }
            match self.batches.front() {
                None => self.read(source),
                Some(front) if front.is_finished() => self.retire_front(),
                Some(_) if !self.has_room() => self.wait(),
                Some(_) if self.pace.is_patient() => self.wait_patiently(),
                Some(_) => self.read(source),
            }
        }
        false
    }

    #[inline]
    fn read_solo(&mut self, source: &mut impl Iterator<Item = T>) -> Option<T> {
        let item = source.next();
        if item.is_none() {
            (self.has_ended, self.lap) = (true, None);
        }
        item
    }

    /// Maps the first item of a lap, which is the only one if it is to be timed.
    fn begin_lap(&mut self, source: &mut impl Iterator<Item = T>) -> Option<R> {
        if !self.pace.is_wary() {
            self.lap = Some(self.pace.lap() - 1);
            return self.read_solo(source).map(&self.map);
        }
        let item = self.read_solo(source)?;
        let start = clock::now();
        let result = (self.map)(item);
        let lap = self.timing(1);
        self.pace.record_lap(lap, Some(self.mark.saturating_sub(start)));
        Some(result)
    }

    /// Starts a batch, which is cut short if the source waits.
    fn read(&mut self, source: &mut impl Iterator<Item = T>) {
        let len = self.pace.batch();
        self.reading.reserve_exact(len);
        let (start, mut time) = (clock::now(), Duration::ZERO);
        while self.reading.len() < len && time < WAIT && !self.has_ended {
            match source.next() {
                Some(item) => self.reading.push(item),
                None => self.has_ended = true,
            }
            // The clock costs as much as a cheap item. A wait lets the last batch end, unless it is slow.
            let may_have_waited = self.batches.back().is_none_or(Batch::is_finished);
            if may_have_waited || (len - self.reading.len()).is_multiple_of(ITEMS_PER_READING) {
                time = clock::now().saturating_sub(start);
            }
        }
        self.pace.record_reading(time);
        let timing = self.timing(self.reading.len());
        self.pace.record_sharing(timing);
        if !self.reading.is_empty() {
            self.room -= self.reading.len();
            self.is_batched |= self.reading.len() > 1;
            self.batches.push_back(Batch::start(mem::take(&mut self.reading), &self.fork));
        }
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
            Some(Ok(timing)) => self.record_batch(timing),
            Some(Err(panic)) => panic.resume(),
            None => {}
        }
    }

    fn record_batch(&mut self, mapping: Timing) {
        if self.batches.is_empty() {
            let rest = self.timing(0);
            self.pace.record_sharing(rest);
        }
        self.pace.record_mapping(mapping);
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
        self.is_batched = false;
        self.pace.record_slow_item();
    }

    /// Takes a step towards the first result, when nothing can be read.
    fn wait(&mut self) {
        if !self.is_batched {
            self.ready = self.batches[0].take_results();
            if self.ready.len() == 0 {
                self.batches[0].join();
            }
            return;
        }
        // A later item that is alone in its batch is slow, and would keep the first result waiting.
        let is_worth_running = |&index: &usize| index == 0 || self.batches[index].len() > 1;
        if let Some(index) = self.batches.iter().position(Batch::is_queued).filter(is_worth_running)
        {
            self.batches[index].join_for(HOLD_UP);
            if self.batches[index].has_items() {
                self.unbatch();
            }
        } else if !self.batches[0].spin_for(BATCH_TIME) && !self.batches[0].sleep_for(HOLD_UP) {
            self.unbatch();
        }
    }

    /// Waits for the first batch to end, or for the patience to run out.
    fn wait_patiently(&mut self) {
        let (start, front) = (clock::now(), &mut self.batches[0]);
        let elapsed = || clock::now().saturating_sub(start);
        // An item that runs here and turns out slow keeps the pool empty meanwhile.
        let is_pool_busy = || surplus() > 0 || current_parallelism() == 1;
        if front.is_queued() && (self.pace.was_quick() && is_pool_busy() || must_work_alone()) {
            front.join_for(HOLD_UP);
        } else if !front.spin_for(ROUND_TRIP) {
            while front.is_queued() && elapsed() < START_TIME {
                front.sleep_for(START_STEP);
            }
            if !front.is_queued() {
                front.sleep_for(self.pace.patience());
            } else if self.pace.has_waited() {
                // No thread is to be had, and reading on may take any time.
                front.join_for(HOLD_UP);
            }
        }
        let spent = match front.is_finished() {
            true => front.join().time.max(elapsed().min(ROUND_TRIP)),
            false => Duration::MAX,
        };
        self.pace.spend_patience(spent);
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::{iter, thread};

    use ws_forkjoin::fork;

    use super::*;

    /// With patience enough for any load, so that no timing decides the outcome.
    #[test]
    fn each_result_of_a_burst_is_yielded_before_the_source_is_asked_again() {
        let yielded = Cell::new(0);
        let mut source = (0..400).inspect(|&index| {
            assert_eq!(index, yielded.get());
            if index % 100 == 0 {
                thread::sleep(2 * WAIT);
            }
        });
        let pace = Pace::with_patience(64, Duration::from_secs(60));
        let mut window =
            Window::new(64, pace, |index| index, |tray| fork(move || tray.map(|index| index)));
        let results = iter::from_fn(|| window.next(&mut source));
        assert!(results.inspect(|index| yielded.set(index + 1)).eq(0..400));
    }
}
