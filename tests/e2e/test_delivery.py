"""Every stored run reaches every scraper."""

import contextlib
import http.client
import re
import socket
import ssl
import time

import logs
import pytest
from harness import SLOTSCOPE, Database, Server, fetch, free_port, run, until

SCRAPER = {"X-Prometheus-Scrape-Timeout-Seconds": "10"}
NOW = int(time.time())
RUNS = "count(count by (run_id) (last_over_time(pytest_run_info[1h])))"


def upload(server, numbers, **options):
    log = b"".join(logs.lopsided(NOW - 5000 + number, 10, recorded=True) for number in numbers)
    assert fetch(f"{server.url}/api/v1/runs", log, **options)[0] == 201


def ids(text):
    return set(re.findall(r'^pytest_run_info\{.*run_id="(\w+)"', text, re.M))


def drain(scrape):
    """The runs in a series of scrapes, up to the one that carries only the newest."""
    seen = set()
    for _ in range(300):
        seen |= (carried := ids(scrape()))
        if len(carried) == 1:
            return seen
    raise AssertionError("the backlog does not drain")


def test_a_backlog_reaches_a_prometheus_that_limits_its_samples(tmp_path):
    with Server(tmp_path) as server:
        upload(server, range(300))
        with Database(tmp_path, "prometheus", [server.port], sample_limit=5000) as prometheus:
            prometheus.wait_for(f"{RUNS} == 300")
            assert prometheus.query("min_over_time(up[1h]) == 1")
            assert prometheus.query("max_over_time(slotscope_backlog_runs[1h]) > 200")


def test_a_replica_that_looks_like_its_twin_catches_up_after_an_outage_and_a_restart(tmp_path):
    port = free_port()
    with Database(tmp_path / "first", "prometheus", [port]) as first:
        with Server(tmp_path, "--expose-for=0", port=port) as server:
            with Database(tmp_path / "second", "prometheus", [port]) as second:
                for replica in (first, second):
                    replica.wait_for("count_over_time(slotscope_build_info[1h]) > 1")
                second.stop()
            upload(server, range(100))
            first.wait_for(f"{RUNS} == 100 and on () slotscope_exposed_runs == 1")
            server.stop()
        with Server(tmp_path, "--expose-for=0", port=port) as server:
            restarted = time.time()
            first.wait_for(f"timestamp(slotscope_exposed_runs == 1) > {restarted + 1}")
            with Database(tmp_path / "second", "prometheus", [port]) as second:
                second.wait_for(f"{RUNS} == 100")


@pytest.mark.parametrize("closing", ["", "Connection: close\r\n"], ids=["keep-alive", "close"])
@pytest.mark.parametrize("bytes_read", [None, 100], ids=["closed at once", "closed after the first bytes"])
def test_a_scrape_that_is_not_read_does_not_count(tmp_path, closing, bytes_read):
    request = f"GET /metrics?scraper=one HTTP/1.1\r\n{closing}Accept-Encoding: gzip\r\n\r\n".encode()
    with Server(tmp_path, "--expose-for=0") as server:
        upload(server, range(100))
        for _ in range(8):
            with socket.create_connection(("127.0.0.1", server.port)) as connection:
                connection.sendall(request)
                assert bytes_read is None or connection.recv(bytes_read)
            time.sleep(0.15)
        assert len(drain(lambda: fetch(f"{server.url}/metrics?scraper=one")[1].decode())) == 100


@pytest.mark.parametrize("connections", ["one", "one each", "one each, closed by the server"])
@pytest.mark.parametrize("secure", [False, True], ids=["http", "https"])
def test_a_scrape_that_is_read_counts(tmp_path, pki, secure, connections):
    context = ssl.create_default_context(cafile=pki / "ca.pem")
    tls = ["--tls-cert", pki / "server.pem", "--tls-key", pki / "server.key"] * secure
    with Server(tmp_path, "--expose-for=0", *tls) as server:
        upload(server, range(100), context=context)
        address = ("127.0.0.1", server.port)
        client = (
            http.client.HTTPSConnection(*address, context=context) if secure else http.client.HTTPConnection(*address)
        )

        def scrape():
            client.request(
                "GET", "/metrics", headers={**SCRAPER, **({"Connection": "close"} if "server" in connections else {})}
            )
            with contextlib.nullcontext() if connections == "one" else contextlib.closing(client):
                return client.getresponse().read().decode()

        assert len(drain(scrape)) == 100
        assert server.log.read_text().count("a new scraper") == 1


def test_a_range_of_time_can_be_published_again(tmp_path):
    def utc(number):
        return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(NOW - 5000 + number))

    with Server(tmp_path, "--expose-for=0") as server:
        upload(server, range(10))
        republish = [SLOTSCOPE, "republish", f"--server={server.url}"]
        for period, count in [([f"--since={utc(2)}", f"--until={utc(5)}Z"], 3), (["--since=1d"], 10)]:
            drain(lambda: server.metrics(SCRAPER))
            assert f" {count} runs" in run(*republish, *period).stderr
            # The newest run is in every scrape.
            assert len(ids(server.metrics(SCRAPER))) == min(count + 1, 10)
        assert " 0 runs" in run(*republish, "--since=10m").stderr


def test_a_killed_recording_is_stored_at_once_and_is_not_running_after_a_restart(suite):
    suite.write("def test_dies(): os.kill(os.getpid(), 9)")
    suite.run("--slotscope", status=-9)
    until(lambda: "Died" in suite.log.read_text())
    with Server(suite.folder, suite.log) as server:
        assert (server.values("pytest_run_complete"), server.values("pytest_live_active_tests")) == ([0], [])
