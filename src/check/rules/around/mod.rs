//! Rules about what surrounds the tests: configuration, pipelines, harnesses and snapshots.

mod secret_added;

use super::Rule;

pub const RULES: &[&Rule] = &[&secret_added::RULE];
