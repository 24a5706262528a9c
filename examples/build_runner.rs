//! A small build tool: shell commands that depend on each other, with limits, Ctrl-C and retries.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use serde::Deserialize;
use ws_pool::graph::{GraphError, Node, Outcome};

/// Run the steps of a build file, each after those that it names.
///
/// The file is JSON, such as {"limits": {"link": 1}, "steps": {"a.o": {"run": "cc -c a.c"}, "a": {"run": "cc a.o",
/// "after": ["a.o"], "limit": "link"}}}. The commands run in its folder. A failure or Ctrl-C ends the others.
#[derive(Parser)]
struct Args {
    /// The build file.
    file: PathBuf,
    /// How many of the steps that name no limit run at once [default: the number of cores].
    #[arg(short, long)]
    jobs: Option<NonZero<usize>>,
    /// After a failure, still run the steps that do not depend on it.
    #[arg(short, long)]
    keep_going: bool,
    /// After a failure, run what has not succeeded again, up to so many times.
    #[arg(long, default_value_t = 0)]
    retries: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BuildFile {
    #[serde(default)]
    limits: BTreeMap<String, NonZero<usize>>,
    steps: BTreeMap<String, Step>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    run: String,
    #[serde(default)]
    after: Vec<String>,
    limit: Option<String>,
}

/// Relaxed: it publishes nothing.
static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// How soon a step notices that it is to end.
const POLL: Duration = Duration::from_millis(5);

fn run_command(line: &str, folder: &Path) -> Result<()> {
    let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let mut child = Command::new(shell).args([flag, line]).current_dir(folder).spawn()?;
    // Another thread computes meanwhile. Only the steps that are running hold one.
    ws_pool::blocking(|| {
        loop {
            if let Some(status) = child.try_wait()? {
                ensure!(status.success(), "{status}");
                return Ok(());
            }
            // The task counts as cancelled once another step has failed.
            if IS_INTERRUPTED.load(Relaxed) || ws_pool::is_cancelled() {
                child.kill()?;
                child.wait()?;
                bail!("interrupted");
            }
            thread::sleep(POLL);
        }
    })
}

fn run(Args { file, jobs, keep_going, retries }: Args, out: &mut (dyn Write + Send)) -> Result<()> {
    let read = || {
        anyhow::Ok(serde_json::from_str(&io::read_to_string(ws_examples::open_text(
            &file, None,
        )?)?)?)
    };
    let BuildFile { limits, steps } = read().with_context(|| format!("cannot read {file:?}"))?;
    let (file, out) = (file.canonicalize()?, Mutex::new(out));
    let folder = file.parent().context("a file is in a folder")?;

    let mut graph = ws_pool::Graph::<anyhow::Error>::default();
    let jobs = graph.limit(jobs.map_or_else(ws_pool::current_parallelism, NonZero::get));
    let limits =
        BTreeMap::from_iter(limits.iter().map(|(name, count)| (name, graph.limit(count.get()))));
    let nodes: BTreeMap<_, Node<()>> =
        steps.keys().map(|name| (name, graph.declare(name))).collect();
    for (name, Step { run, after, limit }) in &steps {
        let missing =
            |what, other| format!("{name:?} names the {what} {other:?}, which is not there");
        let after =
            after.iter().map(|it| nodes.get(it).copied().with_context(|| missing("step", it)));
        graph.define(nodes[name], after.collect::<Result<Vec<_>>>()?, move |_| {
            ensure!(!IS_INTERRUPTED.load(Relaxed), "interrupted");
            run_command(run, folder)
        });
        let limit = limit.as_ref().map(|it| limits.get(it).with_context(|| missing("limit", it)));
        graph.set_limit(nodes[name], *limit.unwrap_or(Ok(&jobs))?);
    }
    graph.keep_going(keep_going);
    graph.on_progress(|name, outcome| {
        let word = match outcome {
            Outcome::Succeeded => "done",
            Outcome::Failed => "failed",
            _ => "skipped",
        };
        // The build goes on even if nobody reads this.
        _ = out.lock().map(|mut out| writeln!(out, "{word} {name:?}"));
    });

    let mut outcome = graph.run();
    for _ in 0..retries {
        if matches!(outcome, Err(GraphError::Failed(_))) && !IS_INTERRUPTED.load(Relaxed) {
            outcome = graph.resume();
        }
    }
    Ok(outcome?)
}

fn main() -> ExitCode {
    run_until_ctrl_c(run)
}

fn run_until_ctrl_c(run: ws_examples::Example<Args>) -> ExitCode {
    ctrlc::set_handler(|| IS_INTERRUPTED.store(true, Relaxed)).expect("no handler is set yet");
    ws_examples::main(run)
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::process::{self, Command, ExitCode, Stdio};
    use std::{env, fs};

    use serde_json::{Value, json};

    use super::Args;

    fn build(file: Value, flags: &[&str]) -> Result<String, String> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("build.json");
        fs::write(&path, format!("\u{feff}{file}")).unwrap();
        ws_examples::capture(super::run, &[&[path.to_str().unwrap()], flags].concat())
    }

