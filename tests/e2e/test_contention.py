"""Waiting is told from starvation, with six busy processes on the tests' only CPU."""

import contextlib
import os
import shutil
import sys
from pathlib import Path

import pytest
from harness import Process, report

TRUTH = {"test_sleep": 0.5, "test_threads_then_sleep": 0.5, "test_many_short_sleeps": 0.53}
CPU = max(os.sched_getaffinity(0))
# Each process joins the crowd only once it has collected, since starting up in it would take minutes.
CONFTEST = f"""
    @pytest.fixture(scope="session", autouse=True)
    def pinned():
        for thread in os.listdir("/proc/self/task"):
            os.sched_setaffinity(int(thread), {{{CPU}}})
"""


@pytest.mark.parametrize("options", [[], ["-n2"], ["-n2", "--cov=."]], ids=["serial", "xdist", "xdist-cov"])
def test_each_test_is_charged_its_true_wait(suite, options):
    shutil.copy(Path(__file__).with_name("contended_suite.py"), suite.folder / "test_it.py")
    suite.write(CONFTEST, "conftest.py")
    spin = f"import os\nos.sched_setaffinity(0, {{{CPU}}})\nwhile True: pass"
    with contextlib.ExitStack() as crowd:
        for _ in range(6):
            crowd.enter_context(Process(suite.folder, sys.executable, "-c", spin))
        suite.run(*options, "--slotscope-idle-ceiling=0.1")
    figures = report(suite.log)
    waits = {test["nodeid"].split("::")[1]: test["wait_seconds"] for test in figures["tests"]}
    print(waits)
    # Where threads work and then the test sleeps, the split rests on samples, and the sampler is in the crowd too.
    within = {name: 0.2 if name == "test_threads_then_sleep" else 0.08 for name in waits}
    assert len(waits) == 10 and waits == {name: pytest.approx(TRUTH.get(name, 0), abs=within[name]) for name in waits}
    assert {offender["name"].split("::")[-1] for offender in figures["over_idle_ceiling"]} == set(TRUTH)
    assert figures["verdict"]["kind"] == "oversubscribed"
