//! How a joiner hears that a task which it has passed is ready now.

use std::sync::Arc;

use ws_sync::atomic::{AtomicBool, Ordering};
use ws_sync::{Mutex, Parker};

use crate::task::{NodeRef, bit};

/// How much a joiner needs a task.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    Sure,
    /// Its own task may end without it. So it is left to another thread.
    Perhaps,
}

pub(super) struct Visit {
    pub(super) node: NodeRef,
    pub(super) need: Need,
    /// Whether the task has changed, so that an earlier visit does not make up for this one.
    pub(super) is_news: bool,
}

impl Visit {
    pub(super) fn news(node: NodeRef, need: Need) -> Self {
        Self { node, need, is_news: true }
    }
}

#[derive(Clone)]
struct Mark(Arc<Inbox>, Need);

/// The joiners that want to hear of a task. All tasks that have one and the same mark share a list.
#[derive(Default)]
pub(super) struct Marks(Option<Arc<Vec<Mark>>>);

/// What one joiner marks tasks with.
pub(super) struct Marker(Arc<Vec<Mark>>);

impl Marker {
    pub(super) fn new(inbox: &Arc<Inbox>, need: Need) -> Self {
        Self(Arc::new(vec![Mark(Arc::clone(inbox), need)]))
    }

    #[inline]
    pub(super) fn is_among(&self, marks: &Marks) -> bool {
        let Mark(inbox, need) = &self.0[0];
        let is_own = |other: &Mark| Arc::ptr_eq(&other.0, inbox) && other.1 == *need;
        marks.0.as_ref().is_some_and(|marks| marks.iter().any(is_own))
    }

    #[inline]
    pub(super) fn add_to(&self, marks: &mut Marks) {
        let Some(marks) = marks.0.as_mut().map(Arc::make_mut) else {
            return marks.0 = Some(Arc::clone(&self.0));
        };
        marks.retain(|other| !other.0.has_left.load(Ordering::Relaxed));
        marks.push(self.0[0].clone());
    }
}

#[derive(Default)]
pub(super) struct Inbox {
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

impl Inbox {
    #[inline]
    pub(super) fn has_news(&self) -> bool {
        self.has_news.load(Ordering::Relaxed)
    }

    /// Moves the news to the end of a list.
    pub(super) fn collect(&self, visits: &mut Vec<Visit>) {
        let mut mail = self.mail.lock();
        visits.append(&mut mail.news);
        self.has_news.store(false, Ordering::Relaxed);
    }

    pub(super) fn unpark_on_news(&self, parker: &Arc<Parker>) {
        self.mail.lock().sleeper = Some(Arc::clone(parker));
    }

    /// For a joiner that leaves.
    pub(super) fn close(&self) {
        let mut mail = self.mail.lock();
        self.has_left.store(true, Ordering::Relaxed);
        // Dropped after the lock.
        let _news = std::mem::take(&mut *mail);
        drop(mail);
    }

    fn deliver(&self, node: &NodeRef, need: Need) {
        let mut mail = self.mail.lock();
        let is_known =
            mail.news.last().is_some_and(|it| it.node.id() == node.id() && it.need == need);
        if !is_known && !self.has_left.load(Ordering::Relaxed) {
            mail.news.push(Visit::news(node.clone(), need));
            self.has_news.store(true, Ordering::Relaxed);
            let sleeper = mail.sleeper.take();
            drop(mail);
            sleeper.into_iter().for_each(|sleeper| sleeper.unpark());
        }
    }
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
        if let Some(marks) = self.with_edges(|edges| edges.marks.0.clone()) {
            marks.iter().for_each(|Mark(inbox, need)| inbox.deliver(self, *need));
        }
    }
}
