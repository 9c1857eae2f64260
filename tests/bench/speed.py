"""From a log to its figures: against the peers, through each command, and as logs grow."""

import json
import math
import shutil
import subprocess
import sys
import urllib.parse
from pathlib import Path

from amplify import amplify
from harness import FIXTURES, ROOT, SKEWED, SLOTSCOPE, Server, report, succeed
from measure import WORK, amplified, cached, once, race, real_log, sharded, span, table
from receivers import Http

SIZES = (20_000, 500_000)
PROMETHEUS = [SLOTSCOPE, "report", "--format=prometheus"]


def heading(log):
    with log.open("rb") as lines:
        tests = sum(b'"setup"' in line for line in lines)
    return f"{tests:,} tests, {log.stat().st_size / 1e6:,.0f} MB"


def peers():
    for kind in ("plain", "recorded"):
        against_peers([amplified(tests, kind) for tests in SIZES])


def against_peers(logs):
    script = [sys.executable, Path(__file__).with_name("peers.py")]
    ours = report(logs[0], "--target=4")["summary"]
    for peer in ("duckdb", "polars", "poolwatch"):
        for key, value in json.loads(succeed(*script, peer, logs[0], 4)).items():
            assert math.isclose(value, ours[key], rel_tol=1e-3, abs_tol=1e-3), (peer, key)

    def results(log):
        fast = {"slotscope": [*PROMETHEUS, log], **{peer: [*script, peer, log, 4] for peer in ("duckdb", "polars")}}
        return {**race(fast, 9), "poolwatch": once([*script, "poolwatch", log, 4])}

    small, large = map(results, logs)

    def row(name):
        times = [f"{span(each[name][0])} ({each[name][0] / each['slotscope'][0]:.1f}x)" for each in (small, large)]
        return [name, *times, f"{large[name][1]:,.0f} MB"]

    table(["", *map(heading, logs), "Peak memory, large"], map(row, small))


def reshaped(log, name, change):
    """The first tenth of a log, with each call report changed into several, or into a larger one."""

    def make(path):
        with log.open() as lines, path.open("w") as out:
            while lines.buffer.tell() < log.stat().st_size / 10 and (line := lines.readline()):
                out.write(change(line) if '"when": "call"' in line else line)

    return cached(f"{log.stem}-{name}", make)


def with_subtests(line):
    def subtest(number):
        times = {key: record[key] + number / 7000 for key in ("start", "stop", "duration")}
        return {**record, **times, "_subtest.context": {"kwargs": {"n": number}}, "$report_type": "SubTestReport"}

    record = json.loads(line)
    return "".join(json.dumps(subtest(number)) + "\n" for number in range(26)) + line


def commands():
    output = json.dumps([["Captured stdout call", 'INFO GET "/api/items" 200\n' * 700]])

    def forms(log):
        gz = cached(f"{log.name}.gz", lambda path: once(f"gzip -c {log} > {path}"))
        xz = cached(f"{log.name}.xz", lambda path: once(f"xz -1 -T0 -c {log} > {path}"))
        subtests = reshaped(log, "subtests", with_subtests)
        noisy = reshaped(log, "output", lambda line: line.replace('"sections": []', f'"sections": {output}'))
        commands = {
            "A file": [*PROMETHEUS, log],
            "gzip": [*PROMETHEUS, gz],
            "(`gzip -d` alone)": ["gzip", "-dc", gz],
            "xz": [*PROMETHEUS, xz],
            "(`xz -d` alone)": ["xz", "-dc", xz],
            "About as many bytes, mostly subtests": [*PROMETHEUS, subtests],
            "About as many bytes, mostly captured output": [*PROMETHEUS, noisy],
        }
        return race(commands, 3)

    def each_command(log, server, receiver):
        commands = {
            "`report --format prometheus`": [*PROMETHEUS, log],
            "The same through a pipe": f"cat {log} | {SLOTSCOPE} report --format=prometheus -",
            "`report`": [SLOTSCOPE, "report", log],
            "`report --format json`": [SLOTSCOPE, "report", "--format=json", log],
            "`report --format html`": [SLOTSCOPE, "report", "--format=html", "-o", f"{log}.html", log],
            "`check`": [SLOTSCOPE, "check", "--min-utilization=0", log],
            "`simulate`": [SLOTSCOPE, "simulate", log],
            "`push` over OTLP": [SLOTSCOPE, "push", f"--otlp-endpoint={receiver.url}", log],
            "`push --server`": [SLOTSCOPE, "push", f"--server={server.url}", log],
            "An upload with `curl`": ["curl", "-fsS", "-XPOST", "-T", log, f"{server.url}/api/v1/runs"],
        }
        return race(commands, 3)

    def show(logs, results):
        table(["", *map(heading, logs)], ([name, *(span(each[name][0]) for each in results)] for name in results[0]))

    def folder(path):
        path.mkdir()
        text = (FIXTURES / "logs/xdist_load/log.jsonl").read_text()
        for number in range(2000):
            (path / f"{number}.jsonl").write_text(text.replace("test_step", f"test_step{number}"))

    logs = [amplified(tests, kind) for kind in ("plain", "recorded") for tests in SIZES]
    shutil.rmtree(WORK / "server", ignore_errors=True)
    with Server(WORK / "server") as server, Http() as receiver:
        show(logs, [each_command(log, server, receiver) for log in logs])
    print(f"The large HTML page is {Path(f'{logs[1]}.html').stat().st_size / 1e6:.1f} MB.\n")
    show(logs[:2], [forms(log) for log in logs[:2]])
    others = race(
        {
            "A log of 40 tests": [*PROMETHEUS, SKEWED],
            "A folder of 2,000 such logs": [*PROMETHEUS, cached("folder", folder)],
        }
    )
    table(["", "Time"], ([name, span(seconds)] for name, (seconds, _) in others.items()))


