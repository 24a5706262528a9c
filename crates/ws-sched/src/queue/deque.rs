//! A thread's deque, of the kind that the pool has chosen, and what thieves should know before they try it.

use std::any::Any;
use std::cell::Cell;
use std::sync::Arc;

use crossbeam_utils::CachePadded;
use ws_deque::{
    Attempt, Deque, InspectingStealer, NestedOwner, Offer, OfferingOwner, Split, SplitOwner,
    SplitStealer, Stealer,
};
use ws_sync::barrier::Redeemed;

use super::foreign::{self, ForeignOwner, ForeignStealer};
use crate::job::{Ancestry, Job, SharedAncestry, Wanted};
use crate::util::PanicHandler;

/// Enough that a steal costs each job little, and few enough that the owner is not kept waiting.
pub(crate) const MOST_AT_ONCE: usize = 64;

/// A [`Deque`] without its type.
pub(crate) trait DequeMaker: Send + Sync {
    /// A deque for joins, and one for other forks.
    fn make_deques(&self, panics: &PanicHandler) -> [LocalDeque; 2];

    /// The deque, if it is the default kind.
    fn as_split(&self) -> Option<Split>;
}

impl<D: Deque> DequeMaker for D {
    fn make_deques(&self, panics: &PanicHandler) -> [LocalDeque; 2] {
        match self.as_split() {
            Some(split) => {
                let (joins, forks) = (split.create(), Split::fenced().create());
                // Beside the allocation of a fork, fences are too cheap to be worth saving.
                forks.0.share_for_good();
                [joins, forks].map(|(owner, stealer)| {
                    LocalDeque::new(OwnerEnd::Split(owner), StealerEnd::Split(stealer))
                })
            }
            None => [(); 2].map(|()| {
                let (owner, stealer) = foreign::create(self, panics);
                LocalDeque::new(OwnerEnd::Foreign(owner), StealerEnd::Foreign(stealer))
            }),
        }
    }

    fn as_split(&self) -> Option<Split> {
        (self as &dyn Any).downcast_ref().copied()
    }
}

enum OwnerEnd {
    Split(SplitOwner<Job>),
    Foreign(ForeignOwner),
}

enum StealerEnd {
    Split(SplitStealer<Job>),
    Foreign(ForeignStealer),
}

/// What a push asks of its caller.
#[must_use]
pub(crate) enum Pushed {
    /// Nothing: the deque does not look drained to anyone.
    Quietly,
    /// To announce it.
    Openly,
    /// To queue the job elsewhere.
    Refused(Job),
}

/// How many jobs a thief takes, if they are of one family.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Portion {
    One,
    Half,
    All,
}

impl Portion {
    fn of(self, jobs: usize) -> usize {
        match self {
            Self::One => 1,
            Self::Half => jobs.div_ceil(2).min(MOST_AT_ONCE),
            Self::All => jobs.min(MOST_AT_ONCE),
        }
    }
}

/// The owner's side of a deque.
pub(crate) struct LocalDeque {
    owner: OwnerEnd,
    pub(crate) view: Arc<RemoteDeque>,
    /// What the view says.
    origins: Cell<Ancestry>,
}

impl LocalDeque {
    fn new(owner: OwnerEnd, stealer: StealerEnd) -> Self {
        let view = Arc::new(RemoteDeque { stealer, origins: CachePadded::default() });
        Self { owner, view, origins: Cell::default() }
    }

    #[inline]
    pub(crate) fn push(&self, job: Job) -> Pushed {
        let origin = job.origin().map(|origin| origin.ancestry());
        match &self.owner {
            OwnerEnd::Split(owner) => {
                if !owner.offer(job) {
                    return Pushed::Quietly;
                }
            }
            OwnerEnd::Foreign(owner) => {
                if let Err(job) = owner.push(job) {
                    return Pushed::Refused(job);
                }
            }
        }
        self.note_origin(origin.unwrap_or_default());
        Pushed::Openly
    }

    /// Call between a push and its announcement.
    #[inline]
    pub(crate) fn note_origin(&self, origin: Ancestry) {
        let noted = self.origins.get();
        if noted != origin {
            let origins = if self.view.has_one_job_at_most() { origin } else { noted.and(origin) };
            if origins != noted {
                self.origins.set(origins);
                self.view.origins.set(origins);
            }
        }
    }

    /// The newest job in the deque. It does not look in front.
    #[inline]
    pub(crate) fn pop(&self) -> Option<Job> {
        match &self.owner {
            OwnerEnd::Split(owner) => owner.take_newest(),
            OwnerEnd::Foreign(owner) => owner.pop(),
        }
    }

