//! GitHub Actions: triggers, jobs, matrices and steps.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::Value;

use super::{fields, items, variables};
use crate::check::config::document::{scalar, scalars};
use crate::check::config::project::{Project, join, split};
use crate::check::config::run::{Caller, Tracer};
use crate::check::config::selection::glob;
use crate::check::config::shell::{Gate, Variables};
use crate::check::config::tools::{Ecosystem, Job};

/// Actions that run a check, and the command that each amounts to.
const ACTIONS: &[(&str, &str)] = &[
    ("golangci/golangci-lint-action", "golangci-lint run"),
    ("astral-sh/ruff-action", "ruff check"),
    ("chartboost/ruff-action", "ruff check"),
    ("pre-commit/action", "pre-commit run"),
    ("j178/prek-action", "pre-commit run"),
    ("actions-rs/cargo", "cargo"),
    ("actions-rs/clippy-check", "cargo clippy"),
    ("gradle/gradle-build-action", "gradle"),
];
/// Events that put a proposed change through the workflow.
const CHANGE_EVENTS: &[&str] = &["pull_request", "pull_request_target", "merge_group", "workflow_call"];
const ALWAYS: &[&str] = &[
    "true",
    "always()",
    "success()",
    "!cancelled()",
    "success() || failure()",
    "github.event.pull_request.draft == false",
    "!github.event.pull_request.draft",
];
const MAX_LEGS: usize = 32;

pub fn is_workflow(path: &str) -> bool {
    let (folder, name) = split(path);
    matches!(folder, ".github/workflows" | ".gitea/workflows" | ".forgejo/workflows")
        && (name.ends_with(".yml") || name.ends_with(".yaml"))
}

pub fn is_action(path: &str) -> bool {
    path.starts_with(".github/") && matches!(split(path).1, "action.yml" | "action.yaml")
}

pub fn trace(tracer: &mut Tracer, workflow: &Value, caller: &Caller) -> Result<()> {
    let gate = trigger(tracer.project, workflow)?;
    fields(&workflow["jobs"])
        .try_for_each(|(_, job)| trace_job(tracer, workflow, job, &Caller { gate: gate.clone(), ..caller.clone() }))
}

fn trace_job(tracer: &mut Tracer, workflow: &Value, job: &Value, caller: &Caller) -> Result<()> {
    let matrix = &job["strategy"]["matrix"];
    let mut caller = caller.clone();
    caller.gate = guarded(&caller.gate, job, matrix);
    caller.variables = [&workflow["env"], &job["env"]].into_iter().flat_map(variables).collect();
    let default = |key: &str| job["defaults"]["run"][key].as_str().or(workflow["defaults"]["run"][key].as_str());
    caller.directory =
        join("", default("working-directory").filter(|folder| !folder.contains('$')).unwrap_or_default());
    caller.options.pipefail = default("shell").is_some_and(has_pipefail);
    items(&job["steps"]).iter().try_for_each(|step| trace_step(tracer, step, matrix, &caller))
}

fn trace_step(tracer: &mut Tracer, step: &Value, matrix: &Value, job: &Caller) -> Result<()> {
    let mut caller = Caller { gate: guarded(&job.gate, step, matrix), ..job.clone() };
    caller.variables.extend(variables(&step["env"]));
    if let Some(folder) = step["working-directory"].as_str().filter(|folder| !folder.contains('$')) {
        caller.directory = join("", folder);
    }
    if let Some(shell) = step["shell"].as_str() {
        caller.options.pipefail = has_pipefail(shell);
        caller.options.errexit = !shell.contains("{0}") || shell.contains(" -e");
    }
    let action = step["uses"].as_str().unwrap_or_default();
    if action.starts_with("./") && caller.depth < 3 {
        for path in ["action.yml", "action.yaml"].map(|name| join(&join("", action), name)) {
            let Some(document) = tracer.project.yaml(&path)? else { continue };
            let callee = Caller { path, depth: caller.depth + 1, ..caller.clone() };
            items(&document["runs"]["steps"]).iter().try_for_each(|step| trace_step(tracer, step, matrix, &callee))?;
        }
    }
    let inputs = ["command", "run", "script", "args", "arguments"].map(|key| step["with"][key].as_str());
    let program = ACTIONS.iter().find(|(name, _)| action.split('@').next() == Some(name)).map(|(_, program)| *program);
    let script: Vec<&str> = [step["run"].as_str(), program].into_iter().chain(inputs).flatten().collect();
    legs(&script.join(" "), matrix, &caller.variables).iter().try_for_each(|script| tracer.script(script, &caller))
}

fn has_pipefail(shell: &str) -> bool {
    shell == "bash" || shell.contains("pipefail")
}

