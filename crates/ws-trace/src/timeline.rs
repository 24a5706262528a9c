//! What one thread did, and when. Times are in nanoseconds.

use std::mem;

use ws_sched::{Activity, Priority};

/// In characters.
const LONGEST_NAME: usize = 100;

#[derive(Clone, Copy)]
pub(crate) enum Event {
    Change(Activity),
    Priority(Priority),
    Steal(Steal),
    /// Named work begins. The timeline has the names, in the same order.
    Begin,
    End,
}

#[derive(Clone, Copy)]
pub(crate) struct Steal {
    /// The victim's worker index, or `None` for a guest.
    pub(crate) victim: Option<u16>,
    pub(crate) forced: bool,
}

/// A time spent in one activity, or at one priority.
pub(crate) struct Stretch<State> {
    pub(crate) state: State,
    pub(crate) start: u64,
    pub(crate) end: u64,
}

/// A time spent on work that has a name, such as a graph's node.
pub(crate) struct Named<'a> {
    pub(crate) name: &'a str,
    pub(crate) start: u64,
    pub(crate) end: u64,
    /// How many others are around it.
    pub(crate) depth: usize,
}

/// A bounded buffer that keeps the earliest events.
pub(crate) struct Timeline {
    pub(crate) thread: String,
    /// `None` for a guest.
    pub(crate) worker: Option<usize>,
    /// The activity and the priority before the first event.
    initial: Activity,
    initial_priority: Priority,
    events: Vec<(u64, Event)>,
    names: Vec<Box<str>>,
    capacity: usize,
    pub(crate) dropped: u64,
    /// The times of the first and the latest event, kept or not.
    pub(crate) extent: Option<(u64, u64)>,
}

impl Timeline {
    pub(crate) fn new(thread: String, capacity: usize) -> Self {
        let (worker, initial, events) = (None, Activity::Away, Vec::new());
        Self {
            thread,
            worker,
            initial,
            initial_priority: Priority::Normal,
            events,
            names: Vec::new(),
            capacity,
            dropped: 0,
            extent: None,
        }
    }

    /// An empty one for the same thread, which is now in `activity` at `priority`.
    pub(crate) fn sequel(&self, activity: Activity, priority: Priority) -> Self {
        let empty = Self::new(self.thread.clone(), self.capacity);
        Self { worker: self.worker, initial: activity, initial_priority: priority, ..empty }
    }

    pub(crate) fn push(&mut self, time: u64, event: Event) {
        self.extent = Some((self.extent.map_or(time, |(first, _)| first), time));
        if self.events.len() < self.capacity {
            self.events.push((time, event));
        } else {
            self.dropped += 1;
        }
    }

    pub(crate) fn begin(&mut self, time: u64, name: &str) {
        if self.events.len() < self.capacity {
            self.names.push(name.chars().take(LONGEST_NAME).collect::<String>().into());
        }
        self.push(time, Event::Begin);
    }

    /// Whether the thread was never inside the pool.
    pub(crate) fn is_blank(&self) -> bool {
        self.initial == Activity::Away && self.extent.is_none()
    }

    /// Those kept and those dropped.
    pub(crate) fn event_count(&self) -> u64 {
        self.events.len() as u64 + self.dropped
    }

    /// The time after which nothing is known, if events were dropped.
    pub(crate) fn cut_off(&self) -> Option<u64> {
        let (first, _) = self.extent.filter(|_| self.dropped > 0)?;
        Some(self.events.last().map_or(first, |&(time, _)| time))
    }

    pub(crate) fn label(&self) -> String {
        if self.worker.is_some() { self.thread.clone() } else { format!("{} (guest)", self.thread) }
    }

    /// The thread's time inside the pool, counted from `start`.
    pub(crate) fn stretches(
        &self,
        start: u64,
        end: u64,
    ) -> impl Iterator<Item = Stretch<Activity>> {
        let stretches = self.between_changes(start, end, self.initial, |event| match event {
            Event::Change(activity) => Some(activity),
            _ => None,
        });
        stretches.filter(|stretch| stretch.state != Activity::Away)
    }

    /// The thread's time with work above or below the normal priority, counted from `start`.
    pub(crate) fn priorities(
        &self,
        start: u64,
        end: u64,
    ) -> impl Iterator<Item = Stretch<Priority>> {
        let stretches =
            self.between_changes(start, end, self.initial_priority, |event| match event {
                Event::Priority(priority) => Some(priority),
                _ => None,
            });
        stretches.filter(|stretch| stretch.state != Priority::Normal)
    }

    /// Cuts the time that is known at each event from which `change` reads a new state.
    fn between_changes<State: Copy>(
        &self,
        start: u64,
        end: u64,
        initial: State,
        change: fn(Event) -> Option<State>,
    ) -> impl Iterator<Item = Stretch<State>> {
        let changes =
            self.events.iter().filter_map(move |&(time, event)| Some((time, change(event)?)));
        let mut open = (start, initial);
        changes.chain([(self.cut_off().unwrap_or(end), initial)]).map(move |next| {
            let (began, state) = mem::replace(&mut open, next);
            Stretch { state, start: began - start, end: next.0 - start }
        })
    }

    /// With their times counted from `start`.
    pub(crate) fn steals(&self, start: u64) -> impl Iterator<Item = (u64, Steal)> {
        self.events.iter().filter_map(move |&(time, event)| match event {
            Event::Steal(steal) => Some((time - start, steal)),
            _ => None,
        })
    }

    /// In the order of beginning, counted from `start`. Work whose end is unknown lasts as far as is known.
    pub(crate) fn named(&self, start: u64, end: u64) -> Vec<Named<'_>> {
        let (mut named, mut open) = (Vec::new(), Vec::new());
        let end = self.cut_off().unwrap_or(end) - start;
        for &(time, event) in &self.events {
            match event {
                Event::Begin => {
                    let (name, depth) = (&self.names[named.len()], open.len());
                    open.push(named.len());
                    named.push(Named { name, start: time - start, end, depth });
                }
                // It may have begun in an earlier recording.
                Event::End => open.pop().into_iter().for_each(|it| named[it].end = time - start),
                _ => {}
            }
        }
        named
    }
}
