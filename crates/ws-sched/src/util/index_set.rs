//! A set of small numbers that many threads change at once.

use std::collections::BTreeSet;

use crossbeam_utils::CachePadded;
use ws_sync::Mutex;
use ws_sync::atomic::{AtomicU16, AtomicUsize, Ordering};

/// Few enough that neighbours seldom queue for the cache line, and enough that a scan is short.
const PER_WORD: usize = u16::BITS as usize;

/// Changes are `AcqRel` and loads `Acquire`, so whoever finds a member sees what its inserter did.
/// A thread that must not miss a member needs a `SeqCst` fence that pairs with the inserter's.
pub(crate) struct IndexSet {
    words: Box<[CachePadded<AtomicU16>]>,
    /// How many of the words have ever had a member.
    words_used: AtomicUsize,
    /// The members beyond the words, so that a peak of threads leaves no long scan behind.
    beyond: Mutex<BTreeSet<usize>>,
    beyond_len: AtomicUsize,
}

impl IndexSet {
    /// Members from `capacity` up are slower.
    pub(crate) fn new(capacity: usize) -> Self {
        Self {
            words: (0..capacity.div_ceil(PER_WORD)).map(|_| CachePadded::default()).collect(),
            words_used: AtomicUsize::new(1),
            beyond: Mutex::default(),
            beyond_len: AtomicUsize::new(0),
        }
    }

    #[inline]
    fn word_and_bit(&self, index: usize) -> Option<(&AtomicU16, u16)> {
        Some((self.words.get(index / PER_WORD)?, 1 << (index % PER_WORD)))
    }

    #[inline]
    fn words_used(&self) -> usize {
        // A model has one word, and every load that it is spared shortens its search.
        if cfg!(loom) { 1 } else { self.words_used.load(Ordering::Acquire) }
    }

    #[inline]
    fn has_any_beyond(&self) -> bool {
        !cfg!(loom) && self.beyond_len.load(Ordering::Acquire) > 0
    }

    fn with_beyond<R>(&self, code: impl FnOnce(&mut BTreeSet<usize>) -> R) -> R {
        let mut beyond = self.beyond.lock();
        let result = code(&mut beyond);
        self.beyond_len.store(beyond.len(), Ordering::Release);
        result
    }

    // These four are not generic, so that no caller compiles a copy of the lock and the map.

    #[cold]
    fn next_beyond(&self, from: usize) -> Option<usize> {
        self.with_beyond(|beyond| beyond.range(from..).next().copied())
    }

    #[cold]
    fn insert_beyond(&self, index: usize) -> bool {
        self.with_beyond(|beyond| beyond.insert(index))
    }

    #[cold]
    fn remove_beyond(&self, index: usize) -> bool {
        self.with_beyond(|beyond| beyond.remove(&index))
    }

    #[cold]
    fn pop_beyond(&self) -> Option<usize> {
        self.with_beyond(BTreeSet::pop_first)
    }

    #[inline]
    pub(crate) fn contains(&self, index: usize) -> bool {
        match self.word_and_bit(index) {
            Some((word, bit)) => word.load(Ordering::Acquire) & bit != 0,
            None => self.next_beyond(index) == Some(index),
        }
    }

    /// Returns whether it is new.
    #[inline]
    pub(crate) fn insert(&self, index: usize) -> bool {
        let Some((word, bit)) = self.word_and_bit(index) else {
            return self.insert_beyond(index);
        };
        if self.words_used() <= index / PER_WORD {
            self.words_used.fetch_max(index / PER_WORD + 1, Ordering::AcqRel);
        }
        word.fetch_or(bit, Ordering::AcqRel) & bit == 0
    }

    /// Returns whether it was a member.
    #[inline]
    pub(crate) fn remove(&self, index: usize) -> bool {
        match self.word_and_bit(index) {
            Some((word, bit)) => word.fetch_and(!bit, Ordering::AcqRel) & bit != 0,
            None => self.remove_beyond(index),
        }
    }

