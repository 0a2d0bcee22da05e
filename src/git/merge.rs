//! Three-way merges of one file's text.

use anyhow::Result;
use git2::MergeFileInput;

/// `ours` with the change from `ancestor` to `theirs` applied, if that merges cleanly.
pub fn merge_text(ancestor: &[u8], ours: &[u8], theirs: &[u8]) -> Result<Option<Vec<u8>>> {
    let [ancestor, ours, theirs] = [ancestor, ours, theirs].map(|bytes| {
        let mut input = MergeFileInput::new();
        input.content(bytes);
        input
    });
    let merged = git2::merge_file(&ancestor, &ours, &theirs, None)?;
    Ok(merged.is_automergeable().then(|| merged.content().to_vec()))
}
