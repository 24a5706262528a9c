//! The record on Linux, which follows changes that are made to the whole process.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::thread::{Builder, JoinHandle};

use ws_sync::Mutex;

use super::float::FloatMode;
use super::kernel::{self, CALLER, Id, Mask, Scheduling, Tuning};
use super::posix::Modes;
use crate::template::Body;

pub(crate) struct Record(Arc<Shared>);

struct Shared {
    main: Id,
    modes: Modes,
    tuning: Tuning,
    state: Mutex<State>,
    /// Held while a starter moves its new thread, so that this never undoes the thread's own choice.
    moving: Mutex<()>,
}

struct State {
    wanted: Scheduling,
    /// The main thread's, at the last look.
    of_main: Scheduling,
    /// The threads that were started from this record, and are still running.
    threads: BTreeSet<Id>,
}

impl Record {
    pub(crate) fn of_caller() -> Self {
        Self::new(Scheduling::of(CALLER), Tuning::read(CALLER), Modes::of_caller())
    }

    pub(crate) fn of_process() -> Self {
        let main = kernel::main_id();
        let (mut wanted, mut modes) = (Scheduling::of(main), Modes::of_caller());
        if kernel::own_id() != main {
            // The main thread may be the one that is pinned.
            if let (Some(mask), Some(own)) = (&mut wanted.affinity, kernel::affinity(CALLER)) {
                (0..own.len()).for_each(|word| mask[word] |= own[word]);
            }
            modes.float = FloatMode::DEFAULT;
        }
        Self::new(wanted, Tuning::read(main), modes)
    }

    fn new(wanted: Scheduling, tuning: Tuning, modes: Modes) -> Self {
        let main = kernel::main_id();
        let state = State { wanted, of_main: Scheduling::of(main), threads: BTreeSet::new() };
        let (state, moving) = (Mutex::new(state), Mutex::new(()));
        Self(Arc::new(Shared { main, modes, tuning, state, moving }))
    }

    pub(crate) fn spawn(&self, thread: Builder, body: Body) -> io::Result<JoinHandle<()>> {
        // The child of a `fork(2)` is another process, with settings of its own.
        let wanted = (kernel::main_id() == self.0.main).then(|| self.0.review());
        // A thread that inherits one busy processor might wait long for the chance to leave it.
        let move_to =
            wanted.and_then(|wanted| kernel::differing(kernel::affinity(CALLER), wanted.affinity));
        let (shared, is_moved) = (Arc::clone(&self.0), move_to.is_some());
        let _moving = is_moved.then(|| self.0.moving.lock());
        let handle = thread.spawn(move || {
            if is_moved {
                drop(shared.moving.lock());
            }
            match wanted {
                Some(wanted) => shared.run(&wanted, body),
                None => body(false),
            }
        })?;
        if let Some(mask) = &move_to {
            kernel::set_affinity_of(&handle, mask);
        }
        Ok(handle)
    }
}

impl Shared {
    fn run(&self, wanted: &Scheduling, body: Body) {
        // If the main thread has the same priority, no starter is known that would do better.
        let is_stuck = !wanted.apply() && {
            let (own, main) = (Scheduling::of(CALLER), Scheduling::of(self.main));
            (own.nice, own.policy) != (main.nice, main.policy)
        };
        self.tuning.apply();
        self.modes.apply();

        let id = kernel::own_id();
        self.state.lock().threads.insert(id);
        body(is_stuck);
        // This may be the last thread that can vouch for a change.
        self.review();
        self.state.lock().threads.remove(&id);
    }

    /// Takes in what has been done to the whole process, and returns what a new thread should have.
    fn review(&self) -> Scheduling {
        let main = Scheduling::of(self.main);
        let mut state = self.state.lock();
        if main != state.of_main {
            state.follow(main, kernel::own_id() == self.main);
        }
        state.wanted
    }
}

impl State {
    /// Linux has no settings for a process: `taskset -a` and the like visit each thread. So a change
    /// to the main thread counts as one to the process if the pool's threads show it too, or, while
    /// there are none, the starter does.
    #[cold]
    fn follow(&mut self, new: Scheduling, is_on_main: bool) {
        let old = std::mem::replace(&mut self.of_main, new);
        let mut is_general =
            [new.affinity != old.affinity, new.nice != old.nice, new.policy != old.policy];
        let mut ask = |thread| {
            let witness = Scheduling::of(thread);
            is_general[0] &= witness.affinity == new.affinity;
            is_general[1] &= witness.nice == new.nice;
            is_general[2] &= witness.policy == new.policy;
        };
        if !self.threads.is_empty() {
            self.threads.iter().for_each(|&thread| ask(thread));
        } else if !is_on_main {
            ask(CALLER);
        } else {
            is_general =
                [is_new_cpuset(old.affinity, new.affinity, self.wanted.affinity), false, false];
        }
        let [affinity, nice, policy] = is_general.map(|is| if is { new } else { self.wanted });
        self.wanted =
            Scheduling { affinity: affinity.affinity, nice: nice.nice, policy: policy.policy };
    }
}

/// Whether the main thread's change looks like a cpuset that has been moved, or that has grown while the
/// pool `wanted` all of it. Asking for the old processors would then keep a thread from the new ones.
fn is_new_cpuset(old: Option<Mask>, new: Option<Mask>, wanted: Option<Mask>) -> bool {
    let wanted_all = wanted == old;
    let (Some(old), Some(new)) = (old, new) else { return false };
    let (mut lost, mut kept, mut gained) = (0, 0, 0);
    for word in 0..old.len() {
        lost |= old[word] & !new[word];
        kept |= old[word] & new[word];
        gained |= !old[word] & new[word];
    }
    kept != 0 && gained != 0 && (lost != 0 || wanted_all)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_move_or_a_gain_is_a_new_cpuset() {
        let mask = |first| Some(std::array::from_fn(|word| if word == 0 { first } else { 0 }));
        let verdicts = |wanted| {
            [0b0010, 0b1111, 0b1001, 0b0011]
                .map(|new| is_new_cpuset(mask(0b0110), mask(new), mask(wanted)))
        };
        assert_eq!(verdicts(0b0110), [false, true, false, true]);
        assert_eq!(verdicts(0b0100), [false, false, false, true]);
    }
}
