//! Turns the code in rayon's doc comments into test functions.
//!
//! rustdoc would build a program for each, and on stable Rust it lets a `compile_fail` test pass
//! for any error at all.

use anyhow::{Context, Result};

use super::suite::{Group, Item, Module, Target, Test, change_paths, module_name};
use crate::compat::project::Files;

/// The examples, and the tests of what must and must not compile.
pub(super) fn targets(rayon: &Files) -> Result<[Target; 2]> {
    let (mut examples, mut compile_tests) = (Vec::new(), Vec::new());
    for (path, source) in rayon.sources("src") {
        let (list, group) = match path.contains("compile_fail") {
            true => (&mut compile_tests, Group::Compilation),
            false => (&mut examples, Group::Example),
        };
        let items = match path.as_str() {
            "src/compile_fail/must_use.rs" => must_use(source)?,
            _ => fenced(source).iter().filter_map(|block| block.test_at(&path, group)).collect(),
        };
        if !items.is_empty() {
            list.push(Module { name: format!("in_{}", module_name(&path)), items });
        }
    }
    Ok([
        Target { name: "examples", modules: examples },
        Target { name: "compile_tests", modules: compile_tests },
    ])
}

struct Block<'a> {
    line: usize,
    /// The words after the opening fence.
    tags: &'a str,
    code: String,
}

/// The fenced blocks in a file's doc comments, with their hidden lines.
fn fenced(source: &str) -> Vec<Block<'_>> {
    let (mut blocks, mut open) = (Vec::new(), None::<Block>);
    for (index, line) in source.lines().enumerate() {
        let doc =
            ["///", "//!", "/**", "/*!"].iter().find_map(|mark| line.trim().strip_prefix(mark));
        let text = doc.map_or(line, |doc| doc.strip_prefix(' ').unwrap_or(doc));
        match (text.trim().strip_prefix("```"), &mut open) {
            (Some(_), Some(_)) => blocks.extend(open.take()),
            (Some(tags), None) => open = Some(Block { line: index + 1, tags, code: String::new() }),
            (None, Some(block)) => {
                let hidden = text.trim().strip_prefix("# ").or((text.trim() == "#").then_some(""));
                block.code.extend([hidden.unwrap_or(text), "\n"]);
            }
            (None, None) => {}
        }
    }
    blocks
}

impl Block<'_> {
    fn test_at(&self, path: &str, group: Group) -> Option<Item> {
        self.test(format!("{path}:{}", self.line), format!("line_{}", self.line), group)
    }

    /// `None` if the block is not Rust.
    fn test(&self, name: String, function: String, group: Group) -> Option<Item> {
        let (kind, code) = self.tags.split_once(',').unwrap_or((self.tags, ""));
        let (attribute, error) = match kind {
            "" | "rust" => ("", None),
            "should_panic" => ("#[should_panic]", None),
            "compile_fail" => ("", Some(code.to_owned())),
            _ => return None,
        };
        let body = change_paths(&self.code);
        let call = if body.contains("fn main(") { "main();" } else { "" };
        let text = format!("#[test] {attribute}\nfn {function}() {{\n{body}{call}}}\n");
        let test = Test { name, function, group, needs_shim: false, error };
        Some(Item { text, test: Some(test) })
    }
}

/// Expands the macro that gives each adapter two doctests: one uses it, and one must not ignore it.
fn must_use(source: &str) -> Result<Vec<Item>> {
    let [used, ignored] = &fenced(source)[..] else { anyhow::bail!("must_use.rs has changed") };
    let mut items = Vec::new();
    for (adapter, rest) in source.lines().filter_map(|line| line.trim().split_once("/**")) {
        let (adapter, statement) = (adapter.trim(), rest.trim_end_matches("*/"));
        for (block, case, tags) in
            [(used, "used", ""), (ignored, "ignored", "compile_fail,unused_must_use")]
        {
            let block = Block { tags, code: block.code.replace("#[$expr]", statement), ..*block };
            let function = format!("{adapter}_{case}");
            let test = block.test(format!("must_use::{function}"), function, Group::Compilation);
            items.push(test.context("must_use.rs has changed")?);
        }
    }
    Ok(items)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_lines_are_shown_and_prose_is_no_test() {
        let source = "/// ```text\n/// prose\n/// ```\n  /// ```\n  /// # use rayon::x;\n  /// x();\n/// ```";
        let items: Vec<_> =
            fenced(source).iter().filter_map(|block| block.test_at("a", Group::Example)).collect();
        let [item] = &items[..] else { panic!("{} tests", items.len()) };
        assert_eq!(item.text, "#[test] \nfn line_4() {\nuse ws_pool::x;\nx();\n}\n");
    }
}
