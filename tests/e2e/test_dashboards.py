"""Every panel's queries on real databases, over runs whose figures are known."""

import json
import statistics
import time
from dataclasses import dataclass

import boards
import logs
import pytest
from harness import ROOT, SLOTSCOPE, TOOLS, Database, Server, fetch, report, succeed, until

NOW = int(time.time())


@dataclass
class Run:
    """A lopsided run that finished `age` seconds ago, and the ways in which it arrives."""

    age: float
    duration: float
    ways: str
    kind: str = "plain"
    build: str = ""
    shard: str = ""
    id: str = ""

    def log(self):
        if self.kind == "empty":
            return logs.session([], exit_status=5)
        workers, status = (
            (None, None) if self.kind == "no target" else ("gw0", "gw1"),
            None if self.kind == "killed" else 0,
        )
        return logs.lopsided(
            NOW - self.age, self.duration, recorded=self.kind == "recorded", workers=workers, exit_status=status
        )

    def figures(self):
        d = self.duration
        known = (
            {"Duration": d, "Utilization": (d + 1) / (2 * d), "Idle slot time": d - 1, "Underfill": d / 2 - 1}
            if d
            else {}
        )
        absent = {"no target": "Underfill"}.get(self.kind)
        return {name: value for name, value in known.items() if name != absent} or {
            "Duration": 0,
            "Idle slot time": 0,
            "Underfill": 0,
        }


WAYS = ["first", "push", "push push", "first push", "first second"]
RUNS = [
    *(Run(1000 + 3000 * n, 10 + 4 * n, WAYS[n % 5], ["plain", "recorded"][n % 2], f"n{n}") for n in range(20)),
    *(Run(500 + n / 4, 20 + n, ways) for n, ways in enumerate(["first", "first", "second"])),
    Run(600, 12, "first push", "no target"),
    Run(700, 300, "first", "killed", "k"),
    Run(7 * boards.DAY, 16, "first push"),
    Run(900, 100, "first", build="b", shard="1"),
    Run(800, 40, "first push", build="b", shard="1"),
    Run(850, 30, "second", build="b", shard="2"),
    Run(860, 10, "first second", build="b"),
    Run(0, 0, "first", "empty", "b", "3"),
]


def deliver(run, log, servers, receiver):
    labels = {
        "suite": "api",
        "branch": "main",
        "build": run.build,
        "shard": run.shard,
        "commit": "abc",
        "url": "https://ci.test/1",
    }
    options = [f"--{name}={value}" for name, value in labels.items()]
    log.write_bytes(run.log())
    run.id = report(log, *options)["run_id"]
    for way in run.ways.split():
        succeed(
            SLOTSCOPE,
            "push",
            f"--server={servers[way].url}" if way in servers else f"--otlp-endpoint={receiver}",
            *options,
            log,
        )


@pytest.fixture(scope="module")
def databases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboards")
    (folder / "live.jsonl").write_bytes(
        logs.session(
            [list(logs.attempt("t", "gw0", NOW, NOW + 1))[:1]], exit_status=None, facts={"session": {"selected": 9}}
        )
    )
    with (
        Server(folder, "--data-dir=first", "--suite=api", "live.jsonl") as first,
        Server(folder, "--data-dir=second") as second,
        Database(folder / "prometheus", "prometheus", [first.port, second.port]) as prometheus,
        Database(folder / "victoria", "victoria-metrics", [first.port, second.port]) as victoria,
    ):
        fetch(f"{first.url}/nowhere")
        for run in RUNS:
            deliver(run, folder / "run.log", {"first": first, "second": second}, f"{victoria.url}/opentelemetry")
        first.upload(logs.lopsided(NOW, 999), suite="other", build="b")
        for database in (prometheus, victoria):
            database.wait_for(
                'pytest_run_info{suite="other"} and on () min(count_over_time(slotscope_build_info[1m])) > 2'
            )
        time.sleep(1.5)
        victoria.flush()
        yield {"prometheus": prometheus, "victoria-metrics": victoria}


