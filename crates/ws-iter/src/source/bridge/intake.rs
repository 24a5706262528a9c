//! One iterator, which several threads read without any item waiting for a later one.
//!
//! Threads take turns at a lock. A batch makes a turn worth its cost, but any call of `next` may wait
//! for input, and even for the items before it to be used. So a reader puts each item of a batch on
//! its *tray* at once, and reads another only while some thread is spinning for the lock. That
//! thread serves the trays before it sleeps, as every thread does before it leaves.

use std::collections::VecDeque;

use crossbeam_utils::CachePadded;
use ws_sync::atomic::{AtomicUsize, Ordering::Relaxed};

// The model has a lock of its own.
use super::{Mutex, MutexGuard};
use crate::reading::{Fused, spin_for};

type Tray<T> = CachePadded<Mutex<VecDeque<T>>>;

/// The iterator is on another cache line than the lock that others spin on.
type Turn<'a, I> = MutexGuard<'a, CachePadded<Source<I>>>;

struct Source<I> {
    items: Fused<I>,
    was_batched: bool,
}

impl<I: Iterator> Source<I> {
    fn next(&mut self) -> Option<I::Item> {
        self.items.read(I::next)
    }
}

pub(super) struct Intake<I: Iterator> {
    source: Mutex<CachePadded<Source<I>>>,
    /// The threads that spin for `source`. Relaxed: a tray's lock orders it. If a thread that has
    /// given up finds a tray empty, whoever adds to that tray next sees that it has given up.
    spinners: CachePadded<AtomicUsize>,
    trays: Box<[Tray<I::Item>]>,
    /// Runs a wait for `source`.
    sleep: fn(&mut dyn FnMut()),
}

impl<I: Iterator> Intake<I> {
    pub(super) fn new(items: I, readers: usize, sleep: fn(&mut dyn FnMut())) -> Self {
        let source = Source { items: Fused::new(items), was_batched: false };
        Intake {
            source: Mutex::new(source.into()),
            spinners: AtomicUsize::new(0).into(),
            trays: (0..readers).map(|_| Tray::default()).collect(),
            sleep,
        }
    }

    /// Each thread must have an index of its own.
    pub(super) fn reader(&self, index: usize) -> Reader<'_, I> {
        Reader { intake: self, index, serving: None }
    }

    fn is_contended(&self) -> bool {
        self.spinners.load(Relaxed) > 0
    }
}

/// What a thread asks of its reader.
pub(super) trait Appetite {
    /// Whether it wants any more items.
    fn goes_on(&self) -> bool;

    /// Notes that it has used the items so far, and is about to take a turn.
    fn end_batch(&mut self);

    /// The most items to read in a turn that others wait for. The first has been read.
    fn begin_batch(&mut self) -> usize;
}

pub(super) struct Reader<'a, I: Iterator> {
    intake: &'a Intake<I>,
    index: usize,
    /// Its own tray, or one that it has come to help with.
    serving: Option<&'a Tray<I::Item>>,
}

impl<'a, I: Iterator> Reader<'a, I> {
    #[inline]
    pub(super) fn next(&mut self, appetite: &mut impl Appetite) -> Option<I::Item> {
        loop {
            if let Some(tray) = self.serving {
                if !appetite.goes_on() {
                    return None;
                }
                if let Some(item) = tray.lock().pop_front() {
                    return Some(item);
                }
                self.serving = None;
            }
            appetite.end_batch();
            let Some(mut source) = self.intake.source.try_lock().or_else(|| self.wait()) else {
                continue;
            };
            if !appetite.goes_on() {
                return None;
            }
            let Some(item) = source.next() else {
                let was_batched = source.was_batched;
                drop(source);
                self.serving = Some(was_batched.then(|| self.find_items()).flatten()?);
                continue;
            };
            match self.intake.is_contended().then(|| appetite.begin_batch()) {
                Some(most @ 2..) => self.fill(item, most, source),
                _ => return Some(item),
            }
        }
    }

    fn fill(&mut self, first: I::Item, most: usize, mut source: Turn<'_, I>) {
        let tray = &self.intake.trays[self.index];
        (self.serving, source.was_batched) = (Some(tray), true);
        tray.lock().push_back(first);
        for _ in 1..most {
            let Some(item) = self.intake.is_contended().then(|| source.next()).flatten() else {
                break;
            };
            tray.lock().push_back(item);
        }
    }

    /// Waits for a turn, unless it finds a tray to serve.
    #[cold]
    fn wait(&mut self) -> Option<Turn<'a, I>> {
        let Intake { source, spinners, sleep, .. } = self.intake;
        spinners.fetch_add(1, Relaxed);
        let mut turn = spin_for(|| source.try_lock());
        spinners.fetch_sub(1, Relaxed);
        if turn.is_none() {
            self.serving = self.find_items();
            if self.serving.is_none() {
                sleep(&mut || turn = Some(source.lock()));
            }
        }
        turn
    }

    /// Each thread begins its search at another tray.
    fn find_items(&self) -> Option<&'a Tray<I::Item>> {
        let (before, after) = self.intake.trays.split_at(self.index);
        after.iter().chain(before).find(|tray| !tray.lock().is_empty())
    }
}
