//! Runs seeded random task graphs on random pools. `cargo xtask stress` builds and starts it.
//!
//! | Module | Job |
//! |---|---|
//! | `settings` | Draws a round's pool and workload from its seed |
//! | `round` | Outside callers, their meddling, and the pool's end |
//! | `graph` | The tasks: each sums a range of numbers, through a random way of forking |
//! | `ledger` | Shows that each closure, result and panic ends exactly once |
//! | `teams` | Shows that requests keep their limits |
//! | `memory` | Shows that memory stays flat |
//! | `watchdog` | Reports a hang or a fault, and how to replay it |

mod barrier;
mod graph;
mod ledger;
mod memory;
mod round;
mod settings;
mod tally;
mod teams;
mod watchdog;

use std::error::Error;
use std::time::Instant;

use barrier::Barrier;
use memory::{Floors, Usage};
use round::{Totals, Veterans};
use settings::Settings;
use watchdog::fail;

/// The run is reported, and its memory compared, in this many parts.
const PARTS: u64 = 10;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [barrier_name, seed, tasks, only_round @ ..] = &arguments[..] else {
        return Err("usage: ws-stress real|refused|withdrawn SEED TASKS [ROUND]".into());
    };
    let barrier: Barrier = barrier_name.parse()?;
    let (seed, tasks): (u64, u64) = (seed.parse()?, tasks.parse()?);
    let only_round: Option<u64> = only_round.first().map(|round| round.parse()).transpose()?;

    barrier.prepare()?;
    watchdog::start(format!("cargo xtask stress --barrier {barrier_name} --seed {seed}"));
    println!("\nbarrier {barrier_name}, seed {seed}");
    println!(
        "seconds   rounds        tasks     steals   barriers    threads  seats   heap KiB    RSS KiB"
    );

    let (start, veterans) = (Instant::now(), Veterans::new());
    let (mut rounds, mut totals, mut floors) = (0, Totals::default(), Floors::default());
    for part in 1..=PARTS {
        if part == 2 {
            // No sooner, so that the first pools race the registration.
            barrier.require_grant();
            barrier.schedule_withdrawal();
        }
        let (mut floor, mut seats) = (Usage::MAX, 0);
        while floor == Usage::MAX || ledger::tasks() < tasks / PARTS * part {
            let number = only_round.unwrap_or(rounds);
            totals += round::play(Settings::draw(seed, number), &veterans);
            let now = Usage::now();
            // The seats must be those of the round that had the least heap.
            if now.heap < floor.heap {
                seats = veterans.seats();
            }
            floor = floor.min(now);
            rounds += 1;
        }
        floors.push(floor, seats);
        let Totals { steals, barriers, threads } = totals + veterans.totals();
        println!(
            "{:7.1} {rounds:8} {:12} {steals:10} {barriers:10} {threads:10} {seats:6} {floor}",
            start.elapsed().as_secs_f64(),
            ledger::tasks(),
        );
    }
    println!("{}", ledger::summary());
    barrier.check((totals + veterans.totals()).barriers).unwrap_or_else(|fault| fail(fault));
    floors.check().unwrap_or_else(|fault| fail(fault));
    Ok(())
}
