//! Cache keys for a Cargo workspace: each package's digest covers its files and its dependencies.
//!
//! Packages may depend on each other in a cycle through their dev-dependencies. So, as in Cargo, a
//! package is two nodes: its build, and its tests, on which nothing depends.

mod files;
mod metadata;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use files::{Digest, combine, hash_file};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use metadata::{Package, Workspace};
use ws_pool::graph::{GraphError, Node};

/// Print two digests for each package of a Cargo workspace, in dependency order.
///
/// The first changes with the package's files, with those of the members that it depends on, and with
/// the workspace's Cargo.toml and Cargo.lock. The second also covers its dev-dependencies. Hidden and
/// target folders are left out. The digests are not cryptographic.
#[derive(Parser)]
struct Args {
    /// A folder of the workspace, or a Cargo.toml in it.
    #[arg(default_value = ".")]
    path: PathBuf,
    /// After a failure, still hash the packages that do not depend on it.
    #[arg(short, long)]
    keep_going: bool,
    /// Write the graph to this file, for Graphviz.
    #[arg(long, value_name = "FILE")]
    dot: Option<PathBuf>,
}

type Graph<'a> = ws_pool::Graph<'a, anyhow::Error>;

/// A node that finds its files as it runs, and adds a node for each.
fn add_files<'a>(
    graph: &mut Graph<'a>,
    name: String,
    list: impl Fn() -> Result<Vec<files::File>> + Send + 'a,
    progress: &'a ProgressBar,
) -> Node<Digest> {
    graph.add_growing(name.clone(), (), move |(), growth| {
        let files = list()?;
        progress.inc_length(files.len() as u64);
        let digests = Vec::from_iter(files.into_iter().map(|file| {
            growth.add(file.path.display().to_string(), (), move |()| {
                let digest = hash_file(&file);
                progress.inc(1);
                Ok(digest?)
            })
        }));
        Ok(growth.add(format!("{name}, together"), digests, |digests| Ok(combine(digests))))
    })
}

/// Returns each package with its build and its tests.
fn add_packages<'a>(
    graph: &mut Graph<'a>,
    workspace: &'a Workspace,
    progress: &'a ProgressBar,
) -> Vec<(&'a Package, Node<Digest>, Node<Digest>)> {
    let Workspace { packages, workspace_root: root, target_directory: target } = workspace;
    let shared =
        add_files(graph, "the workspace's files".into(), || files::of_root(root), progress);
    // Cargo lists packages in no useful order, so they are declared first.
    let builds: HashMap<_, Node<Digest>> =
        packages.iter().map(|package| (package.folder(), graph.declare(&package.name))).collect();
    let add = |package: &'a Package| {
        let (name, build) = (&package.name, builds[package.folder()]);
        let members = |is_dev| {
            let paths = package.path_dependencies().filter(|dependency| dependency.0 == is_dev);
            Vec::from_iter(paths.filter_map(|(_, path)| builds.get(path).copied()))
        };
        let list = || files::of_package(package.folder(), target);
        let own = add_files(graph, format!("{name}'s files"), list, progress);
        graph.define(build, [vec![shared, own], members(false)].concat(), move |digests| {
            progress.set_message(name.clone());
            Ok(combine(digests))
        });
        let inputs = [vec![build], members(true)].concat();
        (package, build, graph.add(format!("{name}'s tests"), inputs, |it| Ok(combine(it))))
    };
    packages.iter().map(add).collect()
}

fn run(Args { path, keep_going, dot }: Args, out: &mut dyn Write) -> Result<()> {
    let workspace = Workspace::read(&path)?;
    for folder in workspace.outside_dependencies() {
        ws_examples::note(format_args!("{folder:?} is no member, so its files are not covered"));
    }
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} files  {msg}")?;
    let progress = ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear);
    let mut graph = Graph::default();
    graph.keep_going(keep_going);
    let mut packages = add_packages(&mut graph, &workspace, &progress);
    let result = graph.run();
    progress.finish_and_clear();

    if let Some(file) = dot {
        fs::write(&file, graph.dot().to_string())
            .with_context(|| format!("cannot write {file:?}"))?;
    }
    if matches!(result, Ok(()) | Err(GraphError::Failed(_))) {
        packages.sort_by_key(|&(package, build, _)| {
            (graph.value(build).map(|it| it.depth), &package.name)
        });
        for (package, build, tests) in packages {
            let show = |node| graph.value(node).map_or("-".to_owned(), Digest::to_string);
            writeln!(out, "{:32} {:32} {}", show(build), show(tests), package.name)?;
        }
    }
    Ok(result?)
}

fn main() -> ExitCode {
    ws_examples::main(run)
}
