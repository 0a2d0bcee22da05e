//! The lint, for people.
