//! Hears from the pool. Each thread writes to a track of its own, whose lock only `take` contends.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::{fmt, mem, ptr, thread};

use ws_forkjoin::{Instruments, NameObserver, Stamp, TaskObserver};
use ws_sched::{Activity, Config, Observer, Priority, SeatId};

use crate::Recording;
use crate::clock::{Clock, SystemClock};
use crate::graph::{Graph, Tally};
use crate::stopwatch::Stopwatch;
use crate::timeline::{Event, Steal, Timeline};

const DEFAULT_CAPACITY: usize = 1 << 16;
/// With this many tracks, those of threads that have ended make room for new ones.
pub(crate) const MOST_TRACKS: usize = 1024;

/// Records what the threads and tasks of one pool do. Give it to the pool's builder.
///
/// Clones share one recording. Memory is bounded: a thread keeps its earliest events, at 16 bytes
/// each, and beyond 1,024 threads the events of those that have ended are dropped. A graph's node is
/// two events, and up to 100 characters of its name. The
/// [profile](Recording::profile) needs no events, and always covers the whole run.
#[derive(Clone)]
pub struct Recorder(Arc<Hub>);

struct Hub {
    clock: Box<dyn Clock>,
    capacity: usize,
    follows_tasks: bool,
    /// What an empty task seems to take, in nanoseconds.
    overhead: u64,
    registry: Mutex<Registry>,
}

#[derive(Default)]
struct Registry {
    tracks: Vec<Arc<Mutex<Track>>>,
    /// Where this recording's chains begin.
    origin: u64,
    /// What is left of the tracks that made room.
    evicted_tally: Tally,
    evicted_events: u64,
}

struct Track {
    stopwatch: Stopwatch,
    activity: Activity,
    priority: Priority,
    graph: Graph,
    timeline: Timeline,
}

thread_local! {
    static TRACKS: RefCell<Vec<OwnTrack>> = const { RefCell::new(Vec::new()) };
}

/// Weak, so that a recorder frees its buffers, and can tell that the thread has ended.
struct OwnTrack {
    /// Only compared. A dropped hub's address may be reused, but its tracks are gone too.
    hub: *const Hub,
    track: Weak<Mutex<Track>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn has_ended(track: &Arc<Mutex<Track>>) -> bool {
    Arc::weak_count(track) == 0
}

impl Recorder {
    /// One that keeps up to 65,536 events a thread.
    pub fn new() -> Self {
        Self::with_capacity(DEFAULT_CAPACITY)
    }

    /// One that keeps up to `events` steals and changes of activity or priority a thread, and
    /// counts the rest. Zero suits a run that is only to be profiled.
    pub fn with_capacity(events: usize) -> Self {
        Self::with_clock(SystemClock, events)
    }

    /// One that keeps up to `events` steals, sleeps, blocks and other changes of activity a thread, and
    /// does not hear of forks. Joins stay on their fast path, so it can be left on in production.
    ///
    /// The timeline is complete, and the [profile](Recording::profile) is empty.
    pub fn timeline_only(events: usize) -> Self {
        Self(Arc::new(Hub::new(Box::new(SystemClock), events, false)))
    }

    pub(crate) fn with_clock(clock: impl Clock, capacity: usize) -> Self {
        let hub = Hub::new(Box::new(clock), capacity, true);
        hub.with_track(|track| track.activity = Activity::Running);
        let mut samples = [(); 101].map(|()| {
            hub.enter(0);
            hub.exit();
            let sizes = hub.with_track(|track| mem::take(&mut track.graph.tally).sizes);
            sizes.iter().map(|(_, work)| work).sum::<u64>()
        });
        samples.sort_unstable();
        let overhead = samples[samples.len() / 2];
        Self(Arc::new(Hub { overhead, registry: Mutex::default(), ..hub }))
    }

    /// Returns what has been recorded since the last call, and starts afresh.
    ///
    /// Call it between jobs. The profile of a job that is under way would be cut in two.
    pub fn take(&self) -> Recording {
        let registry = &mut *lock(&self.0.registry);
        // Sorted out first, so that a thread which ends meanwhile loses nothing.
        let (ended, live): (Vec<_>, Vec<_>) = registry.tracks.drain(..).partition(has_ended);
        let mut tracks = Vec::from_iter(ended.iter().chain(&live).map(|track| lock(track)));
        let mut tally = mem::take(&mut registry.evicted_tally);
        tracks.iter().for_each(|track| tally.add(&track.graph.total()));
        registry.origin += tally.longest.length;

        let timelines = Vec::from_iter(tracks.iter_mut().map(|track| {
            track.graph.restart(registry.origin);
            let sequel = track.timeline.sequel(track.activity, track.priority);
            mem::replace(&mut track.timeline, sequel)
        }));
        drop(tracks);
        registry.tracks = live;
        Recording::new(timelines, tally, mem::take(&mut registry.evicted_events))
    }
}

/// Has the pool that is built from these report to `recorder`.
pub fn install(recorder: &Recorder, config: &mut Config, instruments: &mut Instruments) {
    config.observers.push(recorder.0.clone());
    instruments.names = Some(recorder.0.clone());
    if recorder.0.follows_tasks {
        instruments.observer = Some(recorder.0.clone());
    }
}

impl Default for Recorder {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").field("capacity", &self.0.capacity).finish_non_exhaustive()
    }
}

