//! Turning results into text for people and for tools.

pub mod findings;
pub mod output;
