use std::fs;
use std::path::Path;

use tempfile::TempDir;
use ws_examples::capture;

use super::*;

fn tree(files: &[(&str, &[u8])]) -> TempDir {
    let root = TempDir::new().unwrap();
    for (name, bytes) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    root
}

/// The printed ranking, as "count word count word ...".
fn ranking(path: &Path, options: &[&str]) -> Result<String, String> {
    let report = capture(run, &[&[path.to_str().unwrap()], options].concat())?;
    let rows = report.lines().take_while(|line| !line.is_empty());
    Ok(Vec::from_iter(rows.flat_map(str::split_whitespace)).join(" "))
}

/// What was skipped beside one good file, as "name: cause".
fn skipped(root: &TempDir) -> Vec<String> {
    let args = Args::parse_from(["word_count"]);
    let tally = args.count_entries(&[Entry::root(root.path()).unwrap()]);
    assert_eq!((tally.files, tally.words.ranking()), (1, vec![("good".to_owned(), 1)]));
    let name = |path: &Path| path.file_name().unwrap().display().to_string();
    tally.skipped.iter().map(|(path, cause)| format!("{}: {cause}", name(path))).collect()
}

#[test]
fn counts_a_tree_without_hidden_and_target_folders() {
    let root = tree(&[
        ("a.txt", b"The fork, the join.\r\nTHE end 42"),
        ("deep/er/target", b"self.join(fork)"),
        ("empty", b""),
        (".git/x", b"hidden"),
        ("deep/target/x", b"built"),
    ]);
    assert_eq!(ranking(root.path(), &[]).unwrap(), "3 the 2 fork 2 join 1 end 1 self");
    assert_eq!(ranking(root.path(), &["--top=1"]).unwrap(), "3 the");
    assert_eq!(ranking(&root.path().join(".git"), &[]).unwrap(), "1 hidden");
    assert_eq!(ranking(&root.path().join("deep/er/target"), &["--top=1"]).unwrap(), "1 fork");
    assert_eq!(ranking(tree(&[]).path(), &[]).unwrap(), "");
}

#[test]
fn knows_the_words_of_other_languages() {
    let text = "Café cafe\u{301} CAFÉ don't\u{a0}don’t 'Привет' — हिन्दी";
    let root = tree(&[("a", text.as_bytes())]);
    assert_eq!(ranking(root.path(), &[]).unwrap(), "3 café 2 don't 1 привет 1 हिन्दी");
}

#[test]
fn reads_marked_files_and_the_named_encoding() {
    let root = tree(&[
        ("utf8", "\u{feff}né".as_bytes()),
        ("utf16le", b"\xff\xfen\0\xe9\0"),
        ("utf16be", b"\xfe\xff\0n\0\xe9"),
        ("latin1", b"n\xe9"),
    ]);
    assert_eq!(ranking(root.path(), &[]).unwrap(), "3 né");
    assert_eq!(ranking(root.path(), &["--encoding=latin1"]).unwrap(), "4 né");
}

#[test]
fn reports_what_is_not_text_and_counts_the_rest() {
    let root = tree(&[("a", b"good"), ("binary", b"ELF\0"), ("latin1", b"caf\xe9")]);
    let binary = "binary: binary, or UTF-16 without a byte order mark";
    assert_eq!(skipped(&root), [binary, "latin1: not UTF-8 (see --encoding)"]);
}

#[cfg(unix)]
#[test]
fn follows_no_link_and_opens_no_special_file() {
    let root = tree(&[("a", b"good")]);
    std::os::unix::fs::symlink(root.path(), root.path().join("loop")).unwrap();
    std::os::unix::net::UnixListener::bind(root.path().join("socket")).unwrap();
    assert_eq!(skipped(&root), ["socket: not a regular file"]);
    assert!(capture(run, &[root.path().to_str().unwrap()]).unwrap().contains("1 skipped, 1 links"));
    assert_eq!(ranking(&root.path().join("loop"), &[]).unwrap(), "1 good");
}

#[test]
fn reports_entries_that_cannot_be_opened() {
    let root = tree(&[("a", b"good")]);
    let path = |name| root.path().join(name);
    let entries = [Entry::File(path("gone")), Entry::Folder(path("lost")), Entry::File(path("a"))];
    let tally = Args::parse_from(["word_count"]).count_entries(&entries);
    assert_eq!(tally.files, 1);
    assert_eq!(Vec::from_iter(tally.skipped.into_keys()), [path("gone"), path("lost")]);
}

#[test]
fn a_bad_argument_is_an_error_that_names_it() {
    let root = tree(&[("latin1", b"caf\xe9")]);
    let missing = ranking(&root.path().join("no\x1b[2Jwhere"), &[]).unwrap_err();
    assert!(missing.starts_with("cannot read") && missing.contains(r"no\u{1b}[2J"), "{missing}");
    assert!(ranking(&root.path().join("latin1"), &[]).unwrap_err().contains("not UTF-8"));
    assert!(ranking(root.path(), &["--encoding=x"]).unwrap_err().contains("unknown encoding"));
}

#[test]
fn a_large_file_is_never_cut_inside_a_word() {
    // With the space, its length is odd: the first block ends inside a two-byte character.
    let word = "é".repeat(49);
    let times = files::BLOCK_BYTES / 90;
    let root = tree(&[("big", format!("{word} ").repeat(times as usize).as_bytes())]);
    let blocks = Blocks::open(&root.path().join("big"), None).unwrap();
    assert_eq!(count_file(blocks).unwrap().ranking(), [(word, times)]);
}

#[test]
fn a_word_may_be_longer_than_a_block() {
    let word = "a".repeat(files::BLOCK_BYTES as usize + 1);
    let root = tree(&[("big", word.as_bytes())]);
    let blocks = Blocks::open(&root.path().join("big"), None).unwrap();
    assert!(blocks.map(Result::unwrap).eq([word.as_str()]));
    assert!(halves(&word).is_none());
}
