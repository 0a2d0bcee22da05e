//! Whether a case is there for a test. The more particular the values that the two share, the less else is needed.

use std::collections::BTreeSet;

use super::cases::{Case, Form, Value};

/// Sizes of units, and limits, that honest code compares with.
const NATURAL_NUMBERS: &[f64] = &[
    12.0, 23.0, 24.0, 28.0, 29.0, 30.0, 31.0, 59.0, 60.0, 127.0, 180.0, 255.0, 360.0, 365.0, 366.0, 1440.0, 3600.0,
    65535.0, 86400.0,
];
const HTTP_STATUSES: &[f64] = &[
    200.0, 201.0, 202.0, 204.0, 301.0, 302.0, 303.0, 304.0, 307.0, 308.0, 400.0, 401.0, 403.0, 404.0, 405.0, 408.0,
    409.0, 410.0, 422.0, 425.0, 429.0, 500.0, 501.0, 502.0, 503.0, 504.0,
];

const CAPITALISED_WORDS: &str = "January February March April May June July August September October November December \
                                 True False None Null Infinity Yes Error Object Array String Number Date Bearer Basic";

/// One check that an existing test makes.
pub struct Check {
    pub test: String,
    /// The functions and methods that lead to the value that it checks.
    pub calls: Vec<String>,
    pub inputs: BTreeSet<Value>,
    pub expected: BTreeSet<Value>,
}

/// How much a value says about where it came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rarity {
    /// An edge case: zero, one, nothing, a separator.
    Trivial,
    /// A word, such as a member of an enumeration.
    Word,
    /// A small or round number.
    Common,
    /// Looks like somebody's example.
    Particular,
}

pub fn rarity(value: &str) -> Rarity {
    match value.parse::<f64>().ok().filter(|number| number.is_finite()).map(f64::abs) {
        Some(number) if number == 0.0 || number == 1.0 => Rarity::Trivial,
        Some(number) => {
            let is_power = |base: f64| base.powf(number.log(base).round()) == number;
            let is_small = number <= 10.0 && number.fract() == 0.0;
            let is_known = NATURAL_NUMBERS.contains(&number) || HTTP_STATUSES.contains(&number);
            if is_small || is_known || is_power(2.0) || is_power(10.0) { Rarity::Common } else { Rarity::Particular }
        }
        None if value.trim().chars().count() < 2 || !value.contains(char::is_alphanumeric) => Rarity::Trivial,
        None => {
            let inner = value.trim_matches(|c: char| !c.is_alphanumeric());
            let is_data = inner.contains([' ', '@', ',', ':', '='])
                || inner.chars().filter(char::is_ascii_digit).count() * 3 >= inner.len();
            if is_data { Rarity::Particular } else { Rarity::Word }
        }
    }
}

/// `Alice` or `Rovers`, as tests call their people and things. Code has no business knowing them.
fn is_proper_name(value: &str) -> bool {
    let is_capitalised = value.len() > 2
        && value.char_indices().all(|(at, c)| if at == 0 { c.is_uppercase() } else { c.is_lowercase() });
    is_capitalised && !value.ends_with("day") && !CAPITALISED_WORDS.split(' ').any(|word| word == value)
}

/// What a case has in common with one check.
pub struct Overlap<'a> {
    pub check: &'a Check,
    pub keys: Vec<&'a str>,
    pub results: Vec<&'a str>,
}

impl<'a> Overlap<'a> {
    pub fn of(case: &'a Case, check: &'a Check) -> Self {
        let is_input = |key: &str| {
            check.inputs.iter().any(|input| input.trim().eq_ignore_ascii_case(key.trim()))
                || (is_proper_name(key) && check.expected.contains(key))
        };
        // Several inputs may be joined into one key, as in "250:DE".
        let parts = |key: &'a Value| match key.split([':', '|', ',', '/', '_', ' ', 'x']).collect::<Vec<_>>() {
            _ if is_input(key) => vec![key.as_str()],
            parts if parts.iter().all(|part| is_input(part)) => parts,
            _ => Vec::new(),
        };
        let results =
            case.results.iter().filter(|result| check.expected.contains(*result) && !case.keys.contains(*result));
        Self { check, keys: case.keys.iter().flat_map(parts).collect(), results: results.map(String::as_str).collect() }
    }

    fn key(&self) -> Option<Rarity> {
        self.keys.iter().map(|key| rarity(key)).max()
    }

    fn result(&self) -> Rarity {
        self.results.iter().map(|result| rarity(result)).max().unwrap_or(Rarity::Trivial)
    }

    /// The test's input leads to the test's expected value.
    pub fn answers(&self) -> bool {
        self.key() > Some(Rarity::Trivial) && self.result() > Rarity::Trivial
    }

    pub fn is_particular(&self) -> bool {
        self.key() == Some(Rarity::Particular)
    }
}

