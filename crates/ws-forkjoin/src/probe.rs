//! What follows a task to its thread when a pool is instrumented: its span, and its place in the
//! task graph.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ws_sched::{Instrumented, Local, Scheduler, is_tracing};
use ws_sync::Mutex;

use crate::spans::{Carried, Visit};

/// An observer's mark for a point in the task graph. Of two, the greater is the later.
pub type Stamp = u64;

/// Hears of the task graph, on the thread concerned. It must not unwind or use the pool.
///
/// On each thread, `enter` and `exit` nest, and so do `wait` and `resume`. Both halves of a join
/// are tasks, run during their parent's wait. A fork or a wait may also come from outside any task.
pub trait TaskObserver: Send + Sync + 'static {
    /// The running task makes a child, or both halves of a join.
    fn fork(&self) -> Stamp;
    /// A task begins.
    fn enter(&self, forked: Stamp);
    /// The innermost task ends.
    fn exit(&self) -> Stamp;
    /// The running task stops to wait for others, and may run them meanwhile.
    fn wait(&self);
    /// It goes on, after the last of those ended at `joined`.
    fn resume(&self, joined: Stamp);
    /// It carries on with work that it offered to the join which has just ended.
    fn take_back(&self);
}

/// Hears of stretches of work that have a name, on the thread concerned, where they nest. It must not
/// unwind or use the pool.
pub trait NameObserver: Send + Sync + 'static {
    /// A stretch begins.
    fn begin(&self, name: &str);
    /// The innermost one ends.
    fn end(&self);
}

/// The scheduler extension that says what to carry along. `Config::instrumented` must be [`need`](Self::need).
#[derive(Clone, Default)]
pub struct Instruments {
    /// Whether tasks run in the span that forked them.
    pub propagate_spans: bool,
    /// Who hears of the task graph.
    pub observer: Option<Arc<dyn TaskObserver>>,
    /// Who hears of named work. Joins take no part in that.
    pub names: Option<Arc<dyn NameObserver>>,
}

impl Instruments {
    /// Those of the current pool.
    pub fn current() -> Self {
        crate::current::with_current_scheduler(|scheduler| {
            scheduler.extension().cloned().unwrap_or_default()
        })
    }

    /// When joins must take the general path.
    pub fn need(&self) -> Instrumented {
        match self {
            Self { observer: Some(_), .. } => Instrumented::Always,
            Self { propagate_spans: true, .. } => Instrumented::WhileTracing,
            _ => Instrumented::No,
        }
    }
}

impl fmt::Debug for Instruments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Instruments")
            .field("propagate_spans", &self.propagate_spans)
            .finish_non_exhaustive()
    }
}

/// The latest end among some tasks. Relaxed: their completion orders it.
#[derive(Default)]
pub(crate) struct Latest(AtomicU64);

impl Latest {
    pub(crate) fn get(&self) -> Stamp {
        self.0.load(Ordering::Relaxed)
    }

    pub(crate) fn raise(&self, stamp: Stamp) {
        self.0.fetch_max(stamp, Ordering::Relaxed);
    }
}

#[inline]
pub(crate) fn instruments(scheduler: &Scheduler) -> Option<&Instruments> {
    match scheduler.config().instrumented {
        Instrumented::No => None,
        Instrumented::WhileTracing if !is_tracing() => None,
        Instrumented::WhileTracing | Instrumented::Always => scheduler.extension(),
    }
}

/// Says that the caller now does what the second half of its last join declined, so that a
/// profile does not put that work after the first half.
#[inline]
pub fn note_taken_back() {
    Local::with_current(|local| {
        instruments(local?.scheduler())?.observer.as_ref().map(|observer| observer.take_back())
    });
}

/// Runs `code` here, and has an observer see it as a child task.
#[inline]
pub(crate) fn as_task<R>(scheduler: &Scheduler, code: impl FnOnce() -> R) -> R {
    let probe = Probe::at_call(scheduler);
    let probe = probe.as_ref();
    let ended = || probe.map_or(0, |probe| probe.ended.get());
    waiting(scheduler, ended, || Probe::run(probe, scheduler, false, code))
}

