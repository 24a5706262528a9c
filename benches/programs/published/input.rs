//! Inputs that are the same in every run. The program runs in the repository's root.

use std::fs;
use std::io::Cursor;
use std::path::PathBuf;

use image::{ImageFormat, Rgb, RgbImage};

pub fn scramble(n: u64) -> u64 {
    let mixed = (n ^ (n >> 31)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (mixed ^ (mixed >> 29)).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 7
}

/// Smooth shading, hard edges and a little noise, as in a photograph.
pub fn photo(width: u32, height: u32) -> RgbImage {
    RgbImage::from_fn(width, height, |x, y| {
        let patch = scramble(u64::from((x + y / 3) / 97 * 1000 + y / 61));
        let noise = scramble(u64::from(y * width + x)) % 6;
        let shade = u64::from(x * 60 / width + y * 40 / height);
        Rgb([0, 8, 16].map(|shift| ((patch >> shift) % 150 + shade + noise) as u8))
    })
}

pub fn encoded(image: &RgbImage, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    image.write_to(&mut file, format).expect("an image can be encoded");
    file.into_inner()
}

/// So many lines of prose and code: those of this repository's docs and crates, repeated as needed.
pub fn lines(count: usize) -> Vec<String> {
    let (mut pending, mut lines) = (Vec::from(["docs", "crates"].map(PathBuf::from)), Vec::new());
    while let Some(path) = pending.pop() {
        if let Ok(entries) = fs::read_dir(&path) {
            pending.extend(entries.map(|entry| entry.expect("a folder can be read").path()));
            pending.sort();
        } else if path.extension().is_some_and(|ending| ending == "md" || ending == "rs") {
            let text = fs::read_to_string(path).expect("a source is text");
            lines.extend(text.lines().filter(|line| line.len() > 10).map(String::from));
        }
    }
    lines.iter().cycle().take(count).cloned().collect()
}
