//! A recording's timeline in other programs' formats.

pub(crate) mod chrome;
pub(crate) mod picture;

use ws_sched::Activity;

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
