//! How a token tells descendants that are not running of its cancellation.
//!
//! Work is listed with the nearest live token only, and that token once with the next. So listing
//! costs the same at any depth. A token that retires hands its list outwards.

use std::sync::Arc;

use super::{CANCELLED, Kind, LIVE, Token};
use crate::pool::DormantList;
use crate::{Dormant, Scheduler};

#[derive(Default)]
pub(super) struct Sleepers {
    listed: DormantList<Sleeper>,
    /// Whether the token is listed further out, or is about to be.
    is_linked: bool,
}

#[derive(Clone)]
enum Sleeper {
    Work(Arc<dyn Dormant + Sync>),
    /// Stands for all that this token lists.
    Inner(Arc<Token>),
}

impl Dormant for Sleeper {
    fn is_over(&self) -> bool {
        match self {
            Self::Work(work) => work.is_over(),
            Self::Inner(token) => token.state() != LIVE,
        }
    }

    fn wake(&self) {
        wake_all(vec![self.clone()]);
    }

    fn give_up(&self, pool: &Scheduler, _: bool) {
        if pool.is_cancelled() {
            self.wake();
        }
    }
}

/// A loop, since tokens nest to any depth.
fn wake_all(mut sleepers: Vec<Sleeper>) {
    while let Some(sleeper) = sleepers.pop() {
        match sleeper {
            Sleeper::Work(work) => work.wake(),
            // That unlinks it, so whoever lists with it next goes on, and finds the cancellation.
            Sleeper::Inner(token) => sleepers.extend(token.take_sleepers().listed.take_all()),
        }
    }
}

impl Token {
    /// Call after [`settle`](Self::settle), with no lock held.
    pub fn release_dormant(&self) {
        let Sleepers { mut listed, is_linked } = self.take_sleepers();
        let listed = listed.take_all();
        let outer = if is_linked { self.next_needed() } else { None };
        if self.state() == CANCELLED {
            wake_all(listed);
        } else if let Some(outer) = &outer {
            listed.into_iter().filter(|it| !it.is_over()).for_each(|it| outer.list(it));
        }
        outer.inspect(Self::note_dormant_over);
    }

    /// Has `work` woken at a binding cancellation that this token passes on.
    pub fn list_dormant(self: &Arc<Self>, work: impl Dormant + Sync + 'static) {
        self.list(Sleeper::Work(Arc::new(work)));
    }

    fn list(self: &Arc<Self>, mut sleeper: Sleeper) {
        for token in self.and_binding() {
            if let Kind::Pool(pool) = &token.kind {
                pool.list_dormant(Arc::as_ptr(&token).addr(), sleeper.clone());
                continue;
            }
            // `release_dormant` takes this lock after the change: it finds the work, or we see that.
            let mut sleepers = token.sleepers.lock();
            match token.state() {
                LIVE => {
                    let _over = sleepers.listed.push(sleeper);
                    let was_linked = std::mem::replace(&mut sleepers.is_linked, true);
                    drop(sleepers);
                    if was_linked {
                        return;
                    }
                    sleeper = Sleeper::Inner(token);
                }
                CANCELLED => {
                    drop(sleepers);
                    return sleeper.wake();
                }
                _ => {}
            }
        }
    }

    /// Says that listed work is over, which frees it sooner.
    pub fn note_dormant_over(self: &Arc<Self>) {
        for token in self.and_binding() {
            if let Kind::Pool(pool) = &token.kind {
                pool.note_dormant_over(Arc::as_ptr(&token).addr());
            } else if token.state() == LIVE {
                // Dropped after the lock.
                let _over = token.sleepers.lock().listed.note_over();
                return;
            }
        }
    }

    fn take_sleepers(&self) -> Sleepers {
        std::mem::take(&mut *self.sleepers.lock())
    }

    fn and_binding(self: &Arc<Self>) -> impl Iterator<Item = Arc<Self>> {
        self.and_outer().take_while(|token| !token.is_soft_screen())
    }
}
