//! Rules about what surrounds the tests: configuration, pipelines, harnesses and snapshots.

use super::Rule;

pub const RULES: &[&Rule] = &[];
