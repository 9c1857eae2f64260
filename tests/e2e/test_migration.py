"""A store that 0.1.0 wrote, opened by this server."""

import contextlib
import json
import shutil
import sqlite3

from harness import FIXTURES, SLOTSCOPE, Process, Server, fetch, until

COPIES = 10_000


def query(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as store, store:
        return store.execute(sql).fetchall()


def test_a_store_of_format_1_keeps_every_run_label_and_page_although_its_migration_is_killed(tmp_path):
    path = shutil.copy(FIXTURES / "store-format-1.db", tmp_path / "slotscope.db")
    with_pages = [run_id for [run_id] in query(path, "select run_id from runs")]
    # Enough runs for the migration to take a while, with the `repo` label that 0.1.0 took for one of the user's own.
    query(
        path,
        f"""with recursive numbers (n) as (select 1 union all select n + 1 from numbers where n < {COPIES})
        insert into runs (run_id, suite, finished, fullness, summary)
        select printf('%016x', n), suite, 1.7e9 + n, fullness, json_set(summary, '$.run_id', printf('%016x', n),
            '$.labels.repo', 'acme/shop', '$.labels.build', '' || (n / 4), '$.labels.shard', '' || (n % 4))
        from numbers, runs where id = 1""",
    )
    labels = {
        run_id: json.loads(summary)["labels"] for run_id, summary in query(path, "select run_id, summary from runs")
    }

    # The write-ahead log grows as the migration goes on, and nothing in it counts until the end.
    written = tmp_path / "slotscope.db-wal"
    for megabytes in (1, 10):
        with Process(tmp_path, SLOTSCOPE, "serve", "--listen=127.0.0.1:0", "--data-dir=."):
            until(lambda least=megabytes << 20: written.stat().st_size > least, 60)
        assert query(path, "pragma user_version") == [(1,)]

    with Server(tmp_path, "--data-dir=.") as server:
        assert {run["run_id"]: run["labels"] for run in server.runs(limit=1000)} == {
            run_id: {"suite": "pytest", **own} for run_id, own in labels.items()
        }
        assert all('class="verdict' in server.get(f"/runs/{run_id}") for run_id in with_pages)
        [build] = json.loads(server.get("/api/v1/builds?repo=acme/shop&build=7"))["builds"]
        assert [shard["shard"] for shard in build["shards"]] == ["0", "1", "2", "3"]
        assert len(json.loads(server.get("/api/v1/pipeline?repo=acme/shop"))["builds"]) == COPIES / 4 + 1


def test_filling_the_history_goes_on_once_the_store_works_again(tmp_path):
    path = shutil.copy(FIXTURES / "store-format-3.db", tmp_path / "slotscope.db")
    query(path, "delete from run_tests")
    query(path, "update runs set is_summed = false")
    query(path, "create trigger broken before insert on run_tests begin select raise(fail, 'broken'); end")
    with Server(tmp_path, "--data-dir=.") as server:
        until(lambda: "broken" in server.log.read_text())
        assert fetch(f"{server.url}/api/v1/flaky")[0] == 503
        query(path, "drop trigger broken")
        until(lambda: fetch(f"{server.url}/api/v1/flaky")[0] == 200)
