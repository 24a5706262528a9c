//! The most frequent words in a tree of files.
//!
//! Work of unknown shape: one `join` halves a folder's entries, one reads a file's next block
//! while the last is counted, and one halves a block. Idle threads steal whichever is on offer.
//!
//! It reads UTF-8, UTF-16 with a byte order mark, or the `--encoding` that you name. It follows no
//! link, and reports and skips files that are special, unreadable or not text.

mod files;
mod tally;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Parser;
use encoding_rs::Encoding;
use ws_examples::{compare, note, timed};

use files::{Blocks, Entry};
use tally::{Tally, Words};

/// Print the most frequent words in a tree of text files.
///
/// Hidden folders and folders named `target` are left out, and links are not followed. Files
/// that are special, unreadable or not text are reported and skipped. Set WS_POOL_THREADS to
/// choose the parallelism.
#[derive(Parser)]
struct Args {
    /// The folder to walk, or a single file.
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// How many words to print.
    #[arg(long, default_value_t = 20)]
    top: usize,
    /// The encoding of files without a byte order mark, such as latin1 [default: UTF-8].
    #[arg(long, value_parser = encoding)]
    encoding: Option<&'static Encoding>,
}

fn encoding(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).context("unknown encoding")
}

/// Each piece of text builds a table, which is dear next to a fork, so pieces are not tiny.
const PIECE_BYTES: usize = 256 << 10;

impl Args {
    fn count_entries(&self, entries: &[Entry]) -> Tally {
        match entries {
            [] => Tally::default(),
            [Entry::Folder(path)] => match files::list(path) {
                Ok(entries) => self.count_entries(&entries),
                Err(error) => Tally::skipped(path, &error),
            },
            [Entry::File(path)] => {
                Tally::file(path, Blocks::open(path, self.encoding).and_then(count_file))
            }
            [Entry::Link] => Tally::link(),
            [Entry::Other(path, error)] => Tally::skipped(path, error),
            _ => {
                let (left, right) = entries.split_at(entries.len() / 2);
                let (left, right) =
                    ws_pool::join(|| self.count_entries(left), || self.count_entries(right));
                left.merge(right)
            }
        }
    }

    /// The same job with no forks, for comparison.
    fn count_sequentially(&self, entry: &Entry) -> Tally {
        match entry {
            Entry::Folder(path) => match files::list(path) {
                Ok(entries) => entries
                    .iter()
                    .map(|entry| self.count_sequentially(entry))
                    .fold(Tally::default(), Tally::merge),
                Err(error) => Tally::skipped(path, &error),
            },
            Entry::File(path) => {
                let words = Blocks::open(path, self.encoding).and_then(|mut blocks| {
                    blocks.try_fold(Words::default(), |words, block| Ok(words.add(&block?)))
                });
                Tally::file(path, words)
            }
            Entry::Link => Tally::link(),
            Entry::Other(path, error) => Tally::skipped(path, error),
        }
    }
}

fn count_file(mut blocks: Blocks) -> io::Result<Words> {
    let mut words = Words::default();
    let mut next = blocks.next();
    while let Some(block) = next.transpose()? {
        (words, next) = ws_pool::join(|| words.merge(count_text(&block)), || blocks.next());
    }
    Ok(words)
}

fn count_text(text: &str) -> Words {
    let Some((left, right)) = halves(text) else { return Words::default().add(text) };
    let (left, right) = ws_pool::join(|| count_text(left), || count_text(right));
    left.merge(right)
}

/// Splits a long text at the first gap after its middle.
fn halves(text: &str) -> Option<(&str, &str)> {
    if text.len() <= PIECE_BYTES {
        return None;
    }
    let gap = (text.len() / 2..text.len()).find(|&at| tally::is_gap(text.as_bytes()[at]))?;
    Some(text.split_at(gap))
}

fn run(args: Args, out: &mut (dyn Write + Send)) -> Result<()> {
    let root = [Entry::root(&args.dir).with_context(|| format!("cannot read {:?}", args.dir))?];

    // An untimed run fills the page cache, so that neither timed run pays for the disk.
    if let Some(cause) = args.count_entries(&root).skipped.get(&args.dir) {
        bail!("cannot read {:?}: {cause}", args.dir);
    }
    let sequential = timed(|| args.count_sequentially(&root[0]));
    let before = ws_pool::global().stats().total();
    let parallel = timed(|| args.count_entries(&root));
    let counters = ws_pool::global().stats().total().since(before);
    let (tally, timings) = compare(sequential, parallel).context("did the files change?")?;

    // Debug formatting escapes any control characters in a name.
    for (path, cause) in &tally.skipped {
        note(format_args!("skipped {path:?}: {cause}"));
    }
    let ranking = tally.words.ranking();
    for (word, count) in ranking.iter().take(args.top) {
        writeln!(out, "{count:>10}  {word}")?;
    }
    let total: u64 = ranking.iter().map(|(_, count)| count).sum();
    writeln!(out, "\nwords      {total:>9}  {} distinct", ranking.len())?;
    let (files, skipped, links) = (tally.files, tally.skipped.len(), tally.links);
    writeln!(out, "files      {files:>9}  {skipped} skipped, {links} links not followed")?;
    writeln!(out, "{timings}")?;
    writeln!(out, "steals     {:>9}  {} forced", counters.steals, counters.forced_steals)?;
    Ok(())
}

fn main() -> ExitCode {
    ws_examples::main(run)
}
