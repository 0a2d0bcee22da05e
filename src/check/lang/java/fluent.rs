//! `assertThat(value)`, followed by AssertJ's or Truth's methods, or given a Hamcrest matcher.

use crate::check::model::{Call, Evaluator, Table, Term, logic, lookup};

#[rustfmt::skip]
const METHODS: Table = &[
    ("isEqualTo", "=="), ("isNotEqualTo", "!="), ("isSameAs", "is"), ("isSameInstanceAs", "is"), ("isNotSameAs", "!is"),
    ("isNotSameInstanceAs", "!is"), ("isTrue", "true"), ("isFalse", "!true"), ("isNull", "null"), ("isNotNull", "!null"),
    ("isEmpty", "empty"), ("isNotEmpty", "!empty"), ("hasSize", "sized"), ("hasLength", "sized"), ("isPresent", "ok"),
    ("isNotPresent", "!ok"),
    ("contains", "contains"), ("doesNotContain", "!contains"), ("startsWith", "starts"), ("endsWith", "ends"),
    ("containsMatch", "search"), ("isGreaterThan", ">"), ("isGreaterThanOrEqualTo", ">="), ("isAtLeast", ">="),
    ("isLessThan", "<"), ("isLessThanOrEqualTo", "<="), ("isAtMost", "<="), ("isInstanceOf", "instanceof"),
    ("isExactlyInstanceOf", "instanceof"), ("is", "=="), ("equalTo", "=="), ("nullValue", "null"),
    ("notNullValue", "!null"), ("containsString", "contains"), ("hasItem", "contains"), ("instanceOf", "instanceof"),
    ("closeTo", "approx"), ("greaterThan", ">"), ("lessThan", "<"), ("empty", "empty"), ("sameInstance", "is"),
];

/// Methods that only describe the assertion.
const LABELS: &[&str] = &[
    "as",
    "describedAs",
    "withFailMessage",
    "overridingErrorMessage",
    "inOrder",
    "asList",
    "usingRecursiveComparison",
];

pub fn call(evaluator: &mut Evaluator, call: &Call) -> Option<Term> {
    let expect = |subject: Term| Some(Term::op("expect", [subject]));
    if let Some(receiver) = call.receiver().filter(|it| it.is_op("expect")) {
        let args: Vec<Term> = call
            .args
            .iter()
            .map(|arg| if arg.closure().is_some() { arg.clone() } else { evaluator.settle(arg) })
            .collect();
        return expect(method(evaluator, receiver.args().first()?, call.name(), &args));
    }
    match (call.name(), call.args) {
        ("assertThat", [.., subject, matcher]) => {
            let subject = evaluator.settle(subject);
            Some(evaluator.assert(&hamcrest(&subject, matcher)))
        }
        ("assertThat", [subject]) if is_never_reported(evaluator, call) => Some(Term::op("soft", [subject.clone()])),
        ("assertThat" | "then", [subject]) => expect(evaluator.settle(subject)),
        ("that", [subject]) if call.receiver()?.callee().name() == "assertWithMessage" => {
            expect(evaluator.settle(subject))
        }
        ("assertThatThrownBy" | "catchThrowable", [function, ..]) => {
            let subject = evaluator.provoke_call(function, &[]);
            let error = evaluator.raises(&subject, &[]);
            if call.name() == "catchThrowable" { Some(error) } else { expect(error) }
        }
        ("isThrownBy", [function]) => {
            let opener = call.receiver()?;
            let named = Term::symbol(opener.callee().name().trim_start_matches("assertThat"));
            let subject = evaluator.provoke_call(function, &[]);
            expect(evaluator.raises(&subject, &[opener.args().get(1).cloned().unwrap_or(named)]))
        }
        ("assertSoftly", [body]) => Some(evaluator.apply(body, &[Term::symbol("softly")])),
        _ => None,
    }
}

/// Soft assertions fail nothing until `assertAll` is called.
fn is_never_reported(evaluator: &Evaluator, call: &Call) -> bool {
    let is_soft = call.receiver().is_some_and(|it| it.spine().any(|part| part.name() == "SoftAssertions"));
    is_soft && !evaluator.here().file.text.contains("assertAll()")
}

