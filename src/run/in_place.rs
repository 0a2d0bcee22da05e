//! An attempt in the checkout itself, for machines without a copy-on-write view. Afterwards the checkout is put back,
//! so that from there on the run goes as it does when staged.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::apply::apply;
use super::stage::Stage;
use crate::git::{FileChange, Oid, Repo, RepoPath};
use crate::sandbox::Writes;

/// What in a git directory runs programs, hides files or says what is checked out.
const GIT_CONTROLS: [&str; 6] = ["config", "config.worktree", "HEAD", "index", "info", "hooks"];

/// The checkout as it was before the agent started.
pub struct Before {
    controls: BTreeMap<PathBuf, (Vec<u8>, fs::Permissions)>,
    head: Oid,
    ignored: HashSet<RepoPath>,
    start: Oid,
}

impl Before {
    /// Puts `start` in the checkout, and notes what will have to be restored.
    pub fn enter(stage: &Stage<'_>, start: Oid) -> Result<Self> {
        let repo = stage.repo;
        let listed = repo
            .git()
            .args(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"])
            .paths()?;
        let ignored = listed.iter().filter_map(|path| RepoPath::root().resolve(path.as_bytes())).collect();
        apply(repo, &stage.workspace, stage.on_disk, start)?;
        Ok(Self { controls: controls(repo)?, head: repo.commit("HEAD")?, ignored, start })
    }

    /// Takes what the agent wrote out of the checkout. `keep` must make a tree safe before it is displaced.
    pub fn leave(self, stage: &Stage<'_>, keep: &dyn Fn(Oid) -> Result<()>) -> Result<Writes> {
        let repo = stage.repo;
        // Before git runs again: a filter planted in its configuration would run unconfined.
        self.restore_controls(repo).context("cannot restore the git directory")?;
        let head = repo.find_commit("HEAD")?;
        if head != Some(self.head) {
            repo.update_ref("HEAD", head, self.head)?;
        }
        // The second pass, under the restored ignore rules, finds what the agent's own rules hid.
        let (mut work, mut expected) = (self.start, self.start);
        for _ in 0..2 {
            let edits = self.edits_since(repo, expected)?;
            work = repo.edit_tree(work, &edits.iter().map(FileChange::edit).collect::<Vec<_>>())?;
            keep(work)?;
            let found = repo.edit_tree(expected, &edits.iter().map(FileChange::edit).collect::<Vec<_>>())?;
            apply(repo, &stage.workspace, found, stage.on_disk)?;
            expected = stage.on_disk;
        }
        let dir = stage.workspace.fresh("in-place")?;
        let removed = repo.export(self.start, work, &dir)?;
        let changes = repo.tree(self.start)?.diff(&repo.tree(work)?)?;
        let written = changes.into_iter().filter(|file| file.new.is_some()).map(|file| file.path).collect();
        Ok(Writes { dir, written, removed })
    }

    /// The user's ignored files are not the agent's work, even if it deleted the rule that ignored them.
    fn edits_since(&self, repo: &Repo, tree: Oid) -> Result<Vec<FileChange>> {
        let mut changes = repo.tree(tree)?.diff(&repo.tree(repo.snapshot()?)?)?;
        let was_ignored =
            |path: &RepoPath| path.ancestors().chain([path.clone()]).any(|place| self.ignored.contains(&place));
        changes.retain(|file| file.old.is_some() || !was_ignored(&file.path));
        Ok(changes)
    }

    fn restore_controls(&self, repo: &Repo) -> Result<()> {
        let now = controls(repo)?;
        for file in now.keys().filter(|file| now.get(*file) != self.controls.get(*file)) {
            fs::remove_file(file)?;
        }
        for (file, (bytes, permissions)) in self.controls.iter().filter(|(file, saved)| now.get(*file) != Some(saved)) {
            fs::create_dir_all(file.parent().unwrap_or(file))?;
            fs::write(file, bytes)?;
            fs::set_permissions(file, permissions.clone())?;
        }
        Ok(())
    }
}

fn controls(repo: &Repo) -> Result<BTreeMap<PathBuf, (Vec<u8>, fs::Permissions)>> {
    let shared = GIT_CONTROLS.iter().filter(|name| ["config", "info", "hooks"].contains(name));
    let places = GIT_CONTROLS
        .iter()
        .map(|name| repo.git_dir().join(name))
        .chain(shared.map(|name| repo.common_dir().join(name)));
    let mut found = BTreeMap::new();
    for place in places {
        let inside = fs::read_dir(&place).into_iter().flatten().flatten().map(|entry| entry.path());
        for file in inside.chain([place.clone()]).filter(|file| file.is_file()) {
            found.insert(file.clone(), (fs::read(&file)?, file.metadata()?.permissions()));
        }
    }
    Ok(found)
}
