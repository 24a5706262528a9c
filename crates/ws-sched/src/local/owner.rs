//! Owning a pool without writing to a count that all its threads share.

use std::ops::Deref;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::Local;
use crate::scheduler::Scheduler;

/// Owns a pool's memory, as an `Arc` would. Those made inside the pool go through a count of their
/// thread's, so that forking is not a write to one that all threads share.
#[derive(Debug)]
pub struct SchedulerRef(Route);

#[derive(Debug)]
enum Route {
    Direct(Arc<Scheduler>),
    ByProxy(Arc<CachePadded<Arc<Scheduler>>>),
}

impl SchedulerRef {
    /// Another owner of `scheduler`.
    #[inline]
    pub fn new(scheduler: &Scheduler) -> Self {
        let make_proxy = || Arc::new(CachePadded::new(scheduler.share()));
        Self(Local::with_attached_to(scheduler, |local| match local {
            Some(local) => Route::ByProxy(Arc::clone(local.proxy.get_or_init(make_proxy))),
            None => Route::Direct(scheduler.share()),
        }))
    }
}

impl Deref for SchedulerRef {
    type Target = Scheduler;

    #[inline]
    fn deref(&self) -> &Scheduler {
        match &self.0 {
            Route::Direct(scheduler) => scheduler,
            Route::ByProxy(proxy) => proxy,
        }
    }
}
