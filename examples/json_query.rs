//! A path query over a JSON document, forked wherever the document nests.
//!
//! A document may be one long array, one deep branch or anything between. There is no size to
//! cut off by, and none is needed: a join that nobody steals is nearly free.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde_json::{Value, json};
use ws_examples::{compare, open_text, timed};

/// Print the values at a path in a JSON file.
///
/// Each object's members come in order of key, and numbers are rounded to 64 bits.
#[derive(Parser)]
struct Args {
    /// A JSON Pointer such as /users/0/name, where the step * is any child and ** is any number of
    /// levels. In a key, write / as ~1 and ~ as ~0. Quote it for the shell.
    #[arg(short, long, default_value = "/**/parts/0/price")]
    query: Query,
    /// The file, nested at most 127 deep [default: a made-up catalogue].
    #[arg(requires = "query")]
    file: Option<PathBuf>,
    /// How many matches to print.
    #[arg(long, default_value_t = 10)]
    limit: usize,
}

#[derive(Clone, PartialEq)]
enum Step {
    /// A key, and the index that it spells if it does.
    Child(String, Option<usize>),
    AnyChild,
    AnyLevels,
}

#[derive(Clone)]
struct Query(Vec<Step>);

impl FromStr for Query {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        ensure!(text.is_empty() || text.starts_with('/'), "a query starts with /, as in /**/name");
        let steps = Vec::from_iter(text.split('/').skip(1).map(|step| match step {
            "*" => Step::AnyChild,
            "**" => Step::AnyLevels,
            key => Step::Child(key.replace("~1", "/").replace("~0", "~"), key.parse().ok()),
        }));
        ensure!(steps.len() < 64, "a query has at most 63 steps");
        Ok(Self(steps))
    }
}

/// A value, and how far the query may have got there: bit `n` means that `n` steps are done.
/// Tracking them all at once visits each value once, however many `**` there are.
type Visit<'a> = (&'a Value, u64);

impl Query {
    fn visit<'a>(&self, value: &'a Value, mut done: u64) -> Visit<'a> {
        for (n, step) in self.0.iter().enumerate() {
            if *step == Step::AnyLevels {
                done |= (done & (1 << n)) << 1;
            }
        }
        (value, done)
    }

    fn matched<'a>(&self, (value, done): Visit<'a>) -> Option<&'a Value> {
        (done >> self.0.len() == 1).then_some(value)
    }

    /// The children that match, or may contain a match.
    fn children<'a>(&self, (value, done): Visit<'a>) -> impl Iterator<Item = Visit<'a>> {
        let items = value.as_array().into_iter().flatten().enumerate();
        let items = items.map(|(index, child)| (None, Some(index), child));
        let members = value.as_object().into_iter().flatten();
        let members = members.map(|(key, child)| (Some(key), None, child));
        items.chain(members).filter_map(move |(key, index, child)| {
            let next = self.0.iter().enumerate().map(|(n, step)| match step {
                Step::AnyLevels => done & (1 << n),
                Step::AnyChild => (done & (1 << n)) << 1,
                Step::Child(name, at) if key == Some(name) || (at.is_some() && index == *at) => {
                    (done & (1 << n)) << 1
                }
                Step::Child(..) => 0,
            });
            let visit = self.visit(child, next.fold(0, |all, bit| all | bit));
            let nests = visit.1 != 0 && (child.is_array() || child.is_object());
            (nests || self.matched(visit).is_some()).then_some(visit)
        })
    }

    fn search<'a>(&self, visits: &[Visit<'a>], found: &mut Vec<&'a Value>) {
        match *visits {
            [] => {}
            [visit] => {
                found.extend(self.matched(visit));
                self.search(&Vec::from_iter(self.children(visit)), found);
            }
            _ => {
                let (left, right) = visits.split_at(visits.len() / 2);
                let mut later = Vec::new();
                ws_pool::join(|| self.search(left, found), || self.search(right, &mut later));
                found.append(&mut later);
            }
        }
    }

    fn search_sequentially<'a>(&self, visit: Visit<'a>, found: &mut Vec<&'a Value>) {
        found.extend(self.matched(visit));
        self.children(visit).for_each(|child| self.search_sequentially(child, found));
    }
}