def builds():
    """Commands and pages on a recorded build of four shards, with one earlier build as its baseline."""

    def results(tests):
        earlier, build = sharded(tests, 1), sharded(tests, 2)
        shutil.rmtree(WORK / "server", ignore_errors=True)
        with Server(WORK / "server") as server:
            succeed(SLOTSCOPE, "push", f"--server={server.url}", earlier, build)
            run = server.runs()[0]["run_id"]
            test = urllib.parse.quote(json.loads(server.get("/api/v1/search?q=part1/pkg0/"))["tests"][0])
            commands = {
                "`report --shards --format prometheus`": [*PROMETHEUS, "--shards", build],
                "`report --shards`": [SLOTSCOPE, "report", "--shards", build],
                "`report --format html`": [SLOTSCOPE, "report", "--format=html", build],
                "`check --shards`": [SLOTSCOPE, "check", "--shards", build],
                "`compare`": [SLOTSCOPE, "compare", earlier, build],
                "`flaky`": [SLOTSCOPE, "flaky", earlier, build],
                "`plan`": [SLOTSCOPE, "plan", build],
                "`simulate`": [SLOTSCOPE, "simulate", build],
            }
            pages = {"front": "", "pipeline's": "pipeline", "build's": f"builds/{run}", "step's": f"changes/{run}"}
            pages |= {"shard's": f"runs/{run}", "test's": f"tests?id={test}", "search": "search?q=test_inf"}
            commands |= {f"The {name} page": ["curl", "-fsS", f"{server.url}/{path}"] for name, path in pages.items()}
            return race(commands, 3)

    small, large = map(results, SIZES)
    header = ["", *(f"About {tests:,} tests" for tests in SIZES)]
    table(header, ([name, span(small[name][0]), span(large[name][0])] for name in small))


def scaling():
    """The lines are cut down to the keys that matter, or the largest log would take 11 GB."""

    def slim(path):
        keys = ("nodeid", "when", "outcome", "start", "stop", "worker_id", "$report_type")
        records = map(json.loads, real_log().read_text().splitlines())
        reports = ({key: record[key] for key in keys} if "worker_id" in record else record for record in records)
        path.write_text("".join(json.dumps(record) + "\n" for record in reports))

    source, rows = cached("slim.jsonl", slim), []
    count = report(source)["session"]["collected_tests"]
    for rounds in (round(50_000 / count) * factor for factor in (1, 10, 100)):
        log = cached(f"slim-{rounds}.jsonl", lambda path, rounds=rounds: amplify(source, rounds, path))
        seconds, memory = race({"": [*PROMETHEUS, log]}, 3)[""]
        rows.append([f"{rounds * count:,}", span(seconds), f"{memory:,.0f} MB"])
    table(["Tests", "Time", "Peak memory"], rows)


def skimmer():
    """The reader, against a build of it that gives every line to serde_json."""
    folder = WORK / "no-skimmer"
    build = ["cargo", "build", "-q", "--release", "--features=no-skimmer", f"--target-dir={folder}"]
    subprocess.run(build, cwd=ROOT, check=True)
    logs, plain = [amplified(tests) for tests in SIZES], [folder / "release/slotscope", *PROMETHEUS[1:]]
    assert succeed(*plain, logs[0]) == succeed(*PROMETHEUS, logs[0])
    races = [race({"skimmer": [*PROMETHEUS, log], "serde_json": [*plain, log]}, 9) for log in logs]

    def row(name):
        return [name, *(f"{span(each[name][0])} ({each[name][0] / each['skimmer'][0]:.1f}x)" for each in races)]

    table(["", *map(heading, logs)], map(row, races[0]))
