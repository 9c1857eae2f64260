"""Starts the real programs, on 127.0.0.1 only, and talks to them."""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / "target/tools"
SLOTSCOPE = Path(sys.executable).with_name("slotscope")
FIXTURES = ROOT / "tests/fixtures"
SKEWED = ROOT / "examples/skewed.jsonl"
# Nothing of the surrounding CI, proxy or OpenTelemetry set-up reaches the programs under test.
ENVIRONMENT = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}


def run(*command, env=None, timeout=120, **options):
    options = {"capture_output": True, "text": True, "env": {**ENVIRONMENT, **(env or {})}, **options}
    return subprocess.run([str(word) for word in command], timeout=timeout, **options)


def succeed(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def report(log, *options):
    return json.loads(succeed(SLOTSCOPE, "report", "--format", "json", *options, log))


def with_pytest(*arguments, cooperative=False):
    without = [] if cooperative else ["-p", "no:asyncio-cooperative"]
    return [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *without, *map(str, arguments)]


def with_plugins(*names, **variables):
    """The options of a run that loads these alone."""
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(TOOLS / "plugins"), **variables}
    return {"env": {**env, "PYTEST_ADDOPTS": " ".join(f"-p {name}" for name in ("slotscope", "xdist", *names))}}


def predicted(log, *options):
    """What `simulate` says of one setting."""
    return json.loads(succeed(SLOTSCOPE, "simulate", "--format=json", *options, log))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(condition, seconds=30):
    """The first true value of `condition`. A server that is not up yet counts as false."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if value := condition():
                return value
        time.sleep(0.02)
    raise TimeoutError(f"still false after {seconds} s")


def fetch(url, data=None, headers=None, context=None, timeout=60, method=None):
    """The status and the body."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context))
    try:
        with opener.open(urllib.request.Request(url, data, headers or {}, method=method), timeout=timeout) as reply:
            return reply.status, reply.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


class Process:
    """A program that logs into `folder`, and is stopped on leaving the context."""

    def __init__(self, folder, *command, env=None, **options):
        folder.mkdir(parents=True, exist_ok=True)
        self.log = folder / f"{Path(command[0]).name}-{time.monotonic_ns()}.log"
        with self.log.open("w") as log:
            environment = {**ENVIRONMENT, **(env or {})}
            self.process = subprocess.Popen(
                [*map(str, command)], cwd=folder, stdout=log, stderr=log, env=environment, **options
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)


class Server(Process):
    def __init__(self, folder, *arguments, port=0, patience=30, **options):
        super().__init__(folder, SLOTSCOPE, "serve", f"--listen=127.0.0.1:{port}", *arguments, **options)
        listening = until(lambda: re.search(r"listening on (\w+://[\d.]+:(\d+))", self.log.read_text()), patience)
        self.url, port = listening.groups()
        self.port = int(port)

    def upload(self, log, headers=None, timeout=60, **labels):
        return fetch(f"{self.url}/api/v1/runs?{urllib.parse.urlencode(labels)}", log, headers, timeout=timeout)

    def get(self, path):
        status, body = fetch(self.url + path)
        assert status == 200, body
        return body.decode()

    def metrics(self, headers=None):
        return fetch(f"{self.url}/metrics", headers=headers)[1].decode()

    def values(self, name, headers=None):
        return [float(value) for value in re.findall(rf"^{name}(?:{{.*}})? (\S+)$", self.metrics(headers), re.M)]

    def peak_memory(self):
        """In MB."""
        return int(re.search(r"VmHWM:(.*)kB", Path(f"/proc/{self.process.pid}/status").read_text())[1]) / 1000

    def runs(self, limit=50):
        runs, before = [], {}
        while before is not None:
            page = json.loads(fetch(f"{self.url}/api/v1/runs?{urllib.parse.urlencode({'limit': limit, **before})}")[1])
            runs += page["runs"]
            before = page["next"] and {"before": page["next"]}
        return runs


class Database(Process):
    """Prometheus or VictoriaMetrics, scraping some servers every second."""

    def __init__(self, folder, kind, targets=(), **job):
        folder.mkdir(parents=True, exist_ok=True)
        targets = [{"targets": [f"127.0.0.1:{port}" for port in targets]}]
        jobs = [{"job_name": "slotscope", "scrape_interval": "1s", "static_configs": targets, **job}]
        (folder / "scrape.yml").write_text(json.dumps({"scrape_configs": jobs}))
        address = f"127.0.0.1:{free_port()}"
        self.kind, self.url = kind, f"http://{address}"
        options = {
            "prometheus": [
                "--config.file=scrape.yml",
                "--storage.tsdb.path=data",
                "--storage.tsdb.retention.time=1y",
                f"--web.listen-address={address}",
            ],
            "victoria-metrics": [
                *("-promscrape.config=scrape.yml", "-storageDataPath=data", f"-httpListenAddr={address}"),
                *("-search.latencyOffset=1ms", "-search.disableCache", "-search.maxUniqueTimeseries=5000000"),
                "-retentionPeriod=1y",
            ],
        }
        super().__init__(folder, TOOLS / "servers/bin" / kind, *options[kind])
        until(lambda: fetch(f"{self.url}/-/ready")[0] == 200, 300)

    def flush(self):
        if self.kind == "victoria-metrics":
            fetch(f"{self.url}/internal/force_flush")

    def query(self, expr, *, over_time=False, at=None):
        now = at or time.time()
        path, when = (
            ("query_range", {"start": now - 60, "end": now, "step": 1}) if over_time else ("query", {"time": now})
        )
        status, body = fetch(f"{self.url}/api/v1/{path}", urllib.parse.urlencode({"query": expr, **when}).encode())
        assert status == 200, (expr, body)
        return json.loads(body)["data"]["result"]

    def wait_for(self, expr):
        return until(lambda: self.flush() or self.query(expr), 60)
