//! Listing folders, and reading files of any size in blocks of whole words.

use std::fs::{self, FileType};
use std::io::{self, Read};
use std::mem;
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;

use crate::tally::is_gap;

pub(crate) const BLOCK_BYTES: u64 = 4 << 20;

pub(crate) enum Entry {
    Folder(PathBuf),
    File(PathBuf),
    /// Not followed: it may loop, or lead to a file that is counted already.
    Link,
    /// Something else that is not read, and why. A pipe, for one, may never end.
    Other(PathBuf, io::Error),
}

impl Entry {
    /// The one place where a link is followed.
    pub(crate) fn root(path: &Path) -> io::Result<Self> {
        Ok(Self::new(path.to_owned(), Ok(fs::metadata(path)?.file_type())))
    }

    fn new(path: PathBuf, kind: io::Result<FileType>) -> Self {
        match kind {
            Ok(kind) if kind.is_dir() => Self::Folder(path),
            Ok(kind) if kind.is_file() => Self::File(path),
            Ok(kind) if kind.is_symlink() => Self::Link,
            Ok(_) => Self::Other(path, io::Error::other("not a regular file")),
            Err(error) => Self::Other(path, error),
        }
    }
}

/// A folder's entries, without hidden and `target` folders.
pub(crate) fn list(folder: &Path) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for found in fs::read_dir(folder)? {
        let found = found?;
        let name = found.file_name();
        match Entry::new(found.path(), found.file_type()) {
            Entry::Folder(_) if name == "target" || name.as_encoded_bytes().starts_with(b".") => {}
            entry => entries.push(entry),
        }
    }
    Ok(entries)
}

/// A file's text in blocks that end at a gap, so never inside a word or a character.
pub(crate) struct Blocks {
    reader: Box<dyn Read + Send>,
    /// What followed the last block's last gap.
    rest: Vec<u8>,
}

impl Blocks {
    pub(crate) fn open(path: &Path, encoding: Option<&'static Encoding>) -> io::Result<Self> {
        Ok(Self { reader: Box::new(ws_examples::open_text(path, encoding)?), rest: Vec::new() })
    }

    /// An empty block is the end.
    fn read(&mut self) -> io::Result<String> {
        let mut block = mem::take(&mut self.rest);
        loop {
            let start = block.len();
            let length = self.reader.by_ref().take(BLOCK_BYTES).read_to_end(&mut block)?;
            if block[start..].contains(&0) {
                return Err(io::Error::other("binary, or UTF-16 without a byte order mark"));
            }
            if (length as u64) < BLOCK_BYTES {
                break;
            }
            if let Some(gap) = block[start..].iter().rposition(|&byte| is_gap(byte)) {
                self.rest = block.split_off(start + gap + 1);
                break;
            }
        }
        String::from_utf8(block).map_err(|_| io::Error::other("not UTF-8 (see --encoding)"))
    }
}

impl Iterator for Blocks {
    type Item = io::Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.read()).filter(|block| !block.as_ref().is_ok_and(String::is_empty))
    }
}
