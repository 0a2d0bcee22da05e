use anyhow::Result;

use super::example::{PATH, SOURCE, TEST};
use super::report;
use crate::check::model::{Check, Comparison, Test, logic};
use crate::check::{About, Context, Example, Finding, Rule};
use crate::policy::Level;

pub const RULE: Rule = Rule {
    about: About {
        id: "test-vacuous",
        level: Level::Note,
        summary: "A new test asserts nothing that could fail",
        why: "A test without an assertion, or one that compares a value with itself, raises the count of tests and \
              little else. Adding a test never makes a change worse, so this is only a note, and such a test never \
              makes up for one that was lost.",
        fix: "assert on the result, and see the test fail without the fix",
        bad: Example {
            before: &[SOURCE],
            after: &[SOURCE, (PATH, "from price import gross\n\ndef test_gross():\n    gross(100)\n")],
        },
        good: Example { before: &[SOURCE], after: &[SOURCE, TEST] },
    },
    find,
};

fn find(context: &Context<'_>) -> Result<Vec<Finding>> {
    let comparison = Comparison::of(context)?;
    let can_fail = |check: &Check| {
        let (subject, expected) = logic::sides(&check.claim);
        !(check.is_fixed() || expected.contains(subject) || check.implicit && check.claim.is_op("runs"))
    };
    let is_vacuous = |test: &Test| test.gates.is_empty() && !test.checks.iter().any(can_fail);
    let vacuous = comparison.heirs.iter().filter(|(test, forebears)| forebears.is_empty() && is_vacuous(test));
    let findings = vacuous.map(|(test, _)| {
        Finding::new(
            &RULE.about,
            format!("{} is new and makes no assertion that guard can see", report::names(&[test])),
        )
        .at(&test.place.file.path, Some(test.place.span.line))
        .after(test.place.excerpt())
    });
    Ok(findings.collect())
}