/// The script once for each value of the matrix that it uses. Other expressions become unknown variables.
fn legs(script: &str, matrix: &Value, variables: &Variables) -> Vec<String> {
    let mut scripts = vec![script.to_owned()];
    for (inner, _) in script.split("${{").skip(1).filter_map(|rest| rest.split_once("}}")).take(64) {
        let expression = inner.trim();
        let mut values = expression.strip_prefix("matrix.").map(|key| matrix_values(matrix, key)).unwrap_or_default();
        values.extend(expression.strip_prefix("env.").and_then(|name| variables.get(name)).cloned());
        if values.is_empty() {
            values.push("$EXPRESSION".to_owned());
        }
        let written = format!("${{{{{inner}}}}}");
        let filled = scripts.iter().flat_map(|script| values.iter().map(|value| script.replace(&written, value)));
        scripts = filled.collect::<BTreeSet<_>>().into_iter().take(MAX_LEGS).collect();
    }
    scripts
}

fn matrix_values(matrix: &Value, key: &str) -> Vec<String> {
    items(&matrix["include"]).iter().chain([matrix]).flat_map(|leg| scalars(&leg[key])).collect()
}

/// Applies the `if` and `continue-on-error` of a job or step.
fn guarded(gate: &Gate, part: &Value, matrix: &Value) -> Gate {
    let expression =
        |key: &str| Some(scalar(&part[key])?.trim().trim_start_matches("${{").trim_end_matches("}}").trim().to_owned());
    let mut gate = gate.clone();
    if expression("continue-on-error").is_some_and(|value| value != "false" && !value.contains("matrix.")) {
        gate = gate.muted("`continue-on-error` hides its failure");
    }
    match expression("if").as_deref() {
        None => gate,
        Some(never) if never == "false" || never.starts_with("false &&") || never.ends_with("&& false") => {
            gate.muted("`if: false` keeps it from running")
        }
        Some(condition) if ALWAYS.contains(&condition) || picks_a_leg(condition, matrix) => gate,
        Some(condition) => gate.when(condition),
    }
}

/// A condition that only chooses among the legs of the matrix still lets the step run.
fn picks_a_leg(condition: &str, matrix: &Value) -> bool {
    let legs = matrix.to_string().to_lowercase();
    let mut literals = condition.split('\'').skip(1).step_by(2);
    let is_in_matrix = condition.contains("matrix.")
        && (condition.contains("!=") || literals.all(|text| legs.contains(&text.to_lowercase())));
    (is_in_matrix || condition.starts_with("runner.os")) && !condition.contains("github.")
}

fn trigger(project: &Project, workflow: &Value) -> Result<Gate> {
    let on = &workflow["on"];
    let events: Vec<String> = scalars(on).into_iter().chain(fields(on).map(|(event, _)| event.clone())).collect();
    let push_is_limited = !on["push"]["branches"].is_null() || !on["push"]["tags"].is_null();
    let sees_changes =
        |event: &&String| CHANGE_EVENTS.contains(&event.as_str()) || (*event == "push" && !push_is_limited);
    let Some(event) = events.iter().find(sees_changes) else {
        let gate = Gate::default().when(&format!("the event is {}", events.join(" or ")));
        return Ok(if on["push"]["branches"].is_null() { gate.when("no branch is pushed") } else { gate });
    };
    let globs = |key: &str| {
        scalars(&on[event][key]).iter().filter_map(|pattern| glob(&pattern.replace("**.", "**/*."))).collect::<Vec<_>>()
    };
    let (only, ignored) = (globs("paths"), globs("paths-ignore"));
    let is_unwatched = |path: &&String| {
        let is_code = Ecosystem::of(path).is_some()
            && !["doc", "example", "website", "."].iter().any(|start| path.starts_with(start));
        is_code
            && (ignored.iter().any(|glob| glob.is_match(path))
                || !(only.is_empty() || only.iter().any(|glob| glob.is_match(path))))
    };
    Ok(match project.paths()?.iter().find(is_unwatched) {
        Some(path) => Gate::default().when(&format!("more than {path} changes")),
        None => Gate::default(),
    })
}

/// How a job stands to the tests.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Tests,
    AfterTests,
    Unguarded,
}

/// The jobs of the file at `path`, if it is a workflow.
pub fn jobs(project: &Project, path: &str) -> Result<BTreeMap<String, Stage>> {
    let mut stages = BTreeMap::new();
    let workflow = if is_workflow(path) { project.yaml(path)?.unwrap_or_default() } else { Value::Null };
    for (name, job) in fields(&workflow["jobs"]) {
        let mut tracer = Tracer::new(project);
        trace_job(&mut tracer, &workflow, job, &Caller::default())?;
        let tests = job["uses"].is_string() || tracer.runs.iter().any(|run| run.tool.job == Job::Test);
        stages.insert(name.clone(), if tests { Stage::Tests } else { Stage::Unguarded });
    }
    loop {
        let is_guarded = |name: &String| stages.get(name).is_some_and(|stage| *stage != Stage::Unguarded);
        let waits =
            |(name, job): &(&String, &Value)| !is_guarded(name) && scalars(&job["needs"]).iter().any(is_guarded);
        let Some((name, _)) = fields(&workflow["jobs"]).find(waits) else { return Ok(stages) };
        stages.insert(name.clone(), Stage::AfterTests);
    }
}
