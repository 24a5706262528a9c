//! An HTTP service on axum, whose urgent and batch requests share one pool.
//!
//! A handle is a future, and polling it never runs the task. So one tokio thread serves
//! every connection while the pool computes. `service.rs` is the part to learn from.
//!
//! | Route | Priority | Answer, in JSON |
//! |---|---|---|
//! | `/urgent/factor?of=N` | High | The smallest prime factor of N, which is from 2 to 10¹⁵ |
//! | `/batch/primes?below=N` | Low | How many primes are below N, which fits in 32 bits |
//! | `/stats` | | Each route's queued and started requests and their waits, and whether the pool is idle |
//!
//! | When | The client gets | Because of |
//! |---|---|---|
//! | The route's queue is full | 503, with `Retry-After` | `submission_capacity` and `try_submit`. Each priority has its own queue, so a flood of batch requests does not shut out urgent ones |
//! | The deadline passes | 504, and the work stops | `timeout`, which counts the time in the queue too |
//! | The client hangs up | Nothing, and the work stops | `cancel_on_drop`, since the server drops the handler's future |
//! | A parameter is missing or wrong | 400, with the cause | axum's `Query`, and a range check |

mod client;
mod primes;
mod service;
#[cfg(test)]
mod tests;

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZero;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use tokio::net::TcpListener;
use ws_examples::{compare, timed};

use crate::primes::is_prime;
use crate::service::Service;

/// Start an HTTP service on the loopback interface that counts primes, and ask it about each limit.
///
/// Its routes are /urgent/factor?of=N, /batch/primes?below=N and /stats.
#[derive(Parser)]
struct Args {
    /// Count the primes below these.
    #[arg(default_values_t = [2_000_000, 1000, 1_000_000])]
    limits: Vec<u32>,
    /// How long a request may take, in milliseconds, with its time in the queue.
    #[arg(long, default_value_t = 10_000)]
    deadline: u64,
    /// Ask nothing, and keep serving on this port.
    #[arg(long, value_name = "PORT", conflicts_with = "limits")]
    listen: Option<u16>,
    /// How many requests may wait on each route. More are refused.
    #[arg(long, default_value = "16", requires = "listen")]
    queue: NonZero<usize>,
}

/// Sends every request at once.
async fn ask_all(service: SocketAddr, limits: &[u32]) -> Result<Vec<usize>> {
    let ask = |limit| tokio::spawn(client::ask(service, format!("/batch/primes?below={limit}")));
    let mut counts = Vec::new();
    for client in Vec::from_iter(limits.iter().map(ask)) {
        counts.push(client.await??);
    }
    Ok(counts)
}

fn run(Args { limits, deadline, listen, queue }: Args, out: &mut (dyn Write + Send)) -> Result<()> {
    let queue = if listen.is_some() { queue.get() } else { limits.len() };
    let threads = ws_pool::current_parallelism();
    let service = Arc::new(Service::new(threads, queue, Duration::from_millis(deadline))?);

    // It is dropped first, which cancels the requests that the pool's drop would wait for.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let wanted = SocketAddr::from((Ipv4Addr::LOCALHOST, listen.unwrap_or(0)));
    let listener = runtime.block_on(TcpListener::bind(wanted));
    let listener = listener.with_context(|| format!("cannot listen on {wanted}"))?;
    let address = listener.local_addr()?;
    writeln!(out, "listening on {address}")?;
    let server = runtime.spawn(axum::serve(listener, Arc::clone(&service).routes()).into_future());
    if listen.is_some() {
        return Ok(runtime.block_on(server)??);
    }

    let (counts, parallel) = timed(|| runtime.block_on(ask_all(address, &limits)));
    let counts = counts?;
    let sequential = timed(|| limits.iter().map(|&n| (0..n).filter(is_prime).count()).collect());
    let (counts, timings) = compare(sequential, (counts, parallel))?;
    for (limit, count) in limits.iter().zip(counts) {
        writeln!(out, "{count:>10} primes below {limit}")?;
    }
    Ok(writeln!(out, "{timings}")?)
}

fn main() -> ExitCode {
    ws_examples::main(run)
}
