"""Inputs, timing and tables."""

import statistics
import subprocess
import sys
import tarfile
import tempfile
import time

from amplify import amplify
from harness import ENVIRONMENT, ROOT, report, succeed, with_pytest

PIP = [sys.executable, "-m", "pip", "-q"]
WORK = ROOT / "target/bench"
WORK.mkdir(parents=True, exist_ok=True)
# An ini file of its own keeps the project's settings away from the suites that run here.
(WORK / "pytest.ini").write_text("[pytest]\n")


def cached(name, make):
    path = WORK / name
    if not path.exists():
        make(path)
    return path


def source_of(name, version, needs=""):
    def fetch(folder):
        succeed(*PIP, "download", "--no-deps", f"--no-binary={name}", f"--dest={folder}", f"{name}=={version}")
        with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
            archive.extractall(folder, filter="data")
        if needs:
            succeed(*PIP, "install", f"--target={folder}/needs", *needs.split(), timeout=600)

    return next(cached(f"{name}-{version}", fetch).glob(f"*-{version}"))


def real_log(kind="plain"):
    """A reportlog of Click's tests under xdist, or with the kind `recorded` a recording."""

    def make(path):
        folder, option = source_of("click", "8.5.1"), "--report-log" if kind == "plain" else "--slotscope-log"
        # That file cannot be collected, which would make the run incomplete.
        command = with_pytest("-n4", "--ignore=tests/test_deprecations.py", f"{option}={path}")
        succeed(*command, cwd=folder, env={"PYTHONPATH": str(folder / "src")}, timeout=900)

    return cached(f"click-{kind}.jsonl", make)


def rounds_for(tests):
    return round(tests / report(real_log())["session"]["collected_tests"])


def amplified(tests, kind="plain"):
    return cached(f"{kind}-{tests}.jsonl", lambda path: amplify(real_log(kind), rounds_for(tests), path))


def sharded(tests, build):
    """A folder with the recordings of a build's four shards."""

    def make(folder):
        folder.mkdir()
        for shard in range(1, 5):
            labels = {"shard": f"{shard}/4", "build": str(build), "branch": "main"}
            amplify(real_log("recorded"), rounds_for(tests / 4), folder / f"{shard}.jsonl", labels, 24 * build)

    return cached(f"build-{build}-{tests}", make)


def once(command):
    """The seconds and the peak megabytes of a whole process. A string goes to the shell."""
    words = ["sh", "-c", command] if isinstance(command, str) else list(map(str, command))
    with tempfile.NamedTemporaryFile("r") as memory:
        began = time.perf_counter()
        timed = ["/usr/bin/time", "-qf%M", f"-o{memory.name}", *words]
        done = subprocess.run(timed, env=ENVIRONMENT, cwd=WORK, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        took = time.perf_counter() - began
        assert done.returncode == 0, done.stderr
        return took, int(memory.read()) / 1000


def race(commands, rounds=5):
    """Median seconds and peak megabytes by name. The commands take turns, after a round that warms the cache."""
    results = [{name: once(command) for name, command in commands.items()} for _ in range(rounds + 1)][1:]
    return {
        name: (statistics.median(each[name][0] for each in results), max(each[name][1] for each in results))
        for name in commands
    }


def span(seconds):
    return f"{seconds * 1000:.0f} ms" if seconds < 0.1 else f"{seconds:.2f} s"


def table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
