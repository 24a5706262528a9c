//! Trees of tasks in which nobody waits: the last child to end carries on for its parent.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::{fmt, mem};

use ws_forkjoin::{
    JoinError, Panic, TryScope, attempt, cancellation_point, try_scope, with_current_scheduler,
};
use ws_sync::Mutex;

/// The duty to report to one step of a computation, which goes on when all have. It is the
/// counterpart of Java's `CountedCompleter`, with a value that you own for each pending count.
///
/// [`fork`](Self::fork) starts a task with one more completer of the same step.
/// [`on_completion`](Self::on_completion) puts a new step beneath, whose hook is called by whichever
/// thread completes it last. No thread or stack frame waits for a step, so they may nest to any depth.
///
/// The completers of a step share one count, so give a large tree many steps.
///
/// ```
/// # use ws_flow as ws_pool;
/// use ws_pool::Completer;
///
/// fn sum<'s>(mut values: &'s [u64], mut completer: Completer<'s, '_, u64>) {
///     while values.len() > 2 {
///         let (left, right) = values.split_at(values.len() / 2);
///         completer = completer.on_completion(|halves| halves[0] + halves[1]);
///         completer.fork(move |completer| sum(right, completer));
///         values = left;
///     }
///     completer.complete(values.iter().sum());
/// }
/// let values = Vec::from_iter(1..=1000);
/// assert_eq!(Completer::run(|root| sum(&values, root)), [500_500]);
/// ```
#[doc(alias = "CountedCompleter")]
#[must_use = "dropping a completer abandons the computation"]
pub struct Completer<'scope, 'env, T> {
    scope: &'scope dyn Forker<'scope>,
    root: &'scope Root<T>,
    /// The step's strong count is its pending count. `None` once this has been counted off.
    step: Option<Arc<Step<'scope, 'env, T>>>,
    /// Where its value goes among the step's.
    place: usize,
    env: PhantomData<&'scope &'env ()>,
}

type Hook<'scope, T> = Box<dyn FnOnce(Vec<T>) -> T + Send + 'scope>;

struct Step<'scope, 'env, T> {
    /// Relaxed: it only hands out places.
    completers: AtomicUsize,
    state: Mutex<State<'scope, 'env, T>>,
}

struct State<'scope, 'env, T> {
    values: Vec<(usize, T)>,
    /// The hook, and where its result goes. The root has neither.
    sequel: Option<(Hook<'scope, T>, Completer<'scope, 'env, T>)>,
}

/// The error with which a task cancels the others.
struct Stop;

type Task<'scope> = Box<dyn FnOnce() -> Result<(), Stop> + Send + 'scope>;

/// Hides the scope's own `'env`, which must be short enough to borrow the [`Root`].
trait Forker<'scope>: Sync {
    fn start(&'scope self, task: Task<'scope>);
}

impl<'scope> Forker<'scope> for TryScope<'scope, '_, Stop> {
    fn start(&'scope self, task: Task<'scope>) {
        self.fork(task);
    }
}

struct Root<T> {
    /// Relaxed: it is set before a step's count is lowered, which publishes it.
    is_over: AtomicBool,
    result: Mutex<Option<Vec<T>>>,
    first_panic: Mutex<Option<Panic>>,
}

impl<'env, T: Send + 'env> Completer<'_, 'env, T> {
    /// Calls `body` with the first completer of the root step, and returns that step's values once
    /// every task has ended. The caller works too, as in a scope.
    ///
    /// # Panics
    /// If a task or a hook panics, or a completer is dropped. That cancels the other tasks, and no
    /// more hooks are called. Further panics go to the pool's panic handler.
    #[track_caller]
    pub fn run(body: impl for<'scope> FnOnce(Completer<'scope, 'env, T>)) -> Vec<T> {
        let root = &Root {
            is_over: AtomicBool::new(false),
            result: Mutex::new(None),
            first_panic: Mutex::new(None),
        };
        let ended =
            attempt(|| try_scope(|scope| root.guard(|| body(Completer::first(scope, root, None)))));
        let (first_panic, result) = (root.first_panic.lock().take(), root.result.lock().take());
        match (first_panic, ended) {
            (Some(first), Err(JoinError::Panicked(second))) => {
                report(second);
                first.resume()
            }
            (Some(panic), _) | (None, Err(JoinError::Panicked(panic))) => panic.resume(),
            // A task that has unwound at a `cancellation_point` leaves no result.
            _ if result.is_none() => cancellation_point(),
            _ => {}
        }
        result.expect("a completer was dropped without being completed")
    }
}

