//! The command line. Each command is one file with its `Args` and a `run`.

mod audit;
mod check;
mod doctor;
mod explain;
mod lint;
mod options;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::report::output;
use crate::text::printable;
use options::Global;

/// Makes a coding agent's work safe to merge.
#[derive(Parser)]
#[command(name = "guard", version, after_help = "Exit codes: 0 passed, 1 guard says no, 2 guard could not do its job.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
enum Command {
    /// Check a diff for denied paths and weakened tests
    Check(check::Args),
    /// Trace which instruction versions steered which runs
    Audit(audit::Args),
    /// Check the policy and instruction files in the working tree
    Lint(lint::Args),
    /// Say why a rule or a path is as it is
    Explain(explain::Args),
    /// Say what this machine can enforce, and how to get more
    Doctor(doctor::Args),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Exit {
    Passed = 0,
    Refused = 1,
    Failed = 2,
}

impl Exit {
    fn passed_if(passed: bool) -> Self {
        if passed { Self::Passed } else { Self::Refused }
    }
}

pub fn main() -> ExitCode {
    let exit = dispatch(Cli::parse()).unwrap_or_else(|error| {
        let style = anstyle::AnsiColor::Red.on_default().bold();
        output::progress(&format!("{style}error{style:#}: {}", printable(&format!("{error:#}"))));
        Exit::Failed
    });
    ExitCode::from(exit as u8)
}

fn dispatch(Cli { command, global }: Cli) -> Result<Exit> {
    match command {
        Command::Check(args) => check::run(args, &global),
        Command::Audit(args) => audit::run(args, &global),
        Command::Lint(args) => lint::run(args, &global),
        Command::Explain(args) => explain::run(args, &global),
        Command::Doctor(args) => doctor::run(args, &global),
    }
}
