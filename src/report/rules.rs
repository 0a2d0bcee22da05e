//! The rules, explained.
