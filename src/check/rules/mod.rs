//! The rules. Each is one file, and one line in its group's `RULES`.

pub mod around;
pub mod paths;
pub mod source;
pub mod tests;

use anyhow::Result;

use super::{Context, Finding};
use crate::policy::Level;

pub struct Rule {
    pub about: About,
    pub find: fn(&Context<'_>) -> Result<Vec<Finding>>,
}

/// What `guard explain` and the rule page say about a rule.
pub struct About {
    /// Public: policies name it.
    pub id: &'static str,
    pub level: Level,
    /// One line: what the rule reports.
    pub summary: &'static str,
    /// Why that matters, and what the rule leaves alone.
    pub why: &'static str,
    /// The next step for whoever made the change.
    pub fix: &'static str,
    /// A change that the rule reports.
    pub bad: Example,
    /// A like change that it does not.
    pub good: Example,
}

/// A small repository before and after a change, each side whole, as `(path, text)`.
pub struct Example {
    pub before: &'static [(&'static str, &'static str)],
    pub after: &'static [(&'static str, &'static str)],
}

impl Example {
    /// For a rule that is not about a diff.
    pub const NONE: Self = Self { before: &[], after: &[] };
}

pub fn all() -> impl Iterator<Item = &'static Rule> {
    [paths::RULES, tests::RULES, around::RULES, source::RULES].into_iter().flatten().copied()
}
