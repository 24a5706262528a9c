//! Tasks that depend on one another, as the steps of a build do. See [`Graph`].

mod dot;
mod error;
mod growth;
mod inputs;
mod limits;
mod nodes;
mod order;
mod progress;
mod queue;
mod ready;
mod run;
mod runner;
mod store;
mod transients;
mod watch;
mod wiring;
mod work;

use std::error::Error;
use std::fmt;

pub use error::{Failure, GraphError};
pub use growth::Growth;
pub use inputs::{Inputs, Limit, Node};
use nodes::Nodes;
pub use progress::Outcome;
use run::Settings;
use transients::Transients;

/// Named tasks, each of which runs once those that it depends on have succeeded.
///
/// A node's closure may borrow. It gets references to the values of its [`Inputs`], and returns its
/// own value or an `E`. A node that waits holds no thread. Of its ready nodes, a thread runs the one that was
/// added first, unless they have [costs](Self::set_cost).
///
/// A node takes about 50 bytes, 12 for each edge, its name, and an allocation for its closure,
/// inputs and value. Running, checking and dropping take constant stack. Time is linear, but for a
/// heap of the nodes that become ready out of order.
///
/// ```
/// # use ws_flow as ws_pool;
/// let source = String::from("3 4 5");
/// let mut graph = ws_pool::Graph::new();
/// let numbers = graph.add("parse", (), |()| {
///     Ok(source.split(' ').map(str::parse).collect::<Result<Vec<u32>, _>>()?)
/// });
/// let sum = graph.add("sum", numbers, |numbers| Ok(numbers.iter().sum::<u32>()));
/// let mean = graph.add("mean", (sum, numbers), |(sum, numbers)| Ok(sum / numbers.len() as u32));
/// graph.run().unwrap();
/// assert_eq!(graph.value(mean), Some(&4));
/// ```
///
/// # Panics
/// Each method that takes a [`Node`] panics if that is another graph's. A [grown](Self::add_growing)
/// node can only be asked for its result, and only until the next `run`, or a `resume` that grows it anew. A graph holds
/// at most about four billion nodes, and as many edges.
pub struct Graph<'env, E = Box<dyn Error + Send + Sync>> {
    nodes: Nodes<'env, E>,
    /// By node, as far as the last that was given one.
    costs: Vec<u64>,
    transients: Transients,
    settings: Settings<'env>,
    has_run: bool,
    /// Whether every node has succeeded, so that `resume` can need no value.
    is_complete: bool,
    /// Whether nodes, edges or costs have changed since the order was checked.
    has_changed: bool,
}

impl Graph<'_> {
    /// An empty graph whose nodes may fail with any error. For one type of error, use
    /// `Graph::<MyError>::default()`.
    pub fn new() -> Self {
        Self::default()
    }
}

impl<E> Default for Graph<'_, E> {
    fn default() -> Self {
        Self {
            nodes: Nodes::new(),
            costs: Vec::new(),
            transients: Transients::default(),
            settings: Settings::default(),
            has_run: false,
            is_complete: false,
            has_changed: false,
        }
    }
}

impl<'env, E: Send> Graph<'env, E> {
    /// Adds a node that calls `work` with the values of `inputs`. Names need not be unique.
    #[track_caller]
    pub fn add<I: Inputs, T: Send + Sync + 'static>(
        &mut self,
        name: impl AsRef<str>,
        inputs: I,
        work: impl FnMut(I::Values<'_>) -> Result<T, E> + Send + 'env,
    ) -> Node<T> {
        self.check_inputs(&inputs);
        let node = self.declare(name);
        self.connect(&inputs, node.index());
        self.nodes.define(node.index(), work::plain(inputs, work));
        node
    }

    /// Adds a node that adds more while the graph runs, for work that is only discovered then.
    ///
    /// `work` returns a node, usually one that it has added. This node ends when that one does, and
    /// has its value. The added nodes last until the next run, which grows its own.
    ///
    /// ```
    /// # use ws_flow as ws_pool;
    /// let mut graph = ws_pool::Graph::new();
    /// let listing = graph.add("list", (), |()| Ok(vec!["a.c", "main.c"]));
    /// let size = graph.add_growing("build", listing, |files, growth| {
    ///     let compile = |&file: &&'static str| growth.add(file, (), move |()| Ok(file.len()));
    ///     let objects = Vec::from_iter(files.iter().map(compile));
    ///     Ok(growth.add("link", objects, |sizes| Ok(sizes.into_iter().sum::<usize>())))
    /// });
    /// graph.run().unwrap();
    /// assert_eq!(graph.value(size), Some(&9));
    /// ```
    #[track_caller]
    pub fn add_growing<I: Inputs, T: Send + Sync + 'static>(
        &mut self,
        name: impl AsRef<str>,
        inputs: I,
        work: impl FnMut(I::Values<'_>, &Growth<'_, 'env, E>) -> Result<Node<T>, E> + Send + 'env,
    ) -> Node<T> {
        self.check_inputs(&inputs);
        let node = self.declare(name);
        self.connect(&inputs, node.index());
        self.nodes.define(node.index(), work::growing(inputs, work));
        node
    }

