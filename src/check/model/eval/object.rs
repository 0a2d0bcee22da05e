//! Functions, classes and objects that the tests define, and what has been done to an object so far.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::{Evaluator, Scope};
use crate::check::lang::ir::{Class, ClassKind, Function, Kind, Name};
use crate::check::model::facts::{Gate, GateKind};
use crate::check::model::framework::lookup;
use crate::check::model::term::{Head, Note, Term};
use crate::check::model::{fold, logic};

/// A method whose name starts so changes its object even when its result is used.
const CONSUMING_WORDS: &[&str] = &["next", "pop", "poll", "shift", "dequeue"];
/// An empty object of a type whose name ends so is there to be written to.
const BUFFER_WORDS: &[&str] = &["Buffer", "Builder", "Writer", "IO", "Recorder", "OutputStream"];
const MAX_STEPS: usize = 256;

#[derive(Clone)]
pub enum Code {
    Closure(Rc<Closure>),
    Class(Rc<ClassValue>),
    Module(Scope),
}

#[derive(Clone)]
pub struct Closure {
    pub function: Rc<Function>,
    pub scope: Scope,
    pub receiver: Option<Term>,
    /// The conditions under which it is defined.
    pub gates: Vec<Gate>,
}

pub struct ClassValue {
    pub class: Rc<Class>,
    pub outer: Scope,
    pub gates: Vec<Gate>,
    /// The members and the bases, evaluated on first use.
    inside: OnceCell<(Scope, Vec<Term>)>,
}

/// A value that a variable holds.
#[derive(Clone)]
pub(super) struct Object {
    /// Keeps the identity from being reused.
    _value: Term,
    state: Term,
    class: Option<Rc<ClassValue>>,
    fields: HashMap<Name, Term>,
    /// The object that was given this one to fill, as a command is given a buffer.
    filler: Option<Term>,
}

impl Closure {
    pub fn into_term(self) -> Term {
        let name = if self.function.name.is_empty() { "fn" } else { &self.function.name };
        Term::symbol(name).noting(Note::Code(Code::Closure(Rc::new(self))))
    }
}

impl Term {
    pub fn closure(&self) -> Option<&Rc<Closure>> {
        if let Code::Closure(closure) = self.code()? { Some(closure) } else { None }
    }

    pub fn module(&self) -> Option<&Scope> {
        if let Code::Module(scope) = self.code()? { Some(scope) } else { None }
    }

    pub fn class(&self) -> Option<&Rc<ClassValue>> {
        if let Code::Class(class) = self.code()? { Some(class) } else { None }
    }
}

