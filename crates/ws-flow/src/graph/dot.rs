//! A graph in Graphviz's DOT language.

use std::fmt::{self, Display, Write};

use super::Outcome;
use super::nodes::Nodes;

pub(super) struct Dot<'a, 'env, E>(pub(super) &'a Nodes<'env, E>);

impl<E> Display for Dot<'_, '_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "digraph {{")?;
        for index in self.0.indices() {
            let style = match self.0.progress(index).outcome() {
                Outcome::Succeeded => ", color=darkgreen",
                Outcome::Failed => ", color=red, style=bold",
                Outcome::Skipped => ", style=dashed",
                Outcome::Unfinished => "",
            };
            writeln!(f, "    n{index} [label=\"{}\"{style}];", Escaped(self.0.name(index)))?;
        }
        for (before, after) in self.0.edges() {
            writeln!(f, "    n{before} -> n{after};")?;
        }
        writeln!(f, "}}")
    }
}

/// Text inside a quoted label, where Graphviz reads both backslashes and HTML entities.
struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '"' | '\\' => write!(f, "\\{c}"),
            '&' => f.write_str("&amp;"),
            '\n' => f.write_str("\\n"),
            // Graphviz would copy these into an SVG, which cannot hold them.
            _ if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => f.write_char('\u{fffd}'),
            _ => f.write_char(c),
        })
    }
}
