//! Options that several commands share.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::git::{Files, Repo};
use crate::policy::{Policy, Scope};

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// An organization policy, added to /etc/guard/policy.toml and GUARD_POLICY
    #[arg(long, global = true, value_name = "FILE")]
    policy: Vec<PathBuf>,
}

impl Global {
    pub fn repo(&self) -> Result<Repo> {
        Repo::discover(&std::env::current_dir().context("cannot read the current directory")?)
    }

    pub fn organization(&self) -> Result<Policy> {
        Policy::organization(&self.policy)
    }

    /// The organization's policy and the repository's, as that stands in `files`.
    pub fn policy(&self, files: &dyn Files, scope: Scope<'_>) -> Result<Policy> {
        let policy = self.organization()?.with_repository(files, scope)?;
        policy.refuse_unknown_rules(&crate::check::rules::all().map(|rule| rule.about.id).collect::<Vec<_>>())?;
        Ok(policy)
    }
}

/// The forms of a command whose result is not a list of findings.
#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Human,
    Json,
}
