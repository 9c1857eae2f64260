"""Replays, ranges and advice on real packages' suites, against really running them, alone and beside busy processes."""

import contextlib
import functools
import itertools
import json
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from harness import SLOTSCOPE, Process, report, run, succeed, with_pytest
from measure import WORK, source_of, table

# How many busy processes run beside a suite, and how many times each setting then runs.
ROUNDS = {0: 3, 2: 2}


class Setting(NamedTuple):
    workers: int
    dist: str


SERIAL = Setting(1, "no")
SETTINGS = [SERIAL, *(Setting(workers, dist) for workers in (2, 4) for dist in ("load", "worksteal", "loadfile"))]


@dataclass
class Suite:
    name: str
    folder: Path
    arguments: str = ""

    def pytest(self, *options):
        paths = [self.folder / "src", self.folder, self.folder.parent / "needs"]
        command = with_pytest(*self.arguments.split(), *options)
        run(*command, cwd=self.folder, env={"PYTHONPATH": ":".join(map(str, paths))}, timeout=600)

    def log(self, setting, busy, number, keeps=None):
        """The recording of one run, which is made once. Its plain reportlog lies beside it."""
        log = WORK / "advice" / self.name / f"{busy}-{setting.workers}-{setting.dist}-{keeps}-{number}.jsonl"
        if log.exists():
            return log
        log.parent.mkdir(parents=True, exist_ok=True)
        options = [f"-n{setting.workers}", f"--dist={keeps or setting.dist}"] * (setting != SERIAL)
        if setting.dist == "plan":
            log.write_bytes(self.log(Setting(setting.workers, keeps), busy, 0).read_bytes())
            options.append("--slotscope-balance")
        with contextlib.ExitStack() as neighbours:
            for _ in range(busy):
                neighbours.enter_context(Process(WORK / "busy", sys.executable, "-c", "while True: pass"))
            self.pytest(*options, f"--slotscope-log={log}", f"--report-log={plain(log)}")
        assert report(log)["complete"], log
        return log

    def logs(self, setting, busy, keeps=None):
        return [self.log(setting, busy, number, keeps) for number in range(ROUNDS[busy])]

    def record(self):
        self.pytest("--collect-only")  # Compiles the files, which no later run has to.
        for busy, rounds in ROUNDS.items():
            for number in range(rounds):
                for setting in SETTINGS:
                    self.log(setting, busy, number)
                    # Following advice at once keeps a drift in the machine's speed out of its saving.
                    for advice in facts(self.log(setting, busy, 0))["advice"]["suggestions"]:
                        to, keeps = followed(setting, advice["options"])
                        self.log(to, busy, number, keeps)


facts = functools.cache(report)


def plain(log):
    return log.with_suffix(".plain")


def usual(logs, key):
    return statistics.median(facts(log)["session"][key] for log in logs)


@functools.cache
def predictions(log):
    output = succeed(SLOTSCOPE, "simulate", "--format=json", "--workers=2,4", log)
    return {Setting(each["workers"], each["dist"]): each for each in map(json.loads, output.splitlines())}


def ranges(suite, busy, kind):
    """Each run predicts every other. Yields the error, whether the run was in the range, and the range's width."""
    runs = {log: setting for setting in SETTINGS for log in suite.logs(setting, busy)}
    durations = {log: facts(log)["session"]["duration_seconds"] for log in runs}
    for source in runs:
        said = predictions(kind(source))
        for log, setting in runs.items():
            if log != source and setting in said:
                real, (low, duration, high) = durations[log], (said[setting][f"{key}_seconds"] for key in KEYS)
                yield abs(duration / real - 1), low <= real <= high, (high - low) / duration


KEYS = ("low", "duration", "high")


def repeats(suite, busy):
    """How far each run is from another of the same setting, which no prediction from one run can beat."""
    for setting in SETTINGS:
        durations = [facts(log)["session"]["duration_seconds"] for log in suite.logs(setting, busy)]
        yield from (abs(other / one - 1) for one, other in itertools.permutations(durations, 2))


def followed(setting, options):
    """The setting that some advice leads to, and under a plan the mode that it keeps."""
    words = options.split()
    workers = int(words[words.index("-n") + 1]) if "-n" in words else setting.workers
    dist = words[words.index("--dist") + 1] if "--dist" in words else setting.dist.replace("no", "load")
    if workers == 0:
        return SERIAL, None
    return (Setting(workers, "plan"), dist) if "--slotscope-balance" in words else (Setting(workers, dist), None)


class Saving(NamedTuple):
    source: Path
    advice: dict
    seconds: float
    is_slower: bool

    def is_in_range(self):
        return self.advice["low_saving_seconds"] <= self.seconds <= self.advice["high_saving_seconds"]


def savings(suite, busy, kind):
    """Yields each piece of advice with what it usually saves. A plain log's is about the tests' time alone."""
    key = "duration_seconds" if kind is plain else "wall_seconds"
    for setting in SETTINGS:
        logs = suite.logs(setting, busy)
        for source in logs:
            for advice in facts(kind(source))["advice"]["suggestions"]:
                to, keeps = followed(setting, advice["options"])
                after = suite.logs(to, busy, keeps)
                is_slower = usual(after, "wall_seconds") > usual(logs, "wall_seconds")
                yield Saving(source, advice, usual(logs, key) - usual(after, key), is_slower)


def row(suites, loads, kind):
    cases = [(suite, busy) for suite in suites for busy in loads]
    logs = [log for suite, busy in cases for setting in SETTINGS for log in suite.logs(setting, busy)]
    replays = [facts(kind(log))["advice"]["replay_error"] for log in logs]
    errors, hits, widths = zip(*(each for case in cases for each in ranges(*case, kind)), strict=True)
    saved = [each for case in cases for each in savings(*case, kind)]
    needed = 2 * statistics.quantiles([each for case in cases for each in repeats(*case)], n=5)[-1]
    shares = (statistics.median(errors), statistics.mean(hits), statistics.median(widths), needed)
    return [
        f"{sum(error <= 0.1 for error in replays)} of {len(replays)}",
        *(f"{share:.0%}" for share in shares),
        f"{sum(each.is_in_range() for each in saved)} of {len(saved)}",
        sum(each.is_slower for each in saved),
    ]


def package(name, version, arguments="", needs=""):
    return Suite(name, source_of(name, version, needs), arguments)


def judge(suites):
    for suite in suites:
        suite.record()
    header = [
        "Replays within 10%",
        "Median error",
        "In range",
        "Median range",
        "Reruns need",
        "Advice in range",
        "Slower",
    ]
    groups = {suite.name: ([suite], ROUNDS) for suite in suites}
    groups |= {"All, quiet": (suites, [0]), "All, busy": (suites, [2]), "All": (suites, ROUNDS)}
    for name, kind in (("Recordings", Path), ("Plain logs", plain)):
        table([name, *header], [[group, *row(*cases, kind)] for group, cases in groups.items()])


def simulator():
    django = "django==5.2.20 djangorestframework pyjwt pytest-django freezegun cryptography python-jose"
    judge(
        [
            package("djangorestframework-simplejwt", "5.5.1", "tests", django),
            package("marshmallow", "4.4.0", "tests --ignore=tests/test_deserialization.py", "simplejson tzdata"),
            package("sqlglot", "30.41.0", "tests/dialects --ignore-glob=*test_[dps]*", "pytz python-dateutil"),
        ]
    )
