//! Runs one rule's test so that neither a panic nor a hang escapes.

use std::any::Any;
use std::fmt::Debug;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, ScopedJoinHandle};

use super::Kit;
use crate::{Steal, Stealer};

/// The error says what the deque did wrong.
pub(super) type Verdict = Result<(), String>;

pub(super) struct Trial {
    seed: u64,
    /// Relaxed: it ends loops and carries no data.
    abandoned: AtomicBool,
}

impl Trial {
    pub(super) fn run(kit: Kit, test: impl FnOnce(&Self) -> Verdict + Send + 'static) -> Verdict {
        let trial = Arc::new(Self { seed: kit.seed, abandoned: AtomicBool::new(false) });
        let (running, ended) = mpsc::channel::<()>();
        let tester = thread::spawn({
            let trial = Arc::clone(&trial);
            move || {
                let _running = running;
                test(&trial)
            }
        });
        if ended.recv_timeout(kit.timeout) == Err(RecvTimeoutError::Timeout) {
            trial.abandoned.store(true, Ordering::Relaxed);
            return Err(format!("the test did not end within {:?}", kit.timeout));
        }
        tester.join().unwrap_or_else(|payload| Err(format!("it panicked: {}", message(&*payload))))
    }

    /// Whether anyone still waits for the verdict.
    pub(super) fn is_live(&self) -> bool {
        !self.abandoned.load(Ordering::Relaxed)
    }

    pub(super) fn dice(&self) -> Dice {
        Dice(self.seed)
    }

    /// Repeats a steal until it has a definite answer.
    pub(super) fn steal<T>(&self, stealer: &impl Stealer<T>) -> Option<T> {
        while self.is_live() {
            match stealer.steal() {
                Steal::Taken(item) => return Some(item),
                Steal::Empty => break,
                Steal::Retry => std::hint::spin_loop(),
            }
        }
        None
    }
}

fn message(payload: &(dyn Any + Send)) -> &str {
    let owned = payload.downcast_ref::<String>().map(String::as_str);
    owned.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message")
}

/// Joins a thread, and passes its panic on unchanged.
pub(super) fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|payload| resume_unwind(payload))
}

pub(super) fn expect<T: PartialEq + Debug>(what: &str, found: T, expected: T) -> Verdict {
    if found == expected { Ok(()) } else { Err(format!("{what} was {found:?}, not {expected:?}")) }
}

/// Knuth's MMIX generator: the same numbers for a seed on every platform.
pub(super) struct Dice(u64);

impl Dice {
    pub(super) fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }
}
