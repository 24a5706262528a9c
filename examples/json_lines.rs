//! Reads lines, parses them in parallel and writes the results in order, in bounded memory.
//!
//! An item is a block of whole lines. With a `String` for each line, made on one thread and freed
//! on another, the allocator would eat up most of the gain.

use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::iter;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use ws_examples::{compare, open_text, timed};
use ws_pool::prelude::*;

/// The bytes in a block, unless one line is longer.
const BLOCK: usize = 16 << 10;

/// Print some fields of each record in a JSON Lines file, as an array on a line.
///
/// A field that a record lacks is null. Numbers are rounded to 64 bits.
#[derive(Parser)]
struct Args {
    /// A JSON Pointer such as /user/name. Repeat it for each field.
    #[arg(short, long = "field", default_values = ["/time", "/user/name"], value_parser = pointer)]
    fields: Vec<String>,
    /// The file, in UTF-8 or with a byte order mark [default: time a made-up log].
    #[arg(requires = "fields")]
    file: Option<PathBuf>,
    /// The records in the made-up log.
    #[arg(long, default_value_t = 200_000, conflicts_with = "file")]
    records: u64,
}

fn pointer(text: &str) -> Result<String> {
    ensure!(text.is_empty() || text.starts_with('/'), "a field starts with /, as in /user/name");
    Ok(text.to_owned())
}

/// Whole lines, and how many came before them.
struct Block {
    before: usize,
    bytes: Vec<u8>,
}

/// The whole lines that are at hand, or else the next one. So a pipe's lines wait for no others.
fn read_lines(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let at_hand = reader.fill_buf()?;
    if let Some(last) = at_hand.iter().rposition(|&byte| byte == b'\n') {
        bytes.extend_from_slice(&at_hand[..=last]);
        reader.consume(bytes.len());
    } else if !at_hand.is_empty() {
        reader.read_until(b'\n', &mut bytes)?;
    }
    Ok(bytes)
}

fn blocks(path: &Path) -> io::Result<impl Iterator<Item = io::Result<Block>> + use<>> {
    let (mut reader, mut lines) = (BufReader::with_capacity(BLOCK, open_text(path, None)?), 0);
    Ok(iter::from_fn(move || {
        let block = read_lines(&mut reader).map(|bytes| Block { before: lines, bytes });
        lines += block.iter().flat_map(|block| &block.bytes).filter(|&&byte| byte == b'\n').count();
        Some(block).filter(|block| !block.as_ref().is_ok_and(|block| block.bytes.is_empty()))
    }))
}

/// What to print for a block, as far as any error.
type Output = (Vec<u8>, Result<()>);

fn select(fields: &[String], block: io::Result<Block>) -> Output {
    let mut text = Vec::new();
    let outcome = block.map_err(Into::into).and_then(|Block { before, bytes }| {
        bytes.split(|&byte| byte == b'\n').zip(before + 1..).try_for_each(|(line, number)| {
            select_in_line(fields, line, &mut text).with_context(|| format!("line {number}"))
        })
    });
    (text, outcome)
}

fn select_in_line(fields: &[String], line: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let line = str::from_utf8(line).context("it is not UTF-8")?;
    if !line.trim().is_empty() {
        let record: Value = serde_json::from_str(line)
            .map_err(|error| anyhow!(error.to_string().replace("line 1 column", "column")))
            .context("it is not one JSON value")?;
        let values = Vec::from_iter(fields.iter().map(|field| record.pointer(field)));
        serde_json::to_writer(&mut *out, &values)?;
        out.push(b'\n');
    }
    Ok(())
}

/// The first error stops the reading.
fn in_parallel(
    path: &Path,
    fields: &[String],
    write: impl FnMut(Output) -> Result<()> + Send,
) -> Result<()> {
    blocks(path)?.par_bridge().map(|block| select(fields, block)).try_for_each_ordered(write)
}

fn made_up_log(records: u64) -> Result<NamedTempFile> {
    let mut file = BufWriter::new(NamedTempFile::new()?);
    for n in 0..records {
        let spans = Vec::from_iter((0..3).map(|id| json!({"id": id, "ms": (n + id) % 97})));
        let user = json!({"id": n % 1009, "name": format!("user {}", n % 1009)});
        writeln!(file, "{}", json!({"time": n * 17, "user": user, "spans": spans}))?;
    }
    Ok(file.into_inner()?)
}