fn read(path: &Path) -> Result<Value> {
    let text = io::read_to_string(open_text(path, None)?)?;
    serde_json::from_str(&text).context("it is not one JSON value")
}

/// A lopsided tree: each part has parts of every smaller size.
fn catalogue(size: u32, id: u32) -> Value {
    let parts = (0..size).rev().map(|size| catalogue(size, id + (1 << size)));
    let mut part = json!({ "name": format!("part {id}"), "price": id % 997 });
    part["parts"] = parts.collect();
    part
}

fn run(Args { query, file, limit }: Args, out: &mut (dyn Write + Send)) -> Result<()> {
    let (document, loading) = timed(|| match &file {
        Some(path) => read(path).with_context(|| format!("cannot read {path:?}")),
        None => Ok(catalogue(17, 0)),
    });
    let document = document?;
    let root = query.visit(&document, 1);

    let (mut expected, mut found) = (Vec::new(), Vec::new());
    let ((), sequential) = timed(|| query.search_sequentially(root, &mut expected));
    let ((), parallel) = timed(|| query.search(&[root], &mut found));
    let (found, timings) = compare((expected, sequential), (found, parallel))?;

    found.iter().take(limit).try_for_each(|value| writeln!(out, "{value}"))?;
    writeln!(out, "\nmatches    {:>9}  {} shown", found.len(), found.len().min(limit))?;
    Ok(writeln!(out, "loading    {loading:>9.1?}\n{timings}")?)
}

fn main() -> ExitCode {
    ws_examples::main(run)
}

#[cfg(test)]
mod tests {
    use ws_examples::capture;

    fn query(query: &str, document: impl AsRef<[u8]>) -> Result<String, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, document).unwrap();
        let report = capture(super::run, &["-q", query, file.path().to_str().unwrap()])?;
        Ok(Vec::from_iter(report.lines().take_while(|line| !line.is_empty())).join(" "))
    }

    #[test]
    fn finds_each_match_once_and_in_order() {
        let document = r#"{"a": [{"n": 1}, {"n": 2, "x": {"n": 3}}], "b/~": {"0": 4}, "n": 5}"#;
        for (path, matches) in [
            ("/n", "5"),
            ("/a/1/n", "2"),
            ("/a/*/n", "1 2"),
            ("/**/n", "1 2 3 5"),
            ("/**/**/*/**/n", "1 2 3"),
            ("/a/0/**", r#"{"n":1} 1"#),
            ("/b~1~0/0", "4"),
            ("/a/2", ""),
            ("/n/n", ""),
        ] {
            assert_eq!(query(path, document).unwrap(), matches, "{path}");
        }
        assert_eq!(query("", "7").unwrap(), "7");
    }

    #[test]
    fn reads_files_with_a_byte_order_mark() {
        assert_eq!(query("/0", "\u{feff}[\r\n1]").unwrap(), "1");
        assert_eq!(query("/0", b"\xff\xfe[\x001\0]\0").unwrap(), "1");
    }

    #[test]
    fn takes_the_stated_limits_and_names_what_exceeds_them() {
        let nested = |depth| format!("{}1{}", "[".repeat(depth), "]".repeat(depth));
        assert_eq!(query(&"/*".repeat(63), nested(63)).unwrap(), "1");
        assert_eq!(query("/**/x", nested(127)).unwrap(), "");
        assert!(query(&"/*".repeat(64), "1").unwrap_err().contains("63 steps"));
        assert!(query("/x", nested(128)).unwrap_err().contains("recursion limit"));
    }

    #[test]
    fn names_a_bad_query_or_file() {
        assert!(query("$.a", "1").unwrap_err().contains("starts with /"));
        assert!(query("/a", "[1,\n2,]").unwrap_err().contains("trailing comma at line 2"));
        assert!(query("/a", b"\"caf\xe9\"").unwrap_err().contains("UTF-8"));
        let error = |args| capture(super::run, args).unwrap_err();
        assert!(error(&["-q/a", "gone.json"]).starts_with("cannot read \"gone.json\""));
        assert!(error(&["gone.json"]).contains("--query"));
    }
}
