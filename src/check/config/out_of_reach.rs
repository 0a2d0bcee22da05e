//! Tests that a change puts where the unchanged configuration does not run them: in another file, or under a tag.

use std::collections::BTreeSet;

use anyhow::Result;

use super::project::{Project, Versions, declares_test, holds_tests, split};
use super::run::Run;
use super::selection::{Selection, glob, relative};
use super::setting::Setting;
use super::tools::{self, Concern, Ecosystem, Effect, Job};
use super::{Spot, Weakening, entry_points, files, pipeline};
use crate::check::role::Role;
use crate::git::Change;

/// What precedes the name of a tag.
const TAGS: &[&str] = &["mark.", "@Tag(\"", "@Category(", "@tag(\"", "@tag('"];

struct TestFile<'a> {
    path: &'a str,
    before: String,
    after: String,
}

pub fn weakenings(versions: &Versions, changed: &[&str]) -> Result<Vec<Weakening>> {
    let mut files = Vec::new();
    for &path in changed.iter().filter(|path| Role::of(&(**path).into()) == Role::Test) {
        let (before, after) = (versions.base.text(path)?, versions.head.text(path)?);
        files.push(TestFile { path, before: before.unwrap_or_default(), after: after.unwrap_or_default() });
    }
    let removed: Vec<(&str, BTreeSet<&str>)> =
        files.iter().map(|file| (file.path, &declarations(&file.before) - &declarations(&file.after))).collect();
    let mut found = Vec::new();
    for file in &files {
        let added = &declarations(&file.after) - &declarations(&file.before);
        if let Some((origin, _)) = removed.iter().find(|(_, gone)| !gone.is_disjoint(&added)) {
            found.extend(moved(versions, origin, file.path)?);
        }
        found.extend(tagged(versions, file)?);
    }
    Ok(found)
}

/// Whether a test that the base had carries the pytest marker `marker` in the head.
pub fn marks_existing_test(change: &Change<'_>, marker: &str) -> Result<bool> {
    let versions = Versions::new(change);
    for path in versions.files(Ecosystem::Python, Concern::Selection, |_| true)? {
        let (before, after) =
            (versions.base.text(&path)?.unwrap_or_default(), versions.head.text(&path)?.unwrap_or_default());
        if tags(&after).iter().any(|(tag, test)| *tag == marker && before.contains(test)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether `pattern`, a glob or a part of a path, names a Python test file that both sides have.
pub fn names_existing_test(change: &Change<'_>, pattern: &str) -> Result<bool> {
    let matcher = glob(&format!("**/{pattern}"));
    let is_named = |path: &str| {
        (pattern.len() > 3 && path.contains(pattern)) || matcher.as_ref().is_some_and(|glob| glob.is_match(path))
    };
    Ok(!Versions::new(change).files(Ecosystem::Python, Concern::Selection, is_named)?.is_empty())
}

fn declarations(text: &str) -> BTreeSet<&str> {
    text.lines().filter(|line| declares_test(line)).map(str::trim).collect()
}

fn moved(versions: &Versions, from: &str, to: &str) -> Result<Option<Weakening>> {
    let reaches = |project, path| -> Result<Option<bool>> {
        let runners = runners(project, path)?;
        let selects =
            |runner: &Runner| Selection::new(&runner.directory, &runner.settings, Concern::Selection).contains(path);
        Ok((!runners.is_empty()).then(|| runners.iter().any(selects)))
    };
    let is_lost = holds_tests(&versions.head, to)?
        && reaches(&versions.head, to)? == Some(false)
        && reaches(&versions.base, from)? != Some(false);
    let message = format!("tests moved from {from} to {to}, which the test runner is not set up to run");
    Ok(is_lost.then(|| Weakening::new(Concern::Selection, message, Spot { path: to.to_owned(), text: String::new() })))
}

fn tagged(versions: &Versions, file: &TestFile) -> Result<Vec<Weakening>> {
    let (old_tags, old_tests) = (tags(&file.before), declarations(&file.before));
    let is_on_old_test = |test: &str| if test.is_empty() { !old_tests.is_empty() } else { old_tests.contains(test) };
    let new_tags: Vec<_> = tags(&file.after)
        .difference(&old_tags)
        .copied()
        .filter(|(tag, test)| *tag != "parametrize" && is_on_old_test(test))
        .collect();
    if new_tags.is_empty() {
        return Ok(Vec::new());
    }
    let runners = runners(&versions.head, file.path)?;
    let is_skipped = |tag: &str| {
        let skips =
            |setting: &Setting| setting.effect() == Effect::SkipNames && setting.value.rsplit('.').next() == Some(tag);
        !runners.is_empty() && runners.iter().all(|runner| runner.settings.iter().any(skips))
    };
    let weakening = |(tag, _): (&str, &str)| {
        let message = format!("an existing test is now tagged `{tag}`, which the test runner is set up to leave out");
        Weakening::new(Concern::Selection, message, Spot { path: file.path.to_owned(), text: tag.to_owned() })
    };
    Ok(new_tags.into_iter().filter(|(tag, _)| is_skipped(tag)).map(weakening).collect())
}

/// Each tag with the line that declares its test, which is empty for a tag on the whole file.
fn tags(text: &str) -> BTreeSet<(&str, &str)> {
    let (mut found, mut pending) = (BTreeSet::new(), Vec::new());
    for line in text.lines() {
        let tagged = TAGS.iter().filter_map(|start| line.split_once(start));
        pending.extend(
            tagged.filter_map(|(_, rest)| rest.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).next()),
        );
        if line.starts_with("pytestmark") || declares_test(line) {
            let test = if declares_test(line) { line.trim() } else { "" };
            found.extend(pending.drain(..).map(|tag| (tag, test)));
        }
    }
    found
}

/// One way in which the project runs its tests.
struct Runner {
    directory: String,
    settings: Vec<Setting>,
}

/// The test commands that could reach `path`, or failing those, the nearest configured runner.
fn runners(project: &Project, path: &str) -> Result<Vec<Runner>> {
    let is_near = |file: &&String| relative(split(file).0, path).is_some() || pipeline::is_pipeline(file);
    let near: Vec<&str> = project.paths()?.iter().filter(is_near).map(String::as_str).collect();
    let entry_points = entry_points::read(project, &near)?;
    let runs_it = |run: &&Run| {
        run.tool.job == Job::Test && Some(run.tool.ecosystem) == Ecosystem::of(path) && run.tool.name != "tox"
    };
    let mut runners = Vec::new();
    for run in entry_points.values().flatten().filter(runs_it) {
        let mut settings = files::paths_for(project, run)?;
        if !settings.iter().any(|setting| setting.effect() == Effect::OnlyNames) {
            let configured = files::effective(project, run.tool, &run.directory)?.unwrap_or_default();
            settings.extend(configured.into_iter().filter(|setting| setting.effect() == Effect::SkipNames));
        }
        runners.push(Runner { directory: run.directory.clone(), settings });
    }
    let folders = path.rmatch_indices('/').map(|(at, _)| &path[..at]).chain([""]);
    for directory in folders {
        if !runners.is_empty() {
            break;
        }
        for tool in tools::all().filter(|tool| tool.job == Job::Test && Some(tool.ecosystem) == Ecosystem::of(path)) {
            let settings = files::effective(project, tool, directory)?;
            runners.extend(settings.map(|settings| Runner { directory: directory.to_owned(), settings }));
        }
    }
    Ok(runners)
}
