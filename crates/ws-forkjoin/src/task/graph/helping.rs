//! Joining a task that may not be ready: the joiner runs what it certainly needs, and nothing else.
//!
//! It walks back along the edges, with a list for a stack, and runs what is ready. It *marks* each
//! task that it cannot run yet, and is told when a marked task is queued. So it passes each edge
//! once, however often it has to wait.
//!
//! What lies behind a race or a future may not be needed, and could keep the joiner long after its wait
//! is over. Those tasks become [errands](super::errands). So do a future's polls, since the joiner's thread
//! may belong to another executor. The joiner runs an errand only if the pool has no thread to give.

use std::sync::Arc;
use std::task::Waker;

use ws_sched::{AbortOnUnwind, Arrival, Awaited, Frame, Local, RequestRef, TaskId, park_until};
use ws_sync::Parker;
use ws_sync::clock::Deadline;

use super::Due;
use super::errands::{Errand, Errands};
use super::marks::{Inbox, Marker, Need, Visit};
use crate::context::Token;
use crate::task::{Claim, Node, NodeRef, bit, refuse_deadlock, wait_in};

/// Returns once the task is done, or the `caller`'s token is cancelled. A caller that may leave early
/// cannot be certain that it needs any task.
pub(crate) fn join(goal: NodeRef, caller: Option<&Arc<Token>>) {
    if goal.status.is_done() {
        return;
    }
    let mut joiner = Joiner::new(&goal, caller);
    while !joiner.is_over() {
        let mut runnable = joiner.next_runnable().or_else(|| joiner.wait());
        // A thread from outside is a guest only while it has something to run. Asleep in the pool,
        // it would keep that from terminating, and so from cancelling the task.
        while let Some(first) = runnable.take() {
            // The workers may finish the goal while this thread waits for room.
            let end = End(&goal);
            let arrival = Arrival { until_done: Some(&end), ..Arrival::default() };
            first
                .pool()
                .enter_as(arrival, &mut |local| runnable = joiner.run_from(first.clone(), local));
        }
    }
}

/// The joiner's lists of errands, from the most urgent.
#[derive(Clone, Copy)]
enum List {
    /// A timeout must not wait behind the work that it limits.
    Timers,
    Tasks,
    /// Callers add no thread to a pool that takes no guests, so this list is never started.
    LeftToWorkers,
}

struct Joiner<'a> {
    goal: &'a NodeRef,
    caller: Option<&'a Arc<Token>>,
    inbox: Arc<Inbox>,
    /// By [`Need`].
    markers: [Marker; 2],
    to_visit: Vec<Visit>,
    /// Needed for sure, and seen running.
    running: Vec<NodeRef>,
    /// By [`List`].
    errands: [Option<Errands>; 3],
    /// The latest errand, which gets the joiner's priority.
    borrower: Option<NodeRef>,
    /// A thread from outside the pool has no priority to lend.
    is_inside: bool,
}

impl<'a> Joiner<'a> {
    fn new(goal: &'a NodeRef, caller: Option<&'a Arc<Token>>) -> Self {
        let inbox = Arc::<Inbox>::default();
        let markers = [Need::Sure, Need::Perhaps].map(|need| Marker::new(&inbox, need));
        let need = if caller.is_some() { Need::Perhaps } else { Need::Sure };
        let to_visit = vec![Visit::news(goal.clone(), need)];
        let (running, errands, borrower) = Default::default();
        let is_inside = Local::is_attached_to(goal.pool());
        Self { goal, caller, inbox, markers, to_visit, running, errands, borrower, is_inside }
    }

    fn is_over(&self) -> bool {
        self.goal.status.is_done() || self.caller.is_some_and(Token::is_cancelled)
    }

