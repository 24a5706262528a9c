//! Reads Linux's lists of caches and NUMA nodes.
//!
//! A sandbox may hide any part of sysfs, so what cannot be read is left out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::labels::{Machine, SharedCache};

/// `root` has the folders `cpu` and `node`.
pub(super) fn read(root: &Path) -> Machine {
    let caches = numbered(&root.join("cpu"), "cpu")
        .flat_map(|processor| numbered(&processor.join("cache"), "index"))
        .filter_map(|folder| read_cache(&folder));
    let nodes = numbered(&root.join("node"), "node")
        .map(|node| read_list(&node.join("cpulist")).unwrap_or_default());
    // Each processor that shares a cache lists it.
    Machine { caches: Vec::from_iter(BTreeSet::from_iter(caches)), nodes: nodes.collect() }
}

/// The entries whose names are `prefix` and a number, in the order of the numbers.
fn numbered(folder: &Path, prefix: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().filter_map(|entry| {
        let entry = entry.ok()?;
        let number: usize = entry.file_name().to_str()?.strip_prefix(prefix)?.parse().ok()?;
        Some((number, entry.path()))
    });
    BTreeMap::from_iter(entries).into_values()
}

fn read_cache(folder: &Path) -> Option<SharedCache> {
    if fs::read_to_string(folder.join("type")).is_ok_and(|kind| kind.trim() == "Instruction") {
        return None;
    }
    let level = fs::read_to_string(folder.join("level")).ok()?.trim().parse().ok()?;
    Some(SharedCache { level, processors: read_list(&folder.join("shared_cpu_list"))? })
}

/// Reads a list such as `0-3,8`. One that is empty or malformed gives `None`.
fn read_list(file: &Path) -> Option<Vec<usize>> {
    let mut processors = Vec::new();
    for range in fs::read_to_string(file).ok()?.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        // No kernel has more processors than a `u16` counts, so that bounds a bad range.
        let range = first.parse::<u16>().ok()?..=last.parse().ok()?;
        processors.extend(range.map(usize::from));
    }
    Some(processors)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::labels::label;
    use crate::topology::Tier::{Cache, Core, Far, Node};

    fn write(folder: &Path, files: &[(&str, &str)]) {
        fs::create_dir_all(folder).unwrap();
        for (name, text) in files {
            fs::write(folder.join(name), format!("{text}\n")).unwrap();
        }
    }

    fn write_cache(root: &Path, processor: usize, index: usize, [level, kind, list]: [&str; 3]) {
        let folder = root.join(format!("cpu/cpu{processor}/cache/index{index}"));
        write(&folder, &[("level", level), ("type", kind), ("shared_cpu_list", list)]);
    }

    /// Processors `n` and `n + CORES` share a core. A third-level cache has 8 cores, and a node 24.
    #[test]
    fn every_cache_of_a_large_machine_is_read() {
        const CORES: usize = 288;
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        let group = |core: usize, width: usize| {
            let (first, last) = (core / width * width, core / width * width + width - 1);
            format!("{first}-{last},{}-{}", first + CORES, last + CORES)
        };
        for processor in 0..2 * CORES {
            let core = processor % CORES;
            let own = format!("{core},{}", core + CORES);
            write_cache(root, processor, 0, ["1", "Data", &own]);
            write_cache(root, processor, 1, ["2", "Unified", &own]);
            write_cache(root, processor, 2, ["3", "Unified", &group(core, 8)]);
        }
        for node in 0..CORES / 24 {
            write(&root.join(format!("node/node{node}")), &[("cpulist", &group(node * 24, 24))]);
        }

        let machine = read(root);
        assert_eq!((machine.caches.len(), machine.nodes.len()), (612, 12));
        let processors = label(&machine, 0..2 * CORES).unwrap();
        let last = processors[CORES - 1];
        let others = [2 * CORES - 1, CORES - 8, CORES - 9, CORES - 25];
        assert_eq!(others.map(|it| last.tier_of(&processors[it])), [Core, Cache, Node, Far]);
        let labels =
            Vec::from_iter(processors[..CORES].iter().map(|it| (it.node, it.cache, it.core)));
        assert!(labels.is_sorted_by(|one, next| one < next), "labels follow the system's numbers");
    }

    #[test]
    fn what_is_missing_malformed_or_for_instructions_is_left_out() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        assert_eq!(read(root), Machine::default());

        write_cache(root, 0, 0, ["1", "Data", "0"]);
        write_cache(root, 0, 1, ["1", "Instruction", "0-1"]);
        write_cache(root, 0, 2, ["two", "Unified", "0-1"]);
        write_cache(root, 0, 3, ["3", "Unified", "0-99999999999"]);
        for empty in ["cpu/cpu1", "cpu/cpufreq", "cpu/cpu0/cache/index4"] {
            write(&root.join(empty), &[]);
        }
        write(&root.join("node/node0"), &[("cpulist", "0-1")]);
        // A node that has only memory.
        write(&root.join("node/node2"), &[("cpulist", "")]);
        let caches = vec![SharedCache { level: 1, processors: vec![0] }];
        assert_eq!(read(root), Machine { caches, nodes: vec![vec![0, 1], vec![]] });
    }
}
