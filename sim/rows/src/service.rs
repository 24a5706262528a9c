//! Small urgent requests that arrive while one long batch keeps every thread busy.
//!
//! `ws-sim-rows service SERVER SHAPE CORES BATCH_LEAVES REQUESTS REQUEST_LEAVES GAP` runs a tenth of
//! that load, and then all of it. After each sample, it prints a line for each request: the
//! nanoseconds from its submit to its start, and to its end.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use ws_pool::Priority;
use ws_sim_model::protocol::SERVICE_LEAF;

use crate::programs::{scatter, tree};
use crate::runtime::{Rayon, Runtime, WsPool};
use crate::{Outcome, REST, machine};

type Job = Box<dyn FnOnce() + Send>;
/// Takes whether the job is urgent, and does not wait for it.
type Submit<'a> = &'a dyn Fn(bool, Job);

#[derive(Clone, Copy)]
struct Load {
    is_stream: bool,
    cores: u64,
    batch_leaves: u64,
    requests: u64,
    request_leaves: u64,
    gap: Duration,
}

pub(crate) fn run(arguments: &[String]) -> Outcome {
    let [server, shape, cores, batch_leaves, requests, request_leaves, gap] = arguments else {
        return Err("expected SERVER SHAPE CORES BATCH_LEAVES REQUESTS REQUEST_LEAVES GAP".into());
    };
    let load = Load {
        is_stream: shape == "stream",
        cores: cores.parse()?,
        batch_leaves: batch_leaves.parse()?,
        requests: requests.parse()?,
        request_leaves: request_leaves.parse()?,
        gap: Duration::from_nanos(gap.parse()?),
    };
    match server.as_str() {
        "ws-pool" => on_ws_pool(load, Some([Priority::Low, Priority::High])),
        "ws-pool-equal" => on_ws_pool(load, Some([Priority::Normal; 2])),
        "ws-pool-plain" => on_ws_pool(load, None),
        "rayon" => on_rayon(load, 1),
        "rayon-two-pools" => on_rayon(load, 2),
        _ => Err(format!("there is no server {server}").into()),
    }
}

/// The priorities are the batch's and the requests'. Without any, no job is a request of its own.
fn on_ws_pool(load: Load, priorities: Option<[Priority; 2]>) -> Outcome {
    WsPool::start(load.cores as usize)?;
    let pool = ws_pool::global();
    measure::<WsPool>(load, &|is_urgent, job| {
        let handle = match priorities {
            Some(both) => pool.task().priority(both[usize::from(is_urgent)]).submit(job),
            None => pool.submit(job),
        };
        assert!(handle.is_ok(), "the pool rejected a job");
    })
}

/// The batch goes to the first pool and the requests to the last.
fn on_rayon(load: Load, pools: usize) -> Outcome {
    let build = |_| rayon::ThreadPoolBuilder::new().num_threads(load.cores as usize).build();
    let pools = (0..pools).map(build).collect::<Result<Vec<_>, _>>()?;
    measure::<Rayon>(load, &|is_urgent, job| {
        pools[if is_urgent { pools.len() - 1 } else { 0 }].spawn(job);
    })
}

fn measure<R: Runtime>(load: Load, submit: Submit) -> Outcome {
    let warm_up =
        Load { batch_leaves: load.batch_leaves / 10, requests: load.requests / 10, ..load };
    thread::sleep(REST);
    for load in [warm_up, load] {
        machine::begin();
        let delays = serve::<R>(load, submit)?;
        machine::end(0);
        thread::sleep(REST);
        machine::report(load.cores);
        for [start, end] in delays {
            println!("{} {}", start.as_nanos(), end.as_nanos());
        }
    }
    Ok(())
}

fn leaf(number: u64) {
    machine::leaf(number, SERVICE_LEAF);
}

/// Returns when every job has ended, with how long each request took to start and to end.
fn serve<R: Runtime>(load: Load, submit: Submit) -> Result<Vec<[Duration; 2]>, mpsc::RecvError> {
    let Load { is_stream, batch_leaves, requests, request_leaves, gap, .. } = load;
    let send = |is_urgent, work: Job| {
        let (sender, delays) = mpsc::sync_channel(1);
        let sent = Instant::now();
        let job = move || {
            let start = sent.elapsed();
            work();
            _ = sender.send([start, sent.elapsed()]);
        };
        submit(is_urgent, Box::new(job));
        delays
    };
    let batch = move || match is_stream {
        true => R::for_each(batch_leaves, leaf),
        false => tree::<R>(0, batch_leaves, &leaf),
    };

    let began = Instant::now();
    let batch = (batch_leaves > 0).then(|| send(false, Box::new(batch)));
    let sent = Vec::from_iter((0..requests).map(|request| {
        // The first gap lets the batch spread, and the scatter keeps out of step with any tick.
        let due = gap.mul_f64(request as f64 + 1.0 + scatter(request) / 2.0);
        thread::sleep(due.saturating_sub(began.elapsed()));
        let first = batch_leaves + request * request_leaves;
        send(true, Box::new(move || tree::<R>(first, request_leaves, &leaf)))
    }));
    batch.map(|batch| batch.recv()).transpose()?;
    sent.iter().map(mpsc::Receiver::recv).collect()
}
