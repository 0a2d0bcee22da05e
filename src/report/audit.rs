//! The audit, for people.
