use std::fmt;

use super::JoinHandle;
use crate::task::{NodeRef, TaskState};

/// The end of a task, for others to wait for. It gives no right to the task's result.
///
/// It keeps a small record of the task in memory, but neither its closure nor its value.
#[derive(Clone)]
pub struct Completion(pub(crate) NodeRef);

impl Completion {
    /// Where the task is in its life.
    pub fn state(&self) -> TaskState {
        self.0.status.state()
    }

    /// Whether the task has ended, in whichever way.
    pub fn is_finished(&self) -> bool {
        self.0.status.is_done()
    }
}

impl fmt::Debug for Completion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Completion").field("state", &self.state()).finish()
    }
}

impl std::panic::UnwindSafe for Completion {}
impl std::panic::RefUnwindSafe for Completion {}

impl<T> JoinHandle<T> {
    /// The task's end, which any number of others can wait for with `fork_after`.
    #[inline]
    pub fn completion(&self) -> Completion {
        Completion(self.task.link())
    }
}

/// Cancels a request's first task for its deadline, unless it has started or been cancelled.
pub fn time_out(task: &Completion) {
    task.0.time_out();
}
