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
    for node in nodes.indices() {
        if nodes.progress(node).outcome() == Outcome::Unfinished {
            marks[node as usize] = Mark::Unseen;
        }
    }
    let mut order = Vec::new();
    // Each node on the way from `start`, with the dependents that are left to follow.
    let mut path = Vec::new();
    for start in 0..nodes.end() {
        let mut reached = start;
        loop {
            match marks[reached as usize] {
                Mark::Unseen => {
                    marks[reached as usize] = Mark::OnPath;
                    let first_grown = nodes.progress(reached).first_edge();
                    path.push((reached, nodes.dependents(reached, first_grown)));
                }
                Mark::OnPath => {
                    let cycle = path.iter().skip_while(|&&(node, _)| node != reached);
                    return Err(cycle.map(|&(node, _)| nodes.name(node).to_owned()).collect());
                }
                Mark::Done => {}
            }
            let Some((node, dependents)) = path.last_mut() else { break };
            if let Some(dependent) = dependents.next() {
                reached = dependent;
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
pub(super) fn ranks<E>(nodes: &Nodes<'_, E>, dependents_first: &[u32], costs: &[u64]) -> Vec<u32> {
    if costs.is_empty() {
        return Vec::new();
    }
    let mut paths = vec![0_u64; nodes.fixed_count() as usize];
    for &node in dependents_first {
        let rest = nodes.wiring.dependents(node).iter().map(|&after| paths[after as usize]).max();
        let cost = costs.get(node as usize).copied().unwrap_or(0);
        paths[node as usize] = cost.saturating_add(rest.unwrap_or(0));
    }
    // The bits of a float keep the order of any unit's costs, to seven digits, in half the space.
    paths.iter().map(|&path| (path as f32).to_bits()).collect()
}
