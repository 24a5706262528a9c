//! Writes a program that imports each name that the release exported.

use std::path::Path;

use anyhow::Result;
use syn::{Attribute, Item, UseTree, Visibility};
use xshell::Shell;

pub(super) const PROGRAM: &str = "examples/tests/names.rs";

/// Each public module that is a file, and where it is under `crates`.
const MODULES: [(&str, &str); 9] = [
    ("rayon_core", "rayon-core/src/lib.rs"),
    ("ws_pool", "ws-pool/src/lib.rs"),
    ("ws_pool", "ws-iter/src/names.rs"),
    ("ws_pool::deque::conformance", "ws-deque/src/conformance/mod.rs"),
    ("ws_pool::graph", "ws-flow/src/graph/mod.rs"),
    ("ws_pool::iter", "ws-iter/src/lib.rs"),
    ("ws_pool::iter::adapt", "ws-iter/src/adapt/mod.rs"),
    ("ws_pool::iter::source", "ws-iter/src/source/mod.rs"),
    ("ws_pool::policy", "ws-sched/src/policy/mod.rs"),
];

pub(super) fn write_program(sh: &Shell, released: &Path) -> Result<()> {
    let mut program = String::from("#![allow(warnings)]\n");
    for (module, file) in MODULES {
        let source = sh.read_file(released.join("crates").join(file))?;
        for name in in_module(&syn::parse_file(&source)?.items) {
            program += &format!("use {module}::{name} as _;\n");
        }
    }
    // The facade's prelude has the streams' through a glob.
    let program = program.replace("::iter::prelude::", "::prelude::");
    Ok(sh.write_file(released.join(PROGRAM), program)?)
}

fn in_module(items: &[Item]) -> Vec<String> {
    let names = items.iter().flat_map(|item| match item {
        Item::Use(item) if is_promised(&item.vis, &item.attrs) => in_tree(&item.tree),
        Item::Struct(item) if is_promised(&item.vis, &item.attrs) => vec![item.ident.to_string()],
        Item::Trait(item) if is_promised(&item.vis, &item.attrs) => vec![item.ident.to_string()],
        // `names::iter` is not public itself, but a glob exports what it holds.
        Item::Mod(item) if is_promised(&item.vis, &item.attrs) || item.ident == "iter" => {
            let names = item.content.iter().flat_map(|(_, items)| in_module(items));
            names.map(|name| format!("{}::{name}", item.ident)).collect()
        }
        // Each alias of a stream's type follows its method's name, which is in quotes.
        Item::Macro(item) if ["aliases", "named"].iter().any(|it| item.mac.path.is_ident(it)) => {
            let tokens = Vec::from_iter(item.mac.tokens.clone().into_iter().map(|t| t.to_string()));
            let pairs = tokens.windows(2).filter(|pair| pair[0].starts_with('"'));
            pairs.map(|pair| pair[1].clone()).collect()
        }
        _ => Vec::new(),
    });
    names.collect()
}

fn in_tree(tree: &UseTree) -> Vec<String> {
    match tree {
        UseTree::Name(leaf) => vec![leaf.ident.to_string()],
        UseTree::Rename(leaf) if leaf.rename != "_" => vec![leaf.rename.to_string()],
        UseTree::Path(prefix) => in_tree(&prefix.tree),
        UseTree::Group(group) => group.items.iter().flat_map(in_tree).collect(),
        UseTree::Rename(_) | UseTree::Glob(_) => Vec::new(),
    }
}

fn is_promised(visibility: &Visibility, attributes: &[Attribute]) -> bool {
    let is_hidden = |attribute: &Attribute| {
        attribute.path().is_ident("doc")
            && attribute.parse_args::<syn::Ident>().is_ok_and(|word| word == "hidden")
    };
    matches!(visibility, Visibility::Public(_)) && !attributes.iter().any(is_hidden)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_promised_names_are_found() {
        let source = r#"use a::Private; #[doc(hidden)] pub use a::Hidden; pub use a::{B as _, c as d};
            pub mod m { pub struct S; aliases! { "map" Map[I] = Staged<I>; } }"#;
        let names = super::in_module(&syn::parse_file(source).unwrap().items);
        assert_eq!(names, ["d", "m::S", "m::Map"]);
    }
}
