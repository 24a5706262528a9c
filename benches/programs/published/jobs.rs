//! The jobs. Most libraries have one large call, and many small ones.

use std::collections::BTreeSet;

use ark_bls12_381::Fr;
use ark_poly::{EvaluationDomain, Radix2EvaluationDomain};
use image::{ImageFormat, Pixel, Rgb, RgbImage};
use indicatif::{ParallelProgressIterator, ProgressBar};
use ndarray::{Array2, Axis, Zip, s};
use rayon::prelude::*;
use tokenizers::Tokenizer;
use tokenizers::models::wordpiece::WordPiece;
use tokenizers::normalizers::BertNormalizer;
use tokenizers::pre_tokenizers::bert::BertPreTokenizer;

use crate::input::{encoded, lines, photo, scramble};
use crate::measure;

pub const ALL: [(&str, fn()); 21] = [
    ("ark-poly: 2 FFTs of 2^19", || fft(1 << 19, 2)),
    ("ark-poly: 500 FFTs of 2^11", || fft(1 << 11, 500)),
    ("blake3: 256 MB, 4 times", || hash(256 << 20, 4)),
    ("blake3: 256 kB, 4,000 times", || hash(256 << 10, 4000)),
    ("hashbrown: update, filter and collect 2M entries", || hash_map(2_000_000, 1)),
    ("hashbrown: the same for 2,000, 2,000 times", || hash_map(2000, 2000)),
    ("image: grade 12 megapixels, 4 times", || grade(4000, 3000, 4)),
    ("image: grade 128 × 128, 2,000 times", || grade(128, 128, 2000)),
    ("indexmap: update and sort 2M entries", || index_map(2_000_000, 1)),
    ("indexmap: the same for 5,000, 500 times", || index_map(5000, 500)),
    ("indicatif: count words in 1M lines, with a bar", count_words),
    ("jpeg-decoder: 12 megapixels, 3 times", || decode(4000, 3000, 3)),
    ("jpeg-decoder: 320 × 240, 300 times", || decode(320, 240, 300)),
    ("jwalk: list the crates' files, 100 times", walk),
    ("ndarray: 20 heat steps on 2,000²", || heat(2000, 20)),
    ("ndarray: 5,000 heat steps on 100²", || heat(100, 5000)),
    ("ndarray: normalise 20,000 rows of 256, 20 times", normalise),
    ("oxipng: 800 × 600", || optimise(800, 600, 1)),
    ("oxipng: 48 × 48, 100 times", || optimise(48, 48, 100)),
    ("tokenizers: a batch of 40,000 lines", || tokenize(40_000)),
    ("tokenizers: 2,500 batches of 16", || tokenize(16)),
];

/// The result of the last of so many calls.
fn repeat<R>(times: usize, mut work: impl FnMut() -> R) -> R {
    (1..times).for_each(|_| drop(std::hint::black_box(work())));
    work()
}

fn fft(len: usize, times: usize) {
    let mut values = Vec::from_iter((0..len as u64).map(|n| Fr::from(scramble(n))));
    let domain = Radix2EvaluationDomain::<Fr>::new(len).expect("a power of two");
    measure(|| (repeat(times, || domain.fft_in_place(&mut values)), values).1, |it| it);
}

fn hash(len: usize, times: usize) {
    let bytes = Vec::from_iter((0..len as u64 / 8).flat_map(|n| scramble(n).to_le_bytes()));
    measure(|| repeat(times, || blake3::Hasher::new().update_rayon(&bytes).finalize()), |it| it);
}

fn hash_map(len: u64, times: usize) {
    let mut map = hashbrown::HashMap::<u64, u64>::from_iter((0..len).map(|n| (scramble(n), n)));
    let work = || {
        map.par_values_mut().for_each(|value| *value = scramble(*value));
        let kept = map.par_iter().filter(|(_, value)| *value % 4 == 0).map(|(&k, &v)| (k, v));
        (kept.collect::<hashbrown::HashMap<_, _>>(), map.par_values().max().copied())
    };
    measure(|| repeat(times, work), |(kept, max)| (BTreeSet::from_iter(kept), max));
}

fn grade(width: u32, height: u32, times: usize) {
    let source = photo(width, height);
    let work = || {
        let mut mirror = RgbImage::from_par_fn(width, height, |x, y| source[(width - 1 - x, y)]);
        mirror.par_pixels_mut().for_each(|pixel| {
            let grey = f32::from(pixel.to_luma()[0]);
            *pixel = Rgb(pixel.0.map(|value| (grey + (f32::from(value) - grey) * 1.3) as u8));
        });
        mirror
    };
    measure(|| repeat(times, work), RgbImage::into_raw);
}

