//! Running a collection of closures.

use std::panic::resume_unwind;
use std::ptr;

use ws_sync::Mutex;

use crate::cancel::Cancelled;
use crate::error::{catch, report};
use crate::switch::Switch;
use crate::{
    JoinError, Panic, ScopedJoinHandle, in_current_pool, join, scope, with_current_scheduler,
};

/// Runs every closure, and returns their results in order.
///
/// ```
/// # use ws_forkjoin as ws_pool;
/// let words = ["fork", "and", "join"];
/// assert_eq!(ws_pool::invoke_all(words.map(|word| move || word.len())), [4, 3, 4]);
/// ```
///
/// # Panics
/// If a closure panics, once all have ended. The first in order continues, and the other panics go
/// to the pool's panic handler.
pub fn invoke_all<T, F>(tasks: impl IntoIterator<Item = F>) -> Vec<T>
where
    F: FnOnce() -> T + Send,
    T: Send,
{
    let mut slots = Vec::from_iter(tasks.into_iter().map(|task| (Some(task), None)));
    in_current_pool(|| {
        halve(&mut slots, &|(task, output)| *output = task.take().map(|task| task()))
    });
    slots.into_iter().filter_map(|(_, output)| output).collect()
}

fn halve<T: Send>(items: &mut [T], visit: &(impl Fn(&mut T) + Sync)) {
    if items.len() < 2 {
        return items.iter_mut().for_each(visit);
    }
    let (left, right) = items.split_at_mut(items.len() / 2);
    join(|| halve(left, visit), || halve(right, visit));
}

/// Runs the closures as tasks of a [`scope`], and returns their outcomes in order. One's panic does
/// not stop the rest.
#[must_use = "the outcomes hold the panics"]
pub fn invoke_all_settled<T, F>(tasks: impl IntoIterator<Item = F>) -> Vec<Result<T, JoinError>>
where
    F: FnOnce() -> T + Send,
    T: Send,
{
    scope(|scope| {
        let handles = Vec::from_iter(tasks.into_iter().map(|task| scope.fork(task)));
        // Thieves take the oldest, so the caller starts from the other end.
        let mut outcomes =
            Vec::from_iter(handles.into_iter().rev().map(ScopedJoinHandle::try_join));
        outcomes.reverse();
        outcomes
    })
}

/// Why [`invoke_any`] has no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InvokeAnyError<E> {
    /// It was given no task.
    #[error("there was no task to run")]
    Empty,
    /// No task succeeded, and the last to end returned this error.
    #[error("every task failed, the last with: {0}")]
    Failed(E),
    /// No task succeeded, and the last to end panicked.
    #[error("every task failed, the last with a panic: {}", .0.message().unwrap_or("no message"))]
    Panicked(Panic),
}

/// Runs the closures until one succeeds, and returns its value. The others are cancelled, and
/// those that have started are waited for. What the winner has forked goes on.
///
/// No more run at once than the pool's parallelism, so a closure that computes until it is
/// cancelled can keep the winner from starting.
///
/// A panic that is not returned goes to the pool's panic handler.
///
/// For the first of several handles to *end*, even by failing, use `any_of`, which does not wait.
///
/// ```
/// # use ws_forkjoin as ws_pool;
/// let attempts = ["x", "7", ""].map(|text| move || text.parse::<u8>());
/// assert_eq!(ws_pool::invoke_any(attempts).ok(), Some(7));
/// ```
#[doc(alias = "invokeAny")]
pub fn invoke_any<T, E, F>(tasks: impl IntoIterator<Item = F>) -> Result<T, InvokeAnyError<E>>
where
    F: FnOnce() -> Result<T, E> + Send,
    T: Send,
    E: Send,
{
    let last_failure = Mutex::new(InvokeAnyError::Empty);
    let supersede = |failure| {
        let earlier = std::mem::replace(&mut *last_failure.lock(), failure);
        if let InvokeAnyError::Panicked(panic) = earlier {
            with_current_scheduler(|scheduler| {
                report(panic.into_payload(), Some(scheduler.panics()))
            });
        }
    };
    let tasks = Vec::from_iter(tasks);
    let switches = Vec::from_iter(tasks.iter().map(|_| Switch::default()));
    let winner = Mutex::new(None);
    let win = |value, own: &Switch| {
        let mut winner = winner.lock();
        // A later value is dropped on return, after the lock.
        if winner.is_none() {
            *winner = Some(value);
            switches.iter().filter(|other| !ptr::eq(*other, own)).for_each(Switch::cancel);
        }
    };
    let attempt = |task: F, switch: &Switch| match switch.govern(|| catch(task)) {
        Ok(Ok(value)) => win(value, switch),
        Ok(Err(error)) => supersede(InvokeAnyError::Failed(error)),
        Err(payload) if !payload.is::<Cancelled>() => {
            supersede(InvokeAnyError::Panicked(Panic::new(payload)))
        }
        // A loser may hear of its cancellation before its switch shows that, but not before there is a winner.
        Err(_) if winner.lock().is_some() => {}
        Err(payload) => resume_unwind(payload),
    };
    let outcome = catch(|| {
        scope(|scope| {
            // The caller runs the newest first.
            for (task, switch) in tasks.into_iter().zip(&switches).rev() {
                scope.fork(|| (!switch.is_on()).then(|| attempt(task, switch)));
            }
        });
    });
    let winner = winner.lock().take();
    match (outcome, winner) {
        (Err(payload), winner) if winner.is_none() || !payload.is::<Cancelled>() => {
            let drop_the_rest = || (supersede(InvokeAnyError::Empty), drop(winner));
            with_current_scheduler(|scheduler| scheduler.panics().contain(drop_the_rest));
            resume_unwind(payload)
        }
        (_, Some(value)) => {
            supersede(InvokeAnyError::Empty);
            Ok(value)
        }
        (_, None) => Err(std::mem::replace(&mut *last_failure.lock(), InvokeAnyError::Empty)),
    }
}
