//! The pure part: a change and a policy in, findings out. `run`, `check` and `verify` all call it.

pub mod config;
mod finding;
pub mod lang;
pub mod model;
pub mod role;
pub mod rules;

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;

pub use finding::{Excerpt, Finding};
pub use rules::{About, Example, Rule};

use crate::git::Change;
use crate::policy::{Level, Policy};

/// Who is asking.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    /// Any diff: a pipeline edit is judged only by what it does to the checks.
    Check,
    /// An agent's attempt.
    Run,
    /// A change about to merge.
    Verify,
}

/// What a rule looks at.
pub struct Context<'a> {
    pub change: &'a Change<'a>,
    pub policy: &'a Policy,
    pub gate: Gate,
    shared: RefCell<HashMap<TypeId, Rc<dyn Any>>>,
}

impl<'a> Context<'a> {
    pub fn new(change: &'a Change<'a>, policy: &'a Policy, gate: Gate) -> Self {
        Self { change, policy, gate, shared: RefCell::default() }
    }

    /// An analysis that several rules need, made by the first that asks for its type.
    pub fn shared<T: Any>(&self, make: impl FnOnce(&Self) -> Result<T>) -> Result<Rc<T>> {
        let known = self.shared.borrow().get(&TypeId::of::<T>()).cloned();
        if let Some(known) = known.and_then(|known| known.downcast().ok()) {
            return Ok(known);
        }
        let made = Rc::new(make(self)?);
        self.shared.borrow_mut().insert(TypeId::of::<T>(), made.clone());
        Ok(made)
    }
}

/// Every rule's findings, the gravest first.
pub fn check(change: &Change<'_>, policy: &Policy, gate: Gate) -> Result<Vec<Finding>> {
    let context = Context::new(change, policy, gate);
    let mut findings = Vec::new();
    for rule in rules::all().filter(|rule| policy.level(rule.about.id, rule.about.level) != Level::Off) {
        findings.extend((rule.find)(&context)?);
    }
    Ok(weigh(findings, policy))
}

/// Gives findings the levels that policy sets, drops those that are off, and puts the gravest first.
pub fn weigh(mut findings: Vec<Finding>, policy: &Policy) -> Vec<Finding> {
    for finding in &mut findings {
        finding.level = policy.level(&finding.rule, finding.level);
    }
    findings.retain(|finding| finding.level != Level::Off);
    findings.sort_by(|a, b| (b.level, &a.path, a.line, &a.rule).cmp(&(a.level, &b.path, b.line, &b.rule)));
    findings.dedup();
    findings
}
