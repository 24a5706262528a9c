//! The scheduler's crates declare their modules in groups, and a module imports only from earlier groups. So
//! none of them has an import cycle.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

/// Each module's group, and for each name that the root re-exports, that of its module.
fn groups(root: &str) -> HashMap<String, usize> {
    let mut groups = HashMap::new();
    for (group, text) in root.split("\n\n").enumerate() {
        let declared =
            text.lines().filter_map(|it| it.trim_start_matches("pub ").strip_prefix("mod "));
        groups.extend(declared.map(|name| (name.trim_end_matches(';').to_owned(), group)));
    }
    for export in root.split("pub use ").skip(1) {
        let mut names = words(export.split(';').next().unwrap());
        if let Some(&group) = groups.get(names.next().unwrap()) {
            names.for_each(|name| _ = groups.entry(name.to_owned()).or_insert(group));
        }
    }
    groups
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The first name of each path that begins with `crate::`, outside comments.
fn imports(path: &Path) -> Vec<String> {
    if path.is_dir() {
        return fs::read_dir(path)
            .unwrap()
            .flat_map(|entry| imports(&entry.unwrap().path()))
            .collect();
    }
    let text = fs::read_to_string(path).unwrap();
    let code: String = text.lines().map(|line| line.split("//").next().unwrap()).collect();
    let first = |path: &str| words(path).next().map(str::to_owned);
    let names = |rest: &str| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').filter_map(first).collect(),
        None => Vec::from_iter(first(rest)),
    };
    code.split("crate::").skip(1).flat_map(names).collect()
}

#[test]
fn no_module_imports_from_its_own_group_or_a_later_one() {
    let mut faults = Vec::new();
    for package in ["ws-sched", "ws-forkjoin", "ws-timer", "ws-request"] {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../crates/{package}/src"));
        let root = fs::read_to_string(source.join("lib.rs")).unwrap();
        let groups = groups(&root);
        for path in fs::read_dir(&source).unwrap().map(|entry| entry.unwrap().path()) {
            let module = path.file_stem().unwrap().to_str().unwrap();
            let Some(own) = groups.get(module) else { continue };
            let is_own_export = |name: &str| {
                let start = format!("pub use {module}::");
                let mut exports = root.split(&start).skip(1);
                exports.any(|it| words(it.split(';').next().unwrap()).any(|it| it == name))
            };
            for name in imports(&path) {
                if name != module && groups[&name] >= *own && !is_own_export(&name) {
                    faults.push(format!("{package}: `{module}` imports `{name}`"));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
