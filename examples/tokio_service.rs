//! A tokio service that awaits pool work, and cancels it at a deadline.
//!
//! A `JoinHandle` is a future, and polling it never runs the task. So one tokio thread serves
//! every connection while the pool computes.

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Parser;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use ws_examples::{compare, timed};
use ws_pool::prelude::*;

/// Start a service on the loopback interface that counts primes, and ask it about each limit.
#[derive(Parser)]
struct Args {
    /// Count the primes below these.
    #[arg(default_values_t = [2_000_000, 1000, 1_000_000])]
    limits: Vec<u32>,
    /// How long a request may take, in milliseconds.
    #[arg(long, default_value_t = 10_000)]
    deadline: u64,
    /// Ask nothing, and keep serving on this port. A connection sends a number on one line.
    #[arg(long, value_name = "PORT", conflicts_with = "limits")]
    listen: Option<u16>,
}

fn is_prime(n: &u32) -> bool {
    *n >= 2 && (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor))
}

async fn answer(request: &[u8], deadline: Duration) -> Result<usize> {
    let limit: u32 = str::from_utf8(request)?.trim().parse().context("expected a 32-bit number")?;
    // The stream goes inside the fork. Out here it would run on tokio's thread, and stall it.
    let mut handle = ws_pool::fork(move || (0..limit).into_par_iter().filter(is_prime).count());
    let Ok(count) = timeout(deadline, &mut handle).await else {
        // Dropping the handle would leave the task running.
        handle.cancel();
        bail!("no answer within {deadline:?}");
    };
    Ok(count?)
}

const MAX_REQUEST_BYTES: usize = 64;

async fn respond(mut stream: TcpStream, deadline: Duration) -> io::Result<()> {
    let mut request = Vec::new();
    let mut reader = BufReader::new(&mut stream).take(MAX_REQUEST_BYTES as u64 + 1);
    let reply = if reader.read_until(b'\n', &mut request).await? > MAX_REQUEST_BYTES {
        format!("error: a request has at most {MAX_REQUEST_BYTES} bytes\n")
    } else {
        match answer(&request, deadline).await {
            Ok(count) => format!("{count}\n"),
            Err(error) => format!("error: {error:#}\n"),
        }
    };
    stream.write_all(reply.as_bytes()).await
}

async fn serve(listener: TcpListener, deadline: Duration) -> Result<()> {
    loop {
        let (stream, _) = listener.accept().await.context("cannot accept a connection")?;
        tokio::spawn(respond(stream, deadline));
    }
}

async fn ask(service: SocketAddr, request: String) -> Result<usize> {
    let mut stream = TcpStream::connect(service).await?;
    stream.write_all(format!("{request}\n").as_bytes()).await?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply).await?;
    reply.trim().parse().ok().with_context(|| format!("asked {request}, got {:?}", reply.trim()))
}

/// Sends every request at once.
async fn ask_all(service: SocketAddr, limits: &[u32]) -> Result<Vec<usize>> {
    let clients = limits.iter().map(|limit| tokio::spawn(ask(service, limit.to_string())));
    let mut counts = Vec::new();
    for client in Vec::from_iter(clients) {
        counts.push(client.await??);
    }
    Ok(counts)
}

fn run(Args { limits, deadline, listen }: Args, out: &mut dyn Write) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let wanted = SocketAddr::from((Ipv4Addr::LOCALHOST, listen.unwrap_or(0)));
    let listener = runtime.block_on(TcpListener::bind(wanted));
    let listener = listener.with_context(|| format!("cannot listen on {wanted}"))?;
    let address = listener.local_addr()?;
    writeln!(out, "listening on {address}")?;
    let service = runtime.spawn(serve(listener, Duration::from_millis(deadline)));
    if listen.is_some() {
        return runtime.block_on(service)?;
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

#[cfg(test)]
mod tests {
    use ws_examples::capture;
    use ws_testkit::watchdog;

    use super::*;

    #[test]
    fn counts_primes() {
        let report = watchdog(|| capture(run, &["0", "3", "10000"])).unwrap();
        for line in [" 0 primes below 0\n", " 1 primes below 3\n", " 1229 primes below 10000\n"] {
            assert!(report.contains(line), "{report}");
        }
    }

    #[test]
    fn a_late_request_is_cancelled() {
        let error = watchdog(|| capture(run, &["4000000000", "--deadline=20"])).unwrap_err();
        assert!(error.contains("no answer within 20ms"), "{error}");
        // Left running, it would take hours.
        assert!(watchdog(|| ws_pool::global().await_quiescence(Duration::MAX)));
    }

    #[test]
    fn a_bad_request_is_told_why_and_the_service_goes_on() {
        let clients = async {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
            let service = listener.local_addr().unwrap();
            tokio::spawn(serve(listener, Duration::MAX));
            for (request, cause) in
                [("ten".to_owned(), "invalid digit"), ("0".repeat(64), "64 bytes")]
            {
                let error = ask(service, request).await.unwrap_err().to_string();
                assert!(error.contains(cause), "{error}");
            }
            assert_eq!(ask(service, "10\r".to_owned()).await.unwrap(), 4);
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        watchdog(move || runtime.block_on(clients));
    }

    #[test]
    fn names_a_port_that_is_taken() {
        let taken = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let address = taken.local_addr().unwrap();
        let error = capture(run, &["--listen", &address.port().to_string()]).unwrap_err();
        assert!(error.starts_with(&format!("cannot listen on {address}")), "{error}");
    }
}
