//! Items that count their drops, the dice, and the trouble that is planted in a run.

use std::fmt::{Arguments, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;

use ws_pool::iter::Source;
use ws_pool::prelude::*;

use crate::support::{Counter, dawdle, fail};

/// What goes wrong in a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Trouble {
    None,
    /// A closure or a `clone` panics.
    Panic,
    /// An item's destructor panics.
    PanicInDrop,
    /// The enclosing task is cancelled.
    Cancellation,
    /// A [`Pile`] tells a few lies.
    Lie,
}

pub(super) struct World<'w> {
    trouble: Trouble,
    /// Which of its chances the trouble takes.
    moment: usize,
    chances: Counter,
    struck: AtomicBool,
    cancel: &'w (dyn Fn() + Sync),
    /// Only the thread that builds the stream rolls them, so a seed gives the same stream again.
    dice: AtomicU64,
    story: Mutex<String>,
    /// How many times each item has been dropped.
    drops: Mutex<Vec<u8>>,
}

impl<'w> World<'w> {
    pub(super) fn new(
        seed: u64,
        trouble: Trouble,
        moment: usize,
        cancel: &'w (dyn Fn() + Sync),
    ) -> Self {
        let (chances, struck, story, drops) = Default::default();
        Self { trouble, moment, chances, struck, cancel, dice: seed.into(), story, drops }
    }

    /// A number below `end`, and often 0, which leaves most adapters with nothing to do.
    pub(super) fn below(&self, end: usize) -> usize {
        let roll = self.dice.fetch_add(1, SeqCst);
        let roll = mix(mix(roll as u32, (roll >> 32) as u32), 0) as usize;
        if roll.is_multiple_of(4) { 0 } else { roll / 4 % end }
    }

    pub(super) fn values(&self) -> Vec<u32> {
        let longest = [150, 4, 20][self.below(3)];
        (0..longest - self.below(longest + 1)).map(|_| self.below(1000) as u32).collect()
    }

    pub(super) fn item(&'w self, value: u32) -> Item<'w> {
        let mut drops = self.drops.lock().unwrap();
        drops.push(0);
        Item { value, id: drops.len() - 1, world: self }
    }

    pub(super) fn items(&'w self, values: &[u32]) -> Vec<Item<'w>> {
        values.iter().map(|&value| self.item(value)).collect()
    }

    pub(super) fn pile(&'w self, values: &[u32]) -> impl Indexed<'w> + use<'w> {
        Pile { items: self.items(values), world: self }.into_stream()
    }

    /// Adds to what a failure prints.
    pub(super) fn note(&self, text: Arguments<'_>) {
        self.story.lock().unwrap().write_fmt(text).unwrap();
    }

    pub(super) fn story(&self) -> String {
        format!("{:?} at {}: {}", self.trouble, self.moment, self.story.lock().unwrap())
    }

    /// A result may be wrong only after a lie.
    #[track_caller]
    pub(super) fn expect<T: PartialEq + std::fmt::Debug>(&self, actual: T, expected: T) {
        if self.trouble != Trouble::Lie {
            assert_eq!(actual, expected, "{}", self.story());
        }
    }

    #[track_caller]
    pub(super) fn expect_values<'a>(
        &'a self,
        items: impl IntoIterator<Item = Item<'a>>,
        expected: &[u32],
    ) {
        self.expect(&*Vec::from_iter(items.into_iter().map(|item| item.value)), expected);
    }

    pub(super) fn chances(&self) -> usize {
        self.chances.get()
    }

    pub(super) fn has_struck(&self) -> bool {
        self.struck.load(SeqCst)
    }

    /// How many items were never dropped, and how many were dropped more than once.
    pub(super) fn leaked_and_doubled(&self) -> (usize, usize) {
        let drops = self.drops.lock().unwrap();
        (drops.iter().filter(|&&n| n == 0).count(), drops.iter().filter(|&&n| n > 1).count())
    }

    fn strikes(&self, trouble: Trouble) -> bool {
        let strikes = self.trouble == trouble && self.chances.bump() == self.moment;
        self.struck.fetch_or(strikes, SeqCst);
        strikes
    }

    /// Every closure calls this.
    fn step(&self, value: u32) {
        dawdle(248 + value % 128);
        if self.strikes(Trouble::Panic) {
            fail();
        }
        if self.strikes(Trouble::Cancellation) {
            (self.cancel)();
        }
    }

    /// The truth, except for a few answers in a row. Endless lies could keep a stream going for ever.
    fn bend(&self, truth: usize) -> usize {
        let chance = if self.trouble == Trouble::Lie { self.chances.bump() } else { return truth };
        if !(self.moment..=self.moment.saturating_add(self.moment % 3)).contains(&chance) {
            return truth;
        }
        [0, truth / 2, truth.saturating_sub(1), truth + 1, 2 * truth + 9][chance % 5]
    }
}

/// Depends on both numbers, and on their order.
pub(super) fn mix(left: u32, right: u32) -> u32 {
    let product = (u64::from(left) << 32 | u64::from(right)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((product ^ product >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32) as u32
}

pub(super) struct Item<'w> {
    value: u32,
    id: usize,
    world: &'w World<'w>,
}

/// Each of these is a chance for trouble.
impl Item<'_> {
    pub(super) fn get(&self) -> u32 {
        self.world.step(self.value);
        self.value
    }

    pub(super) fn stir(&mut self, other: u32) {
        self.value = mix(self.get(), other);
    }

    pub(super) fn mix(mut self, other: u32) -> Self {
        self.stir(other);
        self
    }

    pub(super) fn merge(self, other: Self) -> Self {
        self.mix(other.value)
    }
}

impl Clone for Item<'_> {
    fn clone(&self) -> Self {
        self.world.item(self.get())
    }
}

impl Drop for Item<'_> {
    fn drop(&mut self) {
        self.world.drops.lock().unwrap()[self.id] += 1;
        if !thread::panicking() && self.world.strikes(Trouble::PanicInDrop) {
            fail();
        }
    }
}

pub(super) trait Stream<'w>: ParallelIterator<Item = Item<'w>> {}

impl<'w, S: ParallelIterator<Item = Item<'w>>> Stream<'w> for S {}

pub(super) trait Indexed<'w>: IndexedParallelIterator<Item = Item<'w>> {}

impl<'w, S: IndexedParallelIterator<Item = Item<'w>>> Indexed<'w> for S {}

/// A user's source, which may misstate its length, cut elsewhere, or yield more or fewer items.
struct Pile<'w> {
    items: Vec<Item<'w>>,
    world: &'w World<'w>,
}

impl<'w> Source for Pile<'w> {
    type Item = Item<'w>;

    fn len(&self) -> usize {
        self.world.bend(self.items.len())
    }

    fn split_off(&mut self, at: usize) -> Self {
        let len = self.items.len();
        self.world.expect(at.min(len), at);
        Self { items: self.items.split_off(self.world.bend(at).min(len)), world: self.world }
    }

    fn into_items(mut self) -> impl Iterator<Item = Item<'w>> {
        self.items.resize_with(self.world.bend(self.items.len()), || self.world.item(0));
        self.items.into_iter()
    }
}
