//! The ways in which a project's checks get started: pipelines, package scripts, Make targets and shell scripts.

use std::collections::BTreeMap;

use anyhow::Result;

use super::make::{Makefile, is_makefile};
use super::pipeline;
use super::project::{Project, split};
use super::run::{Caller, Run, Tracer};

/// Words in the name of a script that is a convenience, and that nothing is gated on.
const CONVENIENCES: &[&str] = &[
    "watch",
    "update",
    "fix",
    "debug",
    "dev",
    "bench",
    "benchmark",
    "format",
    "fmt",
    "clean",
    "snapshots",
    "bless",
    "ui",
];

/// The file and the script or target in it. All pipelines together are one entry point, with no file.
pub type EntryPoints = BTreeMap<(String, String), Vec<Run>>;

/// The entry points that the `changed` files define, with all that each of them runs.
pub fn read(project: &Project, changed: &[&str]) -> Result<EntryPoints> {
    let mut found = EntryPoints::new();
    let mut add = |path: &str, name: &str, trace: &dyn Fn(&mut Tracer) -> Result<bool>| {
        let mut tracer = Tracer::new(project);
        if !name.split([':', '-', '_', '.']).any(|word| CONVENIENCES.contains(&word)) && trace(&mut tracer)? {
            found.insert((path.to_owned(), name.to_owned()), tracer.runs);
        }
        anyhow::Ok(())
    };
    if changed.iter().any(|path| pipeline::is_pipeline(path)) {
        add("", "the pipeline", &|tracer| pipeline::trace(tracer).map(|()| true))?;
    }
    for &path in changed {
        let (directory, name) = split(path);
        let caller = Caller { path: path.to_owned(), directory: directory.to_owned(), ..Caller::default() };
        if name == "package.json" {
            for script in project.package_scripts(path)?.keys() {
                add(path, script, &|tracer| tracer.package_script(script, &[], &caller))?;
            }
        } else if is_makefile(path) {
            let file = Makefile::parse(path, &project.text(path)?.unwrap_or_default());
            for target in file.target_names() {
                add(path, target, &|tracer| file.trace(tracer, vec![target.clone()], &caller).map(|()| true))?;
            }
        } else if name == "tox.ini" {
            add(path, name, &|tracer| trace_tox(tracer, &caller))?;
        } else if pipeline::is_hook_list(path) {
            add(path, name, &|tracer| pipeline::trace_hooks(tracer, path).map(|()| true))?;
        } else if name.ends_with(".sh") || name.ends_with(".bash") || !name.contains('.') {
            add(path, name, &|tracer| tracer.script_file(path, &[], &Caller::default()))?;
        }
    }
    Ok(found)
}

fn trace_tox(tracer: &mut Tracer, caller: &Caller) -> Result<bool> {
    let Some(entries) = tracer.project.entries(&caller.path)? else { return Ok(false) };
    let lines = entries.iter().filter(|entry| entry.key.starts_with("testenv") && entry.key.ends_with(".commands"));
    for line in lines
        .map(|entry| entry.value.replace("{posargs}", "").replace("{posargs:", "").replace("{envpython}", "python"))
    {
        let mut callee = caller.clone();
        if line.starts_with("- ") {
            callee.gate = callee.gate.muted("tox is told to ignore its failure");
        }
        tracer.script(line.trim_start_matches("- ").trim_end_matches('}'), &callee)?;
    }
    Ok(true)
}
