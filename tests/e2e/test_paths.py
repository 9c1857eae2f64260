"""A run has the same names, labels and values by every path."""

import sysconfig
from pathlib import Path

import pytest
from harness import FIXTURES, SKEWED, SLOTSCOPE, TOOLS, Database, Process, Server, fetch, free_port, succeed, until

LOGS = [
    SKEWED,
    FIXTURES / "recorded.jsonl",
    *(FIXTURES / f"logs/{case}/log.jsonl" for case in ("cooperative", "pytest_6.2", "no_tests")),
]
LABELS = [
    "--suite",
    'a "b"\\\né',
    "--branch=main",
    "--build=7",
    "--shard=2",
    "--commit=abc",
    "--url=https://ci.test/7",
    "--label=os=linux",
]
ALL = '{__name__=~"pytest_run_.*"}'


def series(database, count):
    """Without the labels that a scrape or an OTLP resource adds."""
    database.wait_for(f"count({ALL}) == {count}")

    def own(labels):
        kept = {name: value for name, value in labels.items() if "." not in name and name not in ("job", "instance")}
        return frozenset((name, float(value) if name == "le" else value) for name, value in kept.items())

    return {own(each["metric"]): float(each["value"][1]) for each in database.query(ALL)}


def test_scrape_http_and_grpc_agree(tmp_path):
    grpc, rotel = f"127.0.0.1:{free_port()}", Path(sysconfig.get_path("purelib"), "rotel/rotel-agent")
    with (
        Server(tmp_path, *LABELS, *LOGS) as server,
        Database(tmp_path / "scraped", "prometheus", [server.port]) as scraped,
        Database(tmp_path / "http", "victoria-metrics") as by_http,
        Database(tmp_path / "grpc", "victoria-metrics") as by_grpc,
        Process(
            tmp_path,
            *(rotel, "start", f"--otlp-grpc-endpoint={grpc}", f"--otlp-http-endpoint=127.0.0.1:{free_port()}"),
            *(f"--otlp-exporter-endpoint={by_grpc.url}/opentelemetry", "--otlp-exporter-protocol=http"),
        ),
    ):
        delta = {"OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE": "delta", "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip"}
        succeed(SLOTSCOPE, "push", f"--otlp-endpoint={by_http.url}/opentelemetry", *LABELS, *LOGS, env=delta)
        succeed(SLOTSCOPE, "push", f"--otlp-endpoint=http://{grpc}", "--protocol=grpc", *LABELS, *LOGS, env=delta)
        text = succeed(SLOTSCOPE, "report", "--format=prometheus", *LABELS, *LOGS)
        lines = {line for line in text.splitlines() if not line.startswith("#")}
        assert lines <= set(server.metrics().splitlines())
        want = series(scraped, len(lines))
        assert series(by_http, len(lines)) == pytest.approx(want, rel=1e-9)
        assert series(by_grpc, len(lines)) == pytest.approx(want, rel=1e-9)
        assert succeed(TOOLS / "servers/bin/promtool", "check", "metrics", input=server.metrics()) == ""


def test_pushgateway_takes_the_text(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    with Process(
        tmp_path, TOOLS / "servers/bin/prometheus-pushgateway", f"--web.listen-address={address}", "--persistence.file="
    ):
        text = succeed(SLOTSCOPE, "report", "--format=prometheus", "--suite=api", "--shard=2", SKEWED)
        assert until(lambda: fetch(f"http://{address}/metrics/job/pytest/suite/api/shard/2", text.encode()))[0] == 200
        assert b"pytest_run_utilization_ratio{" in fetch(f"http://{address}/metrics")[1]
