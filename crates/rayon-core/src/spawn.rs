//! Tasks that nobody waits for.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process;
use std::sync::Arc;

use ws_forkjoin::{detached_job, with_current_scheduler};
use ws_sched::{AbortOnUnwind, Local, Payload, Scheduler, Service};

use crate::BroadcastContext;
use crate::fifo::Fifo;
use crate::order::Spawn;

/// The extension that gets the panics of spawned tasks. The pool's own handler will not do, since it also
/// hears of a join's or a scope's second panic.
pub(crate) struct PanicHandler(pub(crate) Box<dyn Fn(Payload) + Send + Sync>);

/// Runs code of the current pool whose panic can go only to the handler.
pub(crate) fn run_unawaited(code: impl FnOnce()) {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(code)) {
        handle_panic(payload);
    }
}

#[cold]
fn handle_panic(payload: Payload) {
    with_current_scheduler(|pool| match pool.extension() {
        Some(PanicHandler(handler)) => AbortOnUnwind::run(|| handler(payload)),
        None => {
            eprintln!("aborting: nobody waits for that panic, and the pool has no handler");
            process::abort();
        }
    });
}

/// Queues a task. A worker runs those that it queued itself newest first.
///
/// A panic goes to the pool's [`panic_handler`](crate::ThreadPoolBuilder::panic_handler).
pub fn spawn<F>(task: F)
where
    F: FnOnce() + Send + 'static,
{
    with_current_scheduler(|scheduler| spawn_in(scheduler, task));
}

/// As [`spawn`], but the tasks that one thread queues this way start oldest first.
pub fn spawn_fifo<F>(task: F)
where
    F: FnOnce() + Send + 'static,
{
    with_current_scheduler(|scheduler| spawn_fifo_in(scheduler, task));
}

/// As [`broadcast`](crate::broadcast()), without waiting. Each panic goes to the pool's handler.
pub fn spawn_broadcast<OP>(op: OP)
where
    OP: Fn(BroadcastContext<'_>) + Send + Sync + 'static,
{
    with_current_scheduler(|scheduler| spawn_broadcast_in(scheduler, op));
}

pub(crate) fn spawn_in(pool: &Scheduler, task: impl FnOnce() + Send + 'static) {
    let spawn = Spawn::new(pool);
    let job = detached_job(pool, move || {
        spawn.start();
        run_unawaited(task);
    });
    match spawn {
        Spawn::FromOutside => {
            pool.readmit(false).expect("the caller has the pool's handle").push(job)
        }
        _ => spawn.queue(pool, job),
    }
}

struct FifoTasks(Fifo<Box<dyn FnOnce() + Send>>);

impl Service for FifoTasks {
    fn new(pool: &Scheduler) -> Arc<Self> {
        Arc::new(Self(Fifo::new(pool)))
    }
}

pub(crate) fn spawn_fifo_in(pool: &Scheduler, task: impl FnOnce() + Send + 'static) {
    if !Local::is_attached_to(pool) {
        return spawn_in(pool, task);
    }
    let ticket = pool.service::<FifoTasks>().0.push(pool, Box::new(task));
    spawn_in(pool, || {
        with_current_scheduler(|pool| pool.service::<FifoTasks>().0.redeem(ticket))()
    });
}

pub(crate) fn spawn_broadcast_in(
    pool: &Scheduler,
    op: impl Fn(BroadcastContext<'_>) + Send + Sync + 'static,
) {
    let op = Arc::new(op);
    for index in 0..pool.thread_indices() {
        let op = Arc::clone(&op);
        let call = move || run_unawaited(|| BroadcastContext::call(index, &*op));
        pool.send_to(index, detached_job(pool, call));
    }
}
