//! The framework-neutral model of tests.

mod side;

pub use side::{File, Side};