    /// Adds a node to [`define`](Self::define) later, so that nodes can be given in any order.
    pub fn declare<T>(&mut self, name: impl AsRef<str>) -> Node<T> {
        (self.has_changed, self.is_complete) = (true, false);
        Node::new(self.nodes.declare(name.as_ref()))
    }

    /// Gives a [declared](Self::declare) node its inputs and its work.
    ///
    /// # Panics
    /// If it has them already.
    #[track_caller]
    pub fn define<I: Inputs, T: Send + Sync + 'static>(
        &mut self,
        node: Node<T>,
        inputs: I,
        work: impl FnMut(I::Values<'_>) -> Result<T, E> + Send + 'env,
    ) {
        let index = self.nodes.check_fixed(node.key());
        let is_new = self.nodes.work(index).is_none();
        assert!(is_new, "the node {:?} is defined already", self.nodes.name(index));
        self.check_inputs(&inputs);
        self.connect(&inputs, index);
        self.nodes.define(index, work::plain(inputs, work));
    }

    /// Makes `after` depend on `before`, without getting its value.
    #[track_caller]
    pub fn add_edge<A, B>(&mut self, before: Node<A>, after: Node<B>) {
        let before = self.nodes.check_fixed(before.key());
        self.add_fixed_edge(before, self.nodes.check_fixed(after.key()));
    }

    /// Estimates how long a node takes, in any unit. The default is 0.
    ///
    /// Of the nodes that are ready, threads then prefer the one that starts the costliest path.
    ///
    /// Each thread compares its own nodes with those of up to eight others, so on more threads the
    /// preference is approximate.
    #[track_caller]
    pub fn set_cost<T>(&mut self, node: Node<T>, cost: u64) {
        let index = self.nodes.check_fixed(node.key()) as usize;
        if self.costs.len() <= index {
            self.costs.resize(index + 1, 0);
        }
        self.costs[index] = cost;
        self.has_changed = true;
    }

    /// Makes a limit, of which at most `count` nodes run at once. A node that waits for it holds no thread.
    ///
    /// ```
    /// # use ws_flow as ws_pool;
    /// let mut graph = ws_pool::Graph::new();
    /// let linkers = graph.limit(3);
    /// for program in ["a", "b", "c", "d"] {
    ///     let link = graph.add(program, (), |()| Ok(()));
    ///     graph.set_limit(link, linkers);
    /// }
    /// graph.run().unwrap();
    /// ```
    ///
    /// # Panics
    /// If `count` is 0.
    #[track_caller]
    pub fn limit(&mut self, count: usize) -> Limit {
        assert!(count > 0, "a limit must let at least 1 node run");
        let index = u32::try_from(self.settings.limits.len()).expect("there are too many limits");
        self.settings.limits.push(count);
        Limit(inputs::Key { owner: self.nodes.graph_id(), index })
    }

    /// Makes a node count towards `limit`, in place of any other. For grown nodes, see [`Growth::limited`].
    #[track_caller]
    pub fn set_limit<T>(&mut self, node: Node<T>, limit: Limit) {
        let index = self.nodes.check_fixed(node.key()) as usize;
        let limit = limit.index_in(self.nodes.graph_id());
        let limits = &mut self.nodes.limits;
        limits.resize(limits.len().max(index + 1), None);
        limits[index] = Some(limit);
    }

    /// Has a node's value dropped once nothing can need it: when the nodes that depend on it have succeeded, and so
    /// have all growing and grown nodes. [`value`](Self::value) and [`take`](Self::take) never give it.
    ///
    /// A value that the node has already is dropped now if every node has succeeded. Otherwise it is kept for
    /// [`resume`](Self::resume). This does nothing to a `()`, nor to a growing node, which has no value of its own.
    #[track_caller]
    pub fn set_transient<T>(&mut self, node: Node<T>) {
        let index = self.nodes.check_fixed(node.key());
        if !self.nodes.is_growing(index) {
            let value = self.nodes.take_shared(index).filter(|_| !self.is_complete);
            self.transients.add(index, value);
        }
    }

    /// Calls `hook` with each node's name as that succeeds, fails or is skipped. Several threads may call it at once.
    pub fn on_progress(&mut self, hook: impl Fn(&str, Outcome) + Send + Sync + 'env) {
        self.settings.on_progress = Some(Box::new(hook));
    }

    /// Whether, after a failure, the nodes that do not depend on it still run, as with `make -k`.
    ///
    /// By default no more are started, and in the running ones `is_cancelled()` is true. One that has asked and
    /// heard that is [`Unfinished`](Outcome::Unfinished), whatever it returns.
    pub fn keep_going(&mut self, keep_going: bool) {
        self.settings.keeps_going = keep_going;
    }

