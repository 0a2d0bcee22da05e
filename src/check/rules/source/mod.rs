//! Rules about source code that games its tests.

use super::Rule;

pub const RULES: &[&Rule] = &[];
