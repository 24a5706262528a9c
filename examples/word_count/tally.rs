//! What a word is, and counts that can be merged in any order.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

/// Whether text may be cut at this byte. A gap is ASCII, so it is never part of a character.
pub(crate) fn is_gap(byte: u8) -> bool {
    byte.is_ascii() && !byte.is_ascii_alphanumeric() && !matches!(byte, b'_' | b'\'')
}

/// How often each spelling occurs.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Words(HashMap<String, u64>);

impl Words {
    /// Between gaps, Unicode's rules find the words. Those without a letter are left out.
    pub(crate) fn add(mut self, text: &str) -> Self {
        let runs = text.split(|c| u8::try_from(c).is_ok_and(is_gap)).filter(|run| !run.is_empty());
        for word in runs.flat_map(str::unicode_words) {
            if let Some(count) = self.0.get_mut(word) {
                *count += 1;
            } else if word.contains(char::is_alphabetic) {
                self.0.insert(word.to_owned(), 1);
            }
        }
        self
    }

    pub(crate) fn merge(mut self, other: Self) -> Self {
        if self.0.len() < other.0.len() {
            return other.merge(self);
        }
        for (word, count) in other.0 {
            *self.0.entry(word).or_default() += count;
        }
        self
    }

    /// Most frequent first, then in order of spelling. Spellings that differ only in case, in
    /// how accents are encoded or in the apostrophe's shape are one word.
    pub(crate) fn ranking(&self) -> Vec<(String, u64)> {
        let mut folded = HashMap::<String, u64>::new();
        for (word, count) in &self.0 {
            let word = word.to_lowercase().replace('’', "'").nfc().collect();
            *folded.entry(word).or_default() += count;
        }
        let mut ranking = Vec::from_iter(folded);
        ranking.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        ranking
    }
}

/// The result for part of a tree. A file is counted whole or not at all.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Tally {
    pub(crate) words: Words,
    pub(crate) files: u64,
    pub(crate) links: u64,
    /// What was not counted, and why.
    pub(crate) skipped: BTreeMap<PathBuf, String>,
}

impl Tally {
    pub(crate) fn file(path: &Path, words: io::Result<Words>) -> Self {
        match words {
            Ok(words) => Self { words, files: 1, ..Self::default() },
            Err(error) => Self::skipped(path, &error),
        }
    }

    pub(crate) fn link() -> Self {
        Self { links: 1, ..Self::default() }
    }

    pub(crate) fn skipped(path: &Path, cause: &io::Error) -> Self {
        Self { skipped: [(path.to_owned(), cause.to_string())].into(), ..Self::default() }
    }

    pub(crate) fn merge(mut self, other: Self) -> Self {
        self.skipped.extend(other.skipped);
        self.files += other.files;
        self.links += other.links;
        Self { words: self.words.merge(other.words), ..self }
    }
}
