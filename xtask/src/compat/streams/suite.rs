//! rayon's tests, cut into items so that one which does not compile can be left out alone.

/// One test program.
pub(super) struct Target {
    pub(super) name: &'static str,
    pub(super) modules: Vec<Module>,
}

impl Target {
    pub(super) fn tests(&self) -> impl Iterator<Item = &Test> {
        self.modules.iter().flat_map(|module| &module.items).filter_map(|item| item.test.as_ref())
    }
}

/// What was taken from one of rayon's files.
pub(super) struct Module {
    pub(super) name: String,
    pub(super) items: Vec<Item>,
}

/// Whole lines of Rust: a test, or an import or helper of tests.
pub(super) struct Item {
    pub(super) text: String,
    pub(super) test: Option<Test>,
}

#[derive(Clone)]
pub(super) struct Test {
    /// What the report and the docs call it.
    pub(super) name: String,
    pub(super) function: String,
    pub(super) group: Group,
    /// It uses `ThreadPoolBuilder`, so more than its paths were changed.
    pub(super) needs_shim: bool,
    /// If it must not compile, how the code of one of its errors must begin.
    pub(super) error: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Group {
    /// A doctest in the documentation.
    Example,
    /// A doctest of what must, or must not, compile.
    Compilation,
    Integration,
    /// An integration test of `plumbing`, whose helpers were replaced.
    Plumbing,
    Unit,
}

/// A test, and why it failed if it did.
pub(super) struct Verdict {
    pub(super) test: Test,
    pub(super) failure: Option<String>,
}

/// The one change that is made to every test.
pub(super) fn change_paths(source: &str) -> String {
    source.replace("rayon::", "ws_pool::")
}

/// A module's name for `src/iter/mod.rs` or `tests/cross-pool.rs`: `iter` or `cross_pool`.
pub(super) fn module_name(path: &str) -> String {
    let within = path.split_once('/').map_or(path, |(_, rest)| rest);
    within.trim_end_matches(".rs").trim_end_matches("/mod").replace(['/', '-'], "_")
}
