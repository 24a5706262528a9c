//! Joining a task that may not be ready: the joiner runs what that waits for, and nothing else.
//!
//! It walks back along the edges, with a list for a stack, and runs what is ready. It *marks* each
//! task that it cannot run yet, and is told when a marked task is queued. So it passes each edge
//! once, however often it has to wait.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;

use ws_sched::{AbortOnUnwind, Awaited, Frame, Local, PoolState, TaskId};
use ws_sync::atomic::{AtomicBool, Ordering};
use ws_sync::{Mutex, Parker};

use crate::task::{Node, NodeRef, bit, refuse_deadlock, wait_in};

/// How much a joiner needs a task.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    Sure,
    /// Its own task may end without it. So it is left to the workers, if there are any.
    Perhaps,
}

#[derive(Clone)]
struct Mark(Arc<Inbox>, Need);

/// The joiners that want to hear of a task. All tasks that have one and the same mark share a list.
#[derive(Default)]
pub(super) struct Marks(Option<Arc<Vec<Mark>>>);

impl Marks {
    fn all(&self) -> &[Mark] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }

    fn has(&self, Mark(inbox, need): &Mark) -> bool {
        self.all().iter().any(|other| Arc::ptr_eq(&other.0, inbox) && other.1 == *need)
    }

    /// Returns whether the one mark in `own` is new here.
    fn add(&mut self, own: &Arc<Vec<Mark>>) -> bool {
        let is_new = !self.has(&own[0]);
        match &mut self.0 {
            None => self.0 = Some(Arc::clone(own)),
            Some(marks) if is_new => {
                let marks = Arc::make_mut(marks);
                marks.retain(|other| !other.0.has_left.load(Ordering::Relaxed));
                marks.push(own[0].clone());
            }
            Some(_) => {}
        }
        is_new
    }
}

#[derive(Default)]
struct Inbox {
    mail: Mutex<Mail>,
    /// Both Relaxed: written under the lock, which a joiner takes before it parks.
    has_news: AtomicBool,
    has_left: AtomicBool,
}

#[derive(Default)]
struct Mail {
    news: Vec<Visit>,
    sleeper: Option<Arc<Parker>>,
}

struct Visit {
    node: NodeRef,
    need: Need,
    /// Whether the task has changed, so that an earlier visit does not make up for this one.
    is_news: bool,
}

impl NodeRef {
    /// Call after making it ready, or waiting again. A joiner that marks it later sees that itself.
    #[inline]
    pub(super) fn tell_joiners(&self) {
        if self.status.load() & bit::MARKED != 0 {
            self.send_news();
        }
    }

    fn send_news(&self) {
        let marks = Marks(self.shared.links.edges.lock().marks.0.clone());
        for Mark(inbox, need) in marks.all() {
            let mut mail = inbox.mail.lock();
            if !inbox.has_left.load(Ordering::Relaxed) {
                mail.news.push(Visit { node: self.clone(), need: *need, is_news: true });
                inbox.has_news.store(true, Ordering::Relaxed);
                let sleeper = mail.sleeper.take();
                drop(mail);
                sleeper.into_iter().for_each(|sleeper| sleeper.unpark());
            }
        }
    }
}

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
    marks: [Arc<Vec<Mark>>; 2],
    to_visit: Vec<Visit>,
    /// Needed for sure, and seen running.
    running: Vec<NodeRef>,
    /// Seen ready, and left to the workers.
    declined: VecDeque<NodeRef>,
}

impl<'a> Joiner<'a> {
    fn new(goal: &'a NodeRef) -> Self {
        let inbox = Arc::<Inbox>::default();
        let marks =
            [Need::Sure, Need::Perhaps].map(|need| Arc::new(vec![Mark(Arc::clone(&inbox), need)]));
        let to_visit = vec![Visit { node: goal.clone(), need: Need::Sure, is_news: true }];
        Self { goal, inbox, marks, to_visit, running: Vec::new(), declined: VecDeque::new() }
    }

