//! One run of a graph: a scope, and what its tasks share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ws_forkjoin::{
    Context, JoinError, Scope, Token, attempt, in_current_pool, scope, with_current_scheduler,
    with_own_context,
};
use ws_sync::Mutex;

use super::limits::Permits;
use super::nodes::Nodes;
use super::queue::Entry;
use super::ready::{Ready, Taker, lane_count};
use super::runner::Runner;
use super::transients::Transients;
use super::watch::Watch;
use super::{Failure, GraphError, Outcome, order};

type Hook<'env> = Box<dyn Fn(&str, Outcome) + Send + Sync + 'env>;

/// What a graph asks of each of its runs.
#[derive(Default)]
pub(super) struct Settings<'env> {
    pub(super) keeps_going: bool,
    /// How many nodes each limit allows.
    pub(super) limits: Vec<usize>,
    pub(super) on_progress: Option<Hook<'env>>,
}

pub(super) struct Run<'a, 'env, E> {
    pub(super) nodes: &'a Nodes<'env, E>,
    pub(super) transients: &'a Transients,
    pub(super) ready: Ready,
    pub(super) permits: Vec<Permits>,
    pub(super) watch: Option<Watch>,
    settings: &'a Settings<'env>,
    /// A failure cancels the run's own token, which is how the running nodes hear of it.
    token: &'a Arc<Token>,
    callers_token: Option<Arc<Token>>,
    /// Relaxed, both: they publish nothing, and the scope's end orders the last reading.
    is_stopped: AtomicBool,
    is_cancelled: AtomicBool,
    failures: Mutex<Vec<Failure<E>>>,
}

pub(super) fn run<'env, E: Send>(
    nodes: &Nodes<'env, E>,
    transients: &Transients,
    settings: &Settings<'env>,
    roots: Vec<u32>,
) -> Result<(), GraphError<E>> {
    in_current_pool(|| {
        let callers_token = Context::with_current(|context| Some(Arc::clone(context?.token())));
        with_own_context(|context| {
            let run = Run {
                nodes,
                transients,
                ready: Ready::new(lane_count(), !nodes.ranks.is_empty()),
                permits: settings.limits.iter().copied().map(Permits::new).collect(),
                watch: Watch::begin(),
                settings,
                token: context.token(),
                callers_token,
                is_stopped: AtomicBool::new(false),
                is_cancelled: AtomicBool::new(false),
                failures: Mutex::default(),
            };
            let entry = |root| Entry::new(root, nodes.rank(root));
            let mut roots = roots.into_iter().map(entry).collect();
            let first = |taker: &mut Taker<'_>| taker.next(&mut roots);
            let ended = attempt(|| scope(|scope| run.work(scope, first)));
            run.conclude(ended)
        })
    })
}

impl<E: Send> Run<'_, '_, E> {
    /// The body of each task.
    fn work<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        first: impl FnOnce(&mut Taker<'_>) -> Option<Entry>,
    ) {
        self.heeds_caller();
        if self.is_stopped() {
            return;
        }
        let offer = &|lane| self.offer(scope, lane);
        let _between_nodes = self.watch.as_ref().map(Watch::between_nodes);
        with_own_context(|context| {
            let mut runner = Runner::new(self, offer, context);
            let first = first(&mut runner.taker);
            runner.work(first);
        });
    }

    fn offer<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>, lane: usize) {
        scope.fork(move || self.work(scope, |taker| taker.accept(lane)));
    }
}

impl<E> Run<'_, '_, E> {
    #[inline]
    pub(super) fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::Relaxed)
    }

    /// Ends the run if its caller has been cancelled, and says so.
    #[inline]
    pub(super) fn heeds_caller(&self) -> bool {
        let is_cancelled = self.callers_token.as_ref().is_some_and(Token::is_cancelled);
        if is_cancelled {
            self.cancel();
        }
        is_cancelled
    }

    #[inline]
    pub(super) fn report(&self, node: u32, outcome: Outcome) {
        if let Some(hook) = &self.settings.on_progress {
            hook(self.nodes.name(node), outcome);
        }
    }

    /// Makes a grown edge. Returns whether `before` has succeeded, so that nobody will count it off.
    pub(super) fn depend(&self, before: u32, after: u32) -> bool {
        let outcome = self.nodes.add_grown_edge(before, after);
        match (outcome, &self.watch) {
            (Outcome::Succeeded, Some(watch)) => watch.follow(before, after),
            (Outcome::Failed | Outcome::Skipped, _) => self.give_up(after, Outcome::Skipped),
            _ => {}
        }
        outcome == Outcome::Succeeded
    }

    /// Ends a node, and skips all that depends on it. None of those can start, for want of this one.
    #[cold]
    fn give_up(&self, node: u32, outcome: Outcome) {
        let end = |node, outcome| {
            // A dependent may have succeeded in the run that this one resumes.
            let progress =
                Some(self.nodes.progress(node)).filter(|it| it.outcome() != Outcome::Succeeded);
            let first_grown = progress?.close(outcome)?;
            self.report(node, outcome);
            Some((node, first_grown))
        };
        let mut ended = Vec::from_iter(end(node, outcome));
        while let Some((node, first_grown)) = ended.pop() {
            let dependents = self.nodes.dependents(node, first_grown);
            ended.extend(dependents.filter_map(|after| end(after, Outcome::Skipped)));
        }
    }

    #[cold]
    pub(super) fn fail(&self, node: u32, failure: impl FnOnce(String) -> Failure<E>) {
        let is_first = !self.settings.keeps_going && !self.is_stopped.swap(true, Ordering::Relaxed);
        let failure = failure(self.nodes.name(node).to_owned());
        self.failures.lock().push(failure);
        if is_first {
            self.token.cancel();
        }
        self.give_up(node, Outcome::Failed);
    }

    #[cold]
    pub(super) fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
        self.is_stopped.store(true, Ordering::Relaxed);
    }

    fn conclude(self, ended: Result<(), JoinError>) -> Result<(), GraphError<E>> {
        let failures = std::mem::take(&mut *self.failures.lock());
        if ended.is_err() || self.is_cancelled.into_inner() {
            failures.into_iter().for_each(abandon);
            if let Err(JoinError::Panicked(panic)) = ended {
                panic.resume();
            }
            return Err(GraphError::Cancelled);
        }
        if !failures.is_empty() {
            return Err(GraphError::Failed(failures));
        }
        // Nothing stopped the run, so a node that is still unfinished waits for a cycle.
        if self.nodes.has_grown() {
            order::dependents_first(self.nodes).map_err(GraphError::Cycle)?;
        }
        Ok(())
    }
}

/// Disposes of a failure that the caller will not get.
fn abandon<E>(failure: Failure<E>) {
    with_current_scheduler(|scheduler| match failure {
        Failure::Panic { panic, .. } => scheduler.panics().report(panic.into_payload()),
        Failure::Error { error, .. } => _ = scheduler.panics().contain(|| drop(error)),
    });
}