impl Hub {
    fn new(clock: Box<dyn Clock>, capacity: usize, follows_tasks: bool) -> Self {
        Self { clock, capacity, follows_tasks, overhead: 0, registry: Mutex::default() }
    }

    /// A thread that is dropping its thread-locals may go unrecorded.
    fn with_track<R: Default>(&self, update: impl FnOnce(&mut Track) -> R) -> R {
        let track = TRACKS.try_with(|own| {
            let own = &mut *own.borrow_mut();
            let mut here = own.iter().filter(|own| ptr::eq(own.hub, self));
            here.find_map(|own| own.track.upgrade()).unwrap_or_else(|| self.add_track(own))
        });
        track.map(|track| update(&mut lock(&track))).unwrap_or_default()
    }

    #[cold]
    fn add_track(&self, own: &mut Vec<OwnTrack>) -> Arc<Mutex<Track>> {
        let registry = &mut *lock(&self.registry);
        if registry.tracks.len() >= MOST_TRACKS {
            for track in registry.tracks.extract_if(.., |track| has_ended(track)) {
                let track = lock(&track);
                registry.evicted_tally.add(&track.graph.total());
                registry.evicted_events += track.timeline.event_count();
            }
        }
        let name = thread::current().name().unwrap_or("unnamed").to_owned();
        let track = Arc::new(Mutex::new(Track {
            activity: Activity::Away,
            priority: Priority::Normal,
            graph: Graph::starting_at(registry.origin),
            timeline: Timeline::new(name, self.capacity),
            stopwatch: Stopwatch::start(&*self.clock),
        }));
        own.retain(|own| own.track.strong_count() > 0);
        own.push(OwnTrack { hub: self, track: Arc::downgrade(&track) });
        registry.tracks.push(Arc::clone(&track));
        track
    }

    /// Books the time since the thread's last report, and then applies this one.
    fn report<R: Default>(&self, apply: impl FnOnce(&mut Track) -> R) -> R {
        self.with_track(|track| {
            if !self.follows_tasks {
                track.stopwatch.skip_lap(&*self.clock);
                return apply(track);
            }
            let lap = track.stopwatch.lap(&*self.clock);
            let graph = &mut track.graph;
            // A guest outside every task is in the body of a scope.
            if !graph.is_waiting() && (graph.is_in_task() || track.timeline.worker.is_none()) {
                let ran = lap.ran.saturating_sub(self.overhead);
                if track.activity.is_busy() {
                    graph.add_work(ran);
                    graph.tally.undeclared_blocks += lap.slept.unwrap_or(0);
                } else if track.activity == Activity::Blocked {
                    graph.tally.declared_blocks += ran + lap.slept.unwrap_or(lap.off_cpu);
                }
            }
            apply(track)
        })
    }
}

impl Observer for Hub {
    fn activity(&self, seat: SeatId, activity: Activity) {
        self.report(|track| {
            (track.activity, track.timeline.worker) = (activity, seat.worker);
            track.timeline.push(track.stopwatch.now(), Event::Change(activity));
        });
    }

    fn priority(&self, _seat: SeatId, priority: Priority) {
        self.report(|track| {
            track.priority = priority;
            track.timeline.push(track.stopwatch.now(), Event::Priority(priority));
        });
    }

    fn steal(&self, _thief: SeatId, victim: SeatId, forced: bool) {
        // Worker indices are below `MAX_THREADS`.
        let steal = Steal { victim: victim.worker.map(|index| index as u16), forced };
        self.report(|track| track.timeline.push(track.stopwatch.now(), Event::Steal(steal)));
    }
}

impl NameObserver for Hub {
    fn begin(&self, name: &str) {
        self.report(|track| track.timeline.begin(track.stopwatch.now(), name));
    }

    fn end(&self) {
        self.report(|track| track.timeline.push(track.stopwatch.now(), Event::End));
    }
}

impl TaskObserver for Hub {
    fn fork(&self) -> Stamp {
        self.report(|track| track.graph.fork())
    }

    fn enter(&self, forked: Stamp) {
        self.report(|track| track.graph.enter(forked));
    }

    fn exit(&self) -> Stamp {
        self.report(|track| track.graph.exit())
    }

    fn wait(&self) {
        self.report(|track| track.graph.wait());
    }

    fn resume(&self, joined: Stamp) {
        self.report(|track| track.graph.resume(joined));
    }

    fn take_back(&self) {
        self.report(|track| track.graph.take_back());
    }
}
