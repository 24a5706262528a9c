//! Shows that no more threads work on a request than its limit allows.

use std::iter::successors;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::watchdog::fail;

/// A thread that has waited this long for a permit may get an extra one. So the limit is exact for as long as a
/// request is younger.
const SHORTEST_WAIT_FOR_EXTRA_PERMIT: Duration = Duration::from_millis(100);
/// A round's later requests go unchecked.
const MOST_TEAMS: usize = 1024;

#[derive(Clone, Copy)]
pub(crate) struct TeamId(u16);

struct Team {
    limit: usize,
    /// Whose limit it must keep too.
    outer: Option<TeamId>,
    made: Instant,
    /// Relaxed: handing a permit over must order one thread's leaving before the next one's coming.
    at_work: AtomicUsize,
}

/// A round's limited requests.
#[derive(Default)]
pub(crate) struct Teams {
    all: OnceLock<Box<[OnceLock<Team>]>>,
    len: AtomicUsize,
}

impl Teams {
    /// Call before the request is made.
    pub(crate) fn add(&self, limit: usize, outer: Option<TeamId>) -> Option<TeamId> {
        let all = self.all.get_or_init(|| (0..MOST_TEAMS).map(|_| OnceLock::new()).collect());
        let index = self.len.fetch_add(1, Relaxed);
        let team = || Team { limit, outer, made: Instant::now(), at_work: AtomicUsize::new(0) };
        all.get(index)?.get_or_init(team);
        Some(TeamId(index as u16))
    }

    fn get(&self, id: Option<TeamId>) -> Option<&Team> {
        self.all.get()?[usize::from(id?.0)].get()
    }

    /// Counts the thread in a team during `work`, which must neither join nor unwind.
    pub(crate) fn count_during(&self, team: Option<TeamId>, work: impl FnOnce()) {
        if team.is_none() {
            return work();
        }
        let teams = || successors(self.get(team), |team| self.get(team.outer));
        for Team { limit, made, at_work, .. } in teams() {
            if at_work.fetch_add(1, Relaxed) >= *limit
                && made.elapsed() < SHORTEST_WAIT_FOR_EXTRA_PERMIT
            {
                fail(format_args!("a request has more threads than its limit of {limit}"));
            }
        }
        work();
        teams().for_each(|team| _ = team.at_work.fetch_sub(1, Relaxed));
    }
}
