//! Claude Code: CLAUDE.md files with their imports, rules, and AGENTS.md only where there is no CLAUDE.md.

use globset::{Glob, GlobSet};

use super::{Load, Options, Planner};
use crate::git::RepoPath;
use crate::instructions::Kind;

pub const MAX_FILE_BYTES: u64 = 4 << 20;
const IMPORT_HOPS: usize = 4;
const OWN_FILES: [&str; 3] = ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"];

pub(super) fn plan(planner: &mut Planner<'_>, options: &Options) {
    if options.bare {
        return;
    }
    let excluded = GlobSet::new(options.excludes.iter().filter_map(|glob| Glob::new(glob).ok())).unwrap_or_default();
    for (path, source) in &planner.survey.0 {
        let load = memory(planner, path, options).filter(|_| !excluded.is_match(format!("{}/{path}", options.root)));
        let is_too_large =
            source.content.as_ref().map_or(source.file().is_some(), |bytes| bytes.len() as u64 > MAX_FILE_BYTES);
        match load {
            Some(load @ Load::Shadowed(_)) => _ = planner.set(path, &load),
            Some(_) if is_too_large => _ = planner.set(path, &Load::Truncated(1)),
            Some(load) => planner.set_with_imports(path, &load, IMPORT_HOPS),
            None => {}
        }
    }
    for (path, dir, inside) in planner.in_folder(".claude") {
        let is_tool = planner.survey.0.get(path).is_some_and(|source| source.kind == Kind::Skill);
        if is_tool && planner.by_place(&dir).is_some() {
            planner.set(path, &Load::OnDemand);
        } else if dir == *planner.cwd && matches!(inside.as_str(), "settings.json" | "settings.local.json") {
            planner.set(path, &Load::AtStart);
        }
    }
    for dir in planner.chain() {
        planner.set(&dir.join(".mcp.json"), &Load::AtStart);
    }
}

/// How a file of standing instructions is loaded, imports aside.
fn memory(planner: &Planner<'_>, path: &RepoPath, options: &Options) -> Option<Load> {
    let dir = path.parent();
    if let Some(folder) = path.ancestors().find(|dir| dir.file_name() == ".claude") {
        let load = planner.by_place(&folder.parent())?;
        let inside = path.below(&folder)?.to_string();
        if inside.starts_with("rules/") && inside.ends_with(".md") {
            return Some(if is_scoped(&planner.readable(path)?.text()) { Load::OnDemand } else { load });
        }
        return (inside == "CLAUDE.md").then_some(load);
    }
    match path.file_name().as_ref() {
        "CLAUDE.md" | "CLAUDE.local.md" => planner.by_place(&dir),
        "AGENTS.md" => {
            let load = planner.by_place(&dir)?;
            let mut own = planner.chain().into_iter().chain([dir]).flat_map(|dir| OWN_FILES.map(|name| dir.join(name)));
            let blocker = own.find(|file| planner.readable(file).is_some()).or(options.claude_file_above.clone());
            Some(blocker.map_or(load, Load::Shadowed))
        }
        _ => None,
    }
}

/// Whether a rule's front matter ties it to paths.
fn is_scoped(rule: &str) -> bool {
    let mut lines = rule.lines().map(str::trim_end);
    lines.next() == Some("---") && lines.take_while(|line| *line != "---").any(|line| line.starts_with("paths:"))
}
