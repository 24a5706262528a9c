//! `ws-sim-rows RUNTIME ROW CORES RUNS`: runs a row, and has the machine print each sample.
//! The [`service`] has a command line of its own.
//!
//! It works only as `cargo xtask scale` builds it: instrumented, and linked with `ws-sim-machine`.
#![deny(unsafe_code)]

mod adapters;
mod machine;
mod programs;
mod runtime;
mod service;
mod waiting;

use std::error::Error;
use std::time::Duration;
use std::{env, thread};

use runtime::{Rayon, Runtime, Sequential, WsPool};

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

/// Long enough for any pool to fall asleep.
const REST: Duration = Duration::from_millis(20);

fn main() -> Outcome {
    if !machine::is_present() {
        return Err("this program runs only under `cargo xtask scale`".into());
    }
    // As in a program that builds its pool before it has threads, this gets the barrier at once.
    drop(ws_pool::Pool::builder().parallelism(1).build()?);
    // Where the main thread's stack and heap fall within cache lines depends on the program's path.
    thread::spawn(run).join().map_err(|_| "the row panicked")?
}

fn run() -> Outcome {
    let arguments: Vec<String> = env::args().skip(1).collect();
    if arguments.first().is_some_and(|first| first == "service") {
        return service::run(&arguments[1..]);
    }
    let [runtime, row, cores, runs] = &arguments[..] else {
        return Err("expected RUNTIME ROW CORES RUNS".into());
    };
    let measure = match runtime.as_str() {
        "sequential" => measure::<Sequential>,
        "rayon" => measure::<Rayon>,
        "ws-pool" => measure::<WsPool>,
        _ => return Err(format!("there is no runtime {runtime}").into()),
    };
    measure(row, cores.parse()?, runs.parse()?)
}

fn measure<R: Runtime>(row: &str, cores: u64, runs: u32) -> Outcome {
    let program = programs::named::<R>(row).ok_or_else(|| format!("there is no row {row}"))?;
    R::start(cores as usize)?;
    thread::sleep(REST);
    for _ in 0..runs {
        machine::begin();
        machine::end(program(cores));
        thread::sleep(REST);
        machine::report(cores);
    }
    Ok(())
}
