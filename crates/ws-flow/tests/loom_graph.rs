//! Models of how a graph's nodes meet (`src/graph/progress.rs`), and reach a thread (`ready.rs`).
#![cfg(loom)]

#[path = "../src/graph/progress.rs"]
#[allow(dead_code, unreachable_pub, reason = "what is used only between runs needs no model")]
mod progress;
#[path = "../src/graph/queue.rs"]
mod queue;
#[path = "../src/graph/ready.rs"]
#[allow(dead_code, reason = "the model has no pool, and chooses the lanes")]
mod ready;

use std::sync::Arc;

use progress::{NONE, Outcome, Progress};
use queue::Entry;
use ready::{Ready, Taker};
use ws_sync::atomic::{AtomicU32, Ordering::Relaxed};
use ws_sync::{Mutex, loom, thread};

/// Its value is relaxed, so only the protocol makes it visible.
struct Node {
    progress: Progress,
    value: AtomicU32,
}

fn node(pending: u32) -> Arc<Node> {
    Arc::new(Node { progress: Progress::new(pending), value: AtomicU32::new(0) })
}

#[test]
fn the_last_prerequisite_alone_runs_a_node_and_sees_every_value() {
    loom::model(|| {
        let (dependent, inputs) = (node(4), [node(0), node(0), node(0)]);
        let finish = |input: usize, count| {
            let (dependent, inputs) = (Arc::clone(&dependent), inputs.clone());
            move || {
                inputs[input].value.store(1, Relaxed);
                let is_last = dependent.progress.release(count);
                assert!(!is_last || inputs.iter().all(|input| input.value.load(Relaxed) == 1));
                u32::from(is_last)
            }
        };
        let others = [thread::spawn(finish(0, 1)), thread::spawn(finish(1, 2))];
        let runs = finish(2, 1)() + others.map(|other| other.join().unwrap()).iter().sum::<u32>();
        assert_eq!(runs, 1);
    });
}

#[test]
fn an_edge_that_races_a_nodes_end_is_either_found_or_told() {
    loom::model(|| {
        const UNSET: u32 = 9;
        let (before, links) = (node(0), Arc::new([AtomicU32::new(UNSET), AtomicU32::new(UNSET)]));
        let adders = [0, 1].map(|edge| {
            let (before, links) = (Arc::clone(&before), Arc::clone(&links));
            thread::spawn(move || {
                let is_told =
                    before.progress.attach(edge, &links[edge as usize]) == Outcome::Succeeded;
                assert!(!is_told || before.value.load(Relaxed) == 1);
                is_told
            })
        });
        before.value.store(1, Relaxed);
        let (mut edge, mut is_found) =
            (before.progress.close(Outcome::Succeeded).unwrap(), [false; 2]);
        while edge != NONE {
            is_found[edge as usize] = true;
            edge = links[edge as usize].load(Relaxed);
            assert_ne!(edge, UNSET);
        }
        assert_eq!(adders.map(|adder| !adder.join().unwrap()), is_found);
    });
}

/// Each thread stops in the first node that it gets, as if that blocked.
#[test]
fn every_ready_node_is_on_offer_and_is_taken_once() {
    loom::model(|| {
        let (ready, offers) = (Arc::new(Ready::new(2, true)), Arc::new(Mutex::new(Vec::new())));
        let as_deque = |own, act: fn(&mut Taker<'_>, Option<usize>) -> Option<Entry>| {
            let (ready, offers) = (Arc::clone(&ready), Arc::clone(&offers));
            move |offered| act(&mut ready.at(own, &|deque| offers.lock().push(deque)), offered)
        };
        let release = as_deque(0, |taker, _| {
            taker.share(&mut vec![Entry::new(0, 1), Entry::new(1, 0)]);
            taker.next(&mut vec![Entry::new(2, 2), Entry::new(3, 0)])
        });
        let accept = as_deque(1, |taker, offered| taker.accept(offered?));
        let owner = thread::spawn(move || release(None));
        let next_offer = || offers.lock().pop();
        let mut taken = Vec::from_iter(accept(next_offer()));
        taken.extend(owner.join().unwrap());
        while let offered @ Some(_) = next_offer() {
            taken.extend(accept(offered));
        }
        taken.sort_by_key(|entry| entry.node());
        assert!(taken.iter().map(|entry| entry.node()).eq(0..4), "{taken:?}");
    });
}