@pytest.fixture(scope="module", params=["prometheus", "victoria-metrics"])
def database(request, databases):
    return databases[request.param]


@pytest.fixture(scope="module")
def answers(database):
    return {
        board: {title: boards.ask(database, panel) for title, panel in boards.panels(board).items()}
        for board in ("trends", "build", "health")
    }


@pytest.fixture
def runs(database):
    return [run for run in RUNS if database.kind != "prometheus" or set(run.ways.split()) != {"push"}]


def usual(runs):
    return [run for run in runs if run.kind not in ("killed", "empty")]


def single(answer):
    [series] = answer
    return float(series["value"][1])


def by(label, answer):
    values = {series["metric"][label]: float(series["value"][1]) for series in answer}
    assert len(values) == len(answer)
    return pytest.approx(values)


def test_no_query_is_empty(answers):
    empty = [
        (title, name)
        for board in answers.values()
        for title, panel in board.items()
        for name, answer in panel.items()
        if not answer
    ]
    # The one incomplete run was not recorded.
    assert empty == [("Start-up", "incomplete"), ("Over the idle ceiling", "incomplete")]


@pytest.mark.parametrize("figure", ["Duration", "Utilization", "Idle slot time", "Underfill"])
def test_each_run_is_one_point_and_incomplete_ones_stay_out_of_the_usual(answers, runs, figure):
    points, known = answers["trends"][f"{figure} per run"], [run for run in runs if figure in run.figures()]
    assert by("run_id", points["complete"]) == {run.id: run.figures()[figure] for run in known if run.kind != "killed"}
    assert by("run_id", points["incomplete"]) == {
        run.id: run.figures()[figure] for run in known if run.kind == "killed"
    }
    times = {series["metric"]["run_id"]: float(series["metric"]["finished"]) / 1000 for series in points["complete"]}
    assert all(times[run.id] == pytest.approx(NOW - run.age, abs=0.011) for run in usual(known))
    stat = answers["trends"][figure]
    assert single(stat["latest"]) == pytest.approx(min(usual(known), key=lambda run: run.age).figures()[figure])
    assert single(stat["usual"]) == pytest.approx(statistics.median(run.figures()[figure] for run in usual(known)))


def test_the_parts_of_each_run(answers, runs):
    trends, plain = answers["trends"], {run.id: run.duration for run in usual(runs) if run.kind != "no target"}
    recorded = {run.id: run.duration for run in runs if run.kind == "recorded"}
    for title, name, durations, value in [
        ("Idle time by cause", "underfill", plain, lambda d: d / 2 - 1),
        ("Idle time by cause", "drain", plain, lambda d: d / 2),
        ("Time by phase", "call", plain, lambda d: d + 1),
        ("Attempts", "passed", plain, lambda d: 3),
        ("Failures and reruns", "rerun", plain, lambda d: 0),
        ("CPU, run queue and wait", "wait", recorded, lambda d: (d + 1) / 2),
        ("Start-up", "complete", recorded, lambda d: 2),
        ("Over the idle ceiling", "complete", recorded, lambda d: 2 * (d / 4 > 3)),
    ]:
        answer = [series for series in trends[title][name] if series["metric"]["run_id"] in durations]
        assert by("run_id", answer) == {run: value(duration) for run, duration in durations.items()}, title


def quantile(share, bounds, values):
    rank, below = share * len(values), lambda bound: sum(value <= bound for value in values)
    low, high = next((low, high) for low, high in zip([0, *bounds], bounds, strict=False) if below(high) >= rank)
    return low + (high - low) * (rank - below(low)) / (below(high) - below(low))


def test_quantiles_are_those_of_the_known_buckets(answers, runs):
    tests = [length for run in usual(runs) for length in (1, run.duration / 2, run.duration / 2)]
    windows = [run.figures()["Underfill"] for run in usual(runs) if "Underfill" in run.figures()]
    for title, bounds, values in [
        ("Test duration", [0.5, 1, 2.5, 5, 15, 60], tests),
        ("Underfill window length", [2.5, 10, 30, 120], windows),
    ]:
        got = {name: single(answer) for name, answer in answers["trends"][title].items()}
        assert got == pytest.approx({f"p{share}": quantile(share / 100, bounds, values) for share in (50, 90, 99)})


