//! Instruction files: the record of a run, `guard lint` and `guard audit`.

#[path = "../common/mod.rs"]
mod common;

mod audit;
mod commands;
mod lint;
mod record;
mod reports;
