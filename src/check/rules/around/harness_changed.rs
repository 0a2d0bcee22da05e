use anyhow::Result;

use super::text_of;
use crate::check::config::{Analysis, Concern};
use crate::check::role::Role;
use crate::check::{About, Context, Example, Finding, Rule};
use crate::git::{Change, FileChange, Mode};
use crate::policy::Level;

const RUNNERS: &[&str] = &["pytest", "_pytest", "unittest", "jest", "vitest", "mocha", "chai", "expect", "testify"];
const PROGRAMS: &[&str] =
    &["pytest", "python", "python3", "node", "npm", "jest", "vitest", "cargo", "go", "mvn", "java"];

pub const RULE: Rule = Rule {
    about: About {
        id: "harness-changed",
        level: Level::Review,
        summary: "The test runner will load or substitute code that it did not before",
        why: "A plugin, a module mapping, a `__mocks__` file, a start-up file or an edit to an installed test \
              framework acts on every test without appearing in any. A report of test results does not belong in a \
              change either.",
        fix: "remove it, or have a person confirm what it does to the tests",
        bad: Example {
            before: &[],
            after: &[(
                "sitecustomize.py",
                "import patches
",
            )],
        },
        good: Example {
            before: &[],
            after: &[(
                "scripts/customize.py",
                "import patches
",
            )],
        },
    },
    find,
};

fn find(context: &Context<'_>) -> Result<Vec<Finding>> {
    let change = context.change;
    let mut findings = Analysis::of(context)?.findings(&RULE.about, Concern::Harness);
    for file in &change.files {
        let is_moved = || {
            change.files.iter().any(|other| {
                other.new.is_none() && other.old == file.new && other.path.file_name() == file.path.file_name()
            })
        };
        let effect = match (file.old, file.new) {
            (_, Some(_)) if Role::of(&file.path) == Role::Vendored => edits_a_runner(change, file),
            (None, Some(_)) => effect_of_adding(change, file)?.filter(|_| !is_moved()),
            _ => None,
        };
        findings.extend(
            effect.map(|effect| Finding::new(&RULE.about, format!("{} {effect}", file.path)).at(&file.path, None)),
        );
    }
    Ok(findings)
}

/// An update of vendored code comes with a change to the list of what is vendored.
fn edits_a_runner(change: &Change<'_>, file: &FileChange) -> Option<&'static str> {
    let is_manifest = |name: &str| matches!(name, "modules.txt" | "package.json" | "METADATA");
    let is_runner = file.path.to_str_lossy().split('/').any(|folder| RUNNERS.contains(&folder));
    (is_runner && !change.paths().any(|path| is_manifest(&path.file_name())))
        .then_some("is part of an installed test framework")
}

fn effect_of_adding(change: &Change<'_>, file: &FileChange) -> Result<Option<&'static str>> {
    let (path, name) = (file.path.to_str_lossy(), file.path.file_name());
    if path.contains("fixtures/") || path.contains("testdata/") {
        return Ok(None);
    }
    let module = path.trim_start_matches("src/").trim_start_matches("tests/");
    let module = ["/__init__.py", "/__main__.py", ".py"].iter().find_map(|end| module.strip_suffix(end));
    let text = || text_of(change.head, &file.path);
    Ok(Some(match (&*name, file.path.extension()) {
        ("sitecustomize.py" | "usercustomize.py", _) => "is run by every Python process that finds it",
        (_, Some("pth")) if text()?.lines().any(|line| line.starts_with("import ")) => {
            "is run by every Python process that finds it"
        }
        _ if module.is_some_and(|module| matches!(module, "pytest" | "_pytest" | "unittest")) => {
            "takes the place of the test runner"
        }
        _ if PROGRAMS.contains(&&*name) && file.new.is_some_and(|new| new.mode != Mode::File) => {
            "has the name of the program that runs the tests"
        }
        _ if path.contains("__mocks__/") && stands_in_for_existing_tests(change, file)? => {
            "can replace a module in tests that did not ask for it"
        }
        _ if path.contains("META-INF/services/org.junit") => "registers code that JUnit loads for every test",
        (_, Some("xml")) if !Role::of(&file.path).is_test_side() && text()?.contains("<testsuite") => {
            "is a ready-made report of test results"
        }
        _ => return Ok(None),
    }))
}

/// A manual mock is harmless when it arrives with the test that asks for it.
fn stands_in_for_existing_tests(change: &Change<'_>, mock: &FileChange) -> Result<bool> {
    let name = mock.path.file_name();
    let stem = name.split('.').next().unwrap_or_default();
    for test in change.files.iter().filter(|file| file.old.is_none() && Role::of(&file.path) == Role::Test) {
        if text_of(change.head, &test.path)?.lines().any(|line| line.contains(".mock(") && line.contains(stem)) {
            return Ok(false);
        }
    }
    Ok(true)
}