    /// Runs tasks for as long as the next is in this pool, and returns the first that is not.
    fn run_from(&mut self, first: NodeRef, local: &Local<'_>) -> Option<NodeRef> {
        let (pool, mut node, mut has_job) = (local.scheduler(), first, true);
        while node.is_in(pool) {
            let is_wanted = |next: &Node| {
                next.is_in(pool)
                    && next.status.load() & bit::MARKED != 0
                    && next.shared.links.edges.lock().marks.has(&self.marks[Need::Sure as usize][0])
            };
            let mut successor = None;
            if let Some(claim) = node.claim_if_ready() {
                if has_job {
                    AbortOnUnwind::run(|| node.status.drop_spent_tokens(pool));
                }
                successor = claim.run(local, true, &is_wanted);
            } else if !node.status.is_done() {
                self.running.push(node);
            }
            has_job = successor.is_none();
            node = match successor {
                Some(successor) if self.goal.status.is_done() => {
                    successor.queue();
                    return None;
                }
                Some(successor) => successor,
                None => self.next_runnable()?,
            };
        }
        Some(node)
    }

    fn next_runnable(&mut self) -> Option<NodeRef> {
        while !self.goal.status.is_done() {
            if self.to_visit.is_empty() && self.inbox.has_news.load(Ordering::Relaxed) {
                let mut mail = self.inbox.mail.lock();
                std::mem::swap(&mut self.to_visit, &mut mail.news);
                self.inbox.has_news.store(false, Ordering::Relaxed);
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
        if word & bit::DONE != 0 {
            return None;
        }
        // Only a task that is waiting, or may do so again, will have news.
        if word & (bit::WAITING | bit::RESUMABLE) != 0 {
            let mut edges = node.shared.links.edges.lock();
            word = node.status.set(bit::MARKED);
            if word & bit::DONE != 0 || !edges.marks.add(&self.marks[need as usize]) && !is_news {
                return None;
            }
            if word & bit::WAITING != 0 {
                let need = if word & (bit::NEEDS_ANY | bit::RESUMABLE) == 0 {
                    need
                } else {
                    Need::Perhaps
                };
                let unfinished = edges.prerequisites.iter().rev().filter(|it| !it.status.is_done());
                let visit = |node: &NodeRef| Visit { node: node.clone(), need, is_news: false };
                self.to_visit.extend(unfinished.map(visit));
                return None;
            }
        }
        if word & bit::CLAIMED != 0 {
            if need == Need::Sure && !self.running.last().is_some_and(|it| it.id() == node.id()) {
                refuse_deadlock(node.id());
                self.running.push(node);
            }
        } else if need == Need::Perhaps
            // A future that keeps yielding may be waiting for a task that needs the joiner's turn.
            || word & bit::STARTED != 0
            || node.pool().keeps_caller_outside()
        {
            self.declined.push_back(node);
        } else {
            return Some(node);
        }
        None
    }

    /// Waits for a change. Returns a task that it had declined, if nobody else can run that.
    fn wait(&mut self) -> Option<NodeRef> {
        self.goal.heed_ancestors();
        let is_over =
            |node: &NodeRef| node.status.load() & (bit::CLAIMED | bit::DONE) != bit::CLAIMED;
        while self.declined.front().is_some_and(|node| !node.is_ready()) {
            self.declined.pop_front();
        }
        while self.running.last().is_some_and(is_over) {
            self.running.pop();
        }
        let watched = self.declined.front().or(self.running.last()).unwrap_or(self.goal);
        let helped = self.running.last().unwrap_or(self.goal);
        let change = Change { goal: self.goal, watched, helped, inbox: &self.inbox };
        let is_stalled = !self.declined.is_empty()
            && (watched.pool().state() == PoolState::Terminated
                || watched.pool().park_unless_stalled(&change));
        if !is_stalled && !change.is_done() {
            wait_in(helped.pool(), &change);
        }
        Frame::with_current(|frame| watched.status.unwatch(Arc::as_ptr(frame.parker()).addr()));
        if is_stalled { self.declined.pop_front() } else { None }
    }
}

impl Drop for Joiner<'_> {
    fn drop(&mut self) {
        let mut mail = self.inbox.mail.lock();
        self.inbox.has_left.store(true, Ordering::Relaxed);
        // Dropped after the lock.
        let _news = std::mem::take(&mut *mail);
        drop(mail);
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
        self.inbox.has_news.load(Ordering::Relaxed)
            || self.goal.status.is_done()
            || self.watched.status.is_done()
    }

    fn prepare_to_park(&self, parker: &Arc<Parker>) {
        self.inbox.mail.lock().sleeper = Some(Arc::clone(parker));
        for node in [self.goal, self.watched] {
            node.status.watch(Arc::as_ptr(parker).addr(), Waker::from(Arc::clone(parker)));
        }
    }
}
