//! Compares the tools' configuration files before and after a change.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::compare::{Comparison, Side};
use super::document::Entry;
use super::project::{Project, Versions, split};
use super::run::Run;
use super::selection::relative;
use super::setting::{Reader, Setting};
use super::tools::{self, Concern, Ecosystem, Effect, Job, Tool, wildcard};
use super::{Spot, Weakening};

/// Files that many tools share. Any other file configures its tool by being there, even if empty.
const SHARED: &[&str] = &["pyproject.toml", "setup.cfg", "tox.ini", "package.json", "vite.config."];

/// A tool's settings in one folder. `None` says that the tool is not configured there.
type Configuration = Option<Vec<Setting>>;

/// The tools that share a job in a folder, and what the changed files tell each of them.
#[derive(Default)]
struct Group {
    path: String,
    base: Vec<Setting>,
    head: Vec<Setting>,
    /// A file began or ceased to configure a tool, so which file counts may have changed too.
    rearranged: bool,
}

/// Each section of `path` that `tool` reads, with the folder that the file governs.
fn sections<'p>(tool: &Tool, path: &'p str) -> impl Iterator<Item = (&'p str, &'static str)> {
    tool.files.iter().filter_map(move |file| section(file, path))
}

fn section<'p>(file: &'static str, path: &'p str) -> Option<(&'p str, &'static str)> {
    let (name, section) = file.split_once(' ').unwrap_or((file, ""));
    let directory = if name.contains('/') {
        path.strip_suffix(name).filter(|rest| rest.is_empty() || rest.ends_with('/'))?.trim_end_matches('/')
    } else {
        let (directory, file_name) = split(path);
        wildcard(name, file_name).filter(|rest| !rest.ends_with(".md") && !rest.ends_with("info"))?;
        directory
    };
    Some((directory, section))
}

fn read(project: &Project, tool: &'static Tool, path: &str) -> Result<Configuration> {
    let Some(entries) = project.entries(path)? else { return Ok(None) };
    for (directory, section) in sections(tool, path) {
        let inside = |entry: &Entry| {
            let key = entry.key.strip_prefix(section)?;
            let key = if section.is_empty() || section.ends_with(':') { key } else { key.strip_prefix(['.', '-'])? };
            Some(Entry { key: key.to_owned(), value: entry.value.clone() })
        };
        let own: Vec<Entry> = entries.iter().filter_map(inside).collect();
        if !own.is_empty() || !SHARED.iter().any(|name| split(path).1.starts_with(name)) {
            let mut reader = Reader::new(tool, path, directory);
            reader.entries(&own);
            return Ok(Some(reader.settings));
        }
    }
    Ok(None)
}

/// The settings that `tool` would use in `directory`.
pub fn effective(project: &Project, tool: &'static Tool, directory: &str) -> Result<Configuration> {
    for file in tool.files {
        for path in project.paths()? {
            if section(file, path).is_some_and(|(governed, _)| governed == directory)
                && let Some(settings) = read(project, tool, path)?
            {
                return Ok(Some(settings));
            }
        }
    }
    Ok(None)
}

/// A run's own settings, and the paths that its tool's configuration adds to them.
pub fn paths_for(project: &Project, run: &Run) -> Result<Vec<Setting>> {
    let mut settings = effective(project, run.tool, &run.directory)?.unwrap_or_default();
    settings.retain(|setting| match setting.effect() {
        Effect::OnlyPaths(_) => !run.settings.iter().any(|own| own.knob == setting.knob),
        effect => matches!(effect, Effect::SkipPaths(_) | Effect::KeepPaths(_)),
    });
    Ok([run.settings.clone(), settings].concat())
}

/// What the changed configuration files say, grouped by folder and job.
pub struct Configurations<'a> {
    versions: &'a Versions<'a>,
    groups: BTreeMap<(String, Ecosystem, Job), Group>,
}

impl<'a> Configurations<'a> {
    pub fn read(versions: &'a Versions<'a>, changed: &[&str]) -> Result<Self> {
        let mut groups: BTreeMap<_, Group> = BTreeMap::new();
        for (tool, path) in tools::all().flat_map(|tool| changed.iter().map(move |path| (tool, *path))) {
            let Some((directory, _)) = sections(tool, path).next() else { continue };
            let (base, head) = (read(&versions.base, tool, path)?, read(&versions.head, tool, path)?);
            if base != head {
                let group = groups.entry((directory.to_owned(), tool.ecosystem, tool.job)).or_default();
                group.path = path.to_owned();
                group.rearranged |= base.is_some() != head.is_some();
                group.base.extend(base.unwrap_or_default());
                group.head.extend(head.unwrap_or_default());
            }
        }
        Ok(Self { versions, groups })
    }

