//! Prints digests of what several crates compute in parallel, on the global pool and on one of the same size.

use std::error::Error;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::Arc;

use ark_ff::{Fp64, MontBackend, MontConfig};
use ark_poly::{EvaluationDomain, Radix2EvaluationDomain};
use jwalk::{Parallelism, WalkDir};
use ndarray::parallel::prelude::*;
use ndarray::{Array2, Axis, Zip};
use oxipng::{BitDepth, ColorType, Options, RawImage};
use rayon::ThreadPoolBuilder;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let tree = tempfile::tempdir()?;
    plant(tree.path(), 4)?;

    let threads = rayon::current_num_threads();
    let pool = Arc::new(ThreadPoolBuilder::new().num_threads(threads).build()?);
    for compute in [arrays, hashes, transforms, picture] {
        println!("global pool of {threads}: {}", compute());
        println!("own pool of {threads}: {}", pool.install(compute));
    }
    println!("global pool of {threads}: {}", walk(WalkDir::new(&tree), tree.path())?);
    let parallelism = Parallelism::RayonExistingPool { pool, busy_timeout: None };
    let walker = WalkDir::new(&tree).parallelism(parallelism);
    println!("own pool of {threads}: {}", walk(walker, tree.path())?);
    // jwalk drops a pool of its own as soon as it has spawned the walk.
    let walker = WalkDir::new(&tree).parallelism(Parallelism::RayonNewPool(threads));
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

/// Many small inputs inside a loop, and one large one.
fn hashes() -> String {
    let bytes = Vec::from_iter((0..1_u32 << 20).map(|n| (n % 251) as u8));
    let hash = |bytes: &[u8]| blake3::Hasher::new().update_rayon(bytes).finalize();
    let small: Vec<_> = bytes.chunks(40_000).collect::<Vec<_>>().into_par_iter().map(hash).collect();
    assert_eq!(hash(&bytes), blake3::hash(&bytes));
    format!("blake3 digest {:016x}", digest((small, hash(&bytes))))
}

#[derive(MontConfig)]
#[modulus = "18446744069414584321"]
#[generator = "7"]
struct Goldilocks;

fn transforms() -> String {
    type Field = Fp64<MontBackend<Goldilocks, 1>>;
    let coefficients = Vec::from_iter((0..1_u64 << 13).map(|n| Field::from(n * n + 1)));
    let domain = Radix2EvaluationDomain::<Field>::new(coefficients.len()).unwrap();
    let values = domain.fft(&coefficients);
    assert_eq!(domain.ifft(&values), coefficients);
    format!("ark-poly digest {:016x}", digest(values))
}

/// oxipng spawns its trials, and waits for them by yielding.
fn picture() -> String {
    let pixels = Vec::from_iter((0..64 * 64 * 3_u32).map(|n| (n * n / 97 % 256) as u8));
    let color = ColorType::RGB { transparent_color: None };
    let image = RawImage::new(64, 64, color, BitDepth::Eight, pixels).unwrap();
    let png = image.create_optimized_png(&Options::from_preset(3)).unwrap();
    format!("oxipng {} bytes, digest {:016x}", png.len(), digest(&png))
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
