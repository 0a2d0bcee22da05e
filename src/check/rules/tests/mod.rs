//! Rules about the tests themselves.

use super::Rule;

pub const RULES: &[&Rule] = &[];
