//! Running the goal on the change, here, instead of believing that it passed elsewhere.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, bail, ensure};

use super::Proposal;
use super::claims::GOAL_MISSED;
use crate::check::Finding;
use crate::evidence::Header;
use crate::goal::{Goal, Judgement, Progress};
use crate::policy::{Flags, SandboxMode, Scope};
use crate::run::{DEFAULT_TIMEOUT, Stage, Workspace};
use crate::sandbox::Sandbox;

pub struct Replay<'a> {
    pub hidden_tests: Option<PathBuf>,
    pub sandbox: Option<SandboxMode>,
    /// More goal commands, and grants for `setup` and the critic.
    pub flags: Flags,
    pub secret_paths: Vec<PathBuf>,
    pub progress: Progress<'a>,
    pub warn: &'a dyn Fn(&str),
}

impl Proposal<'_> {
    pub(super) fn replay(&self, replay: &Replay<'_>, findings: &mut Vec<Finding>) -> Result<Judgement> {
        let mut policy =
            self.organization.clone().with_repository(&self.tip, Scope::Everything)?.with_user_configuration()?;
        let mut flags = replay.flags.clone();
        let (mut setup, mut done) = (policy.setup_commands(), Vec::new());
        for (_, run) in self.runs() {
            flags.goal.extend(run.task.goal.iter().cloned());
            setup.extend(
                run.task.contract.setup.iter().filter(|command| !setup.contains(command)).cloned().collect::<Vec<_>>(),
            );
            done.extend(run.task.contract.definition_of_done.iter().cloned());
        }
        policy = policy.with_flags(flags);
        let commands = policy.goal_commands();
        ensure!(
            !commands.is_empty(),
            "there is no goal to replay; set `[goal] commands` in .guard/policy.toml, or pass --goal"
        );

        let (sandbox, workspace) =
            (Sandbox::choose(replay.sandbox)?, Workspace::create(self.repo, &Header::new_id()?)?);
        if let Some(reason) = &sandbox.confinement().fallback_reason {
            (replay.warn)(&format!("replaying in the sandbox `{}`, which guarantees less: {reason}", sandbox.mode()));
        }
        let mut stage = Stage::new(self.repo, &policy, &sandbox, self.repo.snapshot()?, workspace)?;
        stage.secret_paths.extend(replay.secret_paths.iter().cloned());
        stage.deadline = Some(Instant::now() + policy.limits().timeout.map_or(DEFAULT_TIMEOUT, |period| period.0));
        // The head may bring new dependencies, and the base's tests are run with them too.
        if let (_, Some(failure)) = stage.set_up(self.head.id(), &setup, &|_| {})? {
            bail!("cannot replay: {failure}");
        }
        let issues: Vec<_> = self.runs().filter_map(|(_, run)| run.task.contract.issue.clone()).collect();
        let goal = Goal {
            commands,
            hidden_tests: replay.hidden_tests.clone(),
            critic: stage.critic(issues.join(", "), done)?,
        };
        let judgement = stage.judge(goal, replay.progress, self.base.id(), self.head.id())?;
        findings.extend(judgement.findings.iter().cloned());
        if !judgement.met() {
            let missed = Finding::new(&GOAL_MISSED, format!("on replay, {}", judgement.summary()));
            findings.push(missed.next_step("mend the change until the goal passes"));
        }
        Ok(judgement)
    }
}
