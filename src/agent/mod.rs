//! What each agent CLI needs and reports.
