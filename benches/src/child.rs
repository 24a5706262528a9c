//! A running contender. The `contenders` package describes the protocol.

use std::io::{BufRead, BufReader, Write};
use std::process::{self, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::contender::Contender;
use crate::os;

/// A contender that is silent for this long has hung.
const PATIENCE: Duration = Duration::from_secs(60);

/// What some repetitions gave.
pub(crate) struct Sample {
    /// The wrapping sum of their answers.
    pub(crate) answer: u64,
    pub(crate) figures: Vec<(String, f64)>,
}

pub(crate) struct Child {
    pub(crate) process: process::Child,
    requests: ChildStdin,
    replies: Receiver<String>,
}

impl Child {
    /// Starts the contender and waits for it to prepare. `None` if it lacks this workload.
    pub(crate) fn start(
        contender: &Contender,
        workload: &str,
        size: usize,
        threads: usize,
    ) -> Result<Option<Self>> {
        let mut command = Command::new(&contender.program);
        command
            .args(&contender.options)
            .args([workload, &size.to_string(), &threads.to_string()])
            .args(&contender.settings)
            // The unbalanced tree is thousands of joins deep, and some runtimes stack stolen work.
            .env("RUST_MIN_STACK", (64 << 20).to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        os::end_with_this_thread(&mut command);
        let mut process = command
            .spawn()
            .with_context(|| format!("cannot start {}", contender.program.display()))?;
        let requests = process.stdin.take().expect("it was piped");
        let lines = BufReader::new(process.stdout.take().expect("it was piped")).lines();
        let (sender, replies) = mpsc::channel();
        thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send(line)));

        let mut child = Self { process, requests, replies };
        match child.reply()?.as_str() {
            "ready" => Ok(Some(child)),
            "unsupported" => Ok(None),
            other => bail!("expected `ready`, got `{other}`"),
        }
    }

    pub(crate) fn run(&mut self, repetitions: u32) -> Result<Sample> {
        self.requests.write_all(format!("{repetitions}\n").as_bytes()).context("it has ended")?;
        let reply = self.reply()?;
        parse(&reply).with_context(|| format!("expected a sample, got `{reply}`"))
    }

    fn reply(&mut self) -> Result<String> {
        match self.replies.recv_timeout(PATIENCE) {
            Ok(line) => Ok(line),
            Err(RecvTimeoutError::Timeout) => {
                bail!("no reply in {PATIENCE:?} from process {}", self.process.id())
            }
            Err(RecvTimeoutError::Disconnected) => bail!("it ended with {}", self.process.wait()?),
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // These fail only if the process has gone already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn parse(reply: &str) -> Option<Sample> {
    let mut words = reply.split(' ');
    let answer = words.next()?.parse().ok()?;
    let figure = |word: &str| {
        let (name, value) = word.split_once('=')?;
        Some((name.to_owned(), value.parse().ok()?))
    };
    Some(Sample { answer, figures: words.map(figure).collect::<Option<_>>()? })
}
