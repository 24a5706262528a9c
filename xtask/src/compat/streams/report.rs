//! Counts the verdicts, and holds them against the bar and the docs.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use super::suite::{Group, Verdict};

/// Lists the tests that need the shim, and those that fail.
pub(super) const PAGE: &str = "docs/rayon.md";

const LEAST_PERCENT: f64 = 95.0;

/// The doctests and integration tests, without those of `plumbing`.
const JUDGED: &[Group] = &[Group::Example, Group::Compilation, Group::Integration];

struct Tally {
    total: usize,
    /// Passed with only their paths changed.
    unchanged: usize,
    /// Passed with the shim, or with the helpers that use `plumbing` replaced.
    helped: usize,
}

impl Tally {
    fn of(verdicts: &[Verdict], groups: &[Group]) -> Self {
        let mut tally = Self { total: 0, unchanged: 0, helped: 0 };
        for Verdict { test, failure } in
            verdicts.iter().filter(|it| groups.contains(&it.test.group))
        {
            let is_helped = test.needs_shim || test.group == Group::Plumbing;
            tally.total += 1;
            tally.unchanged += usize::from(failure.is_none() && !is_helped);
            tally.helped += usize::from(failure.is_none() && is_helped);
        }
        tally
    }

    fn percent(&self) -> f64 {
        100.0 * self.unchanged as f64 / self.total as f64
    }
}

pub(super) fn summary(verdicts: &[Verdict]) -> String {
    let mut text = String::new();
    for Verdict { test, failure } in verdicts {
        text.extend(failure.iter().map(|why| format!("failed: {}: {why}\n", test.name)));
    }
    text += "\nPassed with only the paths changed:\n";
    for (title, groups, help) in [
        ("doctests that are examples", &[Group::Example][..], "the shim"),
        ("doctests of what compiles", &[Group::Compilation], "the shim"),
        ("integration tests, without `plumbing`", &[Group::Integration], "the shim"),
        ("those three: the figure judged", JUDGED, "the shim"),
        ("integration tests of `plumbing`", &[Group::Plumbing], "their helpers replaced"),
        ("those four", &[JUDGED, &[Group::Plumbing]].concat(), "either"),
        ("unit tests", &[Group::Unit], "the shim"),
    ] {
        let tally @ Tally { total, unchanged, helped } = Tally::of(verdicts, groups);
        text += &format!("  {title:38} {unchanged:3}/{total:<3} {:5.1}%", tally.percent());
        text +=
            &if helped > 0 { format!(", and {helped} more with {help}\n") } else { "\n".into() };
    }
    text
}

pub(super) fn check(verdicts: &[Verdict], page: &str) -> Result<()> {
    let names = |chosen: fn(&Verdict) -> bool| -> BTreeSet<_> {
        verdicts.iter().filter(|it| chosen(it)).map(|it| it.test.name.as_str()).collect()
    };
    let mut faults = Vec::new();
    for (heading, found) in [
        ("### Tests that fail", names(|it| it.failure.is_some())),
        ("### Tests that pass on the shim", names(|it| it.failure.is_none() && it.test.needs_shim)),
    ] {
        let listed = listed(page, heading)?;
        let place = format!("\"{heading}\" in {PAGE}");
        faults.extend(found.difference(&listed).map(|name| format!("{place} lacks `{name}`")));
        faults
            .extend(listed.difference(&found).map(|name| format!("{place} wrongly has `{name}`")));
    }
    let percent = Tally::of(verdicts, JUDGED).percent();
    if percent < LEAST_PERCENT {
        faults.push(format!("{percent:.1}% pass, which is under {LEAST_PERCENT}%"));
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

/// The names in backticks in the first column of the table under `heading`.
fn listed<'a>(page: &'a str, heading: &str) -> Result<BTreeSet<&'a str>> {
    let (_, rest) = page.split_once(heading).with_context(|| format!("{PAGE} lacks {heading}"))?;
    let section = rest.lines().take_while(|line| !line.starts_with('#'));
    let cells = section.filter_map(|line| line.strip_prefix('|')?.split('|').next());
    Ok(cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect())
}

#[cfg(test)]
mod tests {
    use super::super::suite::Test;
    use super::*;

    /// Twenty tests, of which the first few fail.
    fn complaint(failures: usize, listed: &str) -> String {
        let verdict = |index: usize| Verdict {
            test: Test {
                name: format!("t{index}"),
                function: String::new(),
                group: Group::Example,
                needs_shim: false,
                error: None,
            },
            failure: (index < failures).then(String::new),
        };
        let page =
            format!("### Tests that fail\n| {listed} | `why` |\n### Tests that pass on the shim");
        let outcome = check(&Vec::from_iter((0..20).map(verdict)), &page);
        outcome.err().map_or(String::new(), |error| error.to_string())
    }

    #[test]
    fn the_failures_must_be_few_and_exactly_those_listed() {
        assert_eq!(complaint(1, "`t0`"), "");
        assert!(complaint(1, "").contains("lacks `t0`"));
        assert!(complaint(1, "`t0`, `t1`").contains("wrongly has `t1`"));
        assert_eq!(complaint(2, "`t0`, `t1`"), "90.0% pass, which is under 95%");
    }
}
