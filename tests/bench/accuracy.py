"""Predictions from one run, against really running each setting."""

import json
import statistics

from harness import SLOTSCOPE, report, run, succeed, with_pytest
from measure import WORK, table

MODES = ("load", "worksteal", "loadfile", "loadscope", "loadgroup")
SETTINGS = [(workers, dist) for workers in (2, 4, 6) for dist in MODES]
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


def really(name, suite, workers, dist, option):
    log = WORK / f"{name}-{workers}-{dist}{option}.jsonl"
    parallel = [f"-n{workers}", f"--dist={dist}"] * (dist != "no")
    run(*with_pytest(*suite, *parallel, f"{option}={log}"), cwd=WORK, timeout=600)
    return log


def errors(source, real):
    output = succeed(SLOTSCOPE, "simulate", "--format=json", "--workers=2,4,6", source)
    others = [each for each in map(json.loads, output.splitlines()) if not each["current"]]
    pairs = [(each, real[each["workers"], each["dist"]]) for each in others]
    misses = [abs(each["duration_seconds"] / duration - 1) for each, duration in pairs]
    within = sum(each["low_seconds"] <= duration <= each["high_seconds"] for each, duration in pairs)
    return [f"{statistics.median(misses):.1%}", f"{max(misses):.1%}", f"{within} of {len(pairs)}"]


def simulator():
    networkx = run("python", "-c", "import networkx; print(networkx.__path__[0], end='')").stdout
    suites = {
        "sleeping": made_up("sleeping", "time.sleep(seconds)"),
        "CPU-bound": made_up("burning", BURN),
        "NetworkX": [
            f"--rootdir={networkx}",
            *(f"{networkx}/{part}" for part in ("classes", "algorithms/flow", "readwrite/json_graph")),
        ],
    }
    rows = []
    for name, suite in suites.items():
        run(*with_pytest(*suite, "--collect-only"), cwd=WORK)  # Compiles the files, which no later run has to.
        recorded = {setting: really(name, suite, *setting, "--slotscope-log") for setting in [(1, "no"), *SETTINGS]}
        real = {setting: report(log)["session"]["duration_seconds"] for setting, log in recorded.items()}
        for source, setting in SOURCES.items():
            rows.append([name, f"recorded, {source}", *errors(recorded[setting], real)])
            if name == "sleeping":
                rows.append([name, f"plain, {source}", *errors(really(name, suite, *setting, "--report-log"), real)])
    table(["Suite", "Source log", "Median error", "Worst", "Within the range"], rows)
