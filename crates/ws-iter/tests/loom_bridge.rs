//! A model of the readers of `par_bridge`. Loom reports an item that is held back as a deadlock.
#![cfg(loom)]

#[path = "../src/source/bridge/intake.rs"]
mod intake;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use intake::{Appetite, Intake};
use ws_sync::loom::sync::Condvar;
use ws_sync::{loom, thread};

const ITEMS: usize = 2;

/// Loom's own `try_lock` can block, if another thread takes the lock just before it.
#[derive(Default)]
struct Mutex<T> {
    is_held: loom::sync::Mutex<bool>,
    released: Condvar,
    value: std::sync::Mutex<T>,
}

struct MutexGuard<'a, T>(&'a Mutex<T>, Option<std::sync::MutexGuard<'a, T>>);

impl<T> Mutex<T> {
    fn new(value: T) -> Self {
        Mutex { is_held: Default::default(), released: Condvar::new(), value: value.into() }
    }

    fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        let was_held = std::mem::replace(&mut *self.is_held.lock().unwrap(), true);
        (!was_held).then(|| MutexGuard(self, self.value.try_lock().ok()))
    }

    fn lock(&self) -> MutexGuard<'_, T> {
        let mut is_held = self.is_held.lock().unwrap();
        while std::mem::replace(&mut *is_held, true) {
            is_held = self.released.wait(is_held).unwrap();
        }
        MutexGuard(self, self.value.try_lock().ok())
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.1.as_ref().unwrap()
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.1.as_mut().unwrap()
    }
}

impl<T> Drop for MutexGuard<'_, T> {
    fn drop(&mut self) {
        self.1 = None;
        if !std::thread::panicking() {
            *self.0.is_held.lock().unwrap() = false;
            self.0.released.notify_one();
        }
    }
}

struct Greedy;

impl Appetite for Greedy {
    fn goes_on(&self) -> bool {
        true
    }

    fn end_batch(&mut self) {}

    fn begin_batch(&mut self) -> usize {
        usize::MAX
    }
}

/// The source gives an item, or ends, only when those before have been used.
#[test]
fn no_item_waits_for_a_later_one() {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(|| {
        let used = Arc::new((loom::sync::Mutex::new(0), Condvar::new()));
        let source = (0..).map_while({
            let used = Arc::clone(&used);
            move |item| {
                let mut count = used.0.lock().unwrap();
                while *count < item {
                    count = used.1.wait(count).unwrap();
                }
                (item < ITEMS).then_some(item)
            }
        });
        let intake = Arc::new(Intake::new(source, 2, |wait| wait()));
        let read = |index| {
            let (intake, used) = (Arc::clone(&intake), Arc::clone(&used));
            move || {
                let mut reader = intake.reader(index);
                while let Some(item) = reader.next(&mut Greedy) {
                    let mut count = used.0.lock().unwrap();
                    assert_eq!(item, *count);
                    *count += 1;
                    used.1.notify_one();
                }
            }
        };
        let other = thread::spawn(read(1));
        read(0)();
        other.join().unwrap();
        assert_eq!(*used.0.lock().unwrap(), ITEMS);
    });
}
