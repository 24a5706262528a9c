//! A tiled renderer whose consumer compresses finished tiles while others are being computed.
//!
//! `par_map_ordered` stands where `map` would: the consumer is a plain loop that gets the tiles
//! in order, and only a window of them exists at a time.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Parser, value_parser};
use indicatif::{ProgressBar, ProgressStyle};
use ws_examples::{compare, timed};
use ws_pool::prelude::*;

/// Draw the Mandelbrot set into a PNG file.
#[derive(Parser)]
struct Args {
    /// The file to write.
    #[arg(default_value = "mandelbrot.png")]
    output: PathBuf,
    #[command(flatten)]
    picture: Picture,
}

#[derive(clap::Args, Clone, Copy)]
struct Picture {
    /// The width in pixels, at most 16384.
    #[arg(long, default_value_t = 1600, value_parser = value_parser!(u32).range(1..=16_384))]
    width: u32,
    /// The height in pixels, at most 16384.
    #[arg(long, default_value_t = 1200, value_parser = value_parser!(u32).range(1..=16_384))]
    height: u32,
    /// The steps after which a point counts as inside the set.
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(1..))]
    steps: u32,
}

const TILE_SIDE: u32 = 64;

type Rgb = [u8; 3];

/// Rows of pixels. Tiles at the right and bottom edges are smaller.
type Tile = Vec<Vec<Rgb>>;

impl Picture {
    /// Each tile's top left corner, in reading order.
    fn corners(self) -> impl Iterator<Item = (u32, u32)> {
        let starts = |length| (0..length).step_by(TILE_SIDE as usize);
        starts(self.height).flat_map(move |top| starts(self.width).map(move |left| (left, top)))
    }

    fn tile(self, (left, top): (u32, u32)) -> Tile {
        let span = |start, limit: u32| start..limit.min(start + TILE_SIDE);
        let row = |y| span(left, self.width).map(|x| self.pixel(x, y)).collect();
        span(top, self.height).map(row).collect()
    }

    /// A point inside the set takes every step, so the tiles' costs are very uneven.
    fn pixel(self, x: u32, y: u32) -> Rgb {
        let (width, height) = (f64::from(self.width), f64::from(self.height));
        let scale = f64::max(3.2 / width, 2.4 / height);
        let c = ((f64::from(x) - width / 2.0) * scale - 0.7, (f64::from(y) - height / 2.0) * scale);
        let (mut re, mut im) = (0.0_f64, 0.0);
        for step in 0..self.steps {
            (re, im) = (re * re - im * im + c.0, 2.0 * re * im + c.1);
            let norm = re * re + im * im;
            if norm > 256.0 {
                let shade = (f64::from(step) + 5.0 - norm.log2().log2()).ln() * 2.0;
                return [0.0, 0.5, 1.0].map(|phase| (127.5 + 127.5 * (shade + phase).cos()) as u8);
            }
        }
        [0; 3]
    }

    /// The consumer: compresses each band of tiles as soon as it has arrived.
    fn encode(self, label: &'static str, mut tiles: impl Iterator<Item = Tile>) -> Result<Vec<u8>> {
        let style = ProgressStyle::with_template("{msg:10} {wide_bar} {pos}/{len} tiles")?;
        let progress = ProgressBar::new(self.corners().count() as u64);
        let progress = progress.with_style(style).with_message(label);

        let mut png = Vec::new();
        let mut encoder = png::Encoder::new(&mut png, self.width, self.height);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        let mut rows = writer.stream_writer()?;
        for _ in 0..self.height.div_ceil(TILE_SIDE) {
            let band = tiles.by_ref().take(self.width.div_ceil(TILE_SIDE) as usize);
            let band = Vec::from_iter(band.inspect(|_| progress.inc(1)));
            for y in 0..band[0].len() {
                band.iter().try_for_each(|tile| rows.write_all(tile[y].as_flattened()))?;
            }
        }
        rows.finish()?;
        writer.finish()?;
        progress.finish_and_clear();
        Ok(png)
    }
}

fn run(Args { output, picture }: Args, out: &mut (dyn Write + Send)) -> Result<()> {
    let cannot_write = || format!("cannot write {output:?}");
    let mut file = File::create(&output).with_context(cannot_write)?;

    let draw = move |corner| picture.tile(corner);
    // Wide enough that the workers stay busy while the consumer compresses a band.
    let window = 32 * ws_pool::current_parallelism();
    let (expected, sequential) =
        timed(|| picture.encode("sequential", picture.corners().map(draw)));
    let (png, parallel) =
        timed(|| picture.encode("parallel", picture.corners().par_map_ordered(window, draw)));
    let (png, timings) = compare((expected?, sequential), (png?, parallel))?;

    file.write_all(&png).with_context(cannot_write)?;
    Ok(writeln!(out, "wrote {output:?}, {} by {}\n{timings}", picture.width, picture.height)?)
}

fn main() -> ExitCode {
    ws_examples::main(run)
}

#[cfg(test)]
mod tests {
    use std::io::BufReader;

    use ws_examples::capture;

    use super::*;

    #[test]
    fn every_pixel_lands_in_its_place() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let path = file.path().to_str().unwrap();
        for (width, height) in [(1, 1), (64, 128), (150, 70)] {
            let size = [format!("--width={width}"), format!("--height={height}")];
            capture(run, &[path, &size[0], &size[1], "--steps=30"]).unwrap();

            let decoder = png::Decoder::new(BufReader::new(file.reopen().unwrap()));
            let mut pixels = vec![0; (width * height * 3) as usize];
            decoder.read_info().unwrap().next_frame(&mut pixels).unwrap();
            let picture = Picture { width, height, steps: 30 };
            let expected = (0..width * height).flat_map(|n| picture.pixel(n % width, n / width));
            assert!(expected.eq(pixels));
        }
    }

    #[test]
    fn names_a_bad_size_or_path() {
        assert!(capture(run, &["--width=0"]).unwrap_err().contains("--width"));
        let error = capture(run, &["no/such/folder.png"]).unwrap_err();
        assert!(error.starts_with("cannot write \"no/such/folder.png\""), "{error}");
    }
}
