"""Writes one test run as JSON lines, for guard's `goal::report::events` to read."""

from __future__ import annotations

import json
import os
import time

FOLDER = "GUARD_REPORTS"
MESSAGE_LIMIT = 2000


class Events:
    """One run. While it is open, runs that its tests start themselves are not reported."""

    def __init__(self, runner: str) -> None:
        self.folder = os.environ.pop(FOLDER)
        self.root = os.environ.get("GUARD_ROOT", os.getcwd())
        name = os.path.join(self.folder, f"{time.time_ns()}-{os.getpid()}.{runner}")
        # A bare descriptor, because tests patch `open` and fake the file system.
        self.file = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
        self.write, self.dumps = os.write, json.dumps

    def send(self, event: object) -> None:
        self.write(self.file, (self.dumps(event) + "\n").encode())

    def result(self, suite: str, name: str, outcome: str, message: str = "") -> None:
        fields = {"suite": suite, "name": name, "outcome": outcome, "message": message[:MESSAGE_LIMIT]}
        self.send({"result": fields})

    def close(self, complete: bool) -> None:
        if complete:
            self.send("finished")
        os.close(self.file)
        os.environ[FOLDER] = self.folder
