"""`serve`: uploads, the store, access and limits."""

import base64
import contextlib
import gzip
import http.client
import itertools
import json
import os
import random
import resource
import shutil
import signal
import socket
import sqlite3
import ssl
import time
from concurrent.futures import ThreadPoolExecutor

import logs
import pytest
from harness import FIXTURES, SKEWED, SLOTSCOPE, Process, Server, fetch, run, succeed, until, with_pytest

TOKEN = {"SLOTSCOPE_TOKEN": "hunter22"}
BEARER = {"Authorization": "Bearer hunter22"}
FINISHES = itertools.count(int(time.time()) - 50_000)


def fresh():
    return logs.lopsided(next(FINISHES), 10)


def test_a_run_counts_once_however_it_arrives(tmp_path):
    log = logs.large(200)
    (tmp_path / "log.jsonl").write_bytes(log)
    with Server(tmp_path) as server:
        assert server.upload(log[: len(log) // 2], suite="api")[0] == 201
        assert [each["complete"] for each in server.runs()] == [False]
        succeed(SLOTSCOPE, "push", f"--server={server.url}", "--target=5", "--shard=2", tmp_path / "log.jsonl")
        assert [server.upload(copy)[0] for copy in (log, gzip.compress(log), log[:5000])] == [200] * 3
        [stored] = server.runs()
        assert (stored["complete"], stored["labels"], stored["target"]["configured"]) == (
            True,
            {"suite": "api", "shard": "2"},
            5,
        )
        assert (
            gzip.decompress(fetch(f"{server.url}/metrics", headers={"Accept-Encoding": "gzip"})[1]).decode()
            == server.metrics()
        )
        assert server.stop() == 0
    assert all(b"SECRET" not in file.read_bytes() for file in (tmp_path / "slotscope-data").iterdir())


def test_every_acknowledged_run_survives_kill_9(tmp_path):
    acknowledged, moments = set(), random.Random(1)

    def upload_until_killed(server):
        with contextlib.suppress(OSError, http.client.HTTPException):
            for _ in range(1000):
                status, reply = server.upload(fresh())
                assert status == 201
                acknowledged.add(json.loads(reply)["runs"][0]["run_id"])

    for _ in range(int(os.environ.get("SLOTSCOPE_KILLS", 15))):
        with ThreadPoolExecutor(6) as pool, Server(tmp_path) as server:
            uploads = [pool.submit(upload_until_killed, server) for _ in range(6)]
            time.sleep(moments.uniform(0, 0.2))
        [upload.result() for upload in uploads]
    with Server(tmp_path) as server:
        stored = [each["run_id"] for each in server.runs()]
        assert len(acknowledged) > 30 and acknowledged <= set(stored)
        assert [len(set(stored))] == [len(stored)] == server.values("slotscope_stored_runs")
        assert b"<canvas" in fetch(f"{server.url}/runs/{stored[0]}")[1]


def test_it_follows_a_real_pytest(suite):
    suite.write("""
        @pytest.mark.parametrize("n", range(10))
        def test_waits_for_a_sign(n):
            while not os.path.exists("go"):
                time.sleep(0.01)
    """)
    with Server(suite.folder, "*.jsonl") as server:
        with Process(suite.folder, *with_pytest("-n4", "--slotscope")):
            until(lambda: server.values("pytest_live_active_tests") == [4])
            until(lambda: server.values("pytest_live_last_event_age_seconds")[0] > 1.2)
            assert (server.values("pytest_live_queued_tests"), server.runs()) == ([6], [])
            (suite.folder / "go").touch()
            until(server.runs)
        suite.run("-n4", "--report-log=slotscope.jsonl")
        until(lambda: len(server.runs()) == 2)
        assert [(each["complete"], each["summary"]["attempts"]) for each in server.runs()] == [
            (True, {"passed": 10})
        ] * 2
        assert server.values("pytest_live_active_tests") == [] and server.upload(fresh())[0] == 409
        assert server.stop() == 0


def exchange(server, request):
    with socket.create_connection(("127.0.0.1", server.port), timeout=10) as connection:
        connection.sendall(request)
        return connection.recv(4096)


def test_each_refusal_has_its_status_and_the_next_upload_succeeds(tmp_path):
    bomb = gzip.compress(fresh() + b" " * (20 << 20))
    many = {f"label{n}": "x" for n in range(17)}
    with Server(tmp_path, "--max-upload=8", "--client-timeout=0.5", env=TOKEN) as server:
        for log, headers, labels, status, words in [
            (fresh(), {}, {}, 401, b"token"),
            (b" " * (4 << 20), {"Authorization": "Bearer hunter2"}, {}, 401, b"token"),
            (fresh(), {**BEARER, "Origin": "https://other.test"}, {}, 403, b"Origin"),
            (bomb, BEARER, {}, 413, b"8388608 bytes after decompression"),
            (b"<testsuite/>", BEARER, {}, 400, b"JUnit"),
            (fresh(), BEARER, {"suite": "x" * 1025}, 400, b"1024 bytes"),
            (fresh(), BEARER, many, 400, b"16 custom labels"),
        ]:
            reply = server.upload(log, headers, **labels)
            assert reply[0] == status and words in reply[1]
            assert server.upload(fresh(), BEARER)[0] == 201
        head = b"POST /api/v1/runs HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer hunter22\r\n"
        assert b" 408 " in exchange(server, head + b"Content-Length: 9999\r\n\r\n" + fresh()[:900])
        assert exchange(server, head) == b""
        basic = {"Authorization": "Basic " + base64.b64encode(b"anyone:hunter22").decode()}
        assert (server.upload(fresh(), basic)[0], server.values("slotscope_stored_runs", BEARER)) == (201, [8])
        assert "hunter2" not in server.log.read_text()


def test_a_web_page_cannot_reach_a_server_on_loopback(tmp_path):
    with Server(tmp_path) as server:
        assert fetch(f"{server.url}/metrics", headers={"Host": "rebound.test"})[0] == 403
        assert server.upload(fresh(), {"Origin": "null"})[0] == 403
        assert [fetch(f"{server.url}/{path}")[0] for path in ("", "-/healthy", "-/ready", "runs/0")] == [
            200,
            200,
            200,
            404,
        ]


@pytest.mark.parametrize(
    ("crowd", "start", "words"),
    [(512, b"", b"512 connections"), (70, b"POST /api/v1/runs HTTP/1.1\r\nContent-Length: 9\r\n\r\n", b"64 uploads")],
)
def test_a_crowd_gets_a_quick_503(tmp_path, crowd, start, words):
    with Server(tmp_path) as server:
        with contextlib.ExitStack() as connections:
            for _ in range(crowd):
                connections.enter_context(socket.create_connection(("127.0.0.1", server.port))).sendall(start)

            def refusal():
                # An earlier probe may have held the place that one of the crowd was turned away from.
                connections.enter_context(socket.create_connection(("127.0.0.1", server.port))).sendall(start)
                status, reason = server.upload(b"")
                return status == 503 and reason

            assert words in until(refusal)
        until(lambda: server.upload(fresh())[0] == 201)


def test_a_full_disk_is_an_error_reply_and_leaves_the_store_whole(tmp_path):
    # With this signal ignored, a limit on file size fails writes as a full disk does.
    with Server(tmp_path, preexec_fn=lambda: signal.signal(signal.SIGXFSZ, signal.SIG_IGN)) as server:
        room = (tmp_path / "slotscope-data/slotscope.db-wal").stat().st_size + 300_000
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
        statuses = [server.upload(fresh())[0] for _ in range(20)]
        assert set(statuses) == {201, 507} and server.values("slotscope_stored_runs") == [statuses.count(201)]
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert server.upload(fresh())[0] == 201
    with Server(tmp_path) as server:
        assert len(server.runs()) == statuses.count(201) + 1


def test_tls_and_a_token_file(tmp_path, pki):
    (tmp_path / "token").write_text("hunter22\r\n", encoding="utf-8-sig")
    with Server(
        tmp_path, "--tls-cert", pki / "server.pem", "--tls-key", pki / "server.key", "--token-file=token"
    ) as server:
        push = [SLOTSCOPE, "push", "--server", server.url, "--server-ca", pki / "ca.pem", SKEWED]
        refused = run(*push)
        assert refused.returncode == 3 and "401" in refused.stderr
        succeed(*push, env=TOKEN)
        metrics = fetch(f"{server.url}/metrics", None, BEARER, ssl.create_default_context(cafile=pki / "ca.pem"))[1]
        assert b"slotscope_stored_runs 1" in metrics


def test_a_token_guards_the_metrics_unless_they_are_made_public(tmp_path):
    reader = {"Authorization": "Bearer look"}
    with Server(tmp_path, env={**TOKEN, "SLOTSCOPE_READ_TOKEN": "look"}) as server:
        assert [fetch(f"{server.url}/metrics", headers=each)[0] for each in ({}, reader, BEARER)] == [401, 200, 200]
        assert [fetch(server.url, headers=reader)[0], server.upload(fresh(), reader)[0]] == [200, 403]
    with Server(tmp_path, "--public-metrics", env=TOKEN) as server:
        assert [fetch(f"{server.url}/{path}")[0] for path in ("metrics", "")] == [200, 401]


def test_a_damaged_gzip_is_refused_and_the_good_copy_is_stored(tmp_path):
    good = gzip.compress(fresh())
    with Server(tmp_path) as server:
        status, reason = server.upload(good[:-8] + bytes([good[-8] ^ 1]) + good[-7:])
        assert status == 400 and b"damaged" in reason
        assert [server.upload(good[:-4])[0], [each["complete"] for each in server.runs()]] == [201, [False]]
        assert [server.upload(good)[0], [each["complete"] for each in server.runs()]] == [201, [True]]


def test_runs_that_share_an_id_are_both_kept_and_ids_of_format_1_still_match(tmp_path):
    shutil.copy(FIXTURES / "store-format-1.db", tmp_path / "slotscope.db")
    stored = (FIXTURES / "logs/pytest_6.2/log.jsonl").read_bytes()
    other = b'"duration": 1.'.join(stored.rsplit(b'"duration": 0.', 1))
    with Server(tmp_path, "--data-dir=.") as server:
        replies = [server.upload(log) for log in (stored, other, other, stored[: len(stored) // 2])]
        assert [status for status, _ in replies] == [200, 201, 200, 200]
        ids = [json.loads(body)["runs"][0]["run_id"] for _, body in replies]
        assert ids[0] == ids[3] == "5791de1d8e7e6cb6" != ids[1] == ids[2]
        assert len(server.runs()) == 8 and ids[1].encode() in fetch(f"{server.url}/runs/{ids[1]}")[1]


def test_a_damaged_row_harms_no_other_and_raises_the_alarm(tmp_path):
    first = fresh()
    with Server(tmp_path) as server:
        assert [server.upload(log)[0] for log in (first, fresh())] == [201, 201]
        with contextlib.closing(sqlite3.connect(tmp_path / "slotscope-data/slotscope.db")) as store, store:
            store.execute("update runs set summary = substr(summary, 1, 50) where id = 1")
        assert (fetch(server.url)[0], len(server.runs()), server.values("slotscope_exposed_runs")) == (200, 1, [1])
        errors = server.values("slotscope_store_errors_total")
        assert server.values("slotscope_store_errors_total") > errors and server.values("slotscope_damaged_runs") == [1]
        assert (server.upload(first)[0], server.values("slotscope_damaged_runs")) == (201, [0])


def test_nothing_is_acknowledged_once_the_data_folder_is_gone(tmp_path):
    first = fresh()
    with Server(tmp_path) as server:
        assert server.upload(first)[0] == 201
        shutil.rmtree(tmp_path / "slotscope-data")
        for status, reason in map(server.upload, (fresh(), first)):
            assert status == 500 and b"deleted" in reason
        assert server.values("slotscope_store_errors_total")[0] >= 2 and fetch(f"{server.url}/-/ready")[0] == 503


def test_options_correct_a_stored_run_and_a_later_jobs_variables_do_not(tmp_path):
    with Server(tmp_path) as server:

        def push(*options, **env):
            done = run(SLOTSCOPE, "push", f"--server={server.url}", *options, SKEWED, env=env)
            assert done.returncode == 0
            return done.stderr

        push("--suite=aip", "--branch=main")
        assert "corrected" in push("--suite=api")
        assert "corrected" in push("--target=8")
        assert "keeps its earlier suite" in push(GITHUB_ACTIONS="1", GITHUB_JOB="publish")
        [stored] = server.runs()
        assert (stored["labels"], stored["target"]["configured"]) == ({"suite": "api", "branch": "main"}, 8)
        assert 'suite="api"' in server.metrics() and "aip" not in server.metrics()


def test_a_run_and_a_suite_can_be_deleted(tmp_path):
    with Server(tmp_path) as server:
        server.upload(b"".join(fresh() for _ in range(120)), suite="old one")
        server.upload(fresh() + fresh(), suite="api")
        delete, (gone, kept) = [SLOTSCOPE, "delete", f"--server={server.url}"], server.runs()[:2]
        assert "deleted 120 runs" in run(*delete, "--suite=old one").stderr
        assert [run(*delete, f"--run={gone['run_id']}").returncode for _ in range(2)] == [0, 3]
        assert server.runs() == [kept] and server.values("slotscope_exposed_runs") == [1]


def test_push_gives_up_on_a_silent_server_and_says_that_it_waits():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        done = run(SLOTSCOPE, "push", f"--server={url}", "--timeout=6", SKEWED)
    assert done.returncode == 3 and "not answered yet" in done.stderr and "timed out" in done.stderr


def test_a_damaged_log_is_named_counted_and_mended_by_another_push(tmp_path):
    log = fresh()
    with Server(tmp_path) as server:
        page = f"{server.url}/runs/{json.loads(server.upload(log)[1])['runs'][0]['run_id']}"
        with contextlib.closing(sqlite3.connect(tmp_path / "slotscope-data/slotscope.db")) as store, store:
            store.execute("update logs set log = x'00112233'")
        assert b"is damaged" in fetch(page)[1] and server.values("slotscope_damaged_runs") == [1]
        assert server.upload(log)[0] == 201 and b"<canvas" in fetch(page)[1]


def test_a_restart_does_not_undo_the_correction_of_a_followed_run(tmp_path):
    for is_first_start in (True, False):
        with Server(tmp_path, "--data-dir=data", "--suite=aip", SKEWED) as server:
            until(lambda: fetch(f"{server.url}/-/ready")[0] == 200)
            assert not is_first_start or server.upload(SKEWED.read_bytes(), suite="api")[0] == 200
            assert [each["labels"] for each in server.runs()] == [{"suite": "api"}]


def test_a_crowd_that_asks_for_pages_is_refused_and_holds_up_no_upload(tmp_path):
    with Server(tmp_path) as server, contextlib.ExitStack() as crowd:
        path = f"/runs/{json.loads(server.upload(logs.large(20_000))[1])['runs'][0]['run_id']}"
        for _ in range(100):
            client = crowd.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            client.sendall(f"GET {path} HTTP/1.1\r\n\r\n".encode())
        assert until(lambda: server.values("slotscope_refused_requests_total"))[0] > 1
        assert server.upload(fresh(), timeout=20)[0] == 201
