//! Finding and parsing AGENTS.md and its relatives.

pub mod blocks;
pub mod names;
