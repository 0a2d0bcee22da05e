//! Broken bundles.
