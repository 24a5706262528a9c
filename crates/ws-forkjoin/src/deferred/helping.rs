//! Joining a task that may not be ready: the joiner runs what that waits for, and nothing else.
//!
//! It walks back along the edges, with a list for a stack, and runs what is ready. It *marks* each
//! task that it cannot run yet, and is told when a marked task is queued. So it passes each edge
//! once, however often it has to wait.

use std::sync::Arc;
use std::task::Waker;

use ws_sched::{AbortOnUnwind, Awaited, Frame, Local, PoolState, Request, TaskId};
use ws_sync::Parker;

use super::Due;
use super::declined::{Candidate, Declined};
use super::marks::{Inbox, Marker, Need, Visit};
use crate::task::{Claim, Node, NodeRef, bit, refuse_deadlock, wait_in};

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
                .0
                .pool()
                .enter_erased(&mut |local| runnable = joiner.run_from(first.clone(), local));
        }
    }
}

/// A task that the joiner should run now.
type Runnable = (NodeRef, Need);

struct Joiner<'a> {
    goal: &'a NodeRef,
    inbox: Arc<Inbox>,
    /// By [`Need`].
    markers: [Marker; 2],
    to_visit: Vec<Visit>,
    /// Needed for sure, and seen running.
    running: Vec<NodeRef>,
    declined: Declined,
    /// Whether it has seen a prerequisite that an ancestor could cancel without the goal.
    has_strangers: bool,
    /// A thread from outside the pool has no priority to lend.
    is_inside: bool,
}

impl<'a> Joiner<'a> {
    fn new(goal: &'a NodeRef) -> Self {
        let inbox = Arc::<Inbox>::default();
        let markers = [Need::Sure, Need::Perhaps].map(|need| Marker::new(&inbox, need));
        let to_visit = vec![Visit::news(goal.clone(), Need::Sure)];
        let (running, declined) = Default::default();
        let is_inside = Local::is_attached_to(goal.pool());
        Self { goal, inbox, markers, to_visit, running, declined, has_strangers: false, is_inside }
    }

