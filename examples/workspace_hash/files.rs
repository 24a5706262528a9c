//! Finding a package's files, and hashing them.

use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use anyhow::Result;
use walkdir::{DirEntry, WalkDir};
use xxhash_rust::xxh3::Xxh3Default;

pub(crate) struct Digest {
    hash: u128,
    /// Greater than that of everything that it covers.
    pub(crate) depth: usize,
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.hash)
    }
}

pub(crate) struct File {
    pub(crate) path: PathBuf,
    /// How many of the path's last parts are inside the package. Only those are hashed.
    depth: usize,
}

pub(crate) fn of_root(root: &Path) -> Result<Vec<File>> {
    let files = ["Cargo.toml", "Cargo.lock"].map(|name| File { path: root.join(name), depth: 1 });
    Ok(files.into_iter().filter(|file| file.path.exists()).collect())
}

/// In order of name, without hidden folders, build output and packages inside this one. A link is
/// followed, as the compiler would. Pipes and devices are left out, since they may never end.
pub(crate) fn of_package(folder: &Path, target: &Path) -> Result<Vec<File>> {
    let is_foreign = |entry: &DirEntry| {
        entry.file_name().as_encoded_bytes().starts_with(b".")
            || entry.path() == target
            || entry.depth() == 1 && entry.file_name() == "target"
            || entry.path().join("Cargo.toml").exists()
    };
    let walk = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name();
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(|it| !it.file_type().is_dir() || !is_foreign(it)) {
        let entry = entry?;
        if entry.file_type().is_file() {
            files.push(File { depth: entry.depth(), path: entry.into_path() });
        }
    }
    Ok(files)
}

/// Covers the name too, so that a renaming counts as a change.
pub(crate) fn hash_file(file: &File) -> io::Result<Digest> {
    let mut hasher = Xxh3Default::new();
    for part in file.path.iter().rev().take(file.depth) {
        hasher.update(part.as_encoded_bytes());
        hasher.update(b"/");
    }
    hasher.update(b"\0");
    io::copy(&mut fs::File::open(&file.path)?, &mut hasher)?;
    Ok(Digest { hash: hasher.digest128(), depth: 0 })
}

pub(crate) fn combine(digests: Vec<&Digest>) -> Digest {
    let mut hasher = Xxh3Default::new();
    digests.iter().for_each(|digest| hasher.update(&digest.hash.to_le_bytes()));
    let depth = digests.iter().map(|digest| digest.depth + 1).max().unwrap_or(1);
    Digest { hash: hasher.digest128(), depth }
}
