//! Blocking I/O inside tasks, with and without `blocking`.
//!
//! A task that just waits keeps its turn in the pool, so only as many requests as the parallelism
//! are under way at once. Inside `blocking` it hands that turn to another thread.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Parser, value_parser};
use ws_examples::{compare, timed};

/// Send requests to a slow server, which this program starts on the loopback interface.
#[derive(Parser)]
struct Args {
    /// How many requests, at most 100.
    #[arg(long, default_value_t = 64, value_parser = value_parser!(u64).range(1..=100))]
    requests: u64,
    /// How long the server takes over each, in milliseconds, at most 1000.
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u64).range(..=1000))]
    delay: u64,
}

/// Asks the server for the square of `n`.
fn fetch(server: SocketAddr, n: u64) -> io::Result<u64> {
    let mut stream = TcpStream::connect(server)?;
    stream.write_all(&n.to_be_bytes())?;
    read_number(&mut stream)
}

/// Forks a task for each request, and returns the answers in order.
fn fork_each(requests: u64, task: impl Fn(u64) -> io::Result<u64> + Sync) -> io::Result<Vec<u64>> {
    let task = &task;
    ws_pool::try_scope(|scope| {
        let handles = Vec::from_iter((0..requests).map(|n| scope.fork(move || task(n))));
        Ok(handles.into_iter().map(|handle| handle.join()).collect())
    })
}

fn run(Args { requests, delay }: Args, out: &mut (dyn Write + Send)) -> Result<()> {
    let server = start_server(move || thread::sleep(Duration::from_millis(delay)))
        .context("cannot start the server")?;

    let (expected, sequential) = timed(|| (0..requests).map(|n| fetch(server, n)).collect());
    let expected: io::Result<Vec<u64>> = expected;
    let expected = expected.context("a request failed")?;
    let plain = timed(|| fork_each(requests, |n| fetch(server, n)));
    let declared = timed(|| fork_each(requests, |n| ws_pool::blocking(|| fetch(server, n))));

    for (label, (answers, parallel)) in [("without", plain), ("with", declared)] {
        let answers = answers.context("a request failed")?;
        let (_, timings) = compare((&expected, sequential), (&answers, parallel))?;
        writeln!(out, "{requests} requests {label} `blocking`\n{timings}\n")?;
    }
    Ok(writeln!(out, "the pool started {} threads", ws_pool::global().stats().threads_started)?)
}

/// Serves each connection on a thread of its own, until the process ends.
fn start_server(delay: impl Fn() + Clone + Send + 'static) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    thread::spawn(move || {
        for mut stream in listener.incoming().map_while(Result::ok) {
            let delay = delay.clone();
            thread::spawn(move || {
                let n = read_number(&mut stream)?;
                delay();
                stream.write_all(&n.wrapping_mul(n).to_be_bytes())
            });
        }
    });
    Ok(address)
}

fn read_number(stream: &mut TcpStream) -> io::Result<u64> {
    let mut bytes = [0; 8];
    stream.read_exact(&mut bytes)?;
    Ok(u64::from_be_bytes(bytes))
}

fn main() -> ExitCode {
    ws_examples::main(run)
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Barrier};

    use ws_examples::capture;
    use ws_testkit::watchdog;

    use super::*;

    #[test]
    fn reports_both_ways() {
        let report = watchdog(|| capture(run, &["--requests=5", "--delay=0"])).unwrap();
        assert_eq!(report.matches("the same answer").count(), 2, "{report}");
        assert!(capture(run, &["--requests=0"]).unwrap_err().contains("--requests"));
    }

    #[test]
    fn with_blocking_more_requests_wait_than_the_parallelism() {
        // The server answers nobody until all five have asked.
        let all = Arc::new(Barrier::new(5));
        let server = start_server(move || _ = all.wait()).unwrap();
        let pool = ws_pool::Pool::builder().parallelism(1).build().unwrap();
        let task = move |n| ws_pool::blocking(|| fetch(server, n));
        let answers = watchdog(move || pool.invoke(|| fork_each(5, task)));
        assert_eq!(answers.unwrap(), [0, 1, 4, 9, 16]);
    }

    #[test]
    fn a_failed_request_is_returned() {
        let task = |n| if n == 3 { Err(io::Error::other("refused")) } else { Ok(n) };
        assert_eq!(watchdog(move || fork_each(9, task)).unwrap_err().to_string(), "refused");
    }
}
