//! The workloads that need only a way into the pool and a two-way fork.

use std::hint::black_box;
use std::thread;
use std::time::Duration;

use crate::fork::Runtime;
use crate::protocol::{Request, Sampler};
use crate::recursions::{
    Node, fib, leaves, lopsided, merge_sort, multiply, queens, skynet, unbalanced,
};
use crate::timing::{back_to_back, on_copies, timed, total};
use crate::work::{mix, scrambled};

/// Long enough for every pool here to stop spinning and sleep.
const PAUSE: Duration = Duration::from_millis(2);

/// Prepares the requested workload, if it is one of these.
pub fn sampler<'a, R: Runtime>(request: &Request, runtime: &'a R) -> Option<Sampler<'a>> {
    let size = request.size;
    let sum = |tree: Box<Node>| back_to_back(runtime, tree, |cx, tree| tree.sum::<R::Fork>(cx));
    Some(match request.workload.as_str() {
        "fib" => back_to_back(runtime, size, |cx, &n| fib::<R::Fork>(cx, n)),
        "tree-pre-order" => sum(Node::pre_order(size)?),
        "tree-post-order" => sum(Node::post_order(size)?),
        "queens" => back_to_back(runtime, size, |cx, &n| queens::<R::Fork>(cx, n)),
        "unbalanced" => {
            back_to_back(runtime, size as u64, |cx, &n| unbalanced::<R::Fork>(cx, 0, n))
        }
        "skynet" => back_to_back(runtime, size as u32, |cx, &n| skynet::<R::Fork>(cx, 0, 1, n)),
        "two-leaves" => back_to_back(runtime, size, |cx, &n| leaves::<R::Fork>(cx, 0, 2, n)),
        "lopsided" => back_to_back(runtime, size, |cx, &n| lopsided::<R::Fork>(cx, n)),
        "matmul" => {
            // Small whole numbers, so that the product is exact.
            let len = size * size;
            let both: Vec<f64> = (0..2 * len as u64).map(|i| (mix(i) & 7) as f64).collect();
            on_copies(
                runtime,
                vec![0.0; len],
                move |cx, c| multiply::<R::Fork>(cx, c, &both[..len], &both[len..]),
                |x| *x as u64,
            )
        }
        "merge-sort" => {
            let mut scratch = vec![0; size];
            on_copies(
                runtime,
                scrambled(size),
                move |cx, values| merge_sort::<R::Fork>(cx, values, &mut scratch),
                |x| *x,
            )
        }
        "outside" => Box::new(move |repetitions| {
            total(repetitions, || {
                thread::sleep(PAUSE);
                timed(|| runtime.enter(|cx| fib::<R::Fork>(cx, black_box(size))))
            })
        }),
        _ => return None,
    })
}
