//! Tasks that wait for a time, once or again and again.

use std::task::Poll;
use std::time::Duration;

use ws_forkjoin::{JoinError, JoinHandle, RejectReason, Rejected, Resume, Resumer, resumable};
use ws_sched::{Scheduler, SchedulerRef};
use ws_sync::clock::now;

use crate::agenda::{self, Key, Reservation};

/// When a periodic task is due again.
#[derive(Clone, Copy, Debug)]
pub enum Repeat {
    /// This long after it was last due.
    AtRate(Duration),
    /// This long after its last run ended.
    WithDelay(Duration),
}

impl Repeat {
    fn next(self, was_due: Duration, ended: Duration) -> Duration {
        match self {
            Self::AtRate(period) => was_due.saturating_add(period),
            Self::WithDelay(delay) => ended.saturating_add(delay),
        }
    }
}

/// Submits `task` after `delay`.
pub fn schedule<T, F>(
    pool: &Scheduler,
    delay: Duration,
    task: F,
) -> Result<JoinHandle<T>, Rejected<F>>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    let timer = match Reservation::new(pool, now().saturating_add(delay), false) {
        Ok(timer) => timer,
        Err(reason) => return Err(Rejected::new(task, reason)),
    };
    let mut task = Some(task);
    let call = move |entry: &mut Entry, _: &dyn Fn() -> Resumer| {
        entry.key = None;
        Poll::Ready(Ok(task.take().expect("it is called once")()))
    };
    let (resumer, handle) = resumable(pool, false, Timed(Entry::of(pool, &timer), call));
    timer.set(Box::new(resumer));
    Ok(handle)
}

/// Submits `task` after `first`, and again after each run, until it fails or the pool shuts down.
pub fn schedule_repeatedly<F: FnMut() + Send + 'static>(
    pool: &Scheduler,
    first: Duration,
    repeat: Repeat,
    mut task: F,
) -> Result<JoinHandle<()>, Rejected<F>> {
    let (Repeat::AtRate(period) | Repeat::WithDelay(period)) = repeat;
    if period.is_zero() {
        return Err(Rejected::new(task, RejectReason::ZeroPeriod));
    }
    let mut due = now().saturating_add(first);
    let timer = match Reservation::new(pool, due, true) {
        Ok(timer) => timer,
        Err(reason) => return Err(Rejected::new(task, reason)),
    };
    let call = move |Entry { pool, key }: &mut Entry, resumer: &dyn Fn() -> Resumer| {
        if pool.lifecycle.is_shut_down() {
            return Poll::Ready(Err(JoinError::Cancelled));
        }
        task();
        due = repeat.next(due, now());
        let Ok(timer) = Reservation::new(pool, due, true) else {
            return Poll::Ready(Err(JoinError::Cancelled));
        };
        *key = Some(timer.key);
        timer.set(Box::new(resumer()));
        Poll::Pending
    };
    let (resumer, handle) = resumable(pool, false, Timed(Entry::of(pool, &timer), call));
    timer.set(Box::new(resumer));
    Ok(handle)
}

/// A task's closure, with the timer that calls it.
struct Timed<F>(Entry, F);

impl<T, F> Resume<T> for Timed<F>
where
    F: FnMut(&mut Entry, &dyn Fn() -> Resumer) -> Poll<Result<T, JoinError>> + Send + 'static,
{
    fn resume(&mut self, resumer: &dyn Fn() -> Resumer) -> Poll<Result<T, JoinError>> {
        self.1(&mut self.0, resumer)
    }

    fn disarm(&mut self) -> bool {
        self.0.remove();
        std::mem::needs_drop::<F>()
    }
}

/// A task's timer, which dropping this removes.
struct Entry {
    pool: SchedulerRef,
    key: Option<Key>,
}

impl Entry {
    fn of(pool: &Scheduler, timer: &Reservation<'_>) -> Self {
        Self { pool: SchedulerRef::new(pool), key: Some(timer.key) }
    }

    fn remove(&mut self) {
        self.key.take().inspect(|&key| agenda::remove(&self.pool, key));
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.remove();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overrun_leaves_a_rate_behind_and_moves_a_delay() {
        let [period, was_due, ended] = [10, 100, 135].map(Duration::from_secs);
        assert_eq!(Repeat::AtRate(period).next(was_due, ended).as_secs(), 110);
        assert_eq!(Repeat::WithDelay(period).next(was_due, ended).as_secs(), 145);
    }
}