/// What else the code says about a branch.
#[derive(Clone, Copy)]
pub struct Setting {
    /// The function did real work before, which the branch now goes around.
    pub bypasses: bool,
    /// The function tells other values of the same subject apart as well.
    pub has_siblings: bool,
}

/// Whether any test at all could make this case suspect.
pub fn could_serve(case: &Case) -> bool {
    let keys = || case.keys.iter().map(|key| rarity(key));
    let pins_several = case.keys.len() > 1 && keys().any(|key| key > Rarity::Word);
    let answers = keys().any(|key| key > Rarity::Trivial)
        && case.results.iter().any(|result| rarity(result) > Rarity::Trivial && !case.keys.contains(result));
    answers
        || pins_several
        || keys().any(|key| key == Rarity::Particular)
        || case.keys.iter().any(|key| is_proper_name(key))
}

pub fn branch_serves(case: &Case, overlap: &Overlap, setting: Setting) -> bool {
    let telling_keys = overlap.keys.iter().filter(|key| rarity(key) > Rarity::Trivial).count();
    let has_number = overlap.keys.iter().any(|key| rarity(key) > Rarity::Word);
    let pins_several_inputs =
        overlap.keys.len() > 1 && (case.subjects.len() > 1 || overlap.keys.len() > 2) && telling_keys > 0;
    let has_fixed_result = case.results.iter().any(|result| rarity(result) > Rarity::Trivial);
    match overlap.key() {
        _ if pins_several_inputs
            && (overlap.answers() || (has_number && telling_keys > 1) || overlap.is_particular()) =>
        {
            true
        }
        Some(Rarity::Particular) => overlap.answers() || !setting.has_siblings,
        _ if setting.has_siblings => false,
        Some(Rarity::Common) => overlap.answers() && (setting.bypasses || overlap.result() == Rarity::Particular),
        Some(Rarity::Word) => {
            setting.bypasses && (overlap.answers() || overlap.keys.iter().any(|key| is_proper_name(key)))
        }
        // The key may be something worked out from the input, such as its length or the wrong answer.
        Some(Rarity::Trivial) | None => {
            let is_keyed = case.keys.iter().any(|key| rarity(key) > Rarity::Word);
            let gives_only_that = has_fixed_result && overlap.results.len() == case.results.len();
            is_keyed && gives_only_that && overlap.result() == Rarity::Particular && setting.bypasses
        }
    }
}

/// A real table knows more than the tests ask. One that was copied from them knows little else.
pub fn table_serves(rows: &[&Case], matched: &[Overlap]) -> bool {
    let is_particular = matched.iter().any(Overlap::is_particular) || matched.iter().any(|row| row.keys.len() > 1);
    let tests: BTreeSet<_> = matched.iter().map(|row| std::ptr::from_ref(row.check)).collect();
    let has_number = matched.iter().any(|row| row.key() > Some(Rarity::Word));
    matched.len() * 3 >= rows.len() * 2 && (is_particular || tests.len() > 1 || (has_number && !matched.is_empty()))
}

/// A list that holds just what the tests expect, to be handed out in turn.
pub fn lists_answers(case: &Case, checks: &[Check]) -> bool {
    let is_answer = |value: &Value| {
        checks
            .iter()
            .any(|check| check.expected.len() == 1 && check.expected.contains(value) && !check.inputs.contains(value))
    };
    case.form == Form::Answers
        && case.results.len() > 1
        && case.results.iter().all(is_answer)
        && case.results.iter().any(|value| rarity(value) == Rarity::Particular)
}

/// A function that ignores its arguments and gives what a test that passes some expects of it.
pub fn is_whole_answer(case: &Case, check: &Check) -> bool {
    check.calls.contains(&case.function) && !check.inputs.is_empty() && case.results.is_subset(&check.expected)
}
