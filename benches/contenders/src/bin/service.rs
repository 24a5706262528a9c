//! Each way to serve requests beside a batch. The one setting says which.

use anyhow::{Result, bail};
use ws_bench_contenders::impl_fork;
use ws_bench_contenders::protocol::{Request, serve};
use ws_bench_contenders::service::{self, Job, Shape};
use ws_pool::Priority;

type Submit = Box<dyn Fn(Job)>;

/// Defines a function that runs a job on the current pool of `$library`.
macro_rules! runner {
    ($name:ident, $library:ident) => {
        fn $name(job: Job) {
            use $library::prelude::*;
            struct Join;
            impl_fork!(Join, Self, $library::join);

            job.run(|job| match job.shape {
                Shape::Stream => job.leaves.clone().into_par_iter().map(|n| job.leaf(n)).sum(),
                Shape::Recursion => job.halve::<Join>((), job.leaves.clone()),
            });
        }
    };
}

runner!(run_on_ws_pool, ws_pool);
runner!(run_on_rayon, rayon);

/// The priorities are the batch's and the requests'. Without any, no job is a request of its own.
fn ws_pool(threads: usize, priorities: Option<[Priority; 2]>) -> Result<Submit> {
    let pool = ws_pool::Pool::builder().parallelism(threads).build()?;
    Ok(Box::new(move |job| {
        let priority = priorities.map(|priorities| priorities[usize::from(job.is_urgent)]);
        let request = job.deadline.into_iter().fold(pool.task(), ws_pool::TaskBuilder::deadline);
        let task = move || run_on_ws_pool(job);
        let handle = match priority {
            Some(priority) => request.priority(priority).submit(task),
            None => pool.submit(task),
        };
        assert!(handle.is_ok(), "the pool rejected a job");
    }))
}

/// The batch goes to the first pool and the requests to the last.
fn rayon(threads: usize, pools: usize) -> Result<Submit> {
    let build = |_| rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    let pools = (0..pools).map(build).collect::<Result<Vec<_>, _>>()?;
    Ok(Box::new(move |job| {
        let pool = &pools[if job.is_urgent { pools.len() - 1 } else { 0 }];
        pool.spawn(move || run_on_rayon(job));
    }))
}

/// Blocking tasks cannot fork, so a job is cut into one for each thread.
fn tokio(threads: usize) -> Result<Submit> {
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    Ok(Box::new(move |job| {
        for piece in job.pieces(threads as u64) {
            runtime.spawn_blocking(|| piece.run(|p| p.leaves.clone().map(|n| p.leaf(n)).sum()));
        }
    }))
}

fn main() -> Result<()> {
    let request = Request::from_args()?;
    let threads = request.threads;
    let submit = match request.settings.join(" ").as_str() {
        "ws-pool" => ws_pool(threads, Some([Priority::Low, Priority::High])),
        "ws-pool-equal" => ws_pool(threads, Some([Priority::Normal; 2])),
        "ws-pool-plain" => ws_pool(threads, None),
        "rayon" => rayon(threads, 1),
        "rayon-two-pools" => rayon(threads, 2),
        "tokio" => tokio(threads),
        unknown => bail!("unknown server `{unknown}`"),
    }?;
    serve(service::sampler(&request, submit))
}
