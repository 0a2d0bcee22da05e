//! Which instruction versions steered which runs.
