"""What a plan saves on real packages' suites, and what making and following one costs."""

import json
import random
import statistics

from harness import SLOTSCOPE, report, run, succeed, with_pytest
from measure import amplified, cached, race, source_of, span, table

# What Uvicorn's tests import.
UVICORN = """a2wsgi click h11 httptools httpx2 pytest-mock python-dotenv pyyaml trustme uvloop watchfiles websockets
wsproto zttp"""


def saving(name, folder, workers, *arguments, rounds=3):
    """The plan is learnt from one run under `load`. Then the modes take turns."""

    def duration(log, *options):
        command = with_pytest(*arguments, f"-n{workers}", *options, f"--slotscope-log={log}")
        run(*command, cwd=folder, env={"PYTHONPATH": str(folder.parent / "needs")}, timeout=600)
        recorded = report(folder / log)
        assert recorded["complete"]
        return recorded["session"]["duration_seconds"]

    duration("learn.jsonl")
    said = json.loads(succeed(SLOTSCOPE, "plan", "--format=json", "-oplan.json", "learn.jsonl", cwd=folder))
    modes = ["--dist=load", "--dist=worksteal", "--slotscope-plan=plan.json"]
    tries = [[duration("run.jsonl", mode) for mode in modes] for _ in range(rounds)]
    load, worksteal, planned = (statistics.median(each) for each in zip(*tries, strict=True))
    predicted = "{saving_seconds:.1f} s ({low_saving_seconds:.1f} to {high_saving_seconds:.1f})".format(**said)
    return [
        f"{name}, -n{workers}",
        *(f"{each:.1f} s" for each in (load, worksteal, planned, load - planned)),
        predicted,
    ]


def savings():
    more_itertools, uvicorn = source_of("more-itertools", "11.2.1"), source_of("uvicorn", "0.59.0", UVICORN)
    rows = [saving("more-itertools", more_itertools, workers) for workers in (2, 4)]
    rows.append(saving("Uvicorn", uvicorn, 4, "--ignore=tests/benchmarks"))
    table(["Suite", "load", "worksteal", "Plan", "Saved against load", "Predicted"], rows)


# Times the calls that xdist's controller makes to its scheduler, whichever that is.
STOPWATCH = """
import time, pytest
SPENT = [0.0]

def timed(call):
    def wrapper(*arguments):
        began = time.thread_time()
        result = call(*arguments)
        SPENT[0] += time.thread_time() - began
        return result
    return wrapper

@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_xdist_make_scheduler():
    scheduler = yield
    for name in ("schedule", "mark_test_complete"):
        setattr(scheduler, name, timed(getattr(scheduler, name)))
    SPENT.append(scheduler)
    return scheduler

def pytest_terminal_summary(terminalreporter):
    dealer = getattr(SPENT[1], "dealer", None) if SPENT[1:] else None
    of_dealer = int(open(f"/proc/{dealer.child}/schedstat").read().split()[0]) / 1e9 if dealer else 0
    terminalreporter.write_line(f"scheduling: {SPENT[0]} {of_dealer}")
"""


def trivial_suite(folder):
    folder.mkdir()
    (folder / "pytest.ini").write_text("[pytest]\n")
    (folder / "conftest.py").write_text(STOPWATCH)
    for file in range(400):
        (folder / f"test_{file:03}.py").write_text("".join(f"def test_{n}(): pass\n" for n in range(50)))
    succeed(*with_pytest("-n4", "--slotscope-log=learn.jsonl"), cwd=folder, timeout=600)
    succeed(SLOTSCOPE, "plan", "-oplan.json", "learn.jsonl", cwd=folder)


def scheduling(folder, option):
    """Microseconds of CPU time a test: in the controller, and in the dealer's process."""
    output = succeed(*with_pytest("-n4", option), cwd=folder, timeout=600)
    [line] = [line for line in output.splitlines() if line.startswith("scheduling:")]
    return [float(seconds) * 1e6 / 20_000 for seconds in line.split()[1:]]


def shuffled_ids(tests):
    def make(path):
        ids = [test["nodeid"] + "\n" for test in report(amplified(tests))["tests"]]
        path.write_text("".join(random.Random(0).sample(ids, len(ids))))

    return cached(f"{tests}.ids", make)


def planning():
    folder, plan = cached("trivial", trivial_suite), [SLOTSCOPE, "plan", "--shards=4", "--workers=4", "-o/dev/null"]
    commands = {
        "pytest collects 20,000 empty tests": with_pytest("--collect-only", folder),
        "plan, from their recording": [*plan, folder / "learn.jsonl"],
    }
    for tests in (20_000, 500_000):
        commands[f"plan, {tests:,} of marshmallow's"] = [*plan, amplified(tests)]
        commands[f"sort, their {tests:,} ids"] = ["sort", "--parallel=1", shuffled_ids(tests)]
    table(
        ["Command", "Time", "Memory"],
        [[name, span(took), f"{peak:.0f} MB"] for name, (took, peak) in race(commands).items()],
    )

    options = {"load": "--slotscope", "plan": "--slotscope-plan=plan.json"}
    tries = [{name: scheduling(folder, option) for name, option in options.items()} for _ in range(3)]
    rows = [
        [name, *(f"{statistics.median(each[name][at] for each in tries):.1f} µs" for at in (0, 1))] for name in options
    ]
    table(["Scheduler", "Controller, a test", "Dealer's process"], rows)
