//! A task that takes the outcome of the first of several to end.

use super::{Few, new_dependent};
use crate::task::bit;
use crate::{JoinError, JoinHandle};

/// Forks a task whose outcome is that of the first entrant to end. However it ends, the others are
/// cancelled.
pub fn race<T: Send + 'static>(entrants: Vec<JoinHandle<T>>) -> JoinHandle<T> {
    let prerequisites = Few::from_iter(entrants.iter().map(|entrant| entrant.task.link()));
    let mut entrants = Entrants(entrants);
    new_dependent(prerequisites, bit::NEEDS_ANY, move || {
        let winner = entrants.take_winner().ok_or(JoinError::Cancelled)?;
        drop(entrants);
        winner.into_outcome()
    })
}

/// Nobody else has their handles, so it cancels those that are left when it is dropped.
struct Entrants<T>(Vec<JoinHandle<T>>);

impl<T> Entrants<T> {
    fn take_winner(&mut self) -> Option<JoinHandle<T>> {
        let winner = self.0.iter().position(|it| it.task.node().status.load() & bit::WON != 0)?;
        Some(self.0.swap_remove(winner))
    }
}

impl<T> Drop for Entrants<T> {
    fn drop(&mut self) {
        for loser in self.0.drain(..) {
            let status = &loser.task.node().status;
            if status.load() & bit::NEEDS_ANY == 0 {
                loser.cancel();
            } else if status.request_cancel() {
                // Races nest to any depth, so this one is skipped by a job and not on our stack.
                loser.task.link().doom();
            }
        }
    }
}
