"""Real sharded builds under GitHub's variables, with no label given by hand, from pytest to the dashboards."""

import json
import time

import boards
import pytest
from boards import by, single
from harness import SLOTSCOPE, TOOLS, Database, Server, run, succeed, with_pytest

TESTS = """import pytest, time
@pytest.mark.parametrize("n", range(12))
def test_it(n): time.sleep(0.02 * (1 + n // 4))
"""
# Only the controller is held up, before it starts its workers.
CONFTEST = """import os, time
if "PYTEST_XDIST_WORKER" not in os.environ: time.sleep(float(os.environ["START_UP"]))
"""
PLUGINS = ["-pslotscope.plugin", "-pxdist.plugin", "-ppytest_split.plugin"]
# Each pipeline has build 7, and these runs of its shards. The tox environment stands in for another Python.
PIPELINES = {
    ("acme/shop", ""): [1, 2, 3],
    ("acme/shop", "py-next"): [1, 3],
    ("acme/billing", ""): [1, 2, 3, 2],
    ("acme/billing", "py-next"): [1, 2, 3],
}
SLOW_TO_START = ("acme/billing", "py-next", 1)


def job(repo, tox):
    github = {"ACTIONS": "true", "JOB": "test", "RUN_ID": "7", "REF_NAME": "main", "SHA": "abc", "REPOSITORY": repo}
    plugins = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(TOOLS / "plugins")}
    return {**{f"GITHUB_{name}": value for name, value in github.items()}, "TOX_ENV_NAME": tox, **plugins}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("builds")
    (folder / "test_it.py").write_text(TESTS)
    (folder / "conftest.py").write_text(CONFTEST)
    with (
        Server(folder) as server,
        Database(folder / "scraped", "prometheus", [server.port]) as scraped,
        Database(folder / "pushed", "victoria-metrics") as pushed,
    ):
        logs = []
        for (repo, tox), shards in PIPELINES.items():
            for shard in shards:
                logs.append(f"logs/{len(logs)}.jsonl")
                env = {**job(repo, tox), "START_UP": str(5 * ((repo, tox, shard) == SLOW_TO_START))}
                options = ["-n2", "--splits=3", f"--group={shard}", f"--slotscope-log={logs[-1]}", "test_it.py"]
                succeed(*with_pytest(*PLUGINS, *options), cwd=folder, env=env)
                destinations = [f"--server={server.url}", f"--otlp-endpoint={pushed.url}/opentelemetry"]
                succeed(SLOTSCOPE, "push", *destinations, logs[-1], cwd=folder, env=env)
        lines = map(json.loads, succeed(SLOTSCOPE, "report", "--shards", "--format=json", folder / "logs").splitlines())
        for database in (scraped, pushed):
            database.wait_for(f"count(pytest_run_wall_seconds) == {len(logs)}")
        time.sleep(1.5)
        pushed.flush()
        yield [line["build"] for line in lines if "build" in line], server, {"scrape": scraped, "OTLP": pushed}


def test_the_report_and_the_server_find_four_builds_and_what_is_special_about_each(world):
    builds, server, _ = world
    retried, slow, usual, lacking = sorted(builds, key=lambda build: (build["repo"], build["variant"] == "py-next"))
    assert usual["variant"].startswith("py3.") and "-linux-" in usual["variant"]
    assert [build["missing_shards"] for build in (usual, lacking, retried, slow)] == [0, 1, 0, 0]
    assert [build["complete"] for build in (usual, lacking, retried, slow)] == [True, False, True, True]
    assert (len(retried["shards"]), len(retried["replaced_runs"]), retried["duplicated_tests"]) == (3, 1, 0)
    # Shard 1 has the shortest tests.
    assert (
        slow["straggler"] == "1"
        and "shard 1, whose start-up" in slow["findings"][0]["text"] + slow["findings"][1]["text"]
    )
    keys = ("repo", "variant", "wall_seconds", "utilization", "machine_seconds", "straggler", "complete")
    stored = json.loads(server.get("/api/v1/builds"))["builds"]
    assert sorted([build[key] for key in keys] for build in stored) == sorted(
        [each[key] for key in keys] for each in builds
    )


