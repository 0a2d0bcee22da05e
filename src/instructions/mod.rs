//! Finding and parsing AGENTS.md and its relatives, and recording which of them steered a run.

pub mod blocks;
mod checkout;
pub mod imports;
pub mod links;
pub mod loading;
pub mod names;
mod outside;
mod record;
pub mod survey;
mod take;

pub use checkout::Checkout;
pub use names::Kind;
pub use record::{InstructionFile, Origin, Record, Seen, Status};
pub use take::Launch;
