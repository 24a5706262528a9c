//! Sorts of input that has a pattern, and by cached keys.

use std::convert::identity;

use crate::protocol::{Request, Sampler};
use crate::streams::Streams;
use crate::timing::on_copies;
use crate::work::{mix, scrambled};

/// A key that costs an allocation.
pub fn key(value: &u64) -> String {
    (value >> 40).to_string()
}

/// Prepares the requested workload, if it is one of these. `cached` sorts by [`key`].
pub fn sampler<'a, S: Streams>(
    request: &Request,
    runtime: &'a S,
    cached: fn(&mut [u64]),
) -> Option<Sampler<'a>> {
    let name = request.workload.strip_prefix("sort-")?;
    if name == "cached" {
        return Some(on_copies(
            runtime,
            scrambled(request.size),
            move |_, xs| cached(xs),
            identity,
        ));
    }
    let (sort, pattern): (fn(&S, &mut [u64]), _) = match name.strip_prefix("unstable-") {
        Some(pattern) => (S::sort_unstable, pattern),
        None => (S::sort, name),
    };
    let len = request.size as u64;
    let indices = 0..len;
    let input = match pattern {
        "sorted" => indices.collect(),
        "reversed" => indices.rev().collect(),
        "few" => indices.map(|index| mix(index) % 8).collect(),
        "appended" => indices.map(|i| if i < len - len / 100 { i } else { mix(i) % len }).collect(),
        _ => return None,
    };
    Some(on_copies(runtime, input, move |_, xs| sort(runtime, xs), identity))
}
