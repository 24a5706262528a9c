//! `Graph` and `Completer`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use fastrand::Rng;
use ws_pool::graph::{Failure, GraphError, Outcome};
use ws_pool::{Completer, Graph};

use super::Node;
use crate::ledger::{self, Sum};
use crate::round::Round;
use crate::watchdog::fail;

/// A node for each part, after some earlier ones. Some are grown, and some return an error.
pub(super) fn graph(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    if !node.may_ask() {
        return node.join(round, random);
    }
    let (keeps_going, has_costs, can_grow) = (random.bool(), random.bool(), random.bool());
    // A failure cancels the other parts, unless the graph keeps going.
    let parts = if keeps_going { node } else { node.cancellable() }.parts(random);
    let calls = &Vec::from_iter(parts.iter().map(|_| AtomicU8::new(0)));
    let failing = random.usize(..parts.len() * 8);
    let (mut graph, mut nodes) = (Graph::<usize>::default(), Vec::new());
    graph.keep_going(keeps_going);
    for (index, &part) in parts.iter().enumerate() {
        let earlier =
            Vec::from_iter((0..random.usize(..=index.min(2))).map(|_| random.usize(..index)));
        let inputs = Vec::from_iter(earlier.iter().map(|&earlier| nodes[earlier]));
        let parts = &parts;
        let work = move |sums: Vec<&Sum>| {
            calls[index].fetch_add(1, Relaxed);
            earlier.iter().zip(sums).for_each(|(&earlier, sum)| parts[earlier].check(sum.value));
            if index == failing { Err(index) } else { Ok(part.task().run(round)) }
        };
        nodes.push(match can_grow && random.bool() {
            true => graph.add_growing("adder", (), move |(), growth| {
                Ok(growth.add("grown", inputs.clone(), work.clone()))
            }),
            false => graph.add("part", inputs, work),
        });
        if has_costs {
            graph.set_cost(nodes[index], random.u64(..4));
        }
    }
    let total = graph.add("total", nodes, |sums| Ok(sums.iter().map(|sum| sum.value).sum::<u64>()));

    let result = graph.run();
    if calls.iter().any(|calls| calls.load(Relaxed) > 1) {
        fail("a node ran twice");
    }
    let count = |wanted| graph.outcomes().filter(|&(_, outcome)| outcome == wanted).count();
    match result {
        Ok(()) => return graph.take(total).unwrap_or_else(|| fail("a run ended too soon")),
        Err(GraphError::Failed(failures)) => {
            let has_left_some = keeps_going && count(Outcome::Unfinished) > 0;
            if failures.len() != count(Outcome::Failed) || has_left_some {
                fail("a graph's outcomes do not fit its failures");
            }
            failures.into_iter().for_each(|failure| match failure {
                Failure::Panic { panic, .. } => ledger::joiner_got(panic.into_payload()),
                Failure::Error { error, .. } if error == failing => {}
                _ => fail("a graph made up an error"),
            });
        }
        Err(GraphError::Cancelled) => node.check_cancellable(),
        Err(other) => fail(other),
    }
    node.expected()
}

/// A tree of steps over the parts, which one of them may end early.
pub(super) fn completers(node: Node, round: &Arc<Round>, random: &mut Rng) -> u64 {
    fn spread<'s>(
        mut parts: &'s [Node],
        mut completer: Completer<'s, '_, Sum>,
        visit: &'s (impl Fn(Node) -> Result<Sum, Sum> + Sync),
    ) {
        while parts.len() > 1 {
            let ((left, right), seed) = (parts.split_at(parts.len() / 2), parts[0].seed);
            completer =
                completer.on_completion(move |sums| Sum::new(seed, sums[0].value + sums[1].value));
            completer.fork(move |completer| spread(right, completer, visit));
            parts = left;
        }
        match visit(parts[0]) {
            Ok(sum) => completer.complete(sum),
            Err(answer) => completer.complete_root(answer),
        }
    }
    let is_search = random.u8(..4) == 0;
    // A find or an unwinding cancels the other parts.
    let parts =
        if is_search || round.settings.panics || node.asks { node.cancellable() } else { node }
            .parts(random);
    let wanted = is_search.then(|| parts[random.usize(..parts.len())].start);
    let visit = |part: Node| match part.task().run(round) {
        _ if Some(part.start) == wanted => Err(Sum::new(part.seed, node.expected())),
        sum => Ok(sum),
    };
    match &Completer::run(|root| spread(&parts, root, &visit))[..] {
        [sum] => sum.value,
        _ => fail("a root step has the wrong number of values"),
    }
}
