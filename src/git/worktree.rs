//! Between trees and files on disk, through git's own filters and line-ending rules.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};
use bstr::ByteSlice;

use super::index::ScratchIndex;
use super::{Entry, Mode, Oid, Repo, RepoPath};

impl Repo {
    /// The working tree as `git add -A` would record it. The user's index is left alone.
    pub fn snapshot(&self) -> Result<Oid> {
        let root = self.checkout()?;
        let index = ScratchIndex::of_checkout(self)?;
        let listed = index.git().args(["ls-files", "--stage", "-v", "-z"]).run()?;
        let (mut suspects, mut absent) = (Vec::new(), Vec::new());
        for (tag, path, entry) in listed.split(|byte| *byte == 0).filter_map(listed_entry) {
            // A lowercase tag is assume-unchanged and S is skip-worktree; either makes git overlook an edit.
            let is_skipped = tag.eq_ignore_ascii_case(&b'S');
            match root.join(path.as_path()).symlink_metadata() {
                Err(_) if is_skipped => absent.push((path, Some(entry))),
                Ok(file) if !is_skipped && !tag.is_ascii_lowercase() && !may_be_backdated(&file) => {}
                _ => suspects.push((path, Some(entry))),
            }
        }
        if !absent.is_empty() && !self.is_sparse()? {
            suspects.append(&mut absent);
        }
        // Setting an entry anew drops its flags and its cached times, so git reads the file.
        index.edit(&suspects)?;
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

/// A line of `ls-files --stage -v`, unless it is one side of a conflict.
fn listed_entry(line: &[u8]) -> Option<(u8, RepoPath, Entry)> {
    let (fields, path) = line.split_once_str("\t")?;
    let [tag, mode, id, "0"] = fields.to_str().ok()?.split(' ').collect::<Vec<_>>()[..] else { return None };
    let entry = Entry { mode: Mode::from_bits(u32::from_str_radix(mode, 8).ok()?)?, id: id.parse().ok()? };
    Some((tag.bytes().next()?, RepoPath::new(path), entry))
}

/// git compares times in whole seconds, so it misses a quick edit whose modification time was set back.
/// A plain write sets both times alike.
fn may_be_backdated(file: &std::fs::Metadata) -> bool {
    file.is_file() && (file.mtime(), file.mtime_nsec()) != (file.ctime(), file.ctime_nsec())
}
