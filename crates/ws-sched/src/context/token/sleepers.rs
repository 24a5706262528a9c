//! How a token tells descendants that are not running of its cancellation.
//!
//! Work is listed with the nearest live token only, and that token once with the next. So listing
//! costs the same at any depth. A token that retires hands its list outwards.
//!
//! A request's token is live until its deadline, yet must go with its last task. So no list keeps a
//! token, and none keeps work, which holds its token, once all that it lists is over.

use std::sync::{Arc, Weak};

use super::{CANCELLED, Kind, LIVE, Token};
use crate::pool::DormantList;
use crate::{Dormant, Scheduler};

#[derive(Default)]
pub(super) struct Sleepers {
    work: DormantList<Sleeper>,
    /// Apart from the work, since nobody notes the end of one that goes before its deadline.
    tokens: DormantList<Sleeper>,
    /// There is one while the token is listed further out, or is about to be.
    link: Option<Arc<Link>>,
}

/// Lets a list see that a token has left it, without the risk of dropping that under its lock.
struct Link(Weak<Token>);

impl Sleepers {
    fn into_all(mut self) -> impl Iterator<Item = Sleeper> {
        self.work.take_all().into_iter().chain(self.tokens.take_all())
    }
}

#[derive(Clone)]
enum Sleeper {
    Work(Arc<dyn Dormant + Sync>),
    /// Stands for all that this token lists, which keeps it alive.
    Inner(Weak<Link>),
}

impl Dormant for Sleeper {
    fn is_over(&self) -> bool {
        match self {
            Self::Work(work) => work.is_over(),
            Self::Inner(link) => link.strong_count() == 0,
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
            Sleeper::Inner(link) => {
                if let Some(token) = link.upgrade().and_then(|link| link.0.upgrade()) {
                    sleepers.extend(token.take_sleepers().into_all());
                }
            }
        }
    }
}

impl Token {
    /// Call after [`settle`](Self::settle), with no lock held.
    pub fn release_dormant(&self) {
        let sleepers = self.take_sleepers();
        let outer = sleepers.link.as_ref().and_then(|_| self.next_needed());
        let listed = sleepers.into_all();
        if self.state() == CANCELLED {
            wake_all(listed.collect());
        } else if let Some(outer) = &outer {
            listed.filter(|it| !it.is_over()).for_each(|it| outer.list(it));
        }
        outer.inspect(|outer| outer.note_over_in(|sleepers| &mut sleepers.tokens));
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
                // Its `note_dormant_over` may have come already.
                LIVE if sleeper.is_over() => return drop(sleepers),
                LIVE => {
                    let _over = match sleeper {
                        Sleeper::Work(_) => sleepers.work.push(sleeper),
                        Sleeper::Inner(_) => sleepers.tokens.push(sleeper),
                    };
                    if sleepers.link.is_some() {
                        return drop(sleepers);
                    }
                    let link = sleepers.link.insert(Arc::new(Link(Arc::downgrade(&token))));
                    sleeper = Sleeper::Inner(Arc::downgrade(link));
                    drop(sleepers);
                }
                CANCELLED => {
                    drop(sleepers);
                    return sleeper.wake();
                }
                _ => {}
            }
        }
    }

    /// Call when listed work is over.
    pub fn note_dormant_over(self: &Arc<Self>) {
        self.note_over_in(|sleepers| &mut sleepers.work);
    }

    fn note_over_in(self: &Arc<Self>, list: fn(&mut Sleepers) -> &mut DormantList<Sleeper>) {
        for token in self.and_binding() {
            if let Kind::Pool(pool) = &token.kind {
                pool.note_dormant_over(Arc::as_ptr(&token).addr());
                continue;
            }
            // Under the lock, so that a token which hands its list on sees that the work is over.
            let mut sleepers = token.sleepers.lock();
            if token.state() == LIVE {
                let _over = list(&mut sleepers).note_over();
                return drop(sleepers);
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
