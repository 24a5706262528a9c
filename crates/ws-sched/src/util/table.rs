//! A growing array that is read without a lock.

use ws_sync::OnceBox;

const CHUNKS: usize = if cfg!(loom) { 3 } else { 24 };

type Chunk<T> = Box<[OnceBox<T>]>;

/// Chunk `n` has `2^n` entries, and none ever moves. The last is beyond any system's threads.
#[derive(Debug)]
pub struct Table<T: Send + Sync>([OnceBox<Chunk<T>>; CHUNKS]);

impl<T: Send + Sync> Default for Table<T> {
    fn default() -> Self {
        // An array's own `default` is written out for each element.
        Self(std::array::from_fn(|_| OnceBox::default()))
    }
}

#[inline]
fn chunk_and_offset(index: usize) -> (usize, usize) {
    let chunk = (index + 1).ilog2() as usize;
    (chunk, index + 1 - (1 << chunk))
}

impl<T: Send + Sync> Table<T> {
    /// The entry, if it has been made.
    #[inline]
    pub fn get(&self, index: usize) -> Option<&T> {
        let (chunk, offset) = chunk_and_offset(index);
        self.0.get(chunk)?.get()?[offset].get()
    }

    /// The entry. Racing callers may each run `make`, and all get the winner's.
    #[inline]
    pub fn get_or_init(&self, index: usize, make: impl FnOnce() -> T) -> &T {
        // A model is spared the extra loads.
        let known = if cfg!(loom) { None } else { self.get(index) };
        known.unwrap_or_else(|| self.init(index, make))
    }

    #[cold]
    fn init(&self, index: usize, make: impl FnOnce() -> T) -> &T {
        let (chunk, offset) = chunk_and_offset(index);
        let empty_chunk = || (0..1 << chunk).map(|_| OnceBox::default()).collect();
        self.0[chunk].get_or_init(empty_chunk)[offset].get_or_init(make)
    }
}
