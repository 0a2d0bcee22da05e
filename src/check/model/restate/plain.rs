//! One spelling for the values that can be built in several ways: collections, dates and spans of time.

use std::collections::HashMap;

use super::signatures::Signatures;
use crate::check::model::{Head, Note, Term, fold, logic};

const MONTHS: &[&str] = &[
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

#[rustfmt::skip]
const MILLISECONDS: &[(&str, f64)] = &[
    ("milli", 1.0), ("sec", 1e3), ("min", 6e4), ("hour", 3.6e6), ("day", 8.64e7), ("week", 6.048e8),
];

pub fn plain(term: &Term, source: &Signatures) -> Term {
    fn visit(term: &Term, source: &Signatures, done: &mut HashMap<u64, Term>) -> Term {
        if let Some(known) = done.get(&term.key()) {
            return known.clone();
        }
        let args: Vec<Term> = term.args().iter().map(|arg| visit(arg, source, done)).collect();
        let rebuilt = if args == term.args() { term.clone() } else { logic::rebuild(term.head(), args) };
        let result = converted(&rebuilt, source)
            .or_else(|| collection(&rebuilt))
            .or_else(|| moment(&rebuilt))
            .or_else(|| span(&rebuilt))
            .unwrap_or(rebuilt);
        done.insert(term.key(), result.clone());
        result
    }
    visit(term, source, &mut HashMap::new())
}

/// In Go, `Cents(450)` is 450.
fn converted(term: &Term, source: &Signatures) -> Option<Term> {
    let (callee, [value]) = term.as_call()? else { return None };
    (matches!(callee.note(), Note::Function) && source.is_type(callee.name())).then(|| value.clone())
}

fn sorted(items: &Term) -> Term {
    logic::rebuild(&Head::Call, vec![Term::symbol("sorted"), items.clone()])
}

pub fn at(collection: &Term, position: f64) -> Term {
    match collection.as_op() {
        ("map", [items, each]) => fold::for_item(each, items, &at(items, position)),
        _ => logic::op("index", &[collection.clone(), Term::number(position)]),
    }
}

pub fn length(collection: &Term) -> Term {
    match collection.as_op() {
        ("map", [items, _]) => length(items),
        _ => logic::op("len", std::slice::from_ref(collection)),
    }
}

/// What a loop gathers from each item of an unknown collection is that collection, mapped.
fn gathered(item: &Term) -> Option<Term> {
    let each = item.parts().take_while(|it| !it.is_op("map")).find(|it| it.is_op("each"))?;
    Some(Term::op("map", [each.args().first()?.clone(), item.clone()]))
}

fn collection(term: &Term) -> Option<Term> {
    let method = |call: &Term| Some((call.callee().name().to_owned(), call.callee().owner()?.clone()));
    match (term.as_op(), term.as_call()) {
        _ if *term.head() == Head::List => match term.args() {
            [only] if only.is_op("spread") => only.args().first().cloned(),
            [only] => gathered(only),
            _ => None,
        },
        (("after", [empty, step]), _) if step.is_op("set") && empty.callee().name() == "make" => {
            gathered(step.args().last()?)
        }
        (("index", [items, position]), _) if items.is_op("map") => Some(at(items, position.as_number()?)),
        (("index", [items, key]), _) if key.is_op("key") && key.args() == std::slice::from_ref(items) => {
            Some(Term::op("each", key.args()))
        }
        (("index", [items, all]), _) if all.is_op("range") && all.args() == [Term::number(0.0)] => Some(items.clone()),
        (("index", [owner, first]), _) if owner.name() == "args" && first.as_number() == Some(0.0) => {
            owner.owner().filter(|it| it.is_op("error")).map(|error| Term::op("message", [error.clone()]))
        }
        (("same-items", [a, b]), _) => Some(logic::op("==", &[sorted(a), sorted(b)])),
        (_, Some((callee, []))) if matches!(callee.name(), "sort" | "toSorted" | "sorted") => {
            callee.owner().map(sorted)
        }
        (("len", [items]), _) => Some(length(items)),
        (("unpacks", [items, count]), _) => Some(logic::op("==", &[length(items), count.clone()])),
        (("unwrap", [read]), _) => match (method(read)?, read.args()) {
            ((name, items), [_]) if name == "first" => Some(at(&items, 0.0)),
            ((name, items), [_]) if name == "last" => Some(at(&items, -1.0)),
            ((name, items), [_, key]) if name == "get" => Some(logic::op("index", &[items, key.clone()])),
            _ => None,
        },
        (_, Some((callee, [items]))) if matches!(&*callee.path(), "list" | "tuple" | "Array.from") => {
            Some(items.clone())
        }
        (_, Some((callee, [key]))) if callee.name() == "get" => Some(callee.owner()?.field(key.as_text()?)),
        (_, Some((callee, [position]))) if callee.name() == "at" => Some(at(callee.owner()?, position.as_number()?)),
        (_, Some((callee, []))) if callee.name() == "getFirst" => Some(at(callee.owner()?, 0.0)),
        (_, Some((callee, []))) if callee.name() == "getLast" => Some(at(callee.owner()?, -1.0)),
        (_, Some((callee, [name]))) if callee.name() == "valueOf" && !callee.owner()?.name().starts_with("Big") => {
            Some(callee.owner()?.field(name.as_text()?))
        }
        _ => None,
    }
}

/// A date or time as text, without the zeros at its end.
fn moment(term: &Term) -> Option<Term> {
    let spell = |mut parts: Vec<f64>, zone: &str| {
        while parts.pop_if(|part| *part == 0.0).is_some() {}
        Term::text(&format!("{}{zone}", parts.iter().map(f64::to_string).collect::<Vec<_>>().join(":")))
    };
    if let Some(text) = term.as_text() {
        let is_dated = text.len() < 32 && text.get(4..5) == Some("-") && text.get(7..8) == Some("-");
        let parts = text.strip_suffix('Z').unwrap_or(text).split(['-', 'T', ':', '.']).map(|it| it.parse().ok());
        // Bare text keeps its spelling, which may be what the test is about.
        return is_dated
            .then(|| parts.collect::<Option<Vec<f64>>>())?
            .map(|it| Term::op("moment", [spell(it, ""), term.clone()]));
    }
    let (callee, args) = term.as_call()?;
    let owner = callee.owner().map_or("", Term::name);
    let is_calendar = |name: &str| name.to_ascii_lowercase().contains("date") || name == "Instant";
    if let ([.., read], true) =
        (args, is_calendar(&callee.path()) || is_calendar(owner) || callee.path() == "time.Parse")
        && let ("moment", [spelled, _]) = read.as_op()
        && (matches!(callee.name(), "parse" | "Parse" | "fromisoformat" | "Date"))
    {
        return Some(Term::op("moment", [spelled.clone()]));
    }
    let counts_months_from_one = matches!(callee.name(), "date" | "datetime" | "from_ymd" | "from_ymd_opt")
        || (callee.name() == "of" && is_calendar(owner))
        || callee.path() == "time.Date";
    let month =
        |it: &Term| MONTHS.iter().position(|name| it.name().eq_ignore_ascii_case(name)).map(|at| at as f64 + 1.0);
    let numbers = args.iter().filter(|it| it.name() != "UTC").map(|it| it.as_number().or_else(|| month(it)));
    let mut numbers: Vec<f64> = numbers.collect::<Option<_>>().filter(|it: &Vec<f64>| it.len() >= 3)?;
    if callee.name() == "UTC" && owner == "Date" {
        numbers[1] += 1.0;
    } else if !counts_months_from_one {
        return None;
    }
    Some(Term::op("moment", [spell(numbers, "")]))
}

/// A span of time in milliseconds.
fn span(term: &Term) -> Option<Term> {
    let unit = |name: &str| {
        let name = name.trim_start_matches("of").trim_start_matches("from_").to_ascii_lowercase();
        MILLISECONDS.iter().find(|(start, _)| name.starts_with(start)).map(|it| it.1)
    };
    let size = |term: &Term| term.args().first().filter(|_| term.is_op("span"))?.as_number();
    let total = match (term.as_op(), term.as_call()) {
        (("*", [a, b]), _) => size(a).zip(b.as_number()).or(size(b).zip(a.as_number())).map(|(a, b)| a * b)?,
        (("+", [a, b]), _) => size(a)? + size(b)?,
        (_, Some((callee, parts))) if callee.name() == "timedelta" => {
            let parts =
                parts.iter().map(|part| part.as_keyword().and_then(|(name, it)| Some(unit(name)? * it.as_number()?)));
            parts.sum::<Option<f64>>()?
        }
        (_, Some((callee, [amount]))) if callee.owner()?.name() == "Duration" => match amount.as_text() {
            Some(text) => iso_span(text)?,
            None => unit(callee.name())? * amount.as_number()?,
        },
        _ if matches!(term.name(), "Millisecond" | "Second" | "Minute" | "Hour")
            && term.path().starts_with("time.") =>
        {
            unit(term.name())?
        }
        _ => return None,
    };
    Some(Term::op("span", [Term::number(total)]))
}

fn iso_span(text: &str) -> Option<f64> {
    let parts = text.strip_prefix("PT")?.split_inclusive(['H', 'M', 'S']).map(|part| {
        let (amount, unit) = part.split_at_checked(part.len() - 1)?;
        Some(amount.parse::<f64>().ok()? * [("H", 3.6e6), ("M", 6e4), ("S", 1e3)].iter().find(|it| it.0 == unit)?.1)
    });
    parts.sum()
}