impl<'scope, 'env, T: Send> Completer<'scope, 'env, T> {
    fn first(
        scope: &'scope dyn Forker<'scope>,
        root: &'scope Root<T>,
        sequel: Option<(Hook<'scope, T>, Self)>,
    ) -> Self {
        let state = Mutex::new(State { values: Vec::new(), sequel });
        let step = Some(Arc::new(Step { completers: AtomicUsize::new(1), state }));
        Self { scope, root, step, place: 0, env: PhantomData }
    }

    /// One more completer of the same step, which now waits for both.
    pub fn another(&self) -> Self {
        let step = self.step.clone().expect(OWNS_A_COUNT);
        let place = step.completers.fetch_add(1, Ordering::Relaxed);
        Self { step: Some(step), place, ..*self }
    }

    /// Queues a task, and gives it [`another`](Self::another) completer.
    pub fn fork(&self, task: impl FnOnce(Self) + Send + 'scope) {
        let (root, completer) = (self.root, self.another());
        self.scope.start(Box::new(move || root.guard(|| task(completer))));
    }

    /// Returns the first completer of a new step. When that is complete, `hook` gets its values, in the
    /// order in which its completers were made, and what it returns completes `self`.
    pub fn on_completion(self, hook: impl FnOnce(Vec<T>) -> T + Send + 'scope) -> Self {
        Self::first(self.scope, self.root, Some((Box::new(hook), self)))
    }

    /// Gives the step a value. If no other completer is left, it calls the step's hook, and so on up.
    pub fn complete(self, value: T) {
        self.count_off(Some(value));
    }

    /// As [`complete`](Self::complete), with no value.
    pub fn pass(self) {
        self.count_off(None);
    }

    /// Makes `value` the only result of the run, unless another has done so. No more hooks are called
    /// or tasks started, and when the calling task returns, the others are cancelled.
    pub fn complete_root(self, value: T) {
        let mut result = self.root.result.lock();
        if result.is_none() {
            *result = Some(vec![value]);
        }
    }

    fn count_off(mut self, mut value: Option<T>) {
        loop {
            let step = self.step.take().expect(OWNS_A_COUNT);
            if let Some(value) = value {
                step.state.lock().values.push((self.place, value));
            }
            let Some(step) = Arc::into_inner(step) else { return };
            let State { mut values, sequel } = step.into_state();
            if self.root.is_over.load(Ordering::Relaxed) {
                return;
            }
            values.sort_unstable_by_key(|&(place, _)| place);
            let values = values.into_iter().map(|(_, value)| value).collect();
            let Some((hook, parent)) = sequel else {
                *self.root.result.lock() = Some(values);
                return;
            };
            (value, self) = (Some(hook(values)), parent);
        }
    }
}

const OWNS_A_COUNT: &str = "a completer is counted off only as it is consumed";

impl<'scope, 'env, T> Step<'scope, 'env, T> {
    fn into_state(self) -> State<'scope, 'env, T> {
        mem::replace(&mut self.state.lock(), State { values: Vec::new(), sequel: None })
    }
}

impl<T> Drop for Completer<'_, '_, T> {
    /// Abandons the computation. It frees the steps above in a loop, since there may be millions.
    fn drop(&mut self) {
        let mut next = self.step.take();
        if next.is_some() {
            self.root.is_over.store(true, Ordering::Relaxed);
        }
        while let Some(step) = next.and_then(Arc::into_inner) {
            next = step.into_state().sequel.and_then(|(_, mut parent)| parent.step.take());
        }
    }
}

impl<T> Root<T> {
    /// Runs a task, unless the computation is over.
    fn guard(&self, task: impl FnOnce()) -> Result<(), Stop> {
        let is_over = || self.is_over.load(Ordering::Relaxed);
        let ended = attempt(|| {
            if !is_over() {
                task();
            }
        });
        match ended {
            Ok(()) if !is_over() => return Ok(()),
            Err(JoinError::Panicked(panic)) => self.keep_if_first(panic),
            _ => {}
        }
        self.is_over.store(true, Ordering::Relaxed);
        Err(Stop)
    }

    #[cold]
    fn keep_if_first(&self, panic: Panic) {
        let mut first = self.first_panic.lock();
        if first.is_none() {
            *first = Some(panic);
        } else {
            drop(first);
            report(panic);
        }
    }
}

fn report(panic: Panic) {
    with_current_scheduler(|scheduler| scheduler.panics().report(panic.into_payload()));
}

impl<T> fmt::Debug for Completer<'_, '_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pending = self.step.as_ref().map_or(0, Arc::strong_count);
        f.debug_struct("Completer").field("pending", &pending).finish_non_exhaustive()
    }
}