fn index_map(len: u64, times: usize) {
    let mut map = indexmap::IndexMap::<u64, u64>::from_iter((0..len).map(|n| (scramble(n), n)));
    let work = || {
        map.par_values_mut().for_each(|value| *value = scramble(*value));
        map.par_sort_by(|_, a, _, b| a.cmp(b));
        map.par_keys().copied().collect::<Vec<_>>()
    };
    measure(|| repeat(times, work), |it| it);
}

fn count_words() {
    type Counts<'a> = std::collections::HashMap<&'a str, u32>;
    let lines = lines(1_000_000);
    let work = || {
        let tallies = lines.par_iter().progress_with(ProgressBar::hidden()).fold(
            Counts::new,
            |mut counts, line| {
                line.split_whitespace().for_each(|word| *counts.entry(word).or_default() += 1);
                counts
            },
        );
        tallies.reduce(Counts::new, |mut all, more| {
            more.into_iter().for_each(|(word, count)| *all.entry(word).or_default() += count);
            all
        })
    };
    measure(work, BTreeSet::from_iter);
}

fn decode(width: u32, height: u32, times: usize) {
    let file = encoded(&photo(width, height), ImageFormat::Jpeg);
    let work = || jpeg_decoder::Decoder::new(&file[..]).decode().expect("a JPEG file");
    measure(|| repeat(times, work), |it| it);
}

fn walk() {
    let entries = || jwalk::WalkDir::new("crates").sort(true).into_iter();
    let work = || Vec::from_iter(entries().map(|entry| entry.expect("a readable folder").path()));
    measure(|| repeat(100, work), |it| it);
}

fn grid(rows: usize, columns: usize) -> Array2<f32> {
    Array2::from_shape_fn((rows, columns), |(y, x)| {
        (scramble((y * columns + x) as u64) % 99) as f32
    })
}

fn bits(array: Array2<f32>) -> Array2<u32> {
    array.mapv(f32::to_bits)
}

fn heat(side: usize, steps: usize) {
    let (mut now, mut next) = (grid(side, side), grid(side, side));
    let work = move || {
        for _ in 0..steps {
            Zip::from(next.slice_mut(s![1..-1, 1..-1]))
                .and(now.slice(s![..-2, 1..-1]))
                .and(now.slice(s![2.., 1..-1]))
                .and(now.slice(s![1..-1, ..-2]))
                .and(now.slice(s![1..-1, 2..]))
                .par_for_each(|cell, a, b, c, d| *cell = 0.25 * (a + b + c + d));
            std::mem::swap(&mut now, &mut next);
        }
        now
    };
    measure(work, bits);
}

fn normalise() {
    let mut rows = grid(20_000, 256);
    let work = move || {
        for _ in 0..20 {
            let each = rows.axis_iter_mut(Axis(0)).into_par_iter();
            each.for_each(|mut row| row /= row.dot(&row).sqrt());
        }
        rows
    };
    measure(work, bits);
}

fn optimise(width: u32, height: u32, times: usize) {
    let (file, options) = (encoded(&photo(width, height), ImageFormat::Png), Default::default());
    let work = || oxipng::optimize_from_memory(&file, &options).expect("a PNG file");
    measure(|| repeat(times, work), |it| it);
}

fn tokenize(batch: usize) {
    let lines = lines(40_000);
    let words = lines.iter().step_by(4).flat_map(|line| line.split(|c: char| !c.is_alphanumeric()));
    let letters = (' '..='~').flat_map(|letter| [format!("{letter}"), format!("##{letter}")]);
    let tokens = words.map(str::to_lowercase).chain(letters).chain(["[UNK]".to_owned()]);
    let vocabulary = BTreeSet::from_iter(tokens).into_iter().zip(0..);
    let model = WordPiece::builder().vocab(ahash::AHashMap::from_iter(vocabulary)).build();
    let mut tokenizer = Tokenizer::new(model.expect("a vocabulary"));
    tokenizer.with_normalizer(Some(BertNormalizer::default()));
    tokenizer.with_pre_tokenizer(Some(BertPreTokenizer));
    let encode = |lines: &[String]| {
        let lines = Vec::from_iter(lines.iter().map(String::as_str));
        let encodings = tokenizer.encode_batch(lines, false).expect("any text can be encoded");
        Vec::from_iter(encodings.iter().map(|encoding| encoding.get_ids().to_vec()))
    };
    measure(|| Vec::from_iter(lines.chunks(batch).map(encode)), |it| it);
}