    pub fn head_settings(&self) -> Vec<Setting> {
        self.groups.values().flat_map(|group| group.head.clone()).collect()
    }

    pub fn base_settings(&self) -> Vec<Setting> {
        self.groups.values().flat_map(|group| group.base.clone()).collect()
    }

    /// `base_runs` and `head_runs` are the commands in the changed scripts and pipelines.
    pub fn weakenings(&self, base_runs: &[&Run], head_runs: &[&Run]) -> Result<Vec<Weakening>> {
        let mut found = Vec::new();
        for (key @ (directory, ecosystem, job), group) in &self.groups {
            let (mut base, mut head) = (group.base.clone(), group.head.clone());
            let mut migrated = false;
            if group.rearranged {
                let (base_tools, head_tools);
                (base_tools, base) = self.in_force(&self.versions.base, key)?;
                (head_tools, head) = self.in_force(&self.versions.head, key)?;
                let does_job =
                    |runs: &[&Run]| runs.iter().any(|run| (run.tool.ecosystem, run.tool.job) == (*ecosystem, *job));
                let adopted = base_tools.is_empty() && *job != Job::Test && does_job(head_runs) && !does_job(base_runs);
                if adopted || !self.has_lasting_code(directory, *ecosystem)? {
                    continue;
                }
                migrated = !base_tools.is_empty() && head_tools.difference(&base_tools).next().is_some();
            }
            let others = || self.groups.iter().filter(|(other, _)| *other != key).map(|(_, group)| group);
            let base_others = (others().flat_map(|group| &group.base).collect(), settings_of(base_runs));
            let head_others = (others().flat_map(|group| &group.head).collect(), settings_of(head_runs));
            let comparison = Comparison {
                versions: self.versions,
                ecosystem: *ecosystem,
                base: Side { directory, settings: &base },
                head: Side { directory, settings: &head },
                base_elsewhere: &only_in(&base_others, &head_others),
                head_elsewhere: &only_in(&head_others, &base_others),
                migrated,
                fallback: Spot { path: group.path.clone(), text: String::new() },
            };
            let weakenings = comparison.weakenings()?.into_iter();
            found.extend(weakenings.filter(|weakening| !migrated || weakening.concern != Concern::Harness));
        }
        Ok(found)
    }

    /// The names of the tools that are configured for a job in a folder, and their settings.
    fn in_force(
        &self,
        project: &Project,
        key: &(String, Ecosystem, Job),
    ) -> Result<(BTreeSet<&'static str>, Vec<Setting>)> {
        let (mut names, mut settings) = (BTreeSet::new(), Vec::new());
        for tool in tools::all().filter(|tool| (tool.ecosystem, tool.job) == (key.1, key.2)) {
            if let Some(own) = effective(project, tool, &key.0)? {
                names.extend(tool.commands.first().filter(|_| tool.name != "tox").map(|_| tool.name));
                settings.extend(own);
            }
        }
        Ok((names, settings))
    }

    /// A package that is new, or gone, has no checks to weaken.
    fn has_lasting_code(&self, directory: &str, ecosystem: Ecosystem) -> Result<bool> {
        let directory = directory.trim_end_matches("/resources");
        Ok(!self.versions.files(ecosystem, Concern::Lint, |path| relative(directory, path).is_some())?.is_empty())
    }
}

type Others<'s> = (Vec<&'s Setting>, Vec<&'s Setting>);

fn settings_of<'r>(runs: &[&'r Run]) -> Vec<&'r Setting> {
    runs.iter().flat_map(|run| &run.settings).collect()
}

/// A setting has moved only if it also left, or arrived at, the other place.
fn only_in(side: &Others, other: &Others) -> Vec<Setting> {
    let stays =
        |setting: &Setting| other.0.iter().chain(&other.1).any(|same| same.path == setting.path && same.means(setting));
    side.0.iter().chain(&side.1).filter(|setting| !stays(setting)).map(|setting| (*setting).clone()).collect()
}
