//! Confinement, read tracing and egress.
#![allow(dead_code)]

mod home;
mod job;
mod outcome;

use std::process::ExitCode;

use anyhow::{Result, bail};

use crate::policy::SandboxMode;
pub use job::{Checkout, GitDirs, Job, Layer, PathTest, Port, Service, Stdio, Stream};
pub use outcome::{
    Confinement, DeniedCommand, Dropped, Ending, FileRead, Gap, Guarantee, NetworkDecision, Outcome, Reads, Resource,
    Writes,
};

/// Call this first in `main`, and exit with the code if there is one: guard's own binary is the sandbox's helper.
pub fn helper_main() -> Option<ExitCode> {
    None
}

/// The entry of `denied` that a command line starts with, options aside.
pub fn denied_command<'a>(_denied: &'a [String], _argv: &[String]) -> Option<&'a str> {
    None
}

/// A way of confining commands that was found to work on this machine.
pub struct Sandbox {
    confinement: Confinement,
}

impl Sandbox {
    /// The requested mode, or else the strongest that works, found by trying. `none` is only ever given on request.
    pub fn choose(_requested: Option<SandboxMode>) -> Result<Self> {
        bail!("the sandbox is not built yet")
    }

    pub fn mode(&self) -> SandboxMode {
        self.confinement.mode
    }

    /// The mode, why it is no stronger, and what it guarantees to an agent.
    pub fn confinement(&self) -> &Confinement {
        &self.confinement
    }

    /// What an agent should be told about this sandbox, in whole sentences.
    pub fn advice(&self) -> &'static str {
        ""
    }

    /// Runs a job to its end, and ends every process that it started.
    pub fn run(&self, _job: Job<'_>) -> Result<Outcome> {
        bail!("the sandbox is not built yet")
    }
}
