//! The word that counts a pool's threads, and the limits that follow from it.

pub(super) const WORKER: u64 = 1;
pub(super) const PARKED: u64 = 1 << 16;
pub(super) const GUEST: u64 = 1 << 32;

/// The first of three bits, one for each [`Need`], which say that a thread is in line with that need.
const IN_LINE: u64 = 1 << 60;
pub(super) const ANY_IN_LINE: u64 = 7 * IN_LINE;

/// Someone is looking at the queues of a pool in which nobody is awake.
pub(super) const FROZEN: u64 = 1 << 63;

/// What a thread needs before it may compute. Without that, it waits in the line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    /// Fewer than twice the parallelism are awake, and a place is left for the first guest.
    Room,
    /// The same, and fewer guests than the parallelism. The first guest always enters.
    GuestRoom,
    /// A free turn.
    Turn,
}

impl Need {
    pub(crate) const ALL: [Self; 3] = [Self::Room, Self::GuestRoom, Self::Turn];

    pub(super) fn bit(self) -> u64 {
        IN_LINE << self as u32
    }
}

/// The numbers of a pool's awake workers, parked workers and awake guests at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts(pub(super) u64);

impl Counts {
    /// With the guests that have a whole turn each.
    #[inline]
    pub(crate) fn workers(self) -> usize {
        (self.0 % PARKED) as usize
    }

    /// The idle workers that nobody has undertaken to wake.
    #[inline]
    pub(crate) fn parked(self) -> usize {
        (self.0 % GUEST / PARKED) as usize
    }

    #[inline]
    pub(crate) fn guests(self) -> usize {
        (self.0 % IN_LINE / GUEST) as usize
    }

    /// The threads that run a task or look for one.
    #[inline]
    pub fn awake(self) -> usize {
        self.workers() + self.guests()
    }

    pub(crate) fn taken(self) -> usize {
        self.workers() + self.guests().min(1)
    }

    #[inline]
    pub(crate) fn has_line(self) -> bool {
        self.0 & ANY_IN_LINE != 0
    }

    #[inline]
    pub(crate) fn has_line_for(self, need: Need) -> bool {
        self.0 & need.bit() != 0
    }

    #[inline]
    fn worker_limit(self, parallelism: usize) -> usize {
        match self.guests() {
            0 => parallelism,
            1 if !self.has_line_for(Need::GuestRoom) => parallelism - 1,
            // Overlapping callers might never all leave, and would starve the queues.
            _ => (parallelism - 1).max(1),
        }
    }

    #[inline]
    pub(crate) fn free_turns(self, parallelism: usize) -> usize {
        self.worker_limit(parallelism).saturating_sub(self.workers())
    }

    #[inline]
    pub(crate) fn has_surplus(self, parallelism: usize) -> bool {
        self.workers() > self.worker_limit(parallelism)
    }

    /// Whether one more thread with this need may compute.
    #[inline]
    pub(crate) fn allows(self, need: Need, parallelism: usize) -> bool {
        let has_room = self.awake() < 2 * parallelism;
        match need {
            // The last place is kept for the first guest, unless that would leave no room at all.
            Need::Room => has_room && self.workers() < (2 * parallelism - 1).max(2),
            Need::GuestRoom => self.guests() == 0 || has_room && self.guests() < parallelism,
            Need::Turn => self.free_turns(parallelism) > 0,
        }
    }

    pub(super) fn moved(self, from: u64, to: u64) -> Self {
        Self(self.0.wrapping_add(to).wrapping_sub(from))
    }

    pub(crate) fn wakeable(self, parallelism: usize) -> usize {
        self.parked().min(self.free_turns(parallelism))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_order_of_arrivals_gets_more_than_twice_the_parallelism_awake() {
        for parallelism in 2..6 {
            for choices in 0..3_u32.pow(9) {
                let mut counts = Counts::default();
                for step in 0..18 {
                    let need = Need::ALL[(choices / 3_u32.pow(step / 2) % 3) as usize];
                    if counts.allows(need, parallelism) {
                        counts.0 += if need == Need::GuestRoom { GUEST } else { WORKER };
                    }
                }
                assert!(counts.awake() <= 2 * parallelism, "{counts:x?}");
            }
        }
    }
}
