//! Whether a pool's joins are fenced, and why.

use std::fmt;

use ws_deque::Split;
use ws_sync::barrier::Obstacle;

use crate::config::Config;

/// What an unstolen `join` costs in a pool just now. `Display` gives one line, with the reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ForkMode {
    /// Plain loads and stores. A thief issues a process-wide barrier when it must.
    FenceFree,
    /// One fence on the default deque, and whatever it costs on another.
    Fenced(FenceReason),
}

/// Why a pool does not use the process-wide barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FenceReason {
    /// Its deque is not `Split`.
    OtherDeque,
    /// `WS_POOL_BARRIER`, the builder's `barrier` or `Split::fenced` forbids it.
    Disabled,
    /// The system has none. On macOS it needs the `macos-barrier` feature.
    Unsupported,
    /// The system's is known not to order memory: under Wine, and on some RISC-V and LoongArch kernels.
    Unsound,
    /// The system refuses it, as a sandbox may.
    Refused,
    /// Registering for it takes milliseconds in a Linux process that has threads. That is done in
    /// the background once a thread has fenced about two million joins.
    NotYetRegistered,
    /// Four in a row took over a millisecond. It is tried again, at most once a second.
    Slow,
    /// Four in a row failed for a passing reason, such as a lack of memory. It is tried again, at
    /// most once a second.
    Failing,
}

/// Applies [`Config::barrier`], and gets the barrier if the pool wants it and that is quick, as it is
/// before there are threads.
pub(crate) fn prepare_barrier(config: &mut Config) {
    if !config.barrier && config.deque.as_split().is_some() {
        config.set_deque(Split::fenced());
    }
    ForkMode::of(config);
}

impl ForkMode {
    pub(crate) fn of(config: &Config) -> Self {
        let Some(deque) = config.deque.as_split() else {
            return Self::Fenced(FenceReason::OtherDeque);
        };
        Self::Fenced(match ws_deque::obstacle_for(deque) {
            None => return Self::FenceFree,
            Some(Obstacle::Unasked | Obstacle::Unregistered) => FenceReason::NotYetRegistered,
            Some(Obstacle::Slow) => FenceReason::Slow,
            Some(Obstacle::Failing) => FenceReason::Failing,
            Some(Obstacle::Refused) => FenceReason::Refused,
            Some(Obstacle::Unsound) => FenceReason::Unsound,
            Some(Obstacle::Unsupported) => FenceReason::Unsupported,
            Some(Obstacle::Disabled) => FenceReason::Disabled,
        })
    }
}

impl fmt::Display for ForkMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Fenced(reason) = self else { return f.write_str("fence-free") };
        f.write_str(match reason {
            FenceReason::OtherDeque => "fenced: the deque is not Split",
            FenceReason::Disabled => "fenced: the barrier is turned off",
            FenceReason::Unsupported => "fenced: this system has no barrier",
            FenceReason::Unsound => "fenced: this system's barrier is unsound",
            FenceReason::Refused => "fenced: the system refuses the barrier",
            FenceReason::NotYetRegistered => {
                "fenced: too few joins yet to register for the barrier"
            }
            FenceReason::Slow => "fenced: the barrier is too slow",
            FenceReason::Failing => "fenced: the barrier keeps failing",
        })
    }
}
