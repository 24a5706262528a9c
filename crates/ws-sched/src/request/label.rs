//! What other threads know of the work in a seat.

use std::sync::Arc;
use std::time::Duration;

use ws_sync::atomic::{AtomicU8, AtomicU32, AtomicUsize, Ordering};
use ws_sync::{Mutex, clock};

use super::{Request, Standing};
use crate::ThreadProbe;

/// What a thread is to answer at its next join or fork. Each has the bits of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Question {
    /// Whether it is still getting on. Many may be asked this at once, so none makes way for it.
    IsAlive = 1,
    /// Whether other work should have its turn.
    HasRival = 3,
}

/// Says which request the occupant runs, and so whose jobs its lanes hold. That is only a guide to
/// thieves: a job names its own request.
#[derive(Default)]
pub(crate) struct Label {
    /// `None` for plain work.
    request: Mutex<Option<Arc<Request>>>,
    /// A copy of the request's. Relaxed: written under that lock, and ordered by the fences of calls.
    standing: AtomicU32,
    /// The request's address, or zero. Only a hint, so models leave it out.
    address: std::sync::atomic::AtomicUsize,
    /// The address of its innermost team that is full, or zero. It is ordered as `standing` is.
    closed_for: AtomicUsize,
    /// The open [`Question`], or zero.
    question: AtomicU8,
    /// One more than the processor that it was last seen on, or zero. Only a hint, so models leave it out.
    processor: std::sync::atomic::AtomicU32,
    /// The occupant's, once it has worked among requests. Models have none.
    probe: Mutex<Option<ThreadProbe>>,
    /// Until when the occupant goes on although it is displaced, in nanoseconds. Relaxed: the parker orders
    /// it, and models have no clock.
    reprieve: std::sync::atomic::AtomicU64,
}

impl Label {
    /// Returns the old request, to be dropped after the lock.
    pub(crate) fn set(&self, request: Option<Arc<Request>>) -> Option<Arc<Request>> {
        let mut slot = self.request.lock();
        self.copy(request.as_ref());
        self.address.store(Request::address(request.as_ref()), Ordering::Relaxed);
        std::mem::replace(&mut *slot, request)
    }

    /// Call after a request's standing has changed, or a team has filled or opened.
    pub(crate) fn refresh(&self) {
        self.copy(self.request.lock().as_ref());
    }

    fn copy(&self, request: Option<&Arc<Request>>) {
        let full = Request::teams(request).find(|(_, team)| team.is_full());
        let (word, closed_for) = (
            Standing::pack(request.map(|it| it.standing())),
            Request::address(full.map(|it| it.0)),
        );
        if self.closed_for() != closed_for {
            self.closed_for.store(closed_for, Ordering::Relaxed);
        }
        if self.standing.load(Ordering::Relaxed) != word {
            self.standing.store(word, Ordering::Relaxed);
        }
    }

    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.address.load(Ordering::Relaxed) == other.address.load(Ordering::Relaxed)
    }

    pub(crate) fn request(&self) -> Option<Arc<Request>> {
        self.request.lock().clone()
    }

    /// `None` for plain work.
    #[inline]
    pub(crate) fn standing(&self) -> Option<Standing> {
        Standing::unpack(self.standing.load(Ordering::Relaxed))
    }

    #[inline]
    pub(crate) fn closed_for(&self) -> usize {
        self.closed_for.load(Ordering::Relaxed)
    }

    /// For the occupant.
    pub(crate) fn note_processor(&self) {
        let here = ws_sync::processor().map_or(0, |number| number + 1);
        if self.processor.load(Ordering::Relaxed) != here {
            self.processor.store(here, Ordering::Relaxed);
        }
    }

    pub(crate) fn was_on(&self, processor: Option<u32>) -> bool {
        processor.is_some_and(|number| self.processor.load(Ordering::Relaxed) == number + 1)
    }

    /// For the occupant.
    pub(crate) fn note_thread(&self) {
        ThreadProbe::current().inspect(|&probe| *self.probe.lock() = Some(probe));
    }

    /// Whether the system says that the occupant is off the processor, and does not want one.
    pub(crate) fn is_asleep(&self) -> bool {
        let probe = *self.probe.lock();
        probe.and_then(ThreadProbe::is_runnable) == Some(false)
    }

    pub(crate) fn reprieve_for(&self, time: Duration) {
        self.reprieve.store(clock::nanos() + time.as_nanos() as u64, Ordering::Relaxed);
    }

    pub(crate) fn reprieve_end(&self) -> u64 {
        self.reprieve.load(Ordering::Relaxed)
    }

    pub(crate) fn has_reprieve(&self) -> bool {
        clock::nanos() < self.reprieve_end()
    }

    /// Returns whether that was news.
    pub(crate) fn ask(&self, question: Question) -> bool {
        // Release: pairs with `take_question`, and shows that the turn has been taken, if it has.
        self.question.fetch_or(question as u8, Ordering::Release) < question as u8
    }

    #[inline]
    pub(crate) fn is_asked(&self) -> bool {
        // Relaxed: a question that is missed here is seen at the next look.
        self.question.load(Ordering::Relaxed) != 0
    }

    #[inline]
    pub(crate) fn take_question(&self) -> Option<Question> {
        // Acquire: pairs with `ask`.
        let word = self.is_asked().then(|| self.question.swap(0, Ordering::Acquire))?;
        Some(if word == Question::HasRival as u8 { Question::HasRival } else { Question::IsAlive })
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::Question::{HasRival, IsAlive};
    use super::*;

    #[test]
    #[cfg(all(target_os = "linux", not(miri)))]
    fn a_label_shows_whether_its_thread_is_asleep_once_it_knows_the_thread() {
        let (label, (wake, woken)) = (&Label::default(), std::sync::mpsc::channel::<()>());
        assert!(!label.is_asleep());
        std::thread::scope(|scope| {
            scope.spawn(move || (label.note_thread(), woken.recv()));
            while !label.is_asleep() {
                std::thread::yield_now();
            }
            drop(wake);
        });
        label.note_thread();
        assert!(!label.is_asleep());
    }

    #[test]
    fn a_question_about_rivals_is_neither_hidden_nor_implied_by_the_other() {
        let label = Label::default();
        assert_eq!([IsAlive, IsAlive].map(|it| label.ask(it)), [true, false]);
        assert_eq!([(); 2].map(|()| label.take_question()), [Some(IsAlive), None]);
        let questions = [IsAlive, HasRival, IsAlive, HasRival];
        assert_eq!(questions.map(|it| label.ask(it)), [true, true, false, false]);
        assert_eq!(label.take_question(), Some(HasRival));
    }
}
