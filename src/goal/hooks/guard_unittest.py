"""Makes unittest's text runner report each test to guard."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSubTest": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


def wrap(runner: Any) -> None:
    run = runner.run

    def run_and_report(self: Any, suite: Any) -> Any:
        if "GUARD_REPORTS" not in os.environ:
            return run(self, suite)
        from guard_events import Events

        events = Events("unittest")
        make_result = self._makeResult
        self._makeResult = lambda: listen(make_result(), events)
        if os.environ.get("GUARD_KEEP_GOING"):
            self.failfast = False
        try:
            result = run(self, suite)
        finally:
            del self._makeResult
        events.close(complete=not result.shouldStop)
        return result

    runner.run = run_and_report


def listen(result: Any, events: Any) -> Any:
    def listener(method: str, add: Any) -> Any:
        def add_and_report(test: Any, *details: Any) -> None:
            add(test, *details)
            error = details[-1] if details and isinstance(details[-1], tuple) else None
            if error or method != "addSubTest":
                report(events, test, OUTCOMES[method], f"{error[0].__name__}: {error[1]}" if error else "")

        return add_and_report

    for method in OUTCOMES:
        if hasattr(result, method):
            setattr(result, method, listener(method, getattr(result, method)))
    return result


def report(events: Any, test: Any, outcome: str, message: str) -> None:
    kind = type(test)
    if kind.__name__ == "_FailedTest":
        events.result(test._testMethodName, "", "broken", message.strip().rpartition("\n")[2])
    elif kind.__name__ == "_ErrorHolder":
        if outcome == "failed":
            events.result(test.id(), "", "broken", message)
    elif kind.__name__ != "_SubTest":
        name = test.id().replace(kind.__module__ + ".", "", 1)
        events.result(kind.__module__, name.replace(".", "::", 1), outcome, message)