@pytest.mark.parametrize("path", ["scrape", "OTLP"])
def test_every_panel_gives_each_build_once_in_its_own_pipeline_with_the_figures_of_the_report(world, path):
    builds, database = world[0], world[2][path]
    assert sorted(boards.options(database, "trends", "repo")) == ["acme/billing", "acme/shop"]
    assert len(boards.options(database, "trends", "variant", repo="acme/shop", suite="test")) == 2
    for build in builds:
        pipeline = {"repo": build["repo"], "suite": "test", "variant": build["variant"], "build": "7"}
        answers = {
            (board, title, name.replace(" {{repo}} {{variant}}", "")): answer
            for board in ("trends", "build")
            for title, panel in boards.panels(board).items()
            for name, answer in boards.ask(database, panel, **pipeline).items()
            if answer
        }
        shards = {title: answers.pop(("build", "Shards side by side", title)) for title in SHARD_COLUMNS}
        for title, key in SHARD_COLUMNS.items():
            assert not key or by("run_id", shards[title]) == {each["run_id"]: each[key] for each in build["shards"]}
        walls = {f"shard {each['shard']}": each["wall_seconds"] for each in build["shards"]}
        assert by("name", answers.pop(("build", "Wall time by shard", "{{name}}"))) == walls
        assert answers["build", "Straggler", "{{name}}"][0]["metric"]["shard"] == build["straggler"]
        found = {key: single(answer) for key, answer in answers.items()}
        # Wrap-up is the difference of two timestamps, whose last digits VictoriaMetrics does not keep.
        assert found == pytest.approx(expected_answers(build), abs=1e-3)

        runs = boards.ask(database, boards.panels("runs")["Duration per run"], **pipeline)["complete"]
        ids = [each["run_id"] for each in build["shards"]] + build["replaced_runs"]
        assert sorted(series["metric"]["run_id"] for series in runs) == sorted(ids)


SHARD_COLUMNS = {
    "wall": "wall_seconds",
    "tests": "duration_seconds",
    "slots": "target_slots",
    "utilization": "utilization",
    "skew": "skew_slot_seconds",
    "complete": "complete",
    "start-up": None,
    "wrap-up": None,
}


def expected_answers(build):
    """Every query of the two dashboards that has an answer, and that answer."""
    wall, used, machine, parts = (build[key] for key in ("wall_seconds", "utilization", "machine_seconds", "account"))
    parts, state = dict(parts["parts"]), "complete" if build["complete"] else "incomplete"
    around = {"start-up": parts.pop("startup"), "wrap-up": parts.pop("wrap_up"), "skew": parts.pop("shard_skew")}
    among = {"idle": sum(parts.pop(name) for name in ("underfill", "gaps", "drain")), "tests": sum(parts.values())}
    lacks = not build["complete"]
    trends = {
        "Builds": {"all": 1, "incomplete": lacks, "failed": 0},
        "Wall time per build": {state: wall},
        "Machine time per build": {state: machine},
        "From first test to last": among,
        "Around the tests": around,
        "Flaky builds": {"{{repo}} {{variant}}": 0},
        "Lost to flaky tests": {"{{repo}} {{variant}}": 0},
        "Lost in each build": {"lost": 0},
    }
    if build["complete"]:
        trends |= {
            "Wall time": {"usual": wall, "latest": wall},
            "Machine time": {"usual": machine, "latest": machine},
            "Utilization": {"usual": used},
            "Utilization per build": {"complete": used},
            "Wall time, long range": {"last 30 days": wall},
            "Utilization, long range": {"last 30 days": used},
        }
    headlines = {"Wall time": wall, "Utilization": used, "Machine time": machine}
    of_build = {
        **{title: {"{{repo}} {{variant}}": value} for title, value in headlines.items()},
        "Straggler": {"{{name}}": wall},
        "State": {"shards": 3 - lacks, "expected": 3, "incomplete": lacks, "failed": 0},
        "Where the paid time went": around | among,
    }
    return {
        (board, title, name): float(value)
        for board, panels in (("trends", trends), ("build", of_build))
        for title, panel in panels.items()
        for name, value in panel.items()
    }


