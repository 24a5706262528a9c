//! A task that takes the outcome of the first of several to end.

use super::{Few, new_dependent};
use crate::task::bit;
use crate::{CancelOnDrop, JoinError, JoinHandle};

/// Forks a task whose outcome is that of the first entrant to end. However it ends, the others are
/// cancelled.
pub fn race<T: Send + 'static>(entrants: Vec<JoinHandle<T>>) -> JoinHandle<T> {
    let prerequisites = Few::from_iter(entrants.iter().map(|entrant| entrant.task.link()));
    let mut entrants = Vec::from_iter(entrants.into_iter().map(JoinHandle::cancel_on_drop));
    new_dependent(prerequisites, bit::NEEDS_ANY, move || {
        let has_won = |entrant: &CancelOnDrop<T>| entrant.task.node().status.load() & bit::WON != 0;
        let winner = entrants.iter().position(has_won).ok_or(JoinError::Cancelled)?;
        let winner = entrants.swap_remove(winner).into_inner();
        drop(entrants);
        winner.into_outcome()
    })
}
