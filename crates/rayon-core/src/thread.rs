//! Giving each worker a thread.

use std::convert::Infallible;
use std::sync::mpsc;
use std::{io, thread};

use ws_sched::WorkerThread;

/// Held for each thread until it has started. The channel closes when all have.
pub(crate) type Starting = mpsc::Sender<Infallible>;

/// A worker that needs a thread. See [`spawn_handler`](crate::ThreadPoolBuilder::spawn_handler).
#[derive(Debug)]
pub struct ThreadBuilder {
    pub(crate) worker: WorkerThread,
    pub(crate) name: Option<String>,
    pub(crate) stack_size: Option<usize>,
    pub(crate) starting: Option<Starting>,
}

impl ThreadBuilder {
    /// The worker's index in its pool.
    pub fn index(&self) -> usize {
        self.worker.index()
    }

    /// The name that the pool's builder asks for, if any.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The stack size in bytes that the pool's builder asks for, if any.
    pub fn stack_size(&self) -> Option<usize> {
        self.stack_size
    }

    /// Works for the pool until it has been dropped and its tasks have ended.
    ///
    /// # Panics
    /// If the calling thread is inside a pool already.
    pub fn run(self) {
        assert!(!ws_forkjoin::in_pool(), "the thread is inside a pool already");
        drop(self.starting);
        self.worker.run();
    }

    /// A thread with the name and stack that were asked for.
    pub(crate) fn std_builder(&self) -> thread::Builder {
        let named = self.name.iter().cloned().fold(thread::Builder::new(), thread::Builder::name);
        named.stack_size(self.stack_size.unwrap_or(self.worker.stack_size()))
    }
}

/// How a builder starts threads. Other crates cannot name it, nor the two types that have it.
pub trait ThreadSpawn {
    /// Whether the user has a say in it.
    fn is_custom(&self) -> bool {
        true
    }

    /// Arranges for a thread to call [`ThreadBuilder::run`].
    fn spawn(&mut self, thread: ThreadBuilder) -> io::Result<()>;
}

/// Starts detached standard threads.
#[derive(Debug, Default)]
pub struct DefaultSpawn;

impl ThreadSpawn for DefaultSpawn {
    fn is_custom(&self) -> bool {
        false
    }

    fn spawn(&mut self, thread: ThreadBuilder) -> io::Result<()> {
        thread.std_builder().spawn(|| thread.run()).map(drop)
    }
}

/// Leaves it to a spawn handler.
#[derive(Debug)]
pub struct CustomSpawn<F>(pub(crate) F);

impl<F: FnMut(ThreadBuilder) -> io::Result<()>> ThreadSpawn for CustomSpawn<F> {
    fn spawn(&mut self, thread: ThreadBuilder) -> io::Result<()> {
        (self.0)(thread)
    }
}
