//! A recording's timeline in other programs' formats.

pub(crate) mod chrome;
pub(crate) mod picture;

use ws_sched::{Activity, Priority};

fn name_of(activity: Activity) -> &'static str {
    match activity {
        Activity::Away => "away",
        Activity::Running => "running",
        Activity::Helping => "helping",
        Activity::Searching => "searching",
        Activity::Blocked => "blocked",
        Activity::Parked => "parked",
    }
}

/// For a priority other than the normal one, which is not shown.
fn name_of_priority(priority: Priority) -> String {
    format!("{priority} priority")
}
