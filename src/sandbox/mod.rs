//! Confinement, read tracing and egress.