    #[test]
    fn a_limit_keeps_its_steps_apart() {
        let step = json!({"run": "mkdir lock && sleep 0.02 && rmdir lock", "limit": "one"});
        let file = json!({"limits": {"one": 1}, "steps": {"a": step, "b": step, "c": step}});
        assert_eq!(build(file, &["-j4"]).unwrap().matches("done").count(), 3);
    }

    #[test]
    fn a_retry_runs_only_what_did_not_succeed() {
        let file = json!({"steps": {
            "once": {"run": "mkdir once"},
            "flaky": {"run": "test -e tried || ! touch tried", "after": ["once"]},
            "last": {"run": "true", "after": ["flaky"]},
        }});
        let report = build(file.clone(), &["--retries=1"]).unwrap().replace('"', "");
        assert_eq!(report, "done once\nfailed flaky\nskipped last\ndone flaky\ndone last\n");
        assert!(build(file, &[]).unwrap_err().contains(r#""flaky" failed: exit status: 1"#));
    }

    #[test]
    fn a_failure_ends_the_running_steps() {
        let file = json!({"steps": {
            "endless": {"run": "touch began; exec sleep 100000"},
            "fails": {"run": "until test -e began; do sleep 0.01; done; false"},
        }});
        let error = ws_testkit::watchdog(|| build(file, &["-j2"])).unwrap_err();
        assert_eq!(error, r#""fails" failed: exit status: 1"#);
    }

    /// The test starts itself again as the program. That reads the same command line as the test harness, so the
    /// build file has the test's name.
    #[test]
    fn ctrl_c_ends_the_running_step_and_starts_no_other() {
        const NAME: &str = "tests::ctrl_c_ends_the_running_step_and_starts_no_other";
        const IS_CHILD: &str = "BUILD_RUNNER_IS_CHILD";
        if env::var_os(IS_CHILD).is_some() {
            // With these flags a mere failure would not stop the build.
            let code = super::run_until_ctrl_c(|args, out| {
                super::run(Args { keep_going: true, retries: 1, ..args }, out)
            });
            process::exit(i32::from(code != ExitCode::SUCCESS));
        }
        let folder = tempfile::tempdir().unwrap();
        let shell = |line: &str| {
            let status = Command::new("sh").args(["-c", line]).current_dir(&folder).status();
            assert!(status.unwrap().success());
        };
        shell("mkfifo began");
        let file = json!({"limits": {"one": 1}, "steps": {
            "running": {"run": "echo > began; exec cat", "limit": "one"},
            "witness": {"run": "read line < began"},
            // No command can hold a NUL, so any attempt to start this one gives another error.
            "waiting": {"run": "\0", "after": ["witness"], "limit": "one"},
            "dependent": {"run": "true", "after": ["running"]},
        }});
        fs::write(folder.path().join(NAME), file.to_string()).unwrap();

        let mut child = Command::new(env::current_exe().unwrap())
            .arg(NAME)
            .env(IS_CHILD, "1")
            .current_dir(&folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // The running step reads this, so it lasts until it is killed or the test ends.
        let _input = child.stdin.take();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let (report, output) = ws_testkit::watchdog(|| {
            assert!(lines.any(|line| line.ends_with(r#"done "witness""#)));
            shell(&format!("kill -INT {}", child.id()));
            (Vec::from_iter(lines), child.wait_with_output().unwrap())
        });
        assert_eq!(
            report,
            [r#"failed "running""#, r#"skipped "dependent""#, r#"failed "waiting""#]
        );
        let error = r#"error: "running" failed: interrupted; "waiting" failed: interrupted"#;
        assert_eq!(String::from_utf8(output.stderr).unwrap().trim_end(), error);
        assert_eq!(output.status.code(), Some(1));
    }

    #[test]
    fn names_what_is_wrong_with_a_file() {
        let error = |step| build(json!({"steps": {"a": step}}), &[]).unwrap_err();
        assert!(error(json!({"run": "", "after": ["b"]})).contains(r#"the step "b""#));
        assert!(error(json!({"run": "", "limit": "l"})).contains(r#"the limit "l""#));
        assert!(error(json!({"run": "", "after": ["a"]})).contains("cycle"));
        assert!(error(json!({"runs": ""})).contains("unknown field `runs`"));
    }
}
