use anyhow::Result;

use super::{Exit, Global};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, _: &Global) -> Result<Exit> {
    anyhow::bail!("guard stats is not built yet")
}
