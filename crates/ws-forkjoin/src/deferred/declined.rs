//! The ready tasks that a joiner leaves to the workers, and for how long.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use ws_sync::clock::Deadline;

use super::marks::{Need, Visit};
use crate::task::{Node, NodeRef, bit};

/// How long a task that the joiner may not need is left to the workers. It cannot be for good: they
/// may all be waiting for a lock that the joiner holds.
const PATIENCE: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(super) struct Declined {
    queue: VecDeque<Entry>,
    /// The addresses in the queue, since a future is ready again and again.
    queued: BTreeSet<usize>,
    rivals: Vec<Rival>,
    /// The workers have let a deadline pass, so until this one the joiner does not wait for them.
    impatient_until: Option<Deadline>,
}

struct Entry {
    node: NodeRef,
    need: Need,
    deadline: Deadline,
}

/// A promise or a timer, which can end a race with no worker. While there is one, the joiner does not
/// lose patience: it would be stuck in the loser.
struct Rival {
    node: NodeRef,
    race: NodeRef,
}

/// The task that the joiner would run first.
pub(super) struct Candidate<'a> {
    pub(super) node: &'a NodeRef,
    /// Until when it is left to the workers, or `None` if no longer.
    pub(super) deadline: Option<Deadline>,
    /// Its end may bring the deadline forward.
    pub(super) rival: Option<&'a Node>,
}

fn is_unrun_timer(node: &Node) -> bool {
    node.status.load() & (bit::TIMED | bit::STARTED | bit::DONE) == bit::TIMED
}

/// Whether no rival is a reason to leave it.
fn is_urgent(node: &Node, need: Need) -> bool {
    need == Need::Sure || is_unrun_timer(node)
}

fn can_rival(node: &Node) -> bool {
    is_unrun_timer(node) || node.status.load() & (bit::PROMISED | bit::DONE) == bit::PROMISED
}

impl Declined {
    /// Call for each task that is reached through a race or a future.
    pub(super) fn note_entrant(&mut self, node: &NodeRef, race: &NodeRef) {
        if can_rival(node) {
            self.rivals.push(Rival { node: node.clone(), race: race.clone() });
        }
    }

    /// Call when a future has been polled, and so may wait for other things.
    pub(super) fn forget_rivals_in(&mut self, future: &Node) {
        while self.rivals.pop_if(|rival| rival.race.id() == future.id()).is_some() {}
    }

    /// Unless it `may_run` the task, the joiner does so only if the pool has no thread to give.
    pub(super) fn push(&mut self, Visit { node, need, is_news, .. }: Visit, may_run: bool) {
        if !self.queued.insert(node.address()) {
            return;
        }
        let deadline = if may_run { Deadline::after(PATIENCE) } else { Deadline::NEVER };
        // What must not wait for a rival goes first. Next comes what may follow from a rival's end,
        // but no future that keeps yielding.
        let is_first = match self.queue.front() {
            Some(first) if may_run && !is_unrun_timer(&node) => {
                let is_fresh = is_news && node.status.load() & bit::STARTED == 0;
                !is_urgent(&first.node, first.need)
                    && (is_fresh || need == Need::Sure && !self.rivals.is_empty())
            }
            _ => may_run,
        };
        let entry = Entry { node, need, deadline };
        if is_first { self.queue.push_front(entry) } else { self.queue.push_back(entry) }
    }

    fn pop(&mut self) -> Option<(NodeRef, Need)> {
        let Entry { node, need, .. } = self.queue.pop_front()?;
        self.queued.remove(&node.address());
        Some((node, need))
    }

    /// Takes the candidate, after a wait in which no worker did.
    pub(super) fn take_overdue(&mut self) -> Option<(NodeRef, Need)> {
        if self.queue.front()?.deadline.has_passed() && !self.is_impatient() {
            self.impatient_until = Some(Deadline::after(PATIENCE));
        }
        self.pop()
    }

    pub(super) fn candidate(&mut self) -> Option<Candidate<'_>> {
        while self.queue.front().is_some_and(|first| !first.node.is_ready()) {
            self.pop();
        }
        let rivals = self.rivals.len();
        while self.rivals.pop_if(|it| !can_rival(&it.node) || it.race.status.is_done()).is_some() {}
        let first = self.queue.front_mut()?;
        let has_deadline = first.deadline.remaining().is_some();
        if has_deadline && self.rivals.len() < rivals {
            // The news of that rival's end may still be on its way.
            (first.deadline, self.impatient_until) = (Deadline::after(PATIENCE), None);
        }
        let Entry { node, need, deadline } = self.queue.front()?;
        let rival = self.rivals.last().filter(|_| !is_urgent(node, *need)).map(|it| &*it.node);
        let deadline = match rival {
            Some(_) => Some(Deadline::NEVER),
            None => Some(*deadline).filter(|_| !(has_deadline && self.is_impatient())),
        };
        Some(Candidate { node, deadline, rival })
    }

    fn is_impatient(&self) -> bool {
        self.impatient_until.is_some_and(|end| !end.has_passed())
    }
}
