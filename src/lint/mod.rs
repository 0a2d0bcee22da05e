//! Checks on policy and instruction files.
