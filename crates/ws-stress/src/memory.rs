//! Live heap and resident memory, and whether they stay flat.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fmt;

use crate::tally::Tally;

/// Room for buffers that await reclamation.
const HEAP_SLACK_KIB: u64 = 1 << 10;
/// Room for each seat that a lasting pool has added. Paused threads make for many.
const SEAT_KIB: u64 = 8;
/// Room for the allocator's arenas, and the stacks that the C library keeps.
const RESIDENT_SLACK_KIB: u64 = 64 << 10;

static LIVE_BYTES: Tally = Tally::new();

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.add(layout.size() as u64);
        // SAFETY: as the caller says.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE_BYTES.subtract(layout.size() as u64);
        // SAFETY: as the caller says.
        unsafe { System.dealloc(block, layout) }
    }
}

/// In KiB.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Usage {
    pub(crate) heap: u64,
    /// 0 where the system does not say.
    resident: u64,
}

impl Usage {
    pub(crate) const MAX: Self = Self { heap: u64::MAX, resident: u64::MAX };

    pub(crate) fn now() -> Self {
        Self { heap: LIVE_BYTES.sum() >> 10, resident: resident_kib().unwrap_or(0) }
    }

    pub(crate) fn min(self, other: Self) -> Self {
        Self { heap: self.heap.min(other.heap), resident: self.resident.min(other.resident) }
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:10} {:10}", self.heap, self.resident)
    }
}

fn resident_kib() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()
}

/// The least that was in use between rounds, in each part of the run. Only a leak raises it, or
/// more seats, whose number is beside it.
#[derive(Default)]
pub(crate) struct Floors(Vec<(Usage, u64)>);

impl Floors {
    pub(crate) fn push(&mut self, floor: Usage, seats: u64) {
        self.0.push((floor, seats));
    }

    /// Compares the last part with the second. The first is a warm-up.
    pub(crate) fn check(&self) -> Result<(), String> {
        let [_, (early, early_seats), .., (late, late_seats)] = self.0[..] else {
            return Err("the run is too short".into());
        };
        let compare = |what, early, late, slack| {
            let is_flat = late <= early + slack;
            is_flat.then_some(()).ok_or(format!("{what} grew from {early} KiB to {late} KiB"))
        };
        compare(
            "the live heap",
            early.heap,
            late.heap,
            HEAP_SLACK_KIB + SEAT_KIB * (late_seats - early_seats),
        )?;
        compare("resident memory", early.resident, late.resident, RESIDENT_SLACK_KIB)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leak_fails_the_check() {
        let mut floors = Floors(vec![(Usage::now(), 2); 3]);
        assert_eq!(floors.check(), Ok(()));
        let _held = std::hint::black_box(vec![1_u8; 4 << 20]);
        floors.push(Usage::now(), 3);
        assert!(floors.check().unwrap_err().contains("heap"));
    }
}