    /// Runs tasks for as long as the next is in this pool, and returns the first that is not.
    fn run_from(&mut self, first: Runnable, local: &Local<'_>) -> Option<Runnable> {
        let (pool, (mut node, mut need)) = (local.scheduler(), first);
        let is_lender = self.is_inside && pool.has_requests();
        while node.is_in(pool) {
            let is_wanted = |next: &Node| {
                next.is_in(pool)
                    && next.with_edges(|it| self.markers[Need::Sure as usize].is_among(&it.marks))
            };
            let run = |node: &Node, claim: Claim<'_>| {
                let run = || claim.run(local, true, &is_wanted);
                if is_lender { pool.lending_priority(|| node.request(), run) } else { run() }
            };
            let mut successor = None;
            if let Some(claim) = node.claim_if_ready() {
                AbortOnUnwind::run(|| node.status.drop_spent_tokens(pool));
                successor = run(&node, claim);
            } else if need == Need::Sure && !node.status.is_done() {
                self.running.push(node);
            }
            while let Some(due) = successor.take_if(|_| !self.goal.status.is_done()) {
                successor = due.0.claim().and_then(|claim| run(&due.0, claim));
            }
            successor.into_iter().for_each(Due::queue);
            (node, need) = self.next_runnable()?;
        }
        Some((node, need))
    }

    fn next_runnable(&mut self) -> Option<Runnable> {
        while !self.goal.status.is_done() {
            // News comes first, since it may make the rest needless.
            if self.inbox.has_news() {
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
    fn visit(&mut self, visit: Visit) -> Option<Runnable> {
        let (node, need) = (&visit.node, visit.need);
        visit.race.as_ref().inspect(|race| self.declined.note_entrant(node, race));
        let mut word = node.status.load();
        // Only a task that is waiting, or may do so again, will have news.
        if word & bit::DONE == 0 && word & (bit::WAITING | bit::RESUMABLE) != 0 {
            word = self.pass(&visit)?;
        }
        if word & bit::DONE != 0 {
            return None;
        }
        if word & bit::CLAIMED != 0 {
            if need == Need::Sure && !self.running.last().is_some_and(|it| it.id() == node.id()) {
                refuse_deadlock(node.id());
                self.running.push(visit.node);
            }
        } else if node.pool().keeps_caller_outside() {
            self.declined.push(visit, false);
        // A future that keeps yielding may be waiting for a task that needs the joiner's turn.
        } else if need == Need::Perhaps || word & bit::STARTED != 0 {
            self.declined.push(visit, true);
        } else {
            return Some((visit.node, need));
        }
        None
    }

    /// Marks a task, and lists its prerequisites if it is waiting. Otherwise returns its state word,
    /// unless it has been here before.
    fn pass(&mut self, visit: &Visit) -> Option<u32> {
        let Visit { ref node, need, is_news, ref race } = *visit;
        if is_news && node.status.load() & bit::STARTED != 0 {
            self.declined.forget_rivals_in(node);
        }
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
            let (need, race) = match word & (bit::NEEDS_ANY | bit::RESUMABLE) {
                0 => (need, race.as_ref()),
                _ => (Need::Perhaps, Some(node)),
            };
            let unfinished = edges.prerequisites.iter().filter(|it| !it.status.is_done());
            let visits = unfinished.map(|it| {
                self.has_strangers |= it.has_other_ancestors(node) && it.is_waiting();
                Visit { node: it.clone(), need, is_news: false, race: race.cloned() }
            });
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
    fn wait(&mut self) -> Option<Runnable> {
        if self.has_strangers {
            self.goal.heed_all_ancestors()
        } else {
            self.goal.heed_ancestors()
        }
        let is_running =
            |it: &NodeRef| it.status.load() & (bit::CLAIMED | bit::DONE) == bit::CLAIMED;
        while self.running.pop_if(|node| !is_running(node)).is_some() {}
        let helped = self.running.last().unwrap_or(self.goal);
        let candidate = self.declined.candidate();
        let watched = candidate.as_ref().map_or(helped, |it| it.node);
        let rival = candidate.as_ref().and_then(|it| it.rival);
        let change = Change { goal: self.goal, watched, rival, helped, inbox: &self.inbox };
        let wait = || {
            let is_left = candidate.is_some_and(|Candidate { node, deadline, .. }| {
                let deadline = deadline.filter(|_| node.pool().state() != PoolState::Terminated);
                deadline.is_none_or(|deadline| node.pool().park_unless_stalled(&change, deadline))
            });
            if !is_left && !change.is_done() {
                wait_in(helped.pool(), &change);
            }
            is_left
        };
        let wait = || helped.pool().lending_priority(|| helped.request(), wait);
        let is_left = watched.pool().lending_priority(|| watched.request(), wait);
        let key = Frame::with_current(|frame| Arc::as_ptr(frame.parker()).addr());
        change.others().for_each(|node| node.status.unwatch(key));
        if is_left && watched.is_ready() { self.declined.take_overdue() } else { None }
    }
}

impl Drop for Joiner<'_> {
    fn drop(&mut self) {
        self.inbox.close();
    }
}

/// News, or the end of the goal or of a task that is watched.
struct Change<'a> {
    goal: &'a Node,
    watched: &'a Node,
    rival: Option<&'a Node>,
    /// The task whose parts the joiner runs meanwhile.
    helped: &'a Node,
    inbox: &'a Inbox,
}

impl Change<'_> {
    fn others(&self) -> impl Iterator<Item = &Node> {
        self.rival.into_iter().chain([self.watched])
    }
}

impl Awaited for Change<'_> {
    fn id(&self) -> TaskId {
        self.helped.id()
    }

    fn is_nested(&self) -> bool {
        false
    }

    fn is_under_way_in(&self, request: &Arc<Request>) -> bool {
        // A rival may need a thread, and so may a future between its polls.
        let may_go_on_alone = self.helped.status.load() & bit::RESUMABLE == 0
            && std::ptr::eq(self.watched, self.helped);
        may_go_on_alone && self.helped.is_under_way_in(request)
    }

    fn is_done(&self) -> bool {
        self.inbox.has_news()
            || self.goal.status.is_done()
            || self.others().any(|it| it.status.is_done())
    }

    fn prepare_to_park(&self, parker: &Arc<Parker>) {
        self.inbox.unpark_on_news(parker);
        for node in self.others().chain([self.goal]) {
            node.status.watch(Arc::as_ptr(parker).addr(), Waker::from(Arc::clone(parker)));
        }
    }
}
