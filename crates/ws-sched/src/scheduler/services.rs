//! The state that the crates above keep for each pool, and how it hears that the pool stops.

use std::any::{Any, TypeId};
use std::sync::Arc;

use ws_sync::{Mutex, OnceBox};

use super::Scheduler;
use crate::state::PoolState;

/// A step towards the end of a pool. Each may be told more than once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// It has been shut down, and may have been cancelled.
    ShutDown,
    /// It has been cancelled, and discards what has not started. The caller is a guest meanwhile.
    Discarding,
    /// It may be [drained](crate::Lifecycle::if_drained), but its owner has not asked it to terminate.
    Idle,
    /// It has terminated.
    Terminated,
}

/// State that is made for a pool when it is [first used](Scheduler::service).
pub trait Service: Any + Send + Sync {
    /// Makes it. It must not use another service.
    fn new(pool: &Scheduler) -> Arc<Self>
    where
        Self: Sized;

    /// A service that is made later than the event sees the pool's state instead. It must not unwind.
    fn on_event(&self, _pool: &Scheduler, _event: Event) {}
}

struct Link {
    kind: TypeId,
    service: Arc<dyn Service>,
    next: OnceBox<Link>,
}

/// A list that is read without a lock.
#[derive(Default)]
pub(super) struct Services {
    first: OnceBox<Link>,
    /// Held to add one. Whoever tells of an event takes it after the change of state, and so finds the
    /// service, or its maker sees the change.
    adding: Mutex<()>,
}

impl Services {
    #[inline]
    fn iter(&self) -> impl Iterator<Item = &Link> {
        std::iter::successors(self.first.get(), |link| link.next.get())
    }

    #[inline]
    fn find(&self, kind: TypeId) -> Option<&dyn Any> {
        self.iter().find(|link| link.kind == kind).map(|link| &*link.service as &dyn Any)
    }

    #[cold]
    fn add(&self, kind: TypeId, make: &dyn Fn() -> Arc<dyn Service>) -> &dyn Any {
        let _adding = self.adding.lock();
        self.find(kind).unwrap_or_else(|| {
            let end = self.iter().last().map_or(&self.first, |last| &last.next);
            &*end.get_or_init(|| Link { kind, service: make(), next: OnceBox::default() }).service
        })
    }
}

impl Scheduler {
    /// The pool's service of this type.
    #[inline]
    pub fn service<T: Service>(&self) -> &T {
        let add = || self.services.add(TypeId::of::<T>(), &|| T::new(self)).downcast_ref();
        self.existing_service().or_else(add).expect("it is listed under its own type")
    }

    /// As [`service`](Self::service), unless that has never been called.
    #[inline]
    pub fn existing_service<T: Service>(&self) -> Option<&T> {
        self.services.find(TypeId::of::<T>())?.downcast_ref()
    }

    pub(crate) fn tell_services(&self, event: Event) {
        drop(self.services.adding.lock());
        self.services.iter().for_each(|link| link.service.on_event(self, event));
    }

    /// Where the pool is in its life. This is what notices that it has terminated.
    pub fn state(&self) -> PoolState {
        if self.lifecycle.is_shut_down() && self.lifecycle.try_terminate() {
            self.tell_services(Event::Terminated);
        }
        self.lifecycle.state.get()
    }

    /// Call after a shutdown, or after ceasing to hold off termination, and then a `SeqCst` fence.
    /// Those fences pair, so the last caller sees it all.
    #[inline]
    pub(crate) fn end_if_drained(&self) {
        if !matches!(self.lifecycle.state.get(), PoolState::Draining | PoolState::Stopping) {
            // It runs, or has ended.
        } else if self.lifecycle.is_detached() {
            self.state();
        } else {
            // A pool that has an owner does not terminate unasked, so a later `invoke` still gets workers.
            self.tell_services(Event::Idle);
        }
    }

    /// Call after removing a job from outside the pool. That may have left it quiescent, with nobody awake
    /// to say so.
    pub fn on_job_removed(&self) {
        self.sleep.on_turn_freed();
        self.end_if_drained();
    }
}
