//! Running test commands and reading their reports.
