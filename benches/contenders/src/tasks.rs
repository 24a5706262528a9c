//! The workloads made of many separate tasks.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::allocations;
use crate::fork::{Cx, Fork, Runtime};
use crate::protocol::{Request, Sampler};
use crate::recursions::leaves;
use crate::timing::{timed, total};
use crate::work::{checksum, mix, spin};

/// A pool that takes detached tasks from outside.
pub trait Executor: Sync {
    /// How a task forks.
    type Fork: Fork;

    /// Queues `task` and returns.
    fn execute(&self, task: impl FnOnce(Cx<Self::Fork>) + Send + 'static);

    /// Runs `wait`, and tells the pool that it blocks if there is a way to.
    fn blocking(wait: impl FnOnce()) {
        wait();
    }
}

/// Prepares the requested workload, if it is one that an [`Executor`] runs.
pub fn detached<'a, E: Executor>(request: &Request, pool: &'a E) -> Option<Sampler<'a>> {
    let size = request.size;
    Some(match request.workload.as_str() {
        "execute-1" => batches(pool, 1, size, mix),
        "execute-4" => batches(pool, 4, size, mix),
        // The size is the steps in a millisecond.
        "blocking" => batches(pool, 1, 200, move |i| {
            E::blocking(|| thread::sleep(Duration::from_millis(10)));
            spin(i, size)
        }),
        "requests" => with_latencies(move || queued_requests(pool, size)),
        _ => return None,
    })
}

/// Prepares requests that each caller waits for, if that is the requested workload.
pub fn callers<'a, R: Runtime>(request: &Request, runtime: &'a R) -> Option<Sampler<'a>> {
    let size = request.size;
    (request.workload == "callers").then(|| with_latencies(move || called_requests(runtime, size)))
}

/// Prepares the scope workloads. `fork_each` forks one [`fill`] for each slot, in one scope.
pub fn scoped<'a>(request: &Request, fork_each: impl Fn(&mut [u64]) + 'a) -> Option<Sampler<'a>> {
    let count_allocations = match request.workload.as_str() {
        "forks" => false,
        "fork-allocations" => true,
        _ => return None,
    };
    let mut slots = vec![0; request.size];
    Some(Box::new(move |repetitions| {
        let forks = f64::from(repetitions) * slots.len() as f64;
        let mut allocated = 0;
        let mut sample = total(repetitions, || {
            slots.iter_mut().zip(0..).for_each(|(slot, i)| *slot = i);
            let ((), time) = timed(|| match count_allocations {
                true => allocated += allocations::during(|| fork_each(&mut slots)),
                false => fork_each(&mut slots),
            });
            (checksum(slots.iter().copied()), time)
        });
        if count_allocations {
            sample.figures.push(("allocations", allocated as f64 / forks));
        }
        sample
    }))
}

/// The whole work of one forked task.
#[inline]
pub fn fill(slot: &mut u64) {
    *slot = mix(*slot);
}

/// Where detached tasks leave their results.
struct Batch {
    results: Vec<AtomicU64>,
    pending: AtomicUsize,
    waiter: Thread,
}

impl Batch {
    fn finish(&self, index: usize, result: u64) {
        self.results[index].store(result, Ordering::Relaxed);
        // Release: pairs with the load in `wait`.
        if self.pending.fetch_sub(1, Ordering::Release) == 1 {
            self.waiter.unpark();
        }
    }

    fn wait(&self) {
        // Acquire: pairs with every decrement in `finish`.
        while self.pending.load(Ordering::Acquire) > 0 {
            thread::park();
        }
    }
}

/// Times `tasks` detached tasks, sent from `senders` threads, until the last has run.
fn batches<'a, E: Executor>(
    pool: &'a E,
    senders: usize,
    tasks: usize,
    work: impl Fn(u64) -> u64 + Copy + Send + 'static,
) -> Sampler<'a> {
    // Leaked, so that the tasks do not measure a contended reference count.
    let batch: &Batch = Box::leak(Box::new(Batch {
        results: (0..tasks).map(|_| AtomicU64::new(0)).collect(),
        pending: AtomicUsize::new(0),
        waiter: thread::current(),
    }));
    let send_all = move || {
        thread::scope(|scope| {
            for sender in 0..senders {
                scope.spawn(move || {
                    for i in sender * tasks / senders..(sender + 1) * tasks / senders {
                        pool.execute(move |_| batch.finish(i, work(i as u64)));
                    }
                });
            }
        });
    };
    Box::new(move |repetitions| {
        total(repetitions, || {
            batch.pending.store(tasks, Ordering::Relaxed);
            let ((), time) = timed(|| {
                send_all();
                batch.wait();
            });
            (checksum(batch.results.iter().map(|x| x.swap(0, Ordering::Relaxed))), time)
        })
    })
}

/// How many requests are under way at once.
const IN_FLIGHT: usize = 16;

/// A request's answer, and how long it took from being sent.
type Reply = (u64, Duration);

/// Of 100 requests, 88 have 16 leaves of about a microsecond, 10 have 256 and 2 have 4,096.
fn respond<F: Fork>(cx: Cx<F>, id: usize) -> u64 {
    let count = match id * 37 % 100 {
        0..88 => 16,
        88..98 => 256,
        _ => 4096,
    };
    leaves::<F>(cx, id as u64, count, 300)
}

/// One thread keeps [`IN_FLIGHT`] requests in the pool.
fn queued_requests<E: Executor>(pool: &E, count: usize) -> Vec<Reply> {
    let (outbox, inbox) = mpsc::channel();
    let mut replies = Vec::with_capacity(count);
    for id in 0..count {
        if id >= IN_FLIGHT {
            replies.extend(inbox.recv());
        }
        let (outbox, sent) = (outbox.clone(), Instant::now());
        pool.execute(move |cx| {
            let reply = (respond::<E::Fork>(cx, id), sent.elapsed());
            outbox.send(reply).expect("the sender waits for every reply");
        });
    }
    drop(outbox);
    replies.extend(inbox);
    replies
}

/// [`IN_FLIGHT`] threads each call into the pool with one request after another.
fn called_requests<R: Runtime>(runtime: &R, count: usize) -> Vec<Reply> {
    let next = AtomicUsize::new(0);
    let caller = || {
        std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|&id| id < count)
            .map(|id| timed(|| runtime.enter(|cx| respond::<R::Fork>(cx, id))))
            .collect::<Vec<_>>()
    };
    thread::scope(|scope| {
        let callers: Vec<_> = (0..IN_FLIGHT).map(|_| scope.spawn(caller)).collect();
        callers.into_iter().flat_map(|caller| caller.join().expect("a caller panicked")).collect()
    })
}

fn with_latencies<'a>(run: impl Fn() -> Vec<Reply> + 'a) -> Sampler<'a> {
    Box::new(move |repetitions| {
        let mut latencies = Vec::new();
        let mut sample = total(repetitions, || {
            let (replies, time) = timed(&run);
            latencies.extend(replies.iter().map(|reply| reply.1));
            (replies.iter().map(|reply| reply.0).fold(0, u64::wrapping_add), time)
        });
        latencies.sort_unstable();
        let p99 = latencies[(latencies.len() * 99).div_ceil(100) - 1];
        sample.figures.push(("p99", p99.as_secs_f64()));
        sample
    })
}
