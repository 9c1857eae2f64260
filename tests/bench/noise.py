"""The real noise that step detection is tested on: unchanged suites, run side by side with up to two busy processes."""

import contextlib
import csv
import random
import sys
from concurrent.futures import ThreadPoolExecutor

from advice import package
from harness import FIXTURES, Process, report, run, with_plugins, with_pytest
from measure import WORK

RUNS = 200
OF_SESSION = ["startup_seconds", "duration_seconds", "wrap_up_seconds"]
OF_TESTS = ["cpu_seconds", "runqueue_seconds", "wait_seconds"]


def figures(suite):
    log, options = WORK / f"noise-{suite.name}.jsonl", with_plugins()
    options["env"]["PYTHONPATH"] = f"{suite.folder}/src:{suite.folder}:{suite.folder.parent}/needs"
    run(*with_pytest(*suite.arguments.split(), f"--slotscope-log={log}"), cwd=suite.folder, **options)
    said = report(log)
    assert said["complete"]
    return [said["session"][key] for key in OF_SESSION] + [said["summary"][key] for key in OF_TESTS]


def one_round(suites, busy):
    with contextlib.ExitStack() as neighbours, ThreadPoolExecutor() as pool:
        for _ in range(busy):
            neighbours.enter_context(Process(WORK / "busy", sys.executable, "-c", "while True: pass"))
        return list(pool.map(figures, suites))


def noise():
    computes = "tests/test_tenacity.py::TestWaitConditions::test_wait_random_exponential_statistically"
    suites = {
        "waiting": package("tenacity", "9.2.1", f"tests/test_tenacity.py --deselect={computes}", "tornado typeguard"),
        "computing": package("marshmallow", "4.4.0", "tests/test_schema.py", "simplejson tzdata"),
    }
    chance = random.Random(1)
    # The first round compiles the files.
    rounds = [one_round(suites.values(), chance.randrange(3)) for _ in range(RUNS + 1)][1:]
    for name, runs in zip(suites, zip(*rounds, strict=True), strict=True):
        with (FIXTURES / f"noise-{name}.csv").open("w", newline="") as file:
            rows = ([f"{seconds:.3f}" for seconds in run] for run in runs)
            csv.writer(file, lineterminator="\n").writerows([OF_SESSION + OF_TESTS, *rows])
