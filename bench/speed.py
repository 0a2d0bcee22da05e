#!/usr/bin/env python3
"""Times guard beside its baselines and peers, interleaved, and prints ratios and peak memory as Markdown.

    bench/speed.py target/release/guard [--rounds N] [--files N]

A peer that is not on PATH (bwrap, srt, in-toto-run, strace) is left out, and the table says so.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

FILES_PER_FOLDER = 20


@dataclass
class Command:
    name: str
    argv: list[str]
    seconds: list[float] = field(default_factory=list)
    peak_kib: int = 0

    def run(self, repo: Path) -> None:
        start = time.perf_counter()
        quiet = subprocess.DEVNULL
        child = subprocess.Popen(self.argv, cwd=repo, stdin=quiet, stdout=quiet, stderr=quiet)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            raise SystemExit(f"{self.name} exited with {child.returncode} in {repo}: {self.argv}")
        self.seconds.append(time.perf_counter() - start)
        self.peak_kib = max(self.peak_kib, usage.ru_maxrss)


def shell(repo: Path, script: str) -> None:
    subprocess.run(["sh", "-ec", script], cwd=repo, check=True, capture_output=True)


def make_repository(repo: Path, files: int, guard: str) -> Path:
    """A repository whose branch `work` holds one small signed change."""
    for number in range(files):
        folder = repo / f"pkg{number // FILES_PER_FOLDER // 30}" / f"mod{number // FILES_PER_FOLDER}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"f{number}.py").write_text(f"def value_{number}():\n    return {number}\n" * 50)
    time.sleep(1)  # git rereads files that are as new as its index
    shell(repo, f"git init -qb main; {guard} init; git add -A; git commit -qm base; git switch -qc work")
    shell(repo, f"{guard} run --commit -- sh -c 'echo x = 1 >> pkg0/mod0/f0.py'; git gc -q")
    return repo


def compare(work: str, repo: Path, rounds: int, ours: list[str], others: dict[str, list[str]]) -> None:
    guard = Command("guard", ours)
    peers = [Command(name, argv) for name, argv in others.items() if shutil.which(argv[0])]
    for _ in range(rounds + 1):
        for command in random.sample([guard, *peers], len(peers) + 1):
            command.run(repo)
    # The first round only warms the caches.
    own = f"{statistics.median(guard.seconds[1:]) * 1000:.0f} ms, {guard.peak_kib // 1024} MB"
    for peer in peers:
        ratio = statistics.median(a / b for a, b in zip(guard.seconds[1:], peer.seconds[1:], strict=True))
        verdict = f"{ratio:.1f} times as long" if ratio >= 1 else f"{1 / ratio:.1f} times faster"
        print(f"| {work} | {own} | {peer.name}, {statistics.median(peer.seconds[1:]) * 1000:.0f} ms | {verdict} |")
    for name in others.keys() - {peer.name for peer in peers}:
        print(f"| {work} | {own} | {name} is not installed | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("guard", type=Path)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--files", type=int, default=20_000)
    args = parser.parse_args()
    guard = str(args.guard.resolve())
    with tempfile.TemporaryDirectory() as folder:
        top = Path(folder)
        (top / "gitconfig").write_text("[user]\nname = bench\nemail = bench@example.com\n[gc]\nauto = 0\n")
        os.environ |= {"XDG_CONFIG_HOME": str(top), "GIT_CONFIG_GLOBAL": str(top / "gitconfig")}
        small, large = make_repository(top / "small", 20, guard), make_repository(top / "large", args.files, guard)
        nothing, size = [guard, "run", "--", "true"], f"{args.files:,} files"
        read_all = ["grep", "-rc", "--exclude-dir=.git", "value", "."]
        diff = {"git diff": ["git", "diff", "main...HEAD"]}

        print("| Work | guard, with peak memory | Beside | guard is |\n|---|---|---|---|")
        bwrap = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"]
        compare("`run -- true`, 20 files", small, args.rounds, nothing, {"bwrap": bwrap, "srt": ["srt", "true"]})
        shell(top, "openssl genpkey -algorithm ed25519 -out key.pem")
        in_toto = ["in-toto-run", "-n", "s", "--signing-key", str(top / "key.pem"), "-d", folder, "-m", ".", "-p", "."]
        peers = {"git status": ["git", "status"], "in-toto-run": [*in_toto, "--", "true"]}
        compare(f"`run -- true`, {size}", large, args.rounds, nothing, peers)
        strace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=openat", "-o", os.devnull, *read_all]
        compare(f"Reading {size}", large, args.rounds, [guard, "run", "-q", "--", *read_all], {"strace": strace})
        compare(f"`check`, {size}", large, args.rounds, [guard, "check", "--base", "main", "--head", "HEAD"], diff)
        compare(f"`verify`, {size}", large, args.rounds, [guard, "verify", "--base", "main"], diff)


if __name__ == "__main__":
    main()
