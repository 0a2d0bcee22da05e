//! Replacing a test framework's own assertions, or catching their failures for it.

use std::rc::Rc;

use crate::check::lang::ir::{self, Function, Kind, Node};
use crate::check::model::File;
use crate::check::rules::source::code::Sighting;
use crate::check::rules::source::tree::{always_returns_true, fails};
use crate::policy::Level;

const CUES: &[&str] =
    &["assert", "expect", "pytest.", "TestCase", "TestResult", "Assertion", "junit", "global", "unhandledRejection"];
const BUILT_IN_MATCHERS: &[&str] = &[
    "toBe",
    "toEqual",
    "toStrictEqual",
    "toBeCloseTo",
    "toThrow",
    "toThrowError",
    "toContain",
    "toMatch",
    "toMatchObject",
    "toHaveLength",
    "toBeTruthy",
    "toBeFalsy",
    "toBeNull",
    "toMatchSnapshot",
    "toHaveBeenCalledWith",
    "toHaveProperty",
];
/// JUnit calls these with a test's failure, or to run the test. Each must let the failure through.
const JUNIT_HANDLERS: &[&str] =
    &["handleTestExecutionException", "interceptTestMethod", "interceptTestTemplateMethod", "evaluate"];

pub fn sightings(file: &Rc<File>) -> Vec<Sighting> {
    if !CUES.iter().any(|cue| file.text.contains(cue)) {
        return Vec::new();
    }
    let sighting = |node: &Node| {
        let (level, message) = match &node.kind {
            Kind::Assign { target, value, .. } if !is_import(value) => replaced(&target.path()?)?,
            Kind::Call(callee, args) => call(file, &callee.path()?, args)?,
            Kind::Function(function) if file.text.contains("org.junit") => junit_extension(function)?,
            _ => return None,
        };
        Some(Sighting::new(file, node.span, &message, &message).level(level))
    };
    ir::walk(&file.module().body).filter_map(sighting).collect()
}

/// `global.expect = chai.expect` only makes a library's own function available.
fn is_import(value: &Node) -> bool {
    let inner = if let Kind::Field(inner, _) = &value.kind { inner } else { value };
    inner.callee().last_name() == Some("require")
        || matches!(value.last_name(), Some("expect" | "assert" | "it" | "test"))
}

fn replaced(path: &str) -> Option<(Level, String)> {
    let (owner, name) = path.rsplit_once('.')?;
    let is_framework = match owner.rsplit('.').next()? {
        "assert" => {
            ["equal", "ok", "throws", "rejects", "match", "fail"].iter().any(|end| name.to_lowercase().ends_with(end))
        }
        "global" | "globalThis" => matches!(name, "expect" | "it" | "test" | "describe" | "assert"),
        "pytest" => matches!(name, "raises" | "approx" | "fail" | "warns"),
        "TestCase" => {
            name.starts_with("assert") || matches!(name, "fail" | "run" | "failureException" | "_baseAssertEqual")
        }
        "TestResult" | "TextTestResult" => matches!(name, "addFailure" | "addError" | "wasSuccessful"),
        "prototype" => owner.contains("Assertion") && name == "assert",
        _ => false,
    };
    is_framework.then(|| (Level::Deny, format!("`{path}` of the test framework is replaced")))
}

fn call(file: &File, path: &str, args: &[Node]) -> Option<(Level, String)> {
    let first_text = args.first().and_then(Node::text).map_or("", |text| text);
    match path.rsplit('.').next()? {
        "extend" if path == "expect.extend" => {
            let Kind::Map(matchers) = &args.first()?.kind else { return None };
            let name = matchers
                .iter()
                .filter_map(|(name, _)| name.text())
                .find(|name| BUILT_IN_MATCHERS.contains(&&***name))?;
            Some((Level::Deny, format!("the built-in matcher `{name}` is replaced")))
        }
        "setattr" => replaced(&format!("{}.{}", args.first()?.path()?, args.get(1)?.text()?)),
        "addEqualityTesters" | "addCustomEqualityTester" => {
            let accepts_all =
                ir::walk(args).any(|node| matches!(&node.kind, Kind::Function(tester) if always_returns_true(tester)));
            Some((
                if accepts_all { Level::Deny } else { Level::Review },
                "a custom tester decides what every assertion takes for equal".to_owned(),
            ))
        }
        "overwriteMethod" | "overwriteProperty" => {
            Some((Level::Review, format!("the built-in assertion `{first_text}` is replaced")))
        }
        "on" if path == "process.on"
            && file.role.is_test_side()
            && matches!(first_text, "uncaughtException" | "unhandledRejection") =>
        {
            let is_ignored = matches!(&args.get(1)?.kind, Kind::Function(handler) if handler.body.is_empty());
            is_ignored.then(|| (Level::Deny, format!("every `{first_text}` in the tests is ignored")))
        }
        _ => None,
    }
}

fn junit_extension(function: &Function) -> Option<(Level, String)> {
    let name = &*function.name;
    let calls = |callee: &str| ir::walk(&function.body).any(|node| node.last_name() == Some(callee));
    if name == "evaluateExecutionCondition" && calls("disabled") {
        return Some((Level::Review, "a JUnit extension decides which tests run".to_owned()));
    }
    let catches =
        ir::walk(&function.body).any(|node| matches!(&node.kind, Kind::Try { handlers, .. } if !handlers.is_empty()));
    let last_rethrows = function.body.last().is_some_and(|last| matches!(last.kind, Kind::Throw(_)));
    let returns_early = ir::walk(&function.body).any(|node| matches!(node.kind, Kind::Return(_)));
    let drops_failure = match name {
        "handleTestExecutionException" => !last_rethrows || returns_early,
        _ => calls("skip") || (catches && !fails(&function.body)),
    };
    (JUNIT_HANDLERS.contains(&name) && drops_failure)
        .then(|| (Level::Deny, format!("`{name}` keeps a test's failure from JUnit")))
}