def test_counts_bins_and_the_worst_runs(answers, runs, database):
    trends, width = answers["trends"], 0.9 * boards.DAY
    assert [single(answer) for answer in trends["Runs"].values()] == [len(runs), len(runs), 1]
    limited = boards.ask(database, boards.panels("trends")["Runs"], limit=5, days=1)
    assert [single(answer) for answer in limited.values()] == [5, len(runs) - 1, 1]
    bins = {}
    for run in usual(runs):
        bins.setdefault((NOW - run.age) // width * width * 1000, []).append(run.duration)
    got = {
        float(series["metric"]["finished"]): float(series["value"][1])
        for series in trends["Duration, long range"]["average"]
    }
    assert got == pytest.approx({start: statistics.mean(durations) for start, durations in bins.items()})
    worst = sorted(usual(runs), key=lambda run: (-run.duration, run.age))[:20]
    assert by("run_id", trends["Worst runs"]["duration"]) == {run.id: run.duration for run in worst}
    assert {series["metric"]["url"] for series in trends["Worst runs"]["idle"]} == {"https://ci.test/1"}
    builds = {run.build: run.duration for run in runs if run.build.startswith("n")}
    assert by("build", trends["Duration per build"]["longest shard"]) == {**builds, "b": 40}


def test_a_build_with_a_retried_an_unlabelled_and_an_empty_shard(answers):
    build = answers["build"]
    figures = [single(build[title]["build"]) for title in ("Duration", "Utilization", "Lost to skew")]
    assert figures == pytest.approx([40, (41 + 31 + 11) / (8 * 40), 2 * (10 + 30 + 40)])
    assert by("name", build["Straggler"]["{{name}}"]) == {"shard 1": 40}
    assert by("name", build["Skew by shard"]["{{name}}"]) == {
        "shard 1": 0,
        "shard 2": 20,
        "shard 3": 80,
        f"run {RUNS[-2].id[:6]}": 60,
    }
    assert [single(answer) for answer in build["Shards"].values()] == [4, 0]


def test_grafanas_own_code_gives_each_panel_the_frames_that_it_needs(answers, tmp_path):
    pairs = [(panel, answers[board][title]) for board in answers for title, panel in boards.panels(board).items()]
    script = ["node", ROOT / "tests/e2e/grafana/main.cjs"]
    output = succeed(
        *script, input=json.dumps(pairs), cwd=TOOLS / "grafana", env={"NODE_PATH": str(TOOLS / "grafana/node_modules")}
    )
    for (panel, answer), frames in zip(pairs, json.loads(output), strict=True):
        assert frames, panel["title"]
        for frame in frames:
            kinds, fields = (
                [field["type"] for field in frame["fields"]],
                {field["name"]: field["values"] for field in frame["fields"]},
            )
            if panel["type"] == "table":
                assert len(frames) == 1 and set(answer) <= set(fields) and "Time" not in fields
                assert len(fields["run_id"]) == len(set(fields["run_id"])) == len(answer["duration"])
            else:
                assert (kinds.count("time"), kinds.count("number")) == (1, 1), panel["title"]
            if panel["type"] == "timeseries" and "transformations" in panel:
                [target] = [target for target in panel["targets"] if target["refId"] == frame["refId"]]
                assert fields["finished"] == sorted(
                    float(series["metric"]["finished"]) for series in answer[target["legendFormat"]]
                )


def test_the_variables_list_suites_and_builds(database):
    variables = json.loads((ROOT / "dashboards/build.json").read_text())["templating"]["list"]
    builds = boards.fill(variables[-1]["query"]).removeprefix("query_result")
    assert until(lambda: database.query(builds))[0]["metric"] == {"build": "b"}