    /// Runs tasks for as long as the next is in this pool, and returns the first that is not.
    fn run_from(&mut self, mut node: NodeRef, local: &Local<'_>) -> Option<NodeRef> {
        let pool = local.scheduler();
        let is_lender = self.is_inside && pool.sleep.has_requests();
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
                AbortOnUnwind::run(|| node.status.drop_spent_jobs(pool));
                successor = run(&node, claim);
            } else if !node.status.is_done() {
                self.running.push(node);
            }
            while let Some(due) = successor.take_if(|_| !self.goal.status.is_done()) {
                successor = due.0.claim().and_then(|claim| run(&due.0, claim));
            }
            successor.into_iter().for_each(Due::queue);
            node = self.next_runnable()?;
        }
        Some(node)
    }

    fn next_runnable(&mut self) -> Option<NodeRef> {
        while !self.is_over() {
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
    fn visit(&mut self, visit: Visit) -> Option<NodeRef> {
        let mut word = visit.node.status.load();
        // Only a task that is waiting, or may do so again, will have news.
        if word & bit::DONE == 0 && word & (bit::WAITING | bit::RESUMABLE) != 0 {
            word = self.pass(&visit)?;
        }
        let Visit { node, need, .. } = visit;
        let is_polled = word & (bit::RESUMABLE | bit::TIMED | bit::DOOMED) == bit::RESUMABLE;
        if word & bit::DONE != 0 {
            // There is nothing left to do.
        } else if word & bit::CLAIMED != 0 {
            if need == Need::Sure && !self.running.last().is_some_and(|it| it.id() == node.id()) {
                refuse_deadlock(node.id());
                self.running.push(node);
            }
        } else if word & bit::WITHDRAWN != 0 && need == Need::Sure {
            node.skip();
        } else if word & bit::WITHDRAWN == 0 && self.must_leave(&node) {
            self.delegate(node, List::LeftToWorkers);
        } else if need == Need::Perhaps || is_polled {
            self.delegate(node, if word & bit::TIMED == 0 { List::Tasks } else { List::Timers });
        } else {
            return Some(node);
        }
        None
    }

    /// Whether running it, here or on a thread of the goal's pool, would make a guest where none is allowed.
    fn must_leave(&self, node: &Node) -> bool {
        node.pool().keeps_caller_outside()
            || !node.pool().config().guests && !node.is_in(self.goal.pool())
    }

    fn delegate(&mut self, node: NodeRef, list: List) {
        let errands = self.errands[list as usize].get_or_insert_default();
        errands.push(Errand::Run(node.clone()));
        if !matches!(list, List::LeftToWorkers) {
            errands.start(self.goal.pool());
        }
        self.borrower = Some(node);
    }

    /// Marks a task, and lists its prerequisites if it is waiting. Otherwise returns its state word,
    /// unless it has been here before.
    fn pass(&mut self, &Visit { ref node, need, is_news }: &Visit) -> Option<u32> {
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

    /// Waits for a change. Returns one of its errands, if nobody else will run that.
    fn wait(&mut self) -> Option<NodeRef> {
        // A timeout cannot wait for the workers, since they may be running what it limits.
        let timers = self.errands[List::Timers as usize].as_ref().filter(|it| !it.has_job());
        if let Some(timer) = timers.and_then(Errands::first_ready) {
            return Some(timer);
        }
        let is_running =
            |it: &NodeRef| it.status.load() & (bit::CLAIMED | bit::DONE) == bit::CLAIMED;
        while self.running.pop_if(|node| !is_running(node)).is_some() {}
        let (goal, helped) = (self.goal, self.running.last().unwrap_or(self.goal));
        let borrower = self.borrower.as_ref().filter(|it| !it.status.is_done()).unwrap_or(helped);
        let errand = self.errands.iter().flatten().find_map(Errands::first_ready);
        let change = Change { joiner: self, helped, is_alone: borrower.id() == helped.id() };
        let is_stalled = |node: &NodeRef| node.pool().park_unless_stalled(&change, Deadline::NEVER);
        let wait = || {
            let is_left = errand.as_ref().is_some_and(is_stalled);
            if is_left || change.is_done() {
                // There is no need to wait any longer.
            } else if self.caller.is_some() {
                park_until(&change, Deadline::NEVER);
            } else {
                wait_in(helped.pool(), &change);
            }
            is_left
        };
        let wait = || helped.pool().lending_priority(|| helped.request(), wait);
        let wait = || borrower.pool().lending_priority(|| borrower.request(), wait);
        // One frame for the whole wait, so that a thread from outside has one parker to take back.
        let is_left = Frame::with_current(|frame| {
            let is_left = match self.caller {
                Some(token) => token.unparking(frame.parker(), wait),
                None => wait(),
            };
            for node in [goal, helped] {
                node.status.unwatch(Arc::as_ptr(frame.parker()).addr());
            }
            is_left
        });
        errand.filter(|node| is_left && node.is_ready())
    }
}

impl Drop for Joiner<'_> {
    fn drop(&mut self) {
        self.inbox.close();
        self.errands.iter().flatten().for_each(Errands::clear);
    }
}

/// News, or the end of the join or of the task that is helped.
struct Change<'a> {
    joiner: &'a Joiner<'a>,
    /// The task whose parts the joiner runs meanwhile.
    helped: &'a Node,
    /// Whether it waits for no errand besides.
    is_alone: bool,
}

impl Awaited for Change<'_> {
    fn id(&self) -> TaskId {
        self.helped.id()
    }

    fn is_nested(&self) -> bool {
        false
    }

    fn is_under_way_in(&self, request: &RequestRef) -> bool {
        // An errand needs a thread, and so does a future between its polls.
        self.is_alone
            && self.helped.status.load() & bit::RESUMABLE == 0
            && self.helped.is_under_way_in(request)
    }

    fn is_done(&self) -> bool {
        self.joiner.inbox.has_news() || self.helped.status.is_done() || self.joiner.is_over()
    }

    fn prepare_to_park(&self, parker: &Arc<Parker>) {
        self.joiner.inbox.unpark_on_news(parker);
        [self.helped, self.joiner.goal]
            .into_iter()
            .for_each(|node| End(node).prepare_to_park(parker));
    }
}

/// The end of a task.
struct End<'a>(&'a Node);

impl Awaited for End<'_> {
    fn id(&self) -> TaskId {
        self.0.id()
    }

    fn is_done(&self) -> bool {
        self.0.status.is_done()
    }

    fn prepare_to_park(&self, parker: &Arc<Parker>) {
        self.0.status.watch(Arc::as_ptr(parker).addr(), Waker::from(Arc::clone(parker)));
    }
}
