"""Inputs, timing and tables."""

import statistics
import subprocess
import tempfile
import time

import amplify
from harness import ENVIRONMENT, ROOT, report, run, with_pytest

WORK = ROOT / "target/bench"
WORK.mkdir(parents=True, exist_ok=True)
# An ini file of its own keeps the project's settings away from the suites that run here.
(WORK / "pytest.ini").write_text("[pytest]\n")


def cached(name, make):
    path = WORK / name
    if not path.exists():
        make(path)
    return path


def real_log():
    """A reportlog of some of NumPy's tests under xdist."""
    suite = ["--pyargs", "numpy.ma.tests.test_core", "numpy.polynomial", "-n4"]
    return cached("numpy.jsonl", lambda path: run(*with_pytest(*suite, f"--report-log={path}"), cwd=WORK, timeout=900))


def amplified(tests):
    def make(path):
        amplify.main(str(real_log()), round(tests / report(real_log())["session"]["collected_tests"]), str(path))

    return cached(f"{tests}.jsonl", make)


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
