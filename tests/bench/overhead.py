"""What recording adds to a run."""

import operator
import os
import statistics
import sys
import time
from pathlib import Path

from harness import Process, succeed, until, with_pytest
from measure import WORK, table
from sharding import rivals

CONFTEST = """
import os, threading, pytest
while threading.active_count() < int(os.environ.get("THREADS", 1)):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
@pytest.fixture
def inner(): yield
@pytest.fixture
def outer(inner): yield
@pytest.fixture
def value(): return 1
"""
# Each run loads one plugin alone, so that importing it counts too.
PLUGINS = {
    "none": "",
    "slotscope": "-p slotscope --slotscope",
    "pytest-reportlog": "-p pytest_reportlog --report-log=log",
    "pytest-poolwatch": "-p poolwatch --poolwatch",
    "pytest-timing": "-p timing --timing",
}
# The sampler is nobody's child, so this adopts it, and waits until every process of the run has ended.
WHOLE_COST = """
import contextlib, ctypes, os, resource, subprocess, sys
PR_SET_CHILD_SUBREAPER = 36
ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
with contextlib.suppress(ChildProcessError):
    while os.wait(): pass
print(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))
"""


def added_cpu(folder, tests, rounds, arguments="n"):
    """Seconds over those of a run without a plugin, and that run's own. They take turns, so that drift cancels out."""
    source = f"import pytest\n@pytest.mark.parametrize('n', range({tests}))\ndef test_it({arguments}): pass"
    (folder / "test_many.py").write_text(source)
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(rivals())}

    def cpu(options):
        command = with_pytest("test_many.py", *options.split())
        return float(succeed(sys.executable, "-c", WHOLE_COST, *command, cwd=folder, env=env))

    # The first round compiles the files.
    bare, *others = zip(*[list(map(cpu, PLUGINS.values())) for _ in range(rounds + 1)][1:], strict=True)
    return [statistics.median(bare), *(statistics.median(map(operator.sub, own, bare)) for own in others)]


def sampler_share(folder, threads):
    with Process(folder, *with_pytest("test_long.py", "--slotscope"), env={"THREADS": str(threads)}) as pytest:

        def sampler():
            mark = f"sample\0{pytest.process.pid}\0".encode()
            commands = ((path.parent, path.read_bytes()) for path in Path("/proc").glob("[0-9]*/cmdline"))
            return next((path for path, command in commands if mark in command and b"--detached" in command), None)

        stats = until(sampler) / "schedstat"
        time.sleep(2)
        before = int(stats.read_text().split()[0])
        time.sleep(6)
        return (int(stats.read_text().split()[0]) - before) / 6e9


def recorder():
    folder = WORK / "overhead"
    os.makedirs(folder, exist_ok=True)
    (folder / "conftest.py").write_text(CONFTEST)
    (folder / "test_long.py").write_text(
        "import time\ndef test_it():\n    for _ in range(4000): sum(range(99999)); time.sleep(0.003)"
    )
    cases = added_cpu(folder, 400, 15), added_cpu(folder, 20_000, 3), added_cpu(folder, 400, 15, "n, outer, value")
    table(
        ["CPU time added", "400 tests", "20,000 tests", "400 with 3 function fixtures"],
        ([name, *(f"{1000 * seconds:,.0f} ms" for seconds in own)] for name, *own in zip(PLUGINS, *cases, strict=True)),
    )
    table(
        ["Threads", "Sampler's share of a CPU"],
        ([threads, f"{sampler_share(folder, threads):.2%}"] for threads in (1, 20, 200)),
    )