def shard_of(suite, number, *options, plugin="pytest_split.plugin", status=0, env=None):
    plugins = ["-pslotscope.plugin", "-pxdist.plugin", f"-p{plugin}", f"--slotscope-log=logs/{number}.jsonl"]
    suite.run(*plugins, *options, status=status, env={**job("acme/shop", ""), **(env or {})})


def build_in(suite):
    return json.loads(
        succeed(SLOTSCOPE, "report", "--shards", "--format=json", suite.folder / "logs").splitlines()[-1]
    )["build"]


@pytest.mark.parametrize(
    ("plugin", "options", "first"),
    [
        ("pytest_split.plugin", "--splits=3 --group={}", 1),
        ("pytest_fsplit.plugin", "--fsplits=3 --fgroup={}", 1),
        ("pytest_shard.pytest_shard", "--num-shards=3 --shard-id={}", 0),
    ],
)
def test_each_splitters_options_give_the_shard_and_the_total_and_win_over_the_ci(suite, plugin, options, first):
    for name in "abc":
        suite.write("@pytest.mark.parametrize('n', range(9))\ndef test_it(n): pass", f"test_{name}.py")
    (suite.folder / ".test_durations").write_text(json.dumps({f"test_{name}.py::test_it[0]": 1 for name in "abc"}))
    of_matrix = {"GITHUB_ACTIONS": "", "GITLAB_CI": "true", "CI_NODE_INDEX": "5", "CI_NODE_TOTAL": "6"}
    for number in (first, first + 1):
        shard_of(suite, number, *options.format(number).split(), plugin=plugin, env=of_matrix)
    assert f"shard {first + 2} of 3 has no log" in build_in(suite)["verdict"]


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_shards_that_split_by_different_durations_are_shown_to_double_some_tests_and_drop_others(suite, workers):
    suite.write("""
        @pytest.mark.parametrize("n", range(8))
        def test_it(n): pass
        @pytest.mark.slow
        def test_deselected_everywhere(): pass
    """)

    def split(number, seconds):
        durations = {f"test_it.py::test_it[{n}]": each for n, each in enumerate(seconds)}
        (suite.folder / ".test_durations").write_text(json.dumps(durations))
        shard_of(suite, number, workers, "-mnot slow", "--splits=3", f"--group={number}")
        return run(SLOTSCOPE, "check", "--shards", suite.folder / "logs")

    assert [split(number, [1] * 8).returncode for number in (1, 2, 3)] == [1, 1, 0]
    # Shard 2 takes tests 1 to 3, where the others have left it 3 to 5.
    checked, build = split(2, [4, 1, 1, 2, 1, 1, 1, 1]), build_in(suite)
    assert (checked.returncode, build["duplicated_tests"], build["complete"]) == (1, 2, False)
    assert "2 of 8 tests ran in no shard" in checked.stdout and "test_it.py::test_it[1]" in checked.stdout


def test_a_retry_at_once_after_a_kill_replaces_its_first_try_and_another_command_does_not(suite):
    suite.write("""
        def test_it():
            if "FIRST" in os.environ:
                os.kill(os.getpid(), 9)
        def test_other(): pass
    """)
    for number, env in enumerate([{"FIRST": "1"}, {"FIRST": "1"}, {}]):
        shard_of(suite, number, "--slotscope-label=shard=1/1", "-ktest_it", env=env, status=-9 if env else 0)
    shard_of(suite, 3, "--slotscope-label=shard=1/1", "-ktest_other", env={"TOX_ENV_NAME": "py"})
    build = build_in(suite)
    assert (len(build["replaced_runs"]), len(build["shards"]), build["complete"]) == (2, 2, True)