impl Evaluator<'_> {
    pub(super) fn closure(&mut self, function: &Rc<Function>, scope: &Scope) -> Term {
        self.captured.push(scope.clone());
        let closure = Closure { function: function.clone(), scope: scope.clone(), receiver: None, gates: self.gates() };
        self.framework.define(self, closure)
    }

    pub(super) fn bind_function(&mut self, function: &Function, value: &Term, scope: &Scope) {
        let traits = self.framework.traits();
        // Java's constructors have their class's name and no result type.
        let name =
            if traits.implicit_receiver && function.returns.is_none() { traits.constructor } else { &function.name };
        match &function.owner {
            Some(owner) => scope.define(&format!("{owner}.{name}"), value.clone()),
            None => self.declare(name, value, scope),
        }
        if traits.implicit_receiver {
            scope.define(&format!("{name}/{}", function.params.len()), value.clone());
        }
    }

    pub(super) fn class(&mut self, class: &Rc<Class>, scope: &Scope) -> Term {
        self.captured.push(scope.clone());
        let value =
            ClassValue { class: class.clone(), outer: scope.clone(), gates: self.gates(), inside: OnceCell::new() };
        Term::symbol(&class.name).noting(Note::Code(Code::Class(Rc::new(value))))
    }

    /// The methods of a Rust `impl` are bound as Go's are, as `Type.method`.
    pub(super) fn bind_class(&mut self, class: &Class, value: &Term, scope: &Scope) {
        if class.kind != ClassKind::Impl {
            return scope.define(&class.name, value.clone());
        }
        for node in &class.body {
            if let Kind::Function(function) = &node.kind {
                let inner = scope.child();
                inner.define("Self", self.variable(&class.name, scope));
                scope.define(&format!("{}.{}", class.name, function.name), self.closure(function, &inner));
            }
        }
    }

    /// The scope of a class's own members, and its bases.
    pub fn inside(&mut self, class: &ClassValue) -> (Scope, Vec<Term>) {
        if class.inside.get().is_none() {
            let scope = class.outer.child();
            self.captured.push(scope.clone());
            // Set before the body runs, since the body may name the class.
            let bases = class.class.bases.iter().filter(|base| base.last_name() != Some(&class.class.name));
            let bases = bases.map(|base| self.eval(base, &class.outer)).collect();
            class.inside.get_or_init(|| (scope.clone(), bases));
            self.aside(|it| it.block(&class.class.body, &scope));
        }
        class.inside.get().cloned().unwrap_or_else(|| (class.outer.child(), Vec::new()))
    }

    /// A class and those of its ancestors that the tests define, nearest first.
    pub fn lineage(&mut self, class: &Rc<ClassValue>) -> Vec<Rc<ClassValue>> {
        let (mut lineage, mut next) = (vec![class.clone()], 0);
        while let Some(class) = lineage.get(next).cloned() {
            for base in self.inside(&class).1.iter().filter_map(Term::class) {
                if !lineage.iter().any(|known| Rc::ptr_eq(known, base)) {
                    lineage.push(base.clone());
                }
            }
            next += 1;
        }
        lineage
    }

    fn class_member(&mut self, class: &Rc<ClassValue>, name: &str) -> Option<Term> {
        let inherited = self.lineage(class).iter().find_map(|class| self.inside(class).0.own(name));
        inherited.or_else(|| class.outer.own(&format!("{}.{name}", class.class.name)))
    }

    /// A member that the tests define: of a module, a class, or an object of such a class.
    pub fn member(&mut self, owner: &Term, name: &str) -> Option<Term> {
        match owner.code() {
            Some(Code::Module(scope)) => scope.own(name).or_else(|| {
                let globs = if self.depth < super::MAX_DEPTH / 2 { scope.globs() } else { Vec::new() };
                self.depth += 24;
                let found = globs.iter().find_map(|glob| self.member(glob, name));
                self.depth -= 24;
                found
            }),
            Some(Code::Class(class)) => self
                .object(owner)
                .and_then(|it| it.fields.get(name).cloned())
                .or_else(|| self.class_member(class, name)),
            _ => {
                let object = self.object(owner)?;
                let (field, class) = (object.fields.get(name).cloned(), object.class.clone());
                field.or_else(|| self.class_member(&class?, name).map(|member| bound(&member, owner)))
            }
        }
    }

    /// An object of a class, before its constructor has run.
    pub fn blank(&mut self, value: Term, class: Option<&Rc<ClassValue>>) -> Term {
        let object = Object {
            _value: value.clone(),
            state: value.clone(),
            class: class.cloned(),
            fields: HashMap::new(),
            filler: None,
        };
        self.heap().insert(value.identity(), object);
        value
    }

    pub(super) fn instantiate(&mut self, class: &Rc<ClassValue>, args: &[Term]) -> Term {
        let plain = args.iter().map(|arg| self.state(arg)).collect();
        let object = self.blank(Term::call(Term::symbol(&class.class.name), plain), Some(class));
        self.construct(&object, class, args);
        object
    }

    /// Runs a constructor, or without one fills the fields by name and in their order.
    pub fn construct(&mut self, object: &Term, class: &ClassValue, args: &[Term]) {
        let name = self.framework.traits().constructor;
        let constructor = self.member(object, &format!("{name}/{}", args.len())).or_else(|| self.member(object, name));
        if let Some(constructor) = constructor.filter(|it| it.closure().is_some()) {
            self.apply(&constructor, args);
            return;
        }
        let mut declared = class.class.body.iter().filter_map(|node| match &node.kind {
            Kind::Assign { target, .. } => target.name().cloned(),
            _ => None,
        });
        for arg in args {
            let named = arg.as_keyword().map(|(name, value)| (Name::from(name), value));
            if let Some((name, value)) = named.or_else(|| declared.next().map(|name| (name, arg))) {
                self.put(object, &name, value);
            }
        }
    }

    /// `owner.name`, about to be called.
    pub(super) fn method(&mut self, owner: &Term, name: &str) -> Term {
        if owner.closure().is_some() && self.framework.traits().implicit_receiver {
            return owner.clone();
        }
        if let Some(member) = self.member(owner, name) {
            // The accessor of a Java record has its field's name.
            let is_accessor = self.framework.traits().implicit_receiver && member.code().is_none();
            return if is_accessor { Term::op("constant", [member]) } else { member };
        }
        let held =
            self.state(owner).get(name).filter(|value| *owner.head() == Head::Map || value.code().is_some()).cloned();
        held.or_else(|| imported_member(owner, name)).unwrap_or_else(|| owner.field(name))
    }

    /// `owner.name`, as a value.
    pub fn property(&mut self, owner: &Term, name: &str) -> Term {
        if let Some(value) = self.member(owner, name).or_else(|| self.framework.property(self, owner, name)) {
            return value;
        }
        if let Some(symbol) = imported_member(owner, name) {
            return symbol;
        }
        let state = self.state(owner);
        match lookup(self.framework.traits().idioms, &format!("#{name}")).filter(|_| state.get(name).is_none()) {
            Some(operator) => self.operator(operator, &[state]),
            None if *state.head() == Head::Map
                && state.get(name).is_none()
                && (!state.args().is_empty() || self.run.frames.iter().any(|frame| frame.caller.is_some()))
                && self.framework.traits().strict_booleans
                && state.entries().all(|it| it.0.as_text().is_some()) =>
            {
                Term::null()
            }
            None if state.get(name).is_some() || owner.code().is_some() => fold::field(&state, name),
            None => fold::field(&self.settle(owner), name),
        }
    }

    pub fn index(&mut self, collection: &Term, key: &Term) -> Term {
        if let Some(name) = key.as_text() {
            return self.property(collection, name);
        }
        let operands = [self.state(collection), self.settle(key)];
        fold::value("index", &operands).unwrap_or_else(|| self.operator("index", &operands))
    }

    /// Gives an object made by `blank` a field.
    pub fn put(&mut self, object: &Term, name: &str, value: &Term) {
        self.hold(value);
        self.update(object, |object| drop(object.fields.insert(name.into(), value.clone())));
    }

    pub fn set_field(&mut self, owner: &Term, name: &str, value: &Term) {
        let is_foreign =
            owner.code().is_none() && self.object(owner).is_none() && owner.spine().all(|part| !part.name().is_empty());
        if is_foreign {
            return self.mock(Some(name), &owner.path());
        }
        if owner.code().is_some() {
            self.blank_if_new(owner);
        }
        self.hold(value);
        if owner.code().is_some()
            || self
                .object(owner)
                .is_some_and(|object| object.class.is_some() || *owner.head() == Head::Symbol("self".into()))
        {
            self.update(owner, |object| drop(object.fields.insert(name.into(), value.clone())));
            if owner.as_call().is_none() {
                return;
            }
        } else if value.closure().is_some() && *owner.head() != Head::Map && self.framework.traits().strict_booleans {
            self.mock(Some(name), "");
        }
        self.set_element(owner, &Term::text(name), value);
    }

    pub(super) fn set_element(&mut self, owner: &Term, key: &Term, value: &Term) {
        if self.object(owner).is_none() && matches!(owner.note(), Note::Origin { .. }) {
            let is_module_table = owner.path() == "sys.modules";
            return if is_module_table {
                self.mock(None, key.as_text().unwrap_or("?"))
            } else {
                self.mock(Some(owner.name()), &owner.path())
            };
        }
        let state = self.state(owner);
        if *state.head() == Head::Map && self.is_certain() {
            let entries = state.entries().map(|(key, value)| (key.clone(), value.clone()));
            let state = Term::map(entries.chain([(key.clone(), value.clone())]));
            return self.update(owner, |object| object.state = state);
        }
        let step = self.operator("set", &[key.clone(), value.clone()]);
        self.run.effects.push(step.clone());
        self.push_step(owner, step);
    }

    fn is_certain(&self) -> bool {
        !self
            .run
            .gates
            .iter()
            .any(|open| open.is_lexical() && matches!(open.gate.kind, GateKind::Branch | GateKind::Callback))
    }

    fn heap(&mut self) -> &mut HashMap<usize, Object> {
        if self.run.in_test { &mut self.run.objects } else { &mut self.objects }
    }

    fn object(&self, value: &Term) -> Option<&Object> {
        self.run.objects.get(&value.identity()).or_else(|| self.objects.get(&value.identity()))
    }

    fn update(&mut self, value: &Term, change: impl FnOnce(&mut Object)) {
        let shared = self.objects.get(&value.identity()).filter(|_| self.run.in_test).cloned();
        if let Some(shared) = shared {
            self.run.objects.entry(value.identity()).or_insert(shared);
        }
        self.heap().get_mut(&value.identity()).map(change);
    }

    fn blank_if_new(&mut self, value: &Term) {
        if self.object(value).is_none() {
            self.blank(value.clone(), None);
        }
    }

    /// Starts to track what is done to a value.
    pub fn hold(&mut self, value: &Term) {
        if value.as_literal().is_none() && matches!(value.note(), Note::None | Note::Spelled(_)) {
            self.blank_if_new(value);
        }
    }

    /// A value with all that has been done to it.
    pub fn state(&self, value: &Term) -> Term {
        match self.object(value) {
            Some(Object { state, filler: Some(filler), .. }) => {
                let filler = self.object(filler).map_or(filler, |object| &object.state);
                Term::op("after", [state.clone(), filler.clone()])
            }
            Some(object) => object.state.clone(),
            None => value.clone(),
        }
    }

    /// A value as unknown code receives it: up to date throughout, and with functions summarised.
    pub fn settle(&mut self, value: &Term) -> Term {
        if let Some(closure) = value.closure() {
            return self.summary(value, closure);
        }
        let state = self.state(value);
        self.steps += 1;
        if !matches!(state.head(), Head::List | Head::Map | Head::Keyword(_))
            || self.depth > super::MAX_DEPTH
            || self.steps > super::FILE_STEPS
        {
            return state;
        }
        self.depth += 1;
        let parts: Vec<Term> = state.args().iter().map(|part| self.settle(part)).collect();
        self.depth -= 1;
        if parts == state.args() { state } else { logic::rebuild(state.head(), parts) }
    }

    /// Notes a value that was computed for its effect alone.
    pub fn effect(&mut self, value: &Term) {
        if value.spine().any(|part| part.is_op("expect")) {
            return;
        }
        if value.code().is_none()
            && value.as_literal().is_none()
            && self.object(value).is_none()
            && self.run.effects.last().is_none_or(|last| last.identity() != value.identity())
        {
            self.computed(value);
            self.run.last = Some(value.clone());
            self.run.context = self.run.context.rotate_left(5) ^ value.key();
            self.run.effects.push(value.clone());
            self.apply_to_receiver(value);
        }
    }

    /// Adds a call to the history of the held object that it starts from.
    fn apply_to_receiver(&mut self, call: &Term) {
        let Some(receiver) = call.spine().skip(1).find_map(|part| self.holder_of(part).map(|held| (part, held))) else {
            return;
        };
        let (part, held) = receiver;
        if !call.spine().take_while(|it| it.identity() != part.identity()).any(|it| it.as_call().is_some()) {
            return;
        }
        let step = logic::rewrite(call, &|term| (term == part).then(|| Term::symbol("·")));
        self.push_step(&held, step);
    }

    /// The held value that `state` is the present state of.
    fn holder_of(&self, state: &Term) -> Option<Term> {
        let origin = state.spine().find(|part| !part.is_op("after"))?;
        self.object(origin).map(|_| origin.clone())
    }

    fn push_step(&mut self, value: &Term, step: Term) {
        let Some(held) = value.spine().find_map(|part| self.holder_of(part)) else { return };
        self.update(&held, |object| {
            let mut history = logic::operands("after", &object.state).to_vec();
            if history.len() > MAX_STEPS {
                let folded = Term::list(history.split_off(1));
                history.push(folded);
            }
            history.push(step);
            object.state = Term::op("after", history);
        });
    }

    /// What an unknown call does to its receiver and its arguments, as far as that can be guessed.
    pub(super) fn record_call(&mut self, receiver: Option<&Term>, args: &[Term], call: &Term, discarded: bool) {
        let name = call.callee().name();
        if let (Some(list), "append" | "push" | "add", [item]) = (receiver, name, args)
            && let Some(items) = self.state(list).as_list().filter(|_| self.is_certain())
        {
            let state = Term::list([items, std::slice::from_ref(item)].concat());
            self.blank_if_new(call);
            return self.update(list, |object| object.state = state);
        }
        if !discarded && CONSUMING_WORDS.iter().any(|word| name.to_ascii_lowercase().starts_with(word)) {
            self.apply_to_receiver(call);
        }
        let filler = call.spine().skip(1).find_map(|part| self.holder_of(part));
        for arg in args.iter().map(|arg| arg.as_keyword().map_or(arg, |(_, value)| value)) {
            let is_empty = arg.args().len() <= usize::from(arg.as_call().is_some()) || arg.callee().name() == "new";
            if !discarded && is_empty && BUFFER_WORDS.iter().any(|word| arg.callee().name().ends_with(word)) {
                self.update(arg, |object| object.filler = Some(call.clone()));
            }
            let is_mutable =
                matches!(arg.head(), Head::List | Head::Map) || logic::is_constructor(arg.callee()) || is_empty;
            if !discarded || !is_mutable || self.object(arg).is_none() || arg.class().is_some() {
                continue;
            }
            match &filler {
                Some(filler) if is_empty && filler.identity() != arg.identity() => {
                    self.update(arg, |object| object.filler = Some(filler.clone()))
                }
                Some(_) => {}
                None => {
                    let state = self.state(arg);
                    self.push_step(arg, logic::rewrite(call, &|term| (*term == state).then(|| Term::symbol("·"))));
                }
            }
        }
    }
}

/// A method, tied to the object that it was read from.
pub fn bound(member: &Term, receiver: &Term) -> Term {
    match member.closure() {
        Some(closure) => Closure { receiver: Some(receiver.clone()), ..(**closure).clone() }.into_term(),
        None => member.clone(),
    }
}

/// `invoice.vat_on` is the same symbol as an imported `vat_on`, and `self.assertEqual` as `assertEqual`.
fn imported_member(owner: &Term, name: &str) -> Option<Term> {
    let is_namespace = match owner.note() {
        Note::Origin { is_module, .. } => *is_module || owner.name().starts_with(char::is_lowercase),
        Note::Code(code) => matches!(code, Code::Module(_)),
        _ => *owner.head() == Head::Symbol("self".into()),
    };
    is_namespace.then(|| Term::imported(name, &format!("{}.{name}", owner.path()), false))
}