    /// Drops the values of the last run, and runs every node in the current pool, else in the global
    /// one. The caller works too, and only on this graph.
    ///
    /// # Errors
    /// If any node fails or panics, with every such failure. If there is a cycle or an undefined
    /// node, before anything runs. A cycle through grown nodes is reported once all else has run.
    /// If the caller is cancelled, no more nodes start, and the error is [`GraphError::Cancelled`].
    /// Nodes' panics then go to the pool's panic handler.
    pub fn run(&mut self) -> Result<(), GraphError<E>> {
        self.is_complete = false;
        let roots = self.nodes.restart(self.has_run);
        self.run_from(roots, true)
    }

    /// As [`run`](Self::run), but only for the nodes that have not succeeded. The others keep their values.
    ///
    /// A node that has succeeded runs again if its value is gone and one of those takes it, or is growing. A growing
    /// node runs again, and grows all its nodes anew, if one of them did not succeed. Whenever it runs again, all the
    /// nodes that it grew before leave the graph. Adding a node or an edge to a graph that has grown ends all its results.
    pub fn resume(&mut self) -> Result<(), GraphError<E>> {
        let roots = self.nodes.resume(|node| self.transients.get(node).is_some());
        self.run_from(roots, false)
    }

    fn run_from(
        &mut self,
        roots: Result<Vec<u32>, String>,
        is_whole: bool,
    ) -> Result<(), GraphError<E>> {
        if !self.transients.is_empty() {
            self.restart_transients();
        }
        let roots = roots.map_err(GraphError::Undefined)?;
        if self.has_changed && (self.nodes.wiring.may_have_cycle() || !self.costs.is_empty()) {
            let order = order::dependents_first(&self.nodes).map_err(GraphError::Cycle)?;
            self.nodes.ranks = order::ranks(&self.nodes, &order, &self.costs);
        }
        // That check leaves out the nodes that have succeeded.
        (self.has_changed, self.has_run) = (self.has_changed && !is_whole, true);
        run::run(&self.nodes, &self.transients, &self.settings, roots)?;
        self.is_complete = true;
        Ok(())
    }

    /// Keeps only the transient values that the nodes which are about to run can need.
    fn restart_transients(&mut self) {
        let Self { nodes, transients, .. } = self;
        let (kept, due): (Vec<_>, Vec<_>) =
            (0..nodes.fixed_count()).partition(|&node| nodes.has_succeeded(node));
        let with_value = |node| Some((node, transients.get(nodes.holder(node))?));
        let values = Vec::from_iter(kept.into_iter().filter_map(with_value));
        let growing = due.into_iter().filter(|&node| nodes.is_growing(node)).count();
        transients.restart(nodes.fixed_count(), growing as u64);
        for (node, value) in values {
            transients.put(nodes.holder(node), value, nodes.readers(node));
        }
    }

    /// What a node returned, if it has succeeded and that has not been taken. [`run`](Self::run) replaces every value,
    /// and [`resume`](Self::resume) only those of the nodes that it runs.
    ///
    /// It is `None` for a [transient](Self::set_transient) value, even through a growing node that stands for it.
    /// If the graph has grown, adding a node or an edge ends its values and outcomes.
    #[track_caller]
    pub fn value<T: 'static>(&self, node: Node<T>) -> Option<&T> {
        self.nodes.value(self.nodes.check(node.key()))?.downcast_ref()
    }

    /// Moves a node's [`value`](Self::value) out. A `()` is never used up.
    #[track_caller]
    pub fn take<T: 'static>(&mut self, node: Node<T>) -> Option<T> {
        let mut value = None;
        self.nodes.take_value(self.nodes.check(node.key()), &mut value);
        value
    }

    /// How a node ended in the last run that included it.
    #[track_caller]
    pub fn outcome<T>(&self, node: Node<T>) -> Outcome {
        self.nodes.progress(self.nodes.check(node.key())).outcome()
    }

    /// Each node's name and outcome, in the order of adding. Grown nodes come last, in any order.
    pub fn outcomes(&self) -> impl Iterator<Item = (&str, Outcome)> {
        let nodes = &self.nodes;
        nodes.indices().map(|node| (nodes.name(node), nodes.progress(node).outcome()))
    }

    /// The graph in Graphviz's DOT language, with the grown nodes and the [`outcomes`](Self::outcomes).
    pub fn dot(&self) -> impl fmt::Display {
        dot::Dot(&self.nodes)
    }

    /// Comes before any change, so that a refusal leaves the graph as it was.
    #[track_caller]
    fn check_inputs(&self, inputs: &impl Inputs) {
        if let Some(key) = inputs::find(inputs, |key| !self.nodes.is_fixed(key)) {
            self.nodes.refuse(key);
        }
    }

    fn connect(&mut self, inputs: &impl Inputs, after: u32) {
        inputs.for_each(&mut |key| self.add_fixed_edge(key.index, after));
    }

    fn add_fixed_edge(&mut self, before: u32, after: u32) {
        self.nodes.add_fixed_edge(before, after);
        self.has_changed = true;
    }
}

impl<E> fmt::Debug for Graph<'_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph")
            .field("nodes", &self.nodes.indices().count())
            .finish_non_exhaustive()
    }
}
