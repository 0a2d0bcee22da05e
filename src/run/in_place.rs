//! An attempt in the checkout itself, for machines without a copy-on-write view. Afterwards the checkout is put back,
//! so that from there on the run goes as it does when staged.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::apply::apply;
use super::stage::Stage;
use crate::git::{FileChange, Oid, Repo, RepoPath};
use crate::sandbox::Writes;

/// What says which branch is checked out and what is staged. The sandbox itself restores git's settings and hooks.
const GIT_STATE: [&str; 2] = ["HEAD", "index"];

/// The checkout as it was before the agent started.
pub struct Before {
    git_state: Vec<(PathBuf, Vec<u8>)>,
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
        let files = GIT_STATE.iter().map(|name| repo.git_dir().join(name)).filter(|file| file.exists());
        let git_state = files.map(|file| Ok((file.clone(), fs::read(file)?))).collect::<Result<_>>()?;
        Ok(Self { git_state, head: repo.commit("HEAD")?, ignored, start })
    }

    /// Takes what the agent wrote out of the checkout. `keep` must make a tree safe before it is displaced.
    pub fn leave(self, stage: &Stage<'_>, keep: &dyn Fn(Oid) -> Result<()>) -> Result<Writes> {
        let repo = stage.repo;
        for (file, bytes) in self.git_state.iter().filter(|(file, bytes)| fs::read(file).ok().as_ref() != Some(bytes)) {
            // Replaced, not written through: the agent may have left a link there.
            let draft = stage.workspace.dir().join("restored");
            let restored = fs::write(&draft, bytes).and_then(|()| fs::rename(draft, file));
            restored.with_context(|| format!("cannot restore {}", file.display()))?;
        }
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
}
