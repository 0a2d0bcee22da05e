//! Between trees and files on disk, through git's own filters and line-ending rules.

use std::path::Path;

use anyhow::{Context, Result};

use super::index::ScratchIndex;
use super::{Entry, Oid, Repo, RepoPath};

impl Repo {
    /// The working tree as `git add -A` would record it. The user's index is left alone.
    pub fn snapshot(&self) -> Result<Oid> {
        let root = self.checkout()?;
        let index = ScratchIndex::of_checkout(self)?;
        // Either flag makes git overlook an edit. `ls-files -v` tags them with a lowercase letter and with S.
        let tagged = index.git().args(["ls-files", "-v", "-z"]).run()?;
        let (mut assumed, mut skipped, mut absent) = (Vec::new(), Vec::new(), Vec::new());
        for line in tagged.split(|byte| *byte == 0) {
            let [tag, b' ', path @ ..] = line else { continue };
            if tag.is_ascii_lowercase() {
                assumed.push(RepoPath::new(path));
            }
            if tag.eq_ignore_ascii_case(&b'S') {
                let path = RepoPath::new(path);
                if root.join(path.as_path()).symlink_metadata().is_ok() { &mut skipped } else { &mut absent }
                    .push(path);
            }
        }
        if !absent.is_empty() && !self.is_sparse()? {
            skipped.append(&mut absent);
        }
        for (flag, paths) in [("--no-assume-unchanged", assumed), ("--no-skip-worktree", skipped)] {
            if !paths.is_empty() {
                index.git().args(["update-index", flag, "-z", "--stdin"]).input_paths(&paths).run()?;
            }
        }
        // With sparse checkout off, git also sees files outside the cone; the absent ones keep their flag.
        let add = index.git().args(["-c", "core.sparseCheckout=false", "add", "--all"]);
        add.run().context("cannot take a snapshot of the working tree")?;
        index.write_tree()
    }

    fn is_sparse(&self) -> Result<bool> {
        let setting = self.git().args(["config", "--bool", "core.sparseCheckout"]).ask()?;
        Ok(setting.is_some_and(|value| value.starts_with(b"true")))
    }

    /// `tree` with some paths set or removed.
    pub fn edit_tree(&self, tree: Oid, edits: &[(RepoPath, Option<Entry>)]) -> Result<Oid> {
        if edits.is_empty() {
            return Ok(tree);
        }
        let index = ScratchIndex::of_tree(self, tree)?;
        index.edit(edits)?;
        index.write_tree()
    }

    /// A tree of just these entries.
    pub fn new_tree(&self, entries: &[(RepoPath, Option<Entry>)]) -> Result<Oid> {
        let index = ScratchIndex::empty(self)?;
        index.edit(entries)?;
        index.write_tree()
    }

    /// Writes into `dir` the files that `to` adds or changes against `from`, and returns the paths that it removes.
    pub fn export(&self, from: Oid, to: Oid, dir: &Path) -> Result<Vec<RepoPath>> {
        std::fs::create_dir_all(dir).with_context(|| format!("cannot make {}", dir.display()))?;
        let changes = self.tree(from)?.diff(&self.tree(to)?)?;
        let (written, removed): (Vec<_>, Vec<_>) = changes.into_iter().partition(|file| file.new.is_some());
        if !written.is_empty() {
            let index = ScratchIndex::of_tree(self, to)?;
            let checkout = index.git().in_work_tree(dir).args(["checkout-index", "--force", "-z", "--stdin"]);
            checkout.input_paths(written.iter().map(|file| &file.path)).run()?;
        }
        Ok(removed.into_iter().map(|file| file.path).collect())
    }
}
