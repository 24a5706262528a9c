//! Prints digests of what ndarray and jwalk compute in parallel, on pools of several sizes.

use std::error::Error;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::Arc;

use jwalk::{Parallelism, WalkDir};
use ndarray::parallel::prelude::*;
use ndarray::{Array2, Axis, Zip};
use rayon::ThreadPoolBuilder;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let tree = tempfile::tempdir()?;
    plant(tree.path(), 4)?;

    println!("global pool: {}", arrays());
    println!("global pool: {}", walk(WalkDir::new(&tree), tree.path())?);
    for threads in [1, 2, 7] {
        let pool = Arc::new(ThreadPoolBuilder::new().num_threads(threads).build()?);
        println!("pool of {threads}: {}", pool.install(arrays));
        let parallelism = Parallelism::RayonExistingPool { pool, busy_timeout: None };
        let walker = WalkDir::new(&tree).parallelism(parallelism);
        println!("pool of {threads}: {}", walk(walker, tree.path())?);
    }
    // jwalk drops a pool of its own as soon as it has spawned the walk.
    let walker = WalkDir::new(&tree).parallelism(Parallelism::RayonNewPool(3));
    println!("jwalk's pool: {}", walk(walker, tree.path())?);
    Ok(())
}

/// Integers, because a sum of floats depends on how the work was split.
fn arrays() -> String {
    let mut grid = Array2::from_shape_fn((300, 400), |(row, column)| (row * 401 + column) as u64);
    grid.par_mapv_inplace(|cell| cell * cell % 1009);
    let mixed = Zip::indexed(&grid).par_map_collect(|(row, _), cell| cell ^ row as u64);
    let rows: Vec<u64> = mixed.axis_iter(Axis(0)).into_par_iter().map(|row| row.sum()).collect();
    let dot = Zip::from(&grid).and(&mixed).par_fold(|| 0, |sum, a, b| sum + a * b, |a, b| a + b);
    assert_eq!(dot, (&grid * &mixed).sum());
    format!("ndarray dot product {dot}, digest {:016x}", digest((mixed, rows)))
}

fn walk(walker: WalkDir, root: &Path) -> Result<String> {
    let mut entries = Vec::new();
    for entry in walker.sort(true) {
        let entry = entry?;
        let size = entry.file_type().is_file().then_some(entry.metadata()?.len());
        entries.push((entry.path().strip_prefix(root)?.to_owned(), size));
    }
    Ok(format!("jwalk {} entries, digest {:016x}", entries.len(), digest(&entries)))
}

fn plant(directory: &Path, depth: usize) -> Result<()> {
    for branch in 0..depth {
        fs::write(directory.join(format!("file-{branch}")), "x".repeat(depth * branch))?;
        let child = directory.join(format!("directory-{branch}"));
        fs::create_dir(&child)?;
        plant(&child, depth - 1)?;
    }
    Ok(())
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
