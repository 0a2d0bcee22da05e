//! Finding a job's program before anything is started.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::env::{Env, paths_in};
use super::shares::is_system;
use crate::sandbox::Job;
use crate::sandbox::stack::Stack;

pub fn find(job: &Job<'_>, env: &Env, stack: &Stack) -> Result<PathBuf> {
    let name = job.argv.first().filter(|name| !name.is_empty()).context("there is no command to run")?;
    let (root, shown) = (&job.checkout.root, name.display());
    let cwd = root.join(job.cwd.as_path());
    // A program in the repository may come from a layer.
    let source = |path: &Path| {
        let in_repository = path.strip_prefix(root).ok().and_then(|path| stack.find(&path.into()));
        in_repository.map_or_else(|| path.to_owned(), |(source, _)| source)
    };
    if name.as_encoded_bytes().contains(&b'/') {
        let path = tidy(&cwd, name);
        ensure!(source(&path).symlink_metadata().is_ok(), "cannot find the program `{shown}`; check its path");
        let may_run = is_runnable(&source(&path)) || source(&path).is_symlink();
        ensure!(may_run, "`{shown}` is not an executable file; try `chmod +x`, or name its interpreter first");
        return Ok(path);
    }
    let mut candidates = paths_in(env, "PATH").into_iter().map(|dir| cwd.join(dir).join(name));
    match candidates.find(|path| is_runnable(&source(path))) {
        Some(path) => Ok(path),
        None if shown.to_string().contains(' ') => {
            bail!("cannot find the program `{shown}`; give the command and its arguments as separate words")
        }
        None => bail!("cannot find the program `{shown}`; install it, or put it on PATH"),
    }
}

/// `name` from `cwd`, with leading `..` worked out, so that the result shows whether it lies in the repository.
fn tidy(cwd: &Path, name: &OsStr) -> PathBuf {
    let (mut dir, mut rest) = (cwd, Path::new(name));
    while let Ok(after) = rest.strip_prefix("..") {
        (dir, rest) = (dir.parent().unwrap_or(dir), after);
    }
    dir.join(rest)
}

/// The files that a shell line names by absolute paths, as in `/opt/env/bin/python /tmp/check.py`.
///
/// For granting them. The line must be the user's own words: no repository and no agent may grant a path.
pub fn files_named_in(line: &str) -> Vec<PathBuf> {
    let words =
        shlex::split(line).unwrap_or_default().into_iter().map(|word| PathBuf::from(word.trim_end_matches(';')));
    words
        .filter(|path| path.is_absolute() && path.is_file() && !is_system(path) && !path.starts_with("/proc"))
        .collect()
}

pub fn on_path(name: &OsStr, env: &Env, cwd: &Path) -> Option<PathBuf> {
    paths_in(env, "PATH").into_iter().map(|dir| cwd.join(dir).join(name)).find(|path| is_runnable(path))
}

pub fn is_runnable(path: &Path) -> bool {
    path.metadata().is_ok_and(|status| status.is_file() && status.permissions().mode() & 0o111 != 0)
}
