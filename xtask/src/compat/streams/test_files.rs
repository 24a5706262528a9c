//! Takes the integration and unit tests from rayon's files.

use anyhow::{Context, Result};

use super::suite::{Group, Item, Module, Target, Test, change_paths, module_name};
use crate::compat::project::Files;

const BUILDER: &str = "ThreadPoolBuilder";

/// `cuts` replaces the helpers of the file that tests `plumbing`.
pub(super) fn integration(rayon: &Files, cuts: &str) -> Result<Target> {
    let mut modules = Vec::new();
    for (path, source) in rayon.sources("tests") {
        let source = change_paths(source);
        modules.push(if path == "tests/producer_split_at.rs" {
            let tests = &source[source.find("#[test]").context("it has no tests")?..];
            module(&path, &format!("{cuts}{tests}"), Group::Plumbing)
        } else {
            module(&path, &source, Group::Integration)
        });
    }
    Ok(Target { name: "integration", modules })
}

/// The unit tests that rayon runs, and that name nothing private and nothing in `plumbing`.
pub(super) fn unit(rayon: &Files) -> Result<Target> {
    // What they get from the modules around them.
    const IMPORTS: &str = "use std::collections::LinkedList;\nuse ws_pool::iter::*;\n";
    // Each file, and the text after which its tests begin.
    const FILES: [(&str, &str); 6] = [
        ("src/iter/test.rs", ""),
        ("src/slice/test.rs", "#![cfg(test)]\n"),
        ("src/iter/fold_chunks.rs", "mod test {\n"),
        ("src/iter/fold_chunks_with.rs", "mod test {\n"),
        ("src/range.rs", ""),
        ("src/range_inclusive.rs", ""),
    ];
    let mut modules = Vec::new();
    for (path, start) in FILES {
        let (_, source) = rayon.get(path)?.split_once(start).context("its tests have moved")?;
        let source: String = match start {
            "mod test {\n" => source
                .lines()
                .filter_map(|line| Some(format!("{}\n", line.strip_prefix("    ")?)))
                .collect(),
            _ if path.ends_with("test.rs") => source.to_owned(),
            _ => items(source).into_iter().filter(|item| item.contains("#[test]")).collect(),
        };
        let source = source.replace("crate::", "ws_pool::").replace("rayon_core::", "ws_pool::");
        let mut module = module(path, &format!("{IMPORTS}{source}"), Group::Unit);
        module
            .items
            .retain(|item| !item.text.contains("Producer") && !item.text.contains("#[ignore]"));
        modules.push(module);
    }
    Ok(Target { name: "unit", modules })
}

fn module(path: &str, source: &str, group: Group) -> Module {
    let name = module_name(path);
    let source = source.replace(&format!("ws_pool::{BUILDER}"), &format!("crate::shim::{BUILDER}"));
    let texts = items(&format!("{source}use crate::shim::*;\n"));
    let builds_a_pool = |text: &&String| text.contains(BUILDER) && !text.contains("#[test]");
    let helpers = texts.iter().filter(builds_a_pool).filter_map(|text| function(text));
    let signs_of_a_pool: Vec<_> = helpers.chain([BUILDER]).collect();
    let test = |text: &str| {
        let function = test_function(text)?.to_owned();
        let needs_shim = signs_of_a_pool.iter().any(|sign| text.contains(sign));
        Some(Test { name: format!("{name}::{function}"), function, group, needs_shim, error: None })
    };
    let items = texts.iter().map(|text| Item { text: text.clone(), test: test(text) }).collect();
    Module { name, items }
}

/// The items of formatted Rust. Each ends with a `;` or a `}` on a line that is not indented.
fn items(source: &str) -> Vec<String> {
    let (mut items, mut item) = (Vec::new(), String::new());
    for line in source.lines() {
        item.extend([line, "\n"]);
        if !line.starts_with([' ', '/']) && line.ends_with([';', '}']) {
            items.push(std::mem::take(&mut item));
        }
    }
    items
}

fn function(item: &str) -> Option<&str> {
    let header =
        item.lines().find_map(|line| line.trim_start_matches("pub ").strip_prefix("fn "))?;
    header.split(['(', '<']).next()
}

fn test_function(item: &str) -> Option<&str> {
    match item.trim().strip_prefix("sort!(") {
        // The one macro that defines tests: `sort!(method, test);`.
        Some(arguments) => arguments.strip_suffix(");")?.rsplit(' ').next(),
        None => function(item).filter(|_| item.lines().any(|line| line == "#[test]")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_needs_the_shim_through_a_helper_too() {
        let source = "fn pool() {\n    ws_pool::ThreadPoolBuilder::new();\n}\n\
                      #[test]\nfn pooled() {\n    pool();\n}\n\
                      #[test]\nfn plain() {}\n";
        let module = module("tests/a-b.rs", source, Group::Integration);
        let tests = module.items.iter().filter_map(|item| item.test.as_ref());
        let found: Vec<_> = tests.map(|test| (test.name.as_str(), test.needs_shim)).collect();
        assert_eq!(found, [("a_b::pooled", true), ("a_b::plain", false)]);
    }
}
