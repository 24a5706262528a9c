//! Tests in which one operation runs at a time, so that each has one right answer.

use std::collections::VecDeque;
use std::iter::from_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use super::trial::{Trial, Verdict, expect, join};
use crate::{Deque, Owner, Stealer};

/// More than a deque would hold without growing.
const MANY: usize = 1_000;

pub(super) fn pops_newest<D: Deque>(deque: &D, trial: &Trial) -> Verdict {
    follow_model(deque, trial, &[Step::Push, Step::Pop], |_, _| Ok(()))
}

pub(super) fn steals_oldest<D: Deque>(deque: &D, trial: &Trial) -> Verdict {
    follow_model(deque, trial, &[Step::Push, Step::Pop, Step::Push, Step::Steal], |_, _| Ok(()))
}

pub(super) fn len<D: Deque>(deque: &D, trial: &Trial) -> Verdict {
    follow_model(deque, trial, &[Step::Push, Step::Pop, Step::Push, Step::Steal], |end, known| {
        let len = end.len();
        expect(&format!("is_empty, with len {len},"), end.is_empty(), len == 0)?;
        match known {
            Known::Holds(items) if len < items => expect("len", len, items),
            Known::Holds(_) => Ok(()),
            Known::PoppedNone => expect("len, after pop found nothing,", len, 0),
        }
    })
}

#[derive(Clone, Copy)]
enum Step {
    Push,
    Pop,
    Steal,
}

/// What is certain after a step.
enum Known {
    Holds(usize),
    PoppedNone,
}

/// Takes random runs of `steps` on both the deque and a `VecDeque`, and compares the answers.
fn follow_model<D: Deque>(
    deque: &D,
    trial: &Trial,
    steps: &[Step],
    after_step: impl Fn(&D::Stealer<usize>, Known) -> Verdict,
) -> Verdict {
    let (mut owner, stealer) = deque.create();
    let mut model = VecDeque::new();
    let mut dice = trial.dice();
    let random_runs = (0..400).map(|_| {
        let longest = if dice.below(16) == 0 { MANY } else { 4 };
        (steps[dice.below(steps.len())], 1 + dice.below(longest))
    });
    // These fill and empty the deque whatever the seed.
    let fixed_runs = [(Step::Pop, 1), (Step::Push, 10 * MANY), (Step::Pop, 10 * MANY + 1)];
    let runs = fixed_runs.into_iter().chain(random_runs);

    for (item, step) in runs.flat_map(|(step, count)| std::iter::repeat_n(step, count)).enumerate()
    {
        let popped_none = matches!(step, Step::Pop) && model.is_empty();
        match step {
            Step::Push => {
                owner.push(item);
                model.push_back(item);
            }
            Step::Pop => expect("the popped item", owner.pop(), model.pop_back())?,
            Step::Steal => expect("the stolen item", trial.steal(&stealer), model.pop_front())?,
        }
        let known = if popped_none { Known::PoppedNone } else { Known::Holds(model.len()) };
        after_step(&stealer, known)?;
    }
    Ok(())
}

pub(super) fn absent_owner<D: Deque>(deque: &D, trial: &Trial) -> Verdict {
    let (mut owner, stealer) = deque.create();
    for items in [1, 2, 3, MANY, 1] {
        // A deque may hide items only from thieves that have not just asked for some.
        owner.push(());
        owner.pop();
        (0..items).for_each(|_| owner.push(()));
        let rob = || from_fn(|| trial.steal(&stealer)).take(items + 1).count();
        let stolen = thread::scope(|scope| join(scope.spawn(rob)));
        expect("the number of stolen items", stolen, items)?;
    }
    Ok(())
}

/// Counts its drops.
struct Counted(Arc<AtomicUsize>);

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

pub(super) fn drops<D: Deque>(deque: &D, trial: &Trial) -> Verdict {
    for owner_goes_first in [true, false] {
        let count = Arc::new(AtomicUsize::new(0));
        let dropped = || count.load(Ordering::Relaxed);
        let (mut owner, stealer) = deque.create();
        (0..MANY).for_each(|_| owner.push(Counted(Arc::clone(&count))));
        let mut taken = Vec::from_iter(from_fn(|| trial.steal(&stealer)).take(10));
        taken.extend(from_fn(|| owner.pop()).take(MANY - 30));
        expect("the number of drops during use", dropped(), 0)?;

        if owner_goes_first {
            drop(owner);
            taken.extend(trial.steal(&stealer));
            drop(stealer);
        } else {
            drop(stealer);
            taken.extend(owner.pop());
            drop(owner);
        }
        expect("the number of items taken, one after an end was gone,", taken.len(), MANY - 19)?;
        expect("the number of left-over items dropped", dropped(), 19)?;
    }
    Ok(())
}

#[derive(PartialEq)]
#[repr(align(256))]
struct Large([usize; 128]);

pub(super) fn item_sizes<D: Deque>(deque: &D, trial: &Trial) -> Verdict {
    round_trip(deque, trial, "zero-sized", |_| ())?;
    round_trip(deque, trial, "three-byte", |index| [index as u8; 3])?;
    round_trip(deque, trial, "large", |index| Large(std::array::from_fn(|word| index + word)))
}

fn round_trip<T: PartialEq + Send + 'static>(
    deque: &impl Deque,
    trial: &Trial,
    kind: &str,
    item: fn(usize) -> T,
) -> Verdict {
    let (mut owner, stealer) = deque.create();
    (0..MANY).for_each(|index| owner.push(item(index)));
    let intact = (0..MANY / 2).all(|index| {
        trial.steal(&stealer) == Some(item(index)) && owner.pop() == Some(item(MANY - 1 - index))
    });
    if intact && owner.pop().is_none() { Ok(()) } else { Err(format!("{kind} items did not")) }
}
