"""Predictions from one run, against really running each setting."""

import json
import statistics
from pathlib import Path

from harness import SLOTSCOPE, report, run, succeed, with_pytest
from measure import WORK, table

MODES = ("load", "worksteal", "loadfile", "loadscope", "loadgroup")
SOURCES = {"serial": (1, "no"), "-n4": (4, "load")}

CONFTEST = """
import time, pytest
def spend(seconds):
    {spend}
@pytest.fixture(scope="session", autouse=True)
def server():
    spend(0.3)
    yield
    spend(0.1)
"""
MODULE = """
import pytest
from conftest import spend
@pytest.fixture(scope="module", autouse=True)
def data():
    spend({fixture})
class TestA:
    @pytest.mark.parametrize("n", range({count}))
    def test_it(self, n): spend({length} * (1 + n % 3))
class TestB(TestA): pass
"""
# For each file: its fixture's cost, and its tests' number and length.
FILES = [(0.2, 3, 0.15), (0, 12, 0.01), (0.1, 5, 0.04), (0.05, 2, 0.1), (0, 8, 0.03), (0.15, 6, 0.02), (0, 2, 0.05)]
BURN = "end = time.thread_time() + seconds\n    while time.thread_time() < end: pass"


def made_up(name, spend):
    folder = WORK / name
    folder.mkdir(exist_ok=True)
    (folder / "conftest.py").write_text(CONFTEST.format(spend=spend))
    for number, (fixture, count, length) in enumerate(FILES):
        (folder / f"test_{number}.py").write_text(MODULE.format(fixture=fixture, count=count, length=length))
    return [folder]


def really(suite, setting, option="--slotscope-log", number=0):
    """Runs a suite, and returns its duration and its log."""
    workers, dist = setting
    log = WORK / f"{Path(suite[-1]).name}-{workers}-{dist}{option}-{number}.jsonl"
    parallel = [f"-n{workers}", f"--dist={dist}"] * (dist != "no")
    run(*with_pytest(*suite, *parallel, f"{option}={log}"), cwd=WORK, timeout=600)
    return report(log)["session"]["duration_seconds"], log


def errors(source, real):
    output = succeed(SLOTSCOPE, "simulate", "--format=json", "--workers=2,4,6", source)
    others = [each for each in map(json.loads, output.splitlines()) if not each["current"]]
    pairs = [(each, real[key][0]) for each in others if (key := (each["workers"], each["dist"])) in real]
    misses = [abs(each["duration_seconds"] / duration - 1) for each, duration in pairs]
    within = sum(each["low_seconds"] <= duration <= each["high_seconds"] for each, duration in pairs)
    return [f"{statistics.median(misses):.1%}", f"{max(misses):.1%}", f"{within} of {len(pairs)}"]


def rows(name, suite, counts=(2, 4, 6), rounds=1, *, plain_too=False):
    """With several rounds, the run of median length stands for each setting, as source and as truth."""
    run(*with_pytest(*suite, "--collect-only"), cwd=WORK)  # Compiles the files, which no later run has to.
    settings = [(1, "no"), *((workers, dist) for workers in counts for dist in MODES)]
    tries = [{setting: really(suite, setting, number=number) for setting in settings} for number in range(rounds)]
    real = {setting: statistics.median_low(each[setting] for each in tries) for setting in settings}
    for source, setting in SOURCES.items():
        yield [name, f"recorded, {source}", *errors(real[setting][1], real)]
        if plain_too:
            yield [name, f"plain, {source}", *errors(really(suite, setting, "--report-log")[1], real)]


def real_package():
    # Real code is as fast as the machine happens to be, so each setting runs three times.
    networkx = run("python", "-c", "import networkx; print(networkx.__path__[0], end='')").stdout
    return rows("NetworkX's `classes`", [f"--rootdir={networkx}", f"{networkx}/classes"], (2, 4), 3)


def simulator():
    sleeping = rows("Sleeping, with shared fixtures", made_up("sleeping", "time.sleep(seconds)"), plain_too=True)
    burning = rows("CPU-bound, with shared fixtures", made_up("burning", BURN))
    table(["Suite", "Source log", "Median error", "Worst", "Within the range"], [*sleeping, *burning, *real_package()])