    /// The lowest member for which `is_it` holds.
    #[inline]
    pub(crate) fn find(&self, mut is_it: impl FnMut(usize) -> bool) -> Option<usize> {
        for (word, bits) in self.words[..self.words_used()].iter().enumerate() {
            let mut bits = bits.load(Ordering::Acquire);
            while bits != 0 {
                let index = word * PER_WORD + bits.trailing_zeros() as usize;
                bits &= bits - 1;
                if is_it(index) {
                    return Some(index);
                }
            }
        }
        if !self.has_any_beyond() {
            return None;
        }
        let mut index = self.next_beyond(0)?;
        while !is_it(index) {
            index = self.next_beyond(index + 1)?;
        }
        Some(index)
    }

    /// The lowest member that is not below `from`.
    pub(crate) fn first_from(&self, from: usize) -> Option<usize> {
        let in_word = |word: usize| {
            let skipped = from.saturating_sub(word * PER_WORD);
            let bits = self.words[word].load(Ordering::Acquire) >> skipped;
            (bits != 0).then(|| word * PER_WORD + skipped + bits.trailing_zeros() as usize)
        };
        (from / PER_WORD..self.words_used())
            .find_map(in_word)
            .or_else(|| self.has_any_beyond().then(|| self.next_beyond(from))?)
    }

    /// Removes a member, if possible one that shares a word with `near`.
    ///
    /// Many threads do this at once. So those with different `near` go for different members, and
    /// turn to different words when their own is empty.
    #[inline]
    pub(crate) fn take_near(&self, near: usize) -> Option<usize> {
        let (used, offset) = (self.words_used(), near % PER_WORD);
        let home = near / PER_WORD % used;
        let elsewhere = (home + offset) % used;
        let mut words = std::iter::once(home).chain(elsewhere..used).chain(0..elsewhere);
        words.find_map(|word| self.take_from_word(word, offset)).or_else(|| self.take_beyond())
    }

    /// Removes one of the lowest members.
    pub(crate) fn take_low(&self) -> Option<usize> {
        (0..self.words_used())
            .find_map(|word| self.take_from_word(word, 0))
            .or_else(|| self.take_beyond())
    }

    #[inline]
    fn take_from_word(&self, word: usize, offset: usize) -> Option<usize> {
        let mut bits = self.words[word].load(Ordering::Acquire);
        while bits != 0 {
            let bit =
                (bits.rotate_right(offset as u32).trailing_zeros() as usize + offset) % PER_WORD;
            bits = self.words[word].fetch_and(!(1 << bit), Ordering::AcqRel);
            if bits & 1 << bit != 0 {
                return Some(word * PER_WORD + bit);
            }
        }
        None
    }

    #[inline]
    fn take_beyond(&self) -> Option<usize> {
        if self.has_any_beyond() { self.pop_beyond() } else { None }
    }

    #[inline]
    pub(crate) fn for_each(&self, mut visit: impl FnMut(usize)) {
        self.find(|index| {
            visit(index);
            false
        });
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.find(|_| true).is_none()
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    const MEMBERS: [usize; 7] = [0, 15, 16, 47, 63, 64, 5000];

    fn filled() -> IndexSet {
        let set = IndexSet::new(64);
        assert!(MEMBERS.into_iter().all(|index| set.insert(index) && !set.insert(index)));
        set
    }

    #[test]
    fn members_are_listed_and_taken_lowest_first() {
        let (set, mut listed) = (filled(), Vec::new());
        set.for_each(|index| listed.push(index));
        assert_eq!(listed, MEMBERS);
        assert!(std::iter::from_fn(|| set.take_low()).eq(MEMBERS));
    }

    #[test]
    fn every_taker_gets_every_member_and_its_neighbours_first() {
        assert_eq!([0, 1, 40, 50].map(|near| filled().take_near(near).unwrap()), [0, 15, 47, 63]);
        for near in 0..200 {
            let set = filled();
            assert_eq!(
                BTreeSet::from_iter(std::iter::from_fn(|| set.take_near(near))),
                MEMBERS.into()
            );
        }
    }

    #[test]
    fn members_leave_once_within_the_capacity_and_beyond_it() {
        let set = filled();
        for index in MEMBERS {
            assert!(!set.is_empty() && set.contains(index) && !set.contains(index + 2));
            assert!(set.remove(index) && !set.remove(index) && !set.contains(index));
        }
        assert!(set.is_empty() && !set.has_any_beyond());
    }
}
