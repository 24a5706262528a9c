//! Looks in today's help for the `cargo xtask` commands and flags that the released docs show.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use super::Released;

/// Returns how many commands and flags there are.
pub(super) fn check(sh: &Shell, released: &Released) -> Result<usize> {
    let is_page =
        |file: &&String| *file == "README.md" || file.starts_with("docs/") && file.ends_with(".md");
    let mut pages = String::new();
    for file in released.files.iter().filter(is_page) {
        pages += &sh.read_file(released.root.join(file))?;
    }
    let mut count = 0;
    for (command, flags) in shown(&pages) {
        let help = cmd!(sh, "cargo xtask {command} --help").read()?;
        // The lines that declare a flag, since a description may mention one that is gone.
        let lines = help.lines().map(str::trim).filter(|line| line.starts_with('-'));
        let offered = Vec::from_iter(lines.flat_map(|line| line.split([' ', ',', '.', '['])));
        let gone = Vec::from_iter(flags.iter().filter(|flag| !offered.contains(flag)));
        ensure!(gone.is_empty(), "`cargo xtask {command}` no longer has {gone:?}");
        count += 1 + flags.len();
    }
    Ok(count)
}

/// Each command, with the flags that follow it anywhere in `pages`.
fn shown(pages: &str) -> BTreeMap<&str, BTreeSet<&str>> {
    let mut commands = BTreeMap::<_, BTreeSet<_>>::new();
    for rest in pages.split("cargo xtask ").skip(1) {
        let line = rest.split(['`', '#', '\n']).next().unwrap_or_default();
        let mut words = line.split_whitespace().take_while(|&word| word != "--");
        // A word in capitals is a placeholder.
        if let Some(command) = words.next().filter(|word| word.starts_with(char::is_lowercase)) {
            commands.entry(command).or_default().extend(words.filter(|word| word.starts_with('-')));
        }
    }
    commands
}

#[cfg(test)]
mod tests {
    #[test]
    fn flags_are_found_and_prose_is_not() {
        let pages = "`cargo xtask COMMAND --help`, `cargo xtask a --b` --no
            cargo xtask a row --c 2 -- --no\ncargo xtask d # --no";
        assert_eq!(format!("{:?}", super::shown(pages)), r#"{"a": {"--b", "--c"}, "d": {}}"#);
    }
}