    /// After a failed pop, the job that a thief has looked at and left in front, if any.
    pub(crate) fn reclaim_front(&self, wanted: Wanted) -> Option<Job> {
        match &self.view.stealer {
            StealerEnd::Split(_) => None,
            StealerEnd::Foreign(stealer) => stealer.reclaim_front(wanted),
        }
    }

    /// All the jobs of a deque other than `Split`, oldest first.
    pub(crate) fn empty_if_foreign(&self) -> Vec<Job> {
        match (&self.owner, &self.view.stealer) {
            (OwnerEnd::Foreign(owner), StealerEnd::Foreign(stealer)) => owner.empty(stealer),
            _ => Vec::new(),
        }
    }

    /// The oldest job, taken as a thief would. `batch` is empty before and after.
    pub(crate) fn take_oldest(&self, batch: &mut Vec<Job>) -> Option<Job> {
        self.share();
        while self.view.take(Wanted::Anything, Portion::One, batch) == Attempt::Contended {
            ws_sync::spin_loop();
        }
        batch.pop().or_else(|| self.reclaim_front(Wanted::Anything))
    }

    /// Spares thieves a barrier, while the owner is away or begins new work.
    #[inline]
    pub(crate) fn share(&self) {
        if let OwnerEnd::Split(owner) = &self.owner {
            owner.share();
        }
    }

    #[inline]
    pub(crate) fn expect_thieves(&self) {
        if let OwnerEnd::Split(owner) = &self.owner {
            owner.expect_thieves();
        }
    }

    pub(crate) fn recheck_barrier(&self) {
        if let OwnerEnd::Split(owner) = &self.owner {
            owner.recheck_barrier();
        }
    }

    #[inline]
    pub(crate) fn nested(&self) -> Option<NestedOwner<Job>> {
        if let OwnerEnd::Split(owner) = &self.owner { Some(owner.nested()) } else { None }
    }
}

/// The other threads' side of a deque.
pub(crate) struct RemoteDeque {
    stealer: StealerEnd,
    /// The ancestry of the origins of the jobs that were announced.
    origins: CachePadded<SharedAncestry>,
}

impl RemoteDeque {
    #[inline]
    pub(crate) fn may_have_parts(&self, of: &Ancestry) -> bool {
        self.origins.may_include(of)
    }

    /// Moves the oldest jobs to the empty `batch`, if they are wanted.
    #[inline]
    pub(crate) fn take(&self, wanted: Wanted, portion: Portion, batch: &mut Vec<Job>) -> Attempt {
        let most = |jobs| portion.of(jobs);
        match &self.stealer {
            StealerEnd::Split(stealer) => {
                stealer.take(most, |offer| wanted_part(offer, wanted), |job| batch.push(job))
            }
            StealerEnd::Foreign(stealer) => stealer.take(wanted, most, batch),
        }
    }

    /// Whether [`take`](Self::take) may hide a job for a moment and leave it, so that the deque
    /// must be announced again.
    pub(crate) fn moves_jobs(&self) -> bool {
        matches!(self.stealer, StealerEnd::Foreign(_))
    }

    /// Issues a barrier if the owner has been asked to share for too long.
    pub(crate) fn force(&self) -> Option<Redeemed> {
        if let StealerEnd::Split(stealer) = &self.stealer { stealer.force() } else { None }
    }

    /// Has the owner leave its fast path. Other deques have none.
    pub(crate) fn interrupt(&self) {
        if let StealerEnd::Split(stealer) = &self.stealer {
            stealer.interrupt();
        }
    }

    fn has_one_job_at_most(&self) -> bool {
        match &self.stealer {
            StealerEnd::Split(stealer) => stealer.len() <= 1,
            StealerEnd::Foreign(stealer) => stealer.has_one_job_at_most(),
        }
    }

    /// Whether nothing can be taken before the next announcement.
    #[inline]
    pub(crate) fn is_drained(&self) -> bool {
        match &self.stealer {
            StealerEnd::Split(stealer) => stealer.is_drained(),
            StealerEnd::Foreign(stealer) => stealer.len() == 0,
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        match &self.stealer {
            StealerEnd::Split(stealer) => stealer.len(),
            StealerEnd::Foreign(stealer) => stealer.len(),
        }
    }
}

/// How many of the offered jobs to take. It looks at few, since each costs a cache miss under the
/// deque's lock, so the jobs between two of one family may belong to another.
#[inline]
fn wanted_part(offer: &Offer<Job>, wanted: Wanted) -> usize {
    if !offer.inspect(0, |job| wanted.admits_family_of(job)) {
        return usize::from(offer.inspect(0, |job| wanted.admits(job)));
    }
    let mut count = offer.count();
    while count > 1 && offer.inspect(0, Job::family) != offer.inspect(count - 1, Job::family) {
        count /= 2;
    }
    count
}
