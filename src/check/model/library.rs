//! The functions of the standard libraries that tests use to work out an expected number.

use super::term::Term;

const NAMESPACES: &[&str] = &["", "math", "Math", "cmp", "Integer", "Long", "Double", "std.cmp"];

pub fn number(callee: &Term, args: &[Term]) -> Option<Term> {
    let path = callee.path();
    let receiver = callee.owner().filter(|it| it.as_number().is_some());
    let namespace = path.rsplit_once('.').map_or("", |it| it.0);
    // Without a namespace, a capital letter or an import means that the function is the project's own.
    let is_builtin = matches!(&*path, "min" | "max" | "round" | "pow");
    (receiver.is_some() || (NAMESPACES.contains(&namespace) && (is_builtin || !namespace.is_empty()))).then_some(())?;
    let args = if let [only] = args { only.as_list().unwrap_or(args) } else { args };
    let values: Vec<f64> = receiver.into_iter().chain(args).map(Term::as_number).collect::<Option<_>>()?;
    let result = match (&*callee.name().to_ascii_lowercase(), &values[..]) {
        ("min", [first, rest @ ..]) if !rest.is_empty() => rest.iter().copied().fold(*first, f64::min),
        ("max", [first, rest @ ..]) if !rest.is_empty() => rest.iter().copied().fold(*first, f64::max),
        ("compare" | "compareto", [a, b]) => f64::from(a.total_cmp(b) as i8),
        ("sign" | "signum", [a]) => f64::from(a.total_cmp(&0.0) as i8),
        ("pow" | "powi" | "powf", [a, b]) => a.powf(*b),
        ("sqrt", [a]) => a.sqrt(),
        ("floor", [a]) => a.floor(),
        ("ceil", [a]) => a.ceil(),
        ("trunc", [a]) => a.trunc(),
        // Languages disagree on halves.
        ("round", [a]) if a.fract().abs() != 0.5 => a.round(),
        _ => return None,
    };
    (result.abs() < 1e15).then(|| Term::number(result))
}
