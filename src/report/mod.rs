//! Turning results into text for people and for tools.

pub mod audit;
pub mod findings;
pub mod lint;
pub mod output;
pub mod rules;
