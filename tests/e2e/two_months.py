"""Two months of a made-up pipeline, in two shards, with one lasting step."""

import hashlib
import random
import time

import logs

BUILDS, APART, DAY = 2100, 2400, 86_400
END = time.time() // DAY * DAY - DAY
# One build in three is of `main`, as all of these are.
STEP, HUNG, STOPPED, RETRIED, LACKS_A_SHARD = 1500, 1800, 2070, 2076, 2082
SLOWED, FLAKY = "tests/orders/test_cart.py::test_total", "tests/users/test_login.py::test_expiry"
TESTS = {
    "1/2": {SLOWED: 60, "tests/orders/test_cart.py::test_empty": 40, "tests/orders/test_tax.py::test_rate": 95},
    "2/2": {FLAKY: 5, "tests/users/test_login.py::test_lockout": 60, "tests/test_health.py::test_ready": 70},
}


def commit(build):
    return hashlib.sha1(b"%d" % build).hexdigest()


def finish(build):
    return END - (BUILDS - build) * APART


def shard_log(build, shard, later=0, fails=False):
    chance, attempts = random.Random(f"{build} {shard} {later}"), []
    start = finish(build) + later
    pace, clocks = chance.lognormvariate(0, 0.02), [start, start]
    for test, usual in TESTS[shard].items():
        seconds = pace * (usual + (test == SLOWED) * (20 * (build >= STEP) + 3000 * (build == HUNG)))
        worker = int(test == list(TESTS[shard])[-1])
        outcomes = ["rerun"] * (test == FLAKY and build % 20 == 0) + ["failed" if fails else "passed"]
        for outcome in outcomes:
            attempts.append(logs.attempt(test, f"gw{worker}", clocks[worker], clocks[worker] + seconds, outcome, True))
            clocks[worker] += seconds
    labels = {"repo": "acme/shop", "suite": "api", "shard": shard, "build": str(build), "commit": commit(build)}
    labels |= {"branch": f"topic-{build // 9}" if build % 3 else "main", "url": f"https://ci.test/{build}"}
    session = {"process_start": int((start - 8) * 1e9), "session_start": int(start * 1e9), "workers": 2}
    facts = {"labels": labels, "session": session | {"selected": 30 if build == STOPPED and fails else 3}}
    attempts.append([{"$report_type": "Alive", "stop": max(clocks) + 1}])
    return logs.session(attempts, exit_status=int(fails), facts=facts)


def logs_of(build):
    yield shard_log(build, "1/2")
    if build != LACKS_A_SHARD:
        yield shard_log(build, "2/2", fails=build in (STOPPED, RETRIED) or build % 47 == 46)
    if build == RETRIED:
        yield shard_log(build, "2/2", later=600)


def fill(server):
    for first in range(0, BUILDS, 100):
        body = b"".join(log for build in range(first, first + 100) for log in logs_of(build))
        assert server.upload(body, timeout=300)[0] == 201
    assert server.upload(logs.lopsided(END, 30), suite="docs")[0] == 201
