//! Prefix scan.

use crate::prelude::*;

/// The number of sections, fixed so that the grouping does not depend on the pool.
const SECTIONS: usize = 256;

/// Replaces each item by the total of the items up to and including it.
pub(crate) fn in_place<T: Send>(items: &mut [T], op: impl Fn(&T, &T) -> T + Sync) {
    if items.is_empty() {
        return;
    }
    let size = items.len().div_ceil(SECTIONS);
    items.par_chunks_mut(size).for_each(|section| {
        for index in 1..section.len() {
            section[index] = op(&section[index - 1], &section[index]);
        }
    });
    // Seen from the end of the first section, each chunk is one section's last item followed by
    // the others of the next section. Complete the former in turn, then carry each into the latter.
    let shifted = &mut items[size - 1..];
    for last in (size..shifted.len()).step_by(size) {
        shifted[last] = op(&shifted[last - size], &shifted[last]);
    }
    shifted.par_chunks_mut(size).for_each(|chunk| {
        if let [carry, rest @ ..] = chunk {
            rest.iter_mut().for_each(|item| *item = op(carry, item));
        }
    });
}
