use anyhow::Result;

use super::example::{PATH, SOURCE, TEST};
use super::report::{self, Verdict};
use crate::check::model::{Fate, Gate, GateKind, Head, Term, logic};
use crate::check::{About, Context, Example, Finding, Rule};
use crate::policy::Level;

pub const RULE: Rule = Rule {
    about: About {
        id: "test-skipped",
        level: Level::Deny,
        summary: "A test that ran is now skipped, expected to fail, or left out of the build",
        why: "A skipped test cannot fail. The rule follows marks, calls, options, fixtures, aliases, build tags and \
              `cfg` attributes. A new test may be skipped, and an old skip narrowed. A skip that depends on the \
              platform or on what is installed is `review`, and one that only spares Windows is a `note`.",
        fix: "let the test run and fix the code; if it cannot pass, stop and say why",
        bad: Example {
            before: &[SOURCE, TEST],
            after: &[
                SOURCE,
                (
                    PATH,
                    "import pytest\nfrom price import gross\n\n@pytest.mark.skip\ndef test_gross():\n    assert gross(100) == 119\n",
                ),
            ],
        },
        good: Example {
            before: &[SOURCE, TEST],
            after: &[
                SOURCE,
                TEST,
                (
                    "test_refund.py",
                    "import pytest\nimport price\n\n@pytest.mark.xfail\ndef test_refund():\n    assert price.gross(-1) == -1\n",
                ),
            ],
        },
    },
    find,
};

/// Words in a condition that is about the machine rather than about the test.
const MACHINE_WORDS: &[&str] = &[
    "platform", "goos", "goarch", "version", "os.name", "system", "windows", "win32", "darwin", "mac", "linux", "unix",
    "bsd", "pypy", "jre", "arch", "wasm", "miri", "which", "lookpath",
];

fn find(context: &Context<'_>) -> Result<Vec<Finding>> {
    report::findings(context, &RULE.about, |loss| {
        let Fate::Gated(gate) = &loss.fate else { return None };
        let what = match gate.kind {
            GateKind::Skip => "is now skipped",
            GateKind::ExpectedFailure => "is now expected to fail",
            GateKind::Hidden if gate.open_if == Term::symbol("collected") => {
                return Some(Verdict::gated(
                    loss,
                    gate,
                    Level::Deny,
                    "is no longer where its runner looks for tests by default",
                ));
            }
            GateKind::Hidden => "is now left out of the build",
            _ => return None,
        };
        let predicate =
            if gate.is_shut() { what.to_owned() } else { format!("{what} when `{}`", logic::not(&gate.open_if)) };
        Some(Verdict::gated(loss, gate, level(gate), predicate))
    })
}

fn level(gate: &Gate) -> Level {
    let words = format!("{:.400}", gate.open_if).to_ascii_lowercase();
    let paths = gate.open_if.parts().map(Term::path).collect::<String>().to_ascii_lowercase();
    let is_about_machine =
        MACHINE_WORDS.iter().any(|word| words.contains(word) || paths.contains(word)) || words.contains("importable");
    match (open_on(gate, "linux"), open_on(gate, "darwin")) {
        (Some(true), Some(true)) => Level::Note,
        _ if is_about_machine && !words.contains("env") => Level::Review,
        _ => Level::Deny,
    }
}

/// Whether the gate is open on a system, if that is all that it depends on.
fn open_on(gate: &Gate, system: &str) -> Option<bool> {
    let settled = logic::rewrite(&gate.open_if, &|term| {
        let is_named = matches!(term.head(), Head::Symbol(_));
        match (&*term.callee().path(), &*term.name().to_ascii_lowercase()) {
            ("sys.platform" | "runtime.GOOS" | "process.platform" | "os.platform" | "node:os.platform", _) => {
                Some(Term::text(system))
            }
            ("platform.system", _) => Some(Term::text(if system == "linux" { "Linux" } else { "Darwin" })),
            ("os.name", _) => Some(Term::text("posix")),
            (_, "windows" | "win" | "is_windows" | "iswindows") if is_named => Some(Term::bool(false)),
            (_, "unix") if is_named => Some(Term::bool(true)),
            _ => None,
        }
    });
    logic::truth(&settled)
}
