//! Cycles and critical paths, in linear time and constant stack.

use super::Outcome;
use super::nodes::Nodes;

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Unseen,
    OnPath,
    Done,
}

/// The unfinished nodes, each after all that depend on it, or else the names on a cycle.
pub(super) fn dependents_first<E>(nodes: &Nodes<'_, E>) -> Result<Vec<u32>, Vec<String>> {
    let mut marks = vec![Mark::Done; nodes.end() as usize];
    for (index, record) in nodes.iter() {
        if record.progress.outcome() == Outcome::Unfinished {
            marks[index as usize] = Mark::Unseen;
        }
    }
    let mut order = Vec::new();
    // Each node on the way from `start`, with the next of its edges to follow.
    let mut path: Vec<(u32, u32)> = Vec::new();
    for start in 0..nodes.end() {
        let mut reached = start;
        loop {
            match marks[reached as usize] {
                Mark::Unseen => {
                    marks[reached as usize] = Mark::OnPath;
                    path.push((reached, nodes[reached].progress.first_edge()));
                }
                Mark::OnPath => {
                    let cycle = path.iter().skip_while(|&&(node, _)| node != reached);
                    return Err(cycle.map(|&(node, _)| nodes[node].name.to_string()).collect());
                }
                Mark::Done => {}
            }
            let Some((node, edge)) = path.last_mut() else { break };
            if let Some(step) = nodes.follow(*edge) {
                (reached, *edge) = step;
            } else {
                reached = *node;
                marks[reached as usize] = Mark::Done;
                order.push(reached);
                path.pop();
            }
        }
    }
    Ok(order)
}

/// Ranks each node by the costliest path that starts with it.
pub(super) fn rank<E>(nodes: &mut Nodes<'_, E>, dependents_first: &[u32], costs: &[u64]) {
    if costs.is_empty() {
        return;
    }
    let mut paths = vec![0_u64; nodes.end() as usize];
    for &node in dependents_first {
        let rest =
            nodes.dependents(nodes[node].first_edge).map(|after| paths[after as usize]).max();
        let cost = costs.get(node as usize).copied().unwrap_or(0);
        paths[node as usize] = cost.saturating_add(rest.unwrap_or(0));
    }
    for (record, path) in nodes.fixed_mut().iter_mut().zip(paths) {
        // The bits of a float keep the order of any unit's costs, to seven digits, in half the space.
        record.rank = (path as f32).to_bits();
    }
}
