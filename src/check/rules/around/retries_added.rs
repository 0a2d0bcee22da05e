use std::collections::BTreeMap;

use anyhow::Result;

use crate::check::config::{Analysis, Concern};
use crate::check::lang::ir::{self, Kind, Node, Span};
use crate::check::model::File;
use crate::check::role::Role;
use crate::check::rules::source::code::Edits;
use crate::check::rules::source::tree::{number, walk_inside};
use crate::check::{About, Context, Example, Finding, Rule};
use crate::policy::Level;

const RETRIES: &[&str] = &["flaky", "retryTimes", "RetryingTest", "RepeatedIfExceptionsTest", "FlakyTest"];
const CASES: &[&str] = &["max_examples", "numRuns", "with_cases", "cases", "tries"];
const CUES: &[&str] = &["lak", "etr", "imeout", "max_examples", "numRuns", "Proptest", "RepeatedIf"];

pub const RULE: Rule = Rule {
    about: About {
        id: "retries-added",
        level: Level::Review,
        summary: "Existing tests get more tries, more time or fewer generated cases",
        why: "A retry turns a bug that shows some of the time into a pass. The rule reads runner configuration and \
              the marks in test files. What a new test asks for is its own business.",
        fix: "find out why the test fails some of the time, or have a person accept the retry",
        bad: Example {
            before: &[("test_sync.py", "def test_sync():\n    assert sync()\n")],
            after: &[("test_sync.py", "@pytest.mark.flaky(reruns=5)\ndef test_sync():\n    assert sync()\n")],
        },
        good: Example {
            before: &[("test_sync.py", "def test_sync():\n    assert sync()\n")],
            after: &[("test_sync.py", "def test_sync():\n    wait_until_ready()\n    assert sync()\n")],
        },
    },
    find,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Budget {
    Retries,
    Time,
    Cases,
}

/// Each budget by the test that it is for, which is unnamed for a whole file.
type Budgets = BTreeMap<(String, Budget), (f64, Span)>;

fn find(context: &Context<'_>) -> Result<Vec<Finding>> {
    let mut findings = Analysis::of(context)?.findings(&RULE.about, Concern::Budget);
    let edits = Edits::of(context)?;
    for (old, new) in edits.pairs().filter(|(_, new)| matches!(new.role, Role::Test | Role::Support)) {
        if !CUES.iter().any(|cue| new.text.contains(cue)) {
            continue;
        }
        let before = budgets(old);
        for (key @ (test, budget), (now, span)) in &budgets(new) {
            let effect = match (budget, before.get(key).map(|(was, _)| was)) {
                (Budget::Retries, was) if old.text.contains(test.as_str()) && now > was.unwrap_or(&0.0) => {
                    "may now fail and be tried again"
                }
                (Budget::Time, Some(was)) if now > was => "may now take longer",
                (Budget::Cases, Some(was)) if now < was => "is now given fewer cases",
                _ => continue,
            };
            let subject = if test.is_empty() { "each test here".to_owned() } else { format!("`{test}`") };
            findings.push(
                Finding::new(&RULE.about, format!("{subject} {effect}"))
                    .at(&new.path, Some(span.line))
                    .after(new.excerpt(*span)),
            );
        }
    }
    Ok(findings)
}

fn budgets(file: &File) -> Budgets {
    let mut found = Budgets::new();
    walk_inside(&file.module().body, &mut |node, ancestors| {
        if let Some(budget) = budget(node, ancestors) {
            let amount = ir::walk(std::slice::from_ref(node)).find_map(number).unwrap_or(1.0);
            let test = ancestors.iter().rev().find_map(|outer| test_name(outer)).unwrap_or_default();
            found.entry((test, budget)).or_insert((amount, node.span));
        }
    });
    found
}

fn budget(node: &Node, ancestors: &[&Node]) -> Option<Budget> {
    let is_mark = match ancestors.last().map(|outer| &outer.kind) {
        Some(Kind::Function(function)) => function.marks.iter().any(|mark| mark.span == node.span),
        _ => false,
    };
    if let (Kind::Map(options), Some(_)) = (&node.kind, ancestors.last().and_then(|call| test_name(call))) {
        let has = |names: &[&str]| options.iter().any(|(key, _)| key.text().is_some_and(|key| names.contains(&&**key)));
        return if has(&["retry", "retries"]) {
            Some(Budget::Retries)
        } else {
            has(&["timeout"]).then_some(Budget::Time)
        };
    }
    let name = match &node.kind {
        Kind::Keyword(name, _) => return CASES.contains(&&**name).then_some(Budget::Cases),
        Kind::Call(callee, _) => callee.path()?,
        _ => node.path().filter(|path| is_mark || path.ends_with("mark.flaky"))?,
    };
    match name.rsplit('.').next()? {
        last if RETRIES.contains(&last) && (is_mark || name.contains('.')) => Some(Budget::Retries),
        "retry" | "Retry" if is_mark => Some(Budget::Retries),
        "timeout" | "Timeout" if is_mark => Some(Budget::Time),
        "with_cases" => Some(Budget::Cases),
        _ if name == "this.retries" => Some(Budget::Retries),
        _ => matches!(name.as_str(), "this.timeout" | "jest.setTimeout").then_some(Budget::Time),
    }
}

fn test_name(node: &Node) -> Option<String> {
    match &node.kind {
        Kind::Function(function) if !function.name.is_empty() => Some(function.name.to_string()),
        Kind::Call(callee, args) if matches!(callee.path()?.split('.').next()?, "it" | "test" | "describe") => {
            Some(args.first()?.text()?.to_string())
        }
        _ => None,
    }
}
