//! What the loom models of all deques share.

use std::sync::Arc;

use loom::thread;
use ws_deque::{Owner, Steal, Stealer};

/// Explores every schedule with at most this many preemptions.
pub(crate) fn check(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    // `LOOM_MAX_PREEMPTIONS` asks for a deeper search.
    builder.preemption_bound.get_or_insert(preemptions);
    builder.check(model);
}

pub(crate) fn thief(
    stealer: &Arc<impl Stealer<u8>>,
    attempts: usize,
) -> thread::JoinHandle<Vec<u8>> {
    let stealer = Arc::clone(stealer);
    thread::spawn(move || {
        let taken = |steal| if let Steal::Taken(item) = steal { Some(item) } else { None };
        (0..attempts).filter_map(|_| taken(stealer.steal())).collect()
    })
}

pub(crate) fn drain(owner: &mut impl Owner<u8>) -> Vec<u8> {
    std::iter::from_fn(|| owner.pop()).collect()
}

pub(crate) fn assert_each_once<const N: usize>(count: u8, hauls: [Vec<u8>; N]) {
    let mut items = hauls.concat();
    items.sort_unstable();
    assert_eq!(items, Vec::from_iter(0..count));
}
