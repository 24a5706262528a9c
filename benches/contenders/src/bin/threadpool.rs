//! The threadpool crate: workers around one shared queue. A task that waited for another could
//! deadlock it, so it runs only detached tasks, each without forking.

use ws_bench_contenders::fork::Sequential;
use ws_bench_contenders::protocol::{Request, serve};
use ws_bench_contenders::tasks::{self, Executor};

struct SharedQueue(threadpool::ThreadPool);

impl Executor for SharedQueue {
    type Fork = Sequential;

    fn execute(&self, task: impl FnOnce(()) + Send + 'static) {
        self.0.execute(|| task(()));
    }
}

fn main() -> anyhow::Result<()> {
    let request = Request::from_args()?;
    let pool = SharedQueue(threadpool::ThreadPool::new(request.threads));
    serve(tasks::detached(&request, &pool))
}
