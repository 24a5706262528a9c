//! Joining a task that may not be ready: the joiner runs what that waits for, and nothing else.
//!
//! It walks back along the edges, with a list for a stack, and runs what is ready. It *marks* each
//! task that it cannot run yet, and is told when a marked task is queued. So it passes each edge
//! once, however often it has to wait.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use ws_sched::{AbortOnUnwind, Awaited, Frame, Local, PoolState, TaskId};
use ws_sync::Parker;
use ws_sync::clock::Deadline;

use super::Due;
use super::marks::{Inbox, Marker, Need, Visit};
use crate::task::{Node, NodeRef, bit, refuse_deadlock, wait_in};

/// How long a task that the joiner may not need is left to the workers. It cannot be for good: they
/// may all be waiting for a lock that the joiner holds.
const PATIENCE: Duration = Duration::from_millis(50);

/// Returns once the task is done.
pub(crate) fn join(goal: NodeRef) {
    if goal.status.is_done() {
        return;
    }
    let mut joiner = Joiner::new(&goal);
    while !goal.status.is_done() {
        let mut runnable = joiner.next_runnable().or_else(|| joiner.wait());
        // A thread from outside is a guest only while it has something to run. Asleep in the pool,
        // it would keep that from terminating, and so from cancelling the task.
        while let Some(first) = runnable.take() {
            first
                .pool()
                .enter_erased(&mut |local| runnable = joiner.run_from(first.clone(), local));
        }
    }
}

struct Joiner<'a> {
    goal: &'a NodeRef,
    inbox: Arc<Inbox>,
    /// By [`Need`].
    markers: [Marker; 2],
    to_visit: Vec<Visit>,
    /// Needed for sure, and seen running.
    running: Vec<NodeRef>,
    /// Seen ready, and left to the workers until then.
    declined: VecDeque<(NodeRef, Deadline)>,
    /// The workers have let one such time pass, so until this one the joiner does not wait for them.
    impatient_until: Option<Deadline>,
}

impl<'a> Joiner<'a> {
    fn new(goal: &'a NodeRef) -> Self {
        let inbox = Arc::<Inbox>::default();
        let markers = [Need::Sure, Need::Perhaps].map(|need| Marker::new(&inbox, need));
        let to_visit = vec![Visit { node: goal.clone(), need: Need::Sure, is_news: true }];
        let (running, declined) = Default::default();
        Self { goal, inbox, markers, to_visit, running, declined, impatient_until: None }
    }

    /// Runs tasks for as long as the next is in this pool, and returns the first that is not.
    fn run_from(&mut self, first: NodeRef, local: &Local<'_>) -> Option<NodeRef> {
        let (pool, mut node) = (local.scheduler(), first);
        while node.is_in(pool) {
            let is_wanted = |next: &Node| {
                next.is_in(pool)
                    && next.with_edges(|it| self.markers[Need::Sure as usize].is_among(&it.marks))
            };
            let mut successor = None;
            if let Some(claim) = node.claim_if_ready() {
                AbortOnUnwind::run(|| node.status.drop_spent_tokens(pool));
                successor = claim.run(local, true, &is_wanted);
            } else if !node.status.is_done() {
                self.running.push(node);
            }
            while let Some(due) = successor.take_if(|_| !self.goal.status.is_done()) {
                successor = due.0.claim().and_then(|claim| claim.run(local, true, &is_wanted));
            }
            successor.into_iter().for_each(Due::queue);
            node = self.next_runnable()?;
        }
        Some(node)
    }

    fn next_runnable(&mut self) -> Option<NodeRef> {
        while !self.goal.status.is_done() {
            if self.to_visit.is_empty() && self.inbox.has_news() {
                self.inbox.collect(&mut self.to_visit);
            }
            let visit = self.to_visit.pop()?;
            if let Some(runnable) = self.visit(visit) {
                return Some(runnable);
            }
        }
        None
    }

