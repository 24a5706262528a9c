use std::fs;
use std::path::Path;

use clap::Parser;
use tempfile::TempDir;

use super::{Args, run};

fn write(root: &Path, file: &str, contents: impl AsRef<[u8]>) {
    fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
    fs::write(root.join(file), contents).unwrap();
}

fn package(root: &Path, folder: &str, name: &str, rest: &str) {
    write(root, &format!("{folder}/Cargo.toml"), format!("[package]\nname = '{name}'\n{rest}"));
    write(root, &format!("{folder}/src/lib.rs"), "");
}

/// `app`, at the root, needs `base`, whose tests need `kit`, which needs `base`.
fn workspace() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    let app = "[build-dependencies]\nrenamed = { package = 'base', path = 'base' }\n";
    package(root, ".", "app", &format!("{app}[workspace]\nmembers = ['solo']"));
    package(root, "base", "base", "[dev-dependencies]\nkit.path = '../kit'");
    package(root, "kit", "kit", "[dependencies]\nbase.path = '../base'");
    package(root, "solo", "solo", "");
    folder
}

/// The words of each line, and the error.
fn hash(path: &Path, options: &[&str]) -> (Vec<Vec<String>>, String) {
    let args = Args::parse_from(["example", path.to_str().unwrap()].iter().chain(options));
    let mut out = Vec::new();
    let error = run(args, &mut out).err().map(|error| format!("{error:#}")).unwrap_or_default();
    let words = |line: &str| line.split_whitespace().map(String::from).collect();
    (String::from_utf8(out).unwrap().lines().map(words).collect(), error)
}

#[test]
fn a_change_reaches_exactly_the_builds_and_tests_that_depend_on_it() {
    let folder = workspace();
    let (mut last, error) = hash(folder.path(), &[]);
    assert_eq!(error, "");
    assert_eq!(Vec::from_iter(last.iter().map(|line| &line[2])), ["base", "solo", "app", "kit"]);
    assert_eq!(hash(&workspace().path().join("kit/Cargo.toml"), &[]).0, last);
    for (file, expected) in [
        ("kit/not text", "base:tests kit:build kit:tests"),
        ("base/src/lib.rs", "base:build base:tests app:build app:tests kit:build kit:tests"),
        ("target/debug/app", ""),
    ] {
        write(folder.path(), file, b"\xff\xfe\0\r\n");
        let (now, mut changed) = (hash(folder.path(), &[]).0, Vec::new());
        for (old, new) in last.iter().zip(&now) {
            let parts = ["build", "tests"].iter().enumerate().filter(|&(n, _)| old[n] != new[n]);
            changed.extend(parts.map(|(_, part)| format!("{}:{part}", new[2])));
        }
        assert_eq!(changed.join(" "), expected, "{file}");
        last = now;
    }
}

#[test]
fn bad_input_is_named() {
    let folder = workspace();
    let (root, error) = (folder.path(), |path: &Path| hash(path, &[]).1);
    assert!(error(&root.join("gone")).starts_with("cannot open"));
    package(root, "base", "base", "[dependencies]\nkit.path = '../kit'");
    assert_eq!(error(root), r#"the graph has a cycle: "base" -> "kit" -> "base""#);
    write(root, "kit/Cargo.toml", "[package");
    assert!(error(root).contains("unclosed table"), "{}", error(root));
}

#[cfg(unix)]
#[test]
fn keeping_going_hashes_what_does_not_need_an_unreadable_file() {
    let folder = workspace();
    std::os::unix::fs::symlink("nowhere", folder.path().join("kit/src/lost.rs")).unwrap();
    let dot = tempfile::NamedTempFile::new().unwrap();
    let (lines, error) = hash(folder.path(), &["-k", "--dot", dot.path().to_str().unwrap()]);
    assert!(error.starts_with(r#""kit's files" failed"#) && error.contains("lost.rs"), "{error}");
    let has_digests = lines.iter().map(|line| (&*line[2], line[0] != "-", line[1] != "-"));
    assert!(has_digests.eq([
        ("kit", false, false),
        ("base", true, false),
        ("solo", true, true),
        ("app", true, true)
    ]));
    assert!(fs::read_to_string(dot).unwrap().contains(r#"label="kit's files", color=red"#));
}
