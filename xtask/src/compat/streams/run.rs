//! Builds a target without the items that do not compile, and runs each test that is left.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use xshell::{Shell, cmd};

use super::suite::{Module, Target, Test, Verdict};
use crate::compat::project::{SCRATCH, write_if_changed};

/// For each test, which has a process of its own.
const SECONDS: &str = "60";
/// A test must pass on a global pool of each size, so one that depends on a theft always fails.
const THREADS: [&str; 2] = ["1", "4"];

/// A line of Cargo's JSON output.
#[derive(Deserialize)]
struct Message {
    message: Option<Diagnostic>,
    executable: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Diagnostic {
    level: String,
    message: String,
    code: Option<Code>,
    spans: Vec<Span>,
    children: Vec<Diagnostic>,
}

#[derive(Deserialize)]
struct Code {
    code: String,
}

#[derive(Deserialize)]
struct Span {
    file_name: PathBuf,
    line_start: usize,
    is_primary: bool,
    expansion: Option<Box<Expansion>>,
}

#[derive(Deserialize)]
struct Expansion {
    span: Span,
}

impl Span {
    /// Where the outermost macro was called.
    fn origin(&self) -> &Self {
        self.expansion.as_ref().map_or(self, |expansion| expansion.span.origin())
    }
}

impl Diagnostic {
    /// The indices of the module and the item that are to blame.
    fn culprit(&self, target: &Target) -> Option<(usize, usize)> {
        let spans = self.spans.iter().chain(self.children.iter().flat_map(|note| &note.spans));
        spans.filter(|span| span.is_primary).map(Span::origin).find_map(|span| {
            let is_here = |module: &Module| span.file_name == file(target, &module.name);
            let module = target.modules.iter().position(is_here)?;
            let mut last_line = 0;
            let item = target.modules[module].items.iter().position(|item| {
                last_line += item.text.lines().count();
                span.line_start <= last_line
            })?;
            Some((module, item))
        })
    }
}

fn file(target: &Target, stem: &str) -> PathBuf {
    Path::new("tests").join(target.name).join(format!("{stem}.rs"))
}

pub(super) struct Package<'a> {
    sh: &'a Shell,
    root: PathBuf,
}

impl<'a> Package<'a> {
    pub(super) fn new(sh: &'a Shell) -> Result<Self> {
        let root = sh.current_dir().join(SCRATCH).join("streams");
        let manifest = sh.read_file("compat/streams-suite/manifest.toml")?;
        write_if_changed(sh, &root.join("Cargo.toml"), &manifest)?;
        Ok(Self { sh, root })
    }

    pub(super) fn judge(&self, mut target: Target) -> Result<Vec<Verdict>> {
        let mut verdicts = Vec::new();
        // Some errors hide others, and leaving out a helper breaks the tests that use it.
        let program = loop {
            let (program, errors) = self.build(&target)?;
            if let Some(program) = program {
                break program;
            }
            let mut culprits = BTreeMap::<_, Vec<_>>::new();
            for error in &errors {
                if let Some(culprit) = error.culprit(&target) {
                    culprits.entry(culprit).or_default().push(error);
                }
            }
            let messages = Vec::from_iter(errors.iter().map(|error| &*error.message)).join("\n");
            ensure!(!culprits.is_empty(), "{} does not build:\n{messages}", target.name);
            for ((module, item), errors) in culprits.into_iter().rev() {
                let Module { name, items } = &mut target.modules[module];
                match items.remove(item).test {
                    Some(test) => verdicts.push(refused(test, &errors)),
                    None => {
                        eprintln!("{name}: left out an import or helper: {}", errors[0].message)
                    }
                }
            }
        };
        for module in target.modules {
            for test in module.items.into_iter().filter_map(|item| item.test) {
                let failure = match test.error {
                    Some(_) => Some("it compiles, and should not".to_owned()),
                    None => self.run(&program, &format!("{}::{}", module.name, test.function))?,
                };
                verdicts.push(Verdict { test, failure });
            }
        }
        Ok(verdicts)
    }

    /// The program, or else the compiler's errors.
    fn build(&self, target: &Target) -> Result<(Option<PathBuf>, Vec<Diagnostic>)> {
        let Self { sh, root } = self;
        let write = |stem, text: &str| write_if_changed(sh, &root.join(file(target, stem)), text);
        let mut main = "#![allow(unused)]\nmod shim;\n".to_owned();
        for Module { name, items } in &target.modules {
            write(name, &String::from_iter(items.iter().map(|item| &*item.text)))?;
            main += &format!("mod {name};\n");
        }
        write("shim", &sh.read_file("compat/streams-suite/shim.rs")?)?;
        write("main", &main)?;

        let (name, manifest, built) = (target.name, root.join("Cargo.toml"), root.join("target"));
        let output = cmd!(sh, "cargo test --no-run --test {name} --message-format=json")
            .args(["--manifest-path".as_ref(), &*manifest, "--target-dir".as_ref(), &*built])
            .ignore_status()
            .output()?;
        let (mut program, mut errors) = (None, Vec::new());
        for message in serde_json::Deserializer::from_slice(&output.stdout).into_iter() {
            let Message { message, executable } = message.context("cannot read Cargo's output")?;
            program = program.or(executable);
            errors.extend(message.filter(|diagnostic| diagnostic.level == "error"));
        }
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(program.is_some() || !errors.is_empty(), "Cargo failed:\n{complaint}");
        Ok((program, errors))
    }

    /// Why the test failed, if it did.
    fn run(&self, program: &Path, test: &str) -> Result<Option<String>> {
        let run_on = |threads| self.run_on(threads, program, test).transpose();
        THREADS.into_iter().find_map(run_on).transpose()
    }

    fn run_on(&self, threads: &str, program: &Path, test: &str) -> Result<Option<String>> {
        let output = cmd!(self.sh, "timeout {SECONDS} {program} --exact {test}")
            .env("WS_POOL_THREADS", threads)
            .env("RUST_BACKTRACE", "0")
            .ignore_status()
            .output()?;
        let report = String::from_utf8_lossy(&output.stdout);
        if output.status.success() && report.contains("ok. 1 passed") {
            return Ok(None);
        }
        let panic = report.lines().skip_while(|line| !line.contains("panicked at")).take(4);
        Ok(Some(match output.status.code() {
            Some(124) => format!("with {threads} thread(s), it did not end in {SECONDS} s"),
            _ => format!(
                "with {threads} thread(s), {} {:.400}",
                output.status,
                Vec::from_iter(panic).join(" ")
            ),
        }))
    }
}

/// The verdict on a test that does not compile.
fn refused(test: Test, errors: &[&Diagnostic]) -> Verdict {
    let code = |error: &Diagnostic| error.code.as_ref().map_or(String::new(), |it| it.code.clone());
    let is_expected =
        |expected: &String| errors.iter().any(|error| code(error).starts_with(expected));
    let failure = format!("error[{}]: {:.400}", code(errors[0]), errors[0].message);
    Verdict { failure: (!test.error.as_ref().is_some_and(is_expected)).then_some(failure), test }
}
