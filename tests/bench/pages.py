"""The server's pages with a week and with a year of 300 builds a day, and uploads beside abandoned page views."""

import concurrent.futures
import contextlib
import itertools
import json
import shutil
import socket
import sqlite3
import statistics
import time
import urllib.parse

from harness import Server, fetch
from history import BUILDS_A_DAY, DAY, SHARDS, START, TESTS, log_of, nodeid
from measure import WORK, cached, table

WEEK = 7 * BUILDS_A_DAY
BROWSER = {"Accept-Encoding": "gzip"}


def serve(store):
    return Server(WORK / f"pages-{store.name}", f"--data-dir={store}")


def upload(server, build, shard):
    """One build in five is of `main`. The four between are of a branch of their own."""
    log, branch = log_of(build, shard), f"topic-{build // 5}" if build % 5 else "main"
    began = time.perf_counter()
    assert server.upload(log, branch=branch, repo="acme/shop", suite="api")[0] == 201
    return time.perf_counter() - began


def week():
    def make(path):
        unfinished = WORK / "pages-unfinished"
        shutil.rmtree(unfinished, ignore_errors=True)
        with serve(unfinished) as server, concurrent.futures.ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda run: upload(server, *run), itertools.product(range(WEEK), range(SHARDS))))
            server.stop()
        unfinished.rename(path)

    return cached("pages-week", make)


# The week is copied into the 51 before it, as far as the store would have kept it, but without the logs.
EARLIER = f"""
    create temp table weeks as with recursive numbers (n) as (select 51 union all select n - 1 from numbers where n > 1)
        select n from numbers;
    create temp table copies as select n, id as source, -(n * {WEEK * SHARDS} + id) as id,
        printf('%02x%014x', n, id) as run_id, n || '-' || build as build, finished - n * 7 * {DAY} as finished,
        iif(branch = 'main', branch, branch || '-' || n) as branch from weeks, runs order by finished;
    insert into runs (id, run_id, suite, repo, variant, series, branch, build, "commit", finished, is_summed, summary)
        select copies.id, copies.run_id, suite, repo, variant, series, copies.branch, copies.build, copies.build,
            copies.finished, true, json_set(summary, '$.run_id', copies.run_id, '$.labels.build', copies.build,
            '$.labels.commit', copies.build, '$.labels.branch', copies.branch, '$.figures.finished_at', copies.finished)
        from copies join runs on runs.id = source;
    insert into run_tests select id, day - 7 * n, failures, endings, costs
        from copies join run_tests on run = source where n <= 3;
    insert or ignore into test_days select suite, repo, variant, day - 7 * n, block, sums from weeks, test_days;
"""


def year():
    def make(path):
        shutil.copytree(week(), path)
        with contextlib.closing(sqlite3.connect(path / "slotscope.db")) as db:
            db.executescript(f"pragma synchronous = off; pragma cache_size = -500000; begin; {EARLIER} commit;")
        with Server(WORK / "pages-first-start", f"--data-dir={path}", patience=600) as server:
            server.stop()

    return cached("pages-year", make)


def paths(server):
    [build] = json.loads(server.get(f"/api/v1/builds?build={WEEK - 5}"))["builds"]
    run, trend, test = build["shards"][0]["run_id"], "/pipeline?suite=api", urllib.parse.quote(nodeid(TESTS - 1))
    return {
        "The front page": "/",
        "The latest builds": "/builds",
        "Builds of one branch": "/builds?repo=acme/shop&suite=api&variant=&branch=topic-7",
        "Builds of one commit": "/builds?suite=api&commit=c1234",
        "Builds of a repository that has none": "/builds?repo=none",
        "Builds of one day": f"/builds?until={START + DAY}",
        "The latest runs, as JSON": "/api/v1/runs",
        "A search": "/search?q=1234",
        "A pipeline's month": trend,
        "A pipeline's year": f"{trend}&days=365",
        "The same for all branches": f"{trend}&days=365&branch=*",
        "A build": f"/builds/{run}",
        "A shard": f"/runs/{run}",
        "A test's quarter": f"/tests?days=90&id={test}",
        "A test's year": f"/tests?days=365&id={test}",
        "Flaky tests, as JSON": "/api/v1/flaky",
    }


def view(server, path):
    began = time.perf_counter()
    status, body = fetch(server.url + path, headers=BROWSER)
    assert status == 200, (path, body)
    return time.perf_counter() - began


def milliseconds(seconds):
    return f"{1000 * seconds:.1f} ms"


def against_a_week():
    with serve(week()) as small, serve(year()) as large:
        for name, path in paths(small).items():
            rounds = [[view(server, path) for server in (small, large)] for _ in range(12)][1:]
            times = [statistics.median(each) for each in zip(*rounds, strict=True)]
            yield [name, *map(milliseconds, times), f"{times[1] / times[0]:.1f}"]


def abandon(server, path):
    for _ in range(40):
        with socket.create_connection(("127.0.0.1", server.port)) as client:
            client.sendall(f"GET {path} HTTP/1.1\r\n\r\n".encode())
    time.sleep(0.05)


def beside_abandoned_views():
    """The two take turns. The uploads are deleted afterwards, so that the store stays as it was."""
    alone, beside = [], []
    with serve(year()) as server:
        for number in range(6):
            builds = range(WEEK + 4 * number, WEEK + 4 * number + 4)
            alone += [upload(server, build, shard) for build in builds[:2] for shard in range(SHARDS)]
            abandon(server, "/pipeline?suite=api&days=365")
            beside += [upload(server, build, shard) for build in builds[2:] for shard in range(SHARDS)]
            # This waits for the pages that are left, and shows that there were some.
            assert view(server, "/builds") > 0.5
            time.sleep(1)
        assert fetch(f"{server.url}/api/v1/runs?suite=api&since={START + 7 * DAY + 1}", method="DELETE")[0] == 200
    for name, times in {"Alone": alone, "Just after 40 abandoned views of a pipeline's year": beside}.items():
        yield [name, milliseconds(statistics.median(times)), milliseconds(max(times))]


def pages():
    table(["Page", "A week stored", "A year stored", "Ratio"], against_a_week())
    table(["Upload of a shard", "Median", "Longest"], beside_abandoned_views())
