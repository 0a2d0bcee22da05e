//! Findings in each output format.

use crate::check::Finding;
use crate::text::printable;

pub fn human(findings: &[Finding]) -> String {
    findings.iter().map(|f| format!("{}[{}]: {}\n", f.level, f.rule, printable(&f.message))).collect()
}
