"""What recording adds to each test."""

import os
import re
import time
from pathlib import Path

from harness import Process, succeed, until, with_pytest
from measure import WORK, table

TESTS = 5000
# CPU time of the test loop alone, which other work on the machine disturbs less than wall time.
CONFTEST = """
import os, threading, time, pytest
for _ in range(int(os.environ["THREADS"]) - 1):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
@pytest.hookimpl(wrapper=True)
def pytest_runtestloop():
    began = time.process_time()
    yield
    print("loop", time.process_time() - began)
"""
PLUGINS = {"slotscope": ["--slotscope"], "pytest-reportlog": ["--report-log=log"], "pytest-poolwatch": ["--poolwatch"]}


def per_test(folder, threads):
    def loop(options):
        output = succeed(*with_pytest("test_many.py", *options), cwd=folder, env={"THREADS": str(threads)})
        return float(re.search(r"loop (\S+)", output)[1]) / TESTS * 1e6

    rounds = [{name: loop(options) for name, options in {"": [], **PLUGINS}.items()} for _ in range(5)]
    return {name: min(each[name] for each in rounds) - min(each[""] for each in rounds) for name in PLUGINS}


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
    (folder / "test_many.py").write_text(
        f"import pytest\n@pytest.mark.parametrize('n', range({TESTS}))\ndef test_it(n): pass"
    )
    (folder / "test_long.py").write_text(
        "import time\ndef test_it():\n    for _ in range(4000): sum(range(99999)); time.sleep(0.003)"
    )
    one, many = per_test(folder, 1), per_test(folder, 20)
    table(
        ["Added to each test", "1 thread", "20 threads"],
        ([name, f"{one[name]:.0f} µs", f"{many[name]:.0f} µs"] for name in PLUGINS),
    )
    table(
        ["Threads", "Sampler's share of a CPU"],
        ([threads, f"{sampler_share(folder, threads):.2%}"] for threads in (1, 20, 200)),
    )