/// The hash of what `produce` writes.
fn digest(
    produce: impl FnOnce(&mut (dyn FnMut(Output) -> Result<()> + Send)) -> Result<()>,
) -> Result<u64> {
    let mut hasher = DefaultHasher::new();
    produce(&mut |(text, outcome)| {
        hasher.write(&text);
        outcome
    })?;
    Ok(hasher.finish())
}

fn run(Args { fields, file, records }: Args, out: &mut (dyn Write + Send)) -> Result<()> {
    if let Some(path) = file {
        let write = |(text, outcome): Output| {
            out.write_all(&text)?;
            // Whoever follows a pipe should see each line as it comes.
            out.flush()?;
            outcome
        };
        return in_parallel(&path, &fields, write).with_context(|| format!("cannot read {path:?}"));
    }
    let log = made_up_log(records)?;
    let (expected, sequential) = timed(|| {
        digest(|write| blocks(log.path())?.map(|block| select(&fields, block)).try_for_each(write))
    });
    let (answer, parallel) = timed(|| digest(|write| in_parallel(log.path(), &fields, write)));
    let (_, timings) = compare((expected?, sequential), (answer?, parallel))?;
    Ok(writeln!(out, "{records} records\n\n{timings}")?)
}

fn main() -> ExitCode {
    ws_examples::main(run)
}

#[cfg(test)]
mod tests {
    use ws_examples::capture;

    fn fields(content: impl AsRef<[u8]>) -> Result<String, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        capture(super::run, &["-f/n", "-f/a/0", file.path().to_str().unwrap()])
    }

    #[test]
    fn prints_the_lines_of_many_blocks_in_order() {
        let count = super::BLOCK / 3;
        let input = String::from_iter((0..count).map(|n| format!("{{\"n\": {n}}}\n")));
        let output = String::from_iter((0..count).map(|n| format!("[{n},null]\n")));
        assert!(fields(input).unwrap() == output);
        assert!(capture(super::run, &["--records=50"]).unwrap().contains("the same answer"));
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn follows_a_pipe() {
        use std::io::{Write, pipe};
        use std::os::fd::AsRawFd;

        let (reader, writer) = pipe().unwrap();
        let (path, mut writer, mut seen) =
            (format!("/dev/fd/{}", reader.as_raw_fd()), Some(writer), 0);
        writeln!(writer.as_ref().unwrap(), "{{}}      ").unwrap();
        // Each line is sent only once the one before it has been printed.
        let reply = |(text, outcome): super::Output| {
            assert_eq!(text, b"[null]\n");
            seen += 1;
            writer.take_if(|_| seen == 50);
            writer.iter().try_for_each(|mut pipe| writeln!(pipe, "{{}}"))?;
            outcome
        };
        ws_testkit::watchdog(|| super::in_parallel(path.as_ref(), &["/n".into()], reply)).unwrap();
        assert_eq!(seen, 50);
    }

    #[test]
    fn reads_files_as_they_are_saved() {
        let text = "\u{feff}{\"n\": \"é\"}\r\n \r\n\r\n{\"a\": [2]}";
        let utf16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
        for content in [text.as_bytes(), &utf16] {
            assert_eq!(fields(content).unwrap(), "[\"é\",null]\n[null,2]\n");
        }
        assert_eq!(fields("").unwrap(), "");
        let long = format!("1\n{{{}\"n\": 2}}\n3", " ".repeat(2 * super::BLOCK));
        assert_eq!(fields(long).unwrap(), "[null,null]\n[2,null]\n[null,null]\n");
    }

    #[test]
    fn names_the_first_bad_line_and_the_cause() {
        let error = fields("\n".repeat(20_000) + "{\"n\": 1,}\n{").unwrap_err();
        assert!(error.contains("line 20001: it is not one JSON value"), "{error}");
        assert!(error.ends_with("trailing comma at column 9"), "{error}");
        let error = fields(b"1\n\"caf\xe9\"\n").unwrap_err();
        assert!(error.contains("line 2") && error.contains("UTF-8"), "{error}");
        let error = |args| capture(super::run, args).unwrap_err();
        assert!(error(&["-f/n", "gone.jsonl"]).starts_with("cannot read \"gone.jsonl\""));
        assert!(error(&["-fname", "gone.jsonl"]).contains("starts with /"));
    }
}
