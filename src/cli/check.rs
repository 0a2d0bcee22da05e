use anyhow::Result;

use super::{Exit, Global};
use crate::check::{Gate, check};
use crate::git::Change;
use crate::policy::{Level, Scope};
use crate::report::findings::{self, Format};
use crate::text::count;

#[derive(clap::Args)]
pub struct Args {
    /// The target; the diff starts at its merge base with the head, and policy comes from its tip
    #[arg(long, value_name = "REV", default_value = "HEAD")]
    base: String,
    /// The commit to check [default: the working tree]
    #[arg(long, value_name = "REV")]
    head: Option<String>,
    /// Also fail on findings that need a review
    #[arg(long)]
    strict: bool,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args, global: &Global) -> Result<Exit> {
    let repo = global.repo()?;
    let (tip, head) = (repo.commit(&args.base)?, repo.commit(args.head.as_deref().unwrap_or("HEAD"))?);
    let base = repo.tree(repo.merge_base(tip, head)?)?;
    let head = repo.tree(if args.head.is_some() { head } else { repo.snapshot()? })?;
    let change = Change::between(&base, &head)?;
    let policy = global.policy(&repo.tree(tip)?, Scope::Above(change.paths().collect()))?;
    let found = check(&change, &policy, Gate::Check)?;
    let failing = if args.strict { Level::Review } else { Level::Deny };
    let passed = found.iter().all(|finding| finding.level < failing);
    let verdict = match change.files.len() {
        0 if args.head.is_none() && args.base == "HEAD" => {
            "passed: nothing is uncommitted; to check a branch, name its target, as in --base main".to_owned()
        }
        files => {
            let outcome = if passed { "passed" } else { "failed" };
            format!("{outcome}: {} in {}", findings::tally(&found), count(files, "changed file"))
        }
    };
    findings::print(args.format, &found, passed, &verdict)?;
    Ok(Exit::passed_if(passed))
}
