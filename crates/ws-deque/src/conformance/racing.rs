//! Tests in which the owner and thieves run at once. Nobody waits for a particular item, so a
//! lost one is reported at once.

use std::iter::from_fn;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use super::trial::{Trial, Verdict, expect, join};
use crate::{Deque, Owner, Steal, Stealer};

const THIEVES: usize = 2;
/// The owner goes on until it has pushed this many items...
const MIN_PUSHES: usize = 50_000;
/// ...and other threads have got in this often, however busy the machine is.
const MIN_INTRUSIONS: usize = 200;

pub(super) fn exactly_once<D: Deque>(deque: &D, trial: &Trial) -> Verdict {
    account_for_bursts(deque, trial, 1..4)
}

pub(super) fn growth<D: Deque>(deque: &D, trial: &Trial) -> Verdict {
    account_for_bursts(deque, trial, 1_000..5_000)
}

/// The owner pushes a burst and pops it again, over and over, while thieves steal.
fn account_for_bursts<D: Deque>(
    deque: &D,
    trial: &Trial,
    sizes: std::ops::Range<usize>,
) -> Verdict {
    let (mut owner, stealer) = deque.create();
    let race = Race::new(trial);
    let mut dice = trial.dice();
    let (mut pushed, mut taken) = (0, Vec::new());
    let rob = || {
        let _ending = Ending(&race);
        let mut stolen = Vec::new();
        while race.is_on() {
            match stealer.steal() {
                Steal::Taken(item) => {
                    stolen.push(item);
                    race.intrude();
                }
                Steal::Empty => race.make_way(),
                Steal::Retry => std::hint::spin_loop(),
            }
        }
        stolen
    };
    thread::scope(|scope| {
        let ending = Ending(&race);
        let thieves = [(); THIEVES].map(|()| scope.spawn(rob));
        while race.needs_more(pushed) {
            let burst = sizes.start + dice.below(sizes.len());
            (pushed..pushed + burst).for_each(|item| owner.push(item));
            pushed += burst;
            race.admit_intruders(pushed);
            taken.extend(from_fn(|| owner.pop()).take(burst + 1));
        }
        drop(ending);
        taken.extend(thieves.into_iter().flat_map(join));
    });
    // A thief that backed out may have put an item back.
    taken.extend(from_fn(|| owner.pop()).take(pushed));

    let mut times = vec![0; pushed];
    for item in taken {
        *times.get_mut(item).ok_or_else(|| format!("item {item} was never pushed"))? += 1;
    }
    match times.iter().position(|&count| count != 1) {
        Some(item) => Err(format!("item {item} of {pushed} came out {} times", times[item])),
        None => Ok(()),
    }
}

/// A few items rest at the oldest end, and must be counted whatever happens above them.
pub(super) fn len<D: Deque>(deque: &D, trial: &Trial) -> Verdict {
    const RESTING: usize = 3;
    let (mut owner, stealer) = deque.create();
    (0..RESTING).for_each(|item| owner.push(item));
    let race = Race::new(trial);
    let mut dice = trial.dice();
    let observe = || {
        let _ending = Ending(&race);
        let mut least = RESTING;
        while race.is_on() {
            least = least.min(stealer.len());
            race.intrude();
        }
        least
    };
    thread::scope(|scope| {
        let ending = Ending(&race);
        let observer = scope.spawn(observe);
        let mut pushed = 0;
        while race.needs_more(pushed) {
            let burst = 1 << dice.below(11);
            (0..burst).for_each(|item| owner.push(item));
            pushed += burst;
            race.admit_intruders(pushed);
            (0..burst).for_each(|_| _ = owner.pop());
        }
        drop(ending);
        expect("the least len while the owner worked above some items", join(observer), RESTING)
    })
}

/// Decides how long a race lasts. Relaxed throughout: it must not order the deque's accesses.
struct Race<'a> {
    trial: &'a Trial,
    over: AtomicBool,
    intrusions: AtomicUsize,
    owner_waits: AtomicBool,
}

impl<'a> Race<'a> {
    fn new(trial: &'a Trial) -> Self {
        Self { trial, over: false.into(), intrusions: 0.into(), owner_waits: false.into() }
    }

    fn is_on(&self) -> bool {
        !self.over.load(Ordering::Relaxed) && self.trial.is_live()
    }

    fn intrude(&self) {
        self.intrusions.fetch_add(1, Ordering::Relaxed);
    }

    fn lacks_intrusions(&self) -> bool {
        self.is_on() && self.intrusions.load(Ordering::Relaxed) < MIN_INTRUSIONS
    }

    fn needs_more(&self, pushed: usize) -> bool {
        (self.is_on() && pushed < MIN_PUSHES) || self.lacks_intrusions()
    }

    /// Past the owner's own quota, lets the others have its core.
    fn admit_intruders(&self, pushed: usize) {
        if pushed >= MIN_PUSHES && self.lacks_intrusions() {
            self.owner_waits.store(true, Ordering::Relaxed);
            thread::yield_now();
        }
    }

    /// Once threads are taking turns on a core, a thief with nothing to do hands it back.
    fn make_way(&self) {
        if self.owner_waits.load(Ordering::Relaxed) {
            thread::yield_now();
        }
    }
}

/// Ends the race when any one thread leaves it, even by a panic.
struct Ending<'a>(&'a Race<'a>);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.over.store(true, Ordering::Relaxed);
    }
}
