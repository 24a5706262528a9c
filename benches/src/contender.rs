//! Who competes: the peers, and ws-pool with its settings.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

/// The peers, in the table's order. `patched` is rayon's program on our patch.
pub(crate) const PEERS: [&str; 17] = [
    "sequential",
    "rayon",
    "patched",
    "chili",
    "forte",
    "lace",
    "static",
    "threadpool",
    "java",
    "tbb",
    "taskflow",
    "openmp",
    "forkunion",
    "spindle",
    "rdst",
    "voracious",
    "ips4o",
];

/// The peers that each have a Cargo feature of their name.
pub(crate) const OPTIONAL_PEERS: [&str; 6] =
    ["forte", "lace", "forkunion", "spindle", "rdst", "voracious"];

pub(crate) const DEQUES: [&str; 5] = ["split", "fenced", "chase-lev", "crossbeam", "locked"];
pub(crate) const VICTIMS: [&str; 4] =
    ["random-stride", "round-robin", "last-victim", "nearest-first"];
pub(crate) const BACKOFFS: [&str; 3] = ["spin", "exponential", "none"];
pub(crate) const PARKINGS: [&str; 4] = ["adaptive", "at-once", "spin-then-park", "never"];

/// The settings that turn on one of ws-pool's instruments.
pub const INSTRUMENTS: &[&str] =
    &["propagate-spans", "detect-blocking", "record-timeline", "record"];

/// The settings that each choose one of ws-pool's built-in deques and policies.
pub fn parts() -> impl Iterator<Item = String> {
    [("deque", &DEQUES[..]), ("victim", &VICTIMS), ("backoff", &BACKOFFS), ("parking", &PARKINGS)]
        .into_iter()
        .flat_map(|(part, names)| names.iter().map(move |name| format!("{part}={name}")))
        // Other systems do not give their topology.
        .filter(|part| cfg!(any(target_os = "linux", windows)) || part != "victim=nearest-first")
}

/// A program that serves samples: one column of the table.
#[derive(Clone, Debug, Serialize)]
pub struct Contender {
    pub(crate) name: String,
    pub(crate) version: Option<String>,
    #[serde(skip)]
    pub(crate) program: PathBuf,
    /// What comes before the workload on its command line.
    #[serde(skip)]
    pub(crate) options: Vec<OsString>,
    /// What comes after the thread count.
    pub(crate) settings: Vec<String>,
    /// How long it must run before its code is at full speed.
    #[serde(skip)]
    pub(crate) warm_up: Duration,
}

impl Contender {
    /// A compiled program with its default settings.
    pub fn new(name: &str, program: impl Into<PathBuf>) -> Self {
        Self {
            name: name.to_owned(),
            version: None,
            program: program.into(),
            options: Vec::new(),
            settings: Vec::new(),
            warm_up: Duration::ZERO,
        }
    }

    /// The same program with other settings, named after them.
    pub fn with(&self, settings: Vec<String>) -> Self {
        Self { name: settings.join(" "), version: None, settings, ..self.clone() }
    }
}

/// Whether the column is a rival runtime, rather than sequential code or a variant of ws-pool.
pub(crate) fn is_rival(name: &str) -> bool {
    !["sequential", "patched"].contains(&name) && PEERS.contains(&name)
}