/// Makes the claim of one method, and gives the subject of the next.
fn method(evaluator: &mut Evaluator, subject: &Term, name: &str, args: &[Term]) -> Term {
    let with = |relation: &str, left: &Term, right: &Term| logic::op(relation, &[left.clone(), right.clone()]);
    let message = || logic::op("message", std::slice::from_ref(subject));
    let is_truth = evaluator.here().file.text.contains("common.truth");
    let claim = match (name, args, subject.as_op()) {
        _ if LABELS.contains(&name) && name != "inOrder" => return subject.clone(),
        ("inOrder", [], ("in-any-order", [items, expected])) => with("==", items, expected),
        ("hasMessageThat" | "message", [], _) => return message(),
        ("hasCauseThat" | "cause", [], _) => return Term::call(subject.field("getCause"), Vec::new()),
        ("isWithin", [tolerance], _) => return Term::op("within", [subject.clone(), tolerance.clone()]),
        ("extracting", [function], _) => return evaluator.operator("extracting", &[subject.clone(), function.clone()]),
        ("satisfies", [function], _) => {
            evaluator.run_body(function, std::slice::from_ref(subject));
            return subject.clone();
        }
        ("of", [expected], ("within", [subject, tolerance])) => {
            logic::op("approx", &[subject.clone(), expected.clone(), tolerance.clone()])
        }
        ("isCloseTo" | "isEqualTo", [expected, offset], _) => {
            let tolerance =
                offset.args().last().filter(|_| !offset.callee().name().contains("ercent")).unwrap_or(offset);
            logic::op("approx", &[subject.clone(), expected.clone(), tolerance.clone()])
        }
        ("isInstanceOf" | "isExactlyInstanceOf", _, ("error", [thrower])) => return evaluator.raises(thrower, args),
        ("hasMessage" | "withMessage", [text], _) => with("==", &message(), text),
        ("hasMessageContaining" | "withMessageContaining", [text], _) => with("contains", &message(), text),
        ("hasMessageStartingWith" | "withMessageStartingWith", [text], _) => with("starts", &message(), text),
        ("hasToString", [text], _) => with("==", &logic::op("text", std::slice::from_ref(subject)), text),
        ("hasValue", [value], _) => with("==", subject, &Term::call(Term::symbol("Some"), vec![value.clone()])),
        ("isZero", [], _) => with("==", subject, &Term::number(0.0)),
        ("isPositive", [], _) => with(">", subject, &Term::number(0.0)),
        ("containsExactly", items, _) if is_truth => {
            evaluator.assert(&with("same-items", subject, &Term::list(items)));
            return Term::op("in-any-order", [subject.clone(), Term::list(items)]);
        }
        ("containsExactly", items, _) => with("==", subject, &Term::list(items)),
        ("containsExactlyElementsOf", [items], _) => with("==", subject, items),
        ("containsExactlyInAnyOrder", items, _) => with("same-items", subject, &Term::list(items)),
        ("contains", items @ [_, _, ..], _) => {
            logic::op("&&", &items.iter().map(|item| with("contains", subject, item)).collect::<Vec<_>>())
        }
        ("containsEntry", [key, value], _) => with("==", &Term::call(subject.field("get"), vec![key.clone()]), value),
        _ => {
            let args: Vec<Term> = args.iter().map(|arg| evaluator.settle(arg)).collect();
            relation(subject, name, &args)
        }
    };
    evaluator.assert(&claim);
    subject.clone()
}

fn relation(subject: &Term, name: &str, args: &[Term]) -> Term {
    match lookup(METHODS, name).filter(|relation| logic::arity(relation) == Some(args.len() + 1)) {
        Some("==") if args[0].as_bool().is_some() => {
            if args[0].as_bool() == Some(true) {
                subject.clone()
            } else {
                logic::not(subject)
            }
        }
        Some(relation) => logic::op(relation, &[std::slice::from_ref(subject), args].concat()),
        None => Term::call(subject.field(name), args.to_vec()),
    }
}

fn hamcrest(subject: &Term, matcher: &Term) -> Term {
    let is_matcher = |term: &Term| {
        term.as_call().is_some() && (term.callee().name() == "not" || lookup(METHODS, term.callee().name()).is_some())
    };
    match (matcher.callee().name(), matcher.args().get(1..).unwrap_or_default()) {
        ("is", [inner]) if is_matcher(inner) => hamcrest(subject, inner),
        ("not", [inner]) if is_matcher(inner) => logic::not(&hamcrest(subject, inner)),
        ("not", values) => logic::not(&relation(subject, "is", values)),
        ("contains", items) => logic::op("==", &[subject.clone(), Term::list(items)]),
        (name, args) => relation(subject, name, args),
    }
}
