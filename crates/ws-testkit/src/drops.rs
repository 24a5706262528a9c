use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

/// Makes values, and counts their drops. Clones share the counts.
#[derive(Clone, Debug, Default)]
pub struct Drops(Arc<Counts>);

#[derive(Debug, Default)]
struct Counts {
    made: AtomicUsize,
    dropped: AtomicUsize,
}

/// A value whose drop is counted by [`Drops`].
#[derive(Debug)]
pub struct Tracked {
    counts: Arc<Counts>,
    panics: bool,
}

impl Drops {
    /// Starts from zero.
    pub fn new() -> Self {
        Self::default()
    }

    /// A value to capture, return or panic with.
    pub fn track(&self) -> Tracked {
        self.0.made.fetch_add(1, SeqCst);
        Tracked { counts: Arc::clone(&self.0), panics: false }
    }

    /// A value whose drop is counted, and then panics with the message `"bomb"`.
    pub fn bomb(&self) -> Tracked {
        let mut bomb = self.track();
        bomb.panics = true;
        bomb
    }

    /// How many values have been dropped.
    pub fn dropped(&self) -> usize {
        self.0.dropped.load(SeqCst)
    }

    /// How many values have been made and not dropped.
    pub fn live(&self) -> usize {
        let dropped = self.dropped();
        self.0.made.load(SeqCst).checked_sub(dropped).expect("a value was dropped twice")
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        self.counts.dropped.fetch_add(1, SeqCst);
        if self.panics {
            crate::raise("bomb");
        }
    }
}