/// Runs `wait`, which ends after the tasks that raise `latest`.
#[inline]
pub(crate) fn waiting<R>(
    scheduler: &Scheduler,
    latest: impl Fn() -> Stamp,
    wait: impl FnOnce() -> R,
) -> R {
    let _resume = Waiting::begin(scheduler, latest);
    wait()
}

/// Brackets a wait.
pub(crate) struct Waiting<'a, L: Fn() -> Stamp>(&'a dyn TaskObserver, L);

impl<'a, L: Fn() -> Stamp> Waiting<'a, L> {
    #[inline]
    pub(crate) fn begin(scheduler: &'a Scheduler, latest: L) -> Option<Self> {
        let observer = instruments(scheduler)?.observer.as_deref()?;
        observer.wait();
        Some(Self(observer, latest))
    }
}

impl<L: Fn() -> Stamp> Drop for Waiting<'_, L> {
    fn drop(&mut self) {
        self.0.resume((self.1)());
    }
}

/// Made at a fork, and entered by the task or tasks that it makes.
pub(crate) struct Probe {
    /// Taken by the one task that needs it, so that the span closes with that.
    span: Mutex<Option<Carried>>,
    /// The fork, or the end of a prerequisite if that is later.
    pub(crate) forked: Latest,
    pub(crate) ended: Latest,
}

impl Probe {
    /// For a task on the heap. The box spares every other fork the copying of an empty one.
    #[inline]
    pub(crate) fn at_fork(scheduler: &Scheduler) -> Option<Box<Self>> {
        instruments(scheduler).map(|instruments| Box::new(Self::capture(instruments, true)))
    }

    /// For work that ends before the caller returns.
    #[inline]
    pub(crate) fn at_call(scheduler: &Scheduler) -> Option<Self> {
        instruments(scheduler).map(|instruments| Self::capture(instruments, false))
    }

    fn capture(instruments: &Instruments, may_outlive_fork: bool) -> Self {
        let capture_span = || Carried::capture(may_outlive_fork);
        Self {
            span: Mutex::new(instruments.propagate_spans.then(capture_span).flatten()),
            forked: Latest(instruments.observer.as_ref().map_or(0, |it| it.fork()).into()),
            ended: Latest::default(),
        }
    }

    /// Runs a task's body. Unless it `has_moved` from its forker's call, it is in that span already.
    #[inline]
    pub(crate) fn run<R>(
        probe: Option<&Self>,
        scheduler: &Scheduler,
        has_moved: bool,
        body: impl FnOnce() -> R,
    ) -> R {
        let _entered = instruments(scheduler).map(|all| Entered::new(probe, all, has_moved));
        body()
    }

    /// Runs the body of a task on the heap. One that `may_go_on` keeps its span for the next call.
    #[inline]
    pub(crate) fn run_step<T>(
        probe: Option<&Self>,
        scheduler: &Scheduler,
        may_go_on: bool,
        body: impl FnOnce() -> T,
        goes_on: fn(&T) -> bool,
    ) -> T {
        let kept = probe.filter(|_| may_go_on).map(|probe| (probe, probe.span.lock().clone()));
        let step = Self::run(probe, scheduler, true, body);
        if let Some((probe, span)) = kept.filter(|_| goes_on(&step)) {
            *probe.span.lock() = span;
        }
        step
    }

    /// For a task that will not be called again.
    pub(crate) fn close_span(&self) {
        // Dropped after the lock.
        let _span = self.span.lock().take();
    }
}

struct Entered<'a> {
    observed: Option<(&'a Probe, &'a dyn TaskObserver)>,
    _span: Option<Visit>,
}

impl<'a> Entered<'a> {
    /// A task that was forked before there was a subscriber has no probe, and is in no span.
    fn new(probe: Option<&'a Probe>, instruments: &'a Instruments, has_moved: bool) -> Self {
        let visit = || Visit::begin(probe.and_then(|probe| probe.span.lock().take()));
        let _span = (has_moved && instruments.propagate_spans).then(visit);
        let observed = probe.zip(instruments.observer.as_deref());
        if let Some((probe, observer)) = observed {
            observer.enter(probe.forked.get());
        }
        Self { observed, _span }
    }
}

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        if let Some((probe, observer)) = self.observed {
            probe.ended.raise(observer.exit());
        }
    }
}