    /// Gives the task back if the joiner should run it now.
    fn visit(&mut self, Visit { node, need, is_news }: Visit) -> Option<NodeRef> {
        let mut word = node.status.load();
        // Only a task that is waiting, or may do so again, will have news.
        if word & bit::DONE == 0 && word & (bit::WAITING | bit::RESUMABLE) != 0 {
            word = self.pass(&node, need, is_news)?;
        }
        if word & bit::DONE != 0 {
            return None;
        }
        if word & bit::CLAIMED != 0 {
            if need == Need::Sure && !self.running.last().is_some_and(|it| it.id() == node.id()) {
                refuse_deadlock(node.id());
                self.running.push(node);
            }
        } else if node.pool().keeps_caller_outside() {
            self.declined.push_back((node, Deadline::NEVER));
        // A future that keeps yielding may be waiting for a task that needs the joiner's turn.
        } else if need == Need::Perhaps || word & bit::STARTED != 0 {
            self.declined.push_back((node, Deadline::after(PATIENCE)));
        } else {
            return Some(node);
        }
        None
    }

    /// Marks a task, and lists its prerequisites if it is waiting. Otherwise returns its state word,
    /// unless it has been here before.
    fn pass(&mut self, node: &Node, need: Need, is_news: bool) -> Option<u32> {
        node.with_edges(|edges| {
            let marker = &self.markers[need as usize];
            let is_new = !marker.is_among(&edges.marks);
            let word = (is_new || is_news).then(|| node.status.raise(bit::MARKED))?;
            if is_new && word & bit::DONE == 0 {
                marker.add_to(&mut edges.marks);
            }
            if word & (bit::WAITING | bit::CLAIMED) != bit::WAITING {
                return Some(word);
            }
            let need =
                if word & (bit::NEEDS_ANY | bit::RESUMABLE) == 0 { need } else { Need::Perhaps };
            let unfinished = edges.prerequisites.iter().filter(|it| !it.status.is_done());
            let visits = unfinished.map(|it| Visit { node: it.clone(), need, is_news: false });
            // A fan is run from its end, since thieves take the oldest jobs.
            if edges.prerequisites.len() > 2 {
                self.to_visit.extend(visits);
            } else {
                self.to_visit.extend(visits.rev());
            }
            None
        })
    }

    /// Waits for a change. Returns a task that it had declined, if nobody else will run that.
    fn wait(&mut self) -> Option<NodeRef> {
        self.goal.heed_ancestors();
        let is_running =
            |it: &NodeRef| it.status.load() & (bit::CLAIMED | bit::DONE) == bit::CLAIMED;
        while self.running.pop_if(|node| !is_running(node)).is_some() {}
        while self.declined.front().is_some_and(|(node, _)| !node.is_ready()) {
            self.declined.pop_front();
        }
        let helped = self.running.last().unwrap_or(self.goal);
        let watched = self.declined.front().map_or(helped, |(node, _)| node);
        let change = Change { goal: self.goal, watched, helped, inbox: &self.inbox };
        let must_run_it = self.declined.front().is_some_and(|&(_, deadline)| {
            let is_impatient = self.impatient_until.is_some_and(|end| !end.has_passed());
            if is_impatient && deadline.remaining().is_some()
                || watched.pool().state() == PoolState::Terminated
            {
                return true;
            }
            let is_left = watched.pool().park_unless_stalled(&change, deadline);
            if deadline.has_passed() && watched.is_ready() {
                self.impatient_until = Some(Deadline::after(PATIENCE));
            }
            is_left
        });
        if !must_run_it && !change.is_done() {
            wait_in(helped.pool(), &change);
        }
        Frame::with_current(|frame| watched.status.unwatch(Arc::as_ptr(frame.parker()).addr()));
        must_run_it.then(|| self.declined.pop_front())?.map(|(node, _)| node)
    }
}

impl Drop for Joiner<'_> {
    fn drop(&mut self) {
        self.inbox.close();
    }
}

/// News, or the end of either of two tasks.
struct Change<'a> {
    goal: &'a Node,
    watched: &'a Node,
    /// The task whose parts the joiner runs meanwhile.
    helped: &'a Node,
    inbox: &'a Inbox,
}

impl Awaited for Change<'_> {
    fn id(&self) -> TaskId {
        self.helped.id()
    }

    fn is_nested(&self) -> bool {
        false
    }

    fn is_done(&self) -> bool {
        self.inbox.has_news() || self.goal.status.is_done() || self.watched.status.is_done()
    }

    fn prepare_to_park(&self, parker: &Arc<Parker>) {
        self.inbox.unpark_on_news(parker);
        for node in [self.goal, self.watched] {
            node.status.watch(Arc::as_ptr(parker).addr(), Waker::from(Arc::clone(parker)));
        }
    }
}
