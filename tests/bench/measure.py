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
    """A reportlog of marshmallow's tests under xdist, or with the kind `recorded` a recording."""

    def make(path):
        folder = source_of("marshmallow", "4.4.0", "simplejson tzdata")
        option = "--report-log" if kind == "plain" else "--slotscope-log"
        env = {"PYTHONPATH": f"{folder}/src:{folder.parent}/needs"}
        # That file's ids hold the time of day, and so differ between workers.
        command = with_pytest("tests", "--ignore=tests/test_deserialization.py", "-n4", f"{option}={path}")
        succeed(*command, cwd=folder, env=env, timeout=900)

    return cached(f"marshmallow-{kind}.jsonl", make)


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


def seconds_of(command, wrapper=()):
    """The seconds of a whole process. A string goes to the shell."""
    words = ["sh", "-c", command] if isinstance(command, str) else list(map(str, command))
    began = time.perf_counter()
    options = {"env": ENVIRONMENT, "cwd": WORK, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    done = subprocess.run([*wrapper, *words], **options)
    took = time.perf_counter() - began
    assert done.returncode == 0, done.stderr
    return took


def once(command):
    """Its seconds and its peak megabytes. The program that measures the second adds a millisecond to the first."""
    with tempfile.NamedTemporaryFile("r") as memory:
        took = seconds_of(command, ["/usr/bin/time", "-qf%M", f"-o{memory.name}"])
        return took, int(memory.read()) / 1000


def race(commands, rounds=5):
    """Median seconds and peak megabytes by name. They take turns, after a round for the cache and the memory."""
    memory = {name: once(command)[1] for name, command in commands.items()}
    times = [{name: seconds_of(command) for name, command in commands.items()} for _ in range(rounds)]
    return {name: (statistics.median(each[name] for each in times), memory[name]) for name in commands}


def span(seconds):
    return f"{seconds * 1000:.0f} ms" if seconds < 0.1 else f"{seconds:.2f} s"


def table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
