"""The generated files, the alert rules and the examples."""

import json
import shutil
import sys

import yaml
from harness import ROOT, TOOLS, succeed

PROMTOOL = TOOLS / "servers/bin/promtool"


def test_the_committed_dashboards_are_current(tmp_path):
    succeed(sys.executable, ROOT / "dashboards/source/generate.py", tmp_path)
    generated = {file.name: file.read_text() for file in tmp_path.iterdir()}
    assert len(generated) == 5 and generated == {name: (ROOT / "dashboards" / name).read_text() for name in generated}


def history(repo, usual, recent):
    """Twelve builds an hour apart; then, from hour 20, three recent ones. A run is on show for 15 minutes.

    A build is given as its shards' figures, with None for a shard that is missing.
    """
    for hour in [*range(1, 13), 20, 21, 22]:
        shards = recent if hour >= 20 else usual
        for number, changes in enumerate(shards):
            if changes is None:
                continue
            wall, end = changes["wall_seconds"], hour * 3600
            times = {
                "start_timestamp_seconds": end - wall,
                "finish_timestamp_seconds": end,
                "end_timestamp_seconds": end,
            }
            figures = {"duration_seconds": wall, "active_slot_seconds": 4 * wall, "target_slots": 4, **times}
            figures |= {"underfill_seconds": 2, "complete": 1, "expected_shards": len(shards), **changes}
            labels = f'repo="{repo}",suite="test",variant="py",branch="main",build="{hour}",shard="{number}"'
            for name, value in figures.items():
                series = f'pytest_run_{name}{{{labels},run_id="{repo}-{hour}-{number}"}}'
                yield {"series": series, "values": f"_x{hour * 12} {value}x2"}


def taking(*walls, **more):
    return [wall and {"wall_seconds": wall, **more} for wall in walls]


def test_alerts_judge_builds_against_their_own_pipeline(tmp_path):
    even, uneven = taking(100, 100, 100, 100), taking(40, 60, 100, 300)
    series = [
        *history("one doubled", even, taking(100, 200, 100, 100)),
        *history("uneven", uneven, uneven[::-1]),
        *history("underfilled", even, taking(100, 100, 100, 100, underfill_seconds=20)),
        *history("killed", even, taking(200, 200, 50, 50, complete=0, underfill_seconds=20)),
        *history("cancelled", even, taking(200, None, 50, 50, complete=0)),
        *history("lost a shard", even, taking(200, 100, 100, None)),
    ]
    # The last shard of the first build is run again, 20 hours later.
    for each in history("retried late", even, taking(None, None, None, 100)):
        if 'build="1"' in each["series"] or 'build="21"' in each["series"]:
            series.append({**each, "series": each["series"].replace('build="21"', 'build="1"')})
    series += [
        {"series": 'pytest_live_last_event_age_seconds{repo="hung",branch="main"}', "values": "0+300x300"},
        {"series": 'pytest_live_last_event_age_seconds{repo="busy",branch="main"}', "values": "5x300"},
        {"series": 'slotscope_store_errors_total{instance="full"}', "values": "0x260 1+1x40"},
        {"series": 'up{job="slotscope",instance="never up"}', "values": "_x265 0x40"},
        {"series": 'up{job="ci",instance="was up"}', "values": "1x265 0x40"},
        {"series": 'slotscope_build_info{job="ci",instance="was up"}', "values": "1x265"},
        {"series": 'up{job="node",instance="not ours"}', "values": "0x300"},
        {"series": 'slotscope_backlog_runs{instance="stuck"}', "values": "0x260 9+1x40"},
        {"series": 'slotscope_backlog_runs{instance="draining"}', "values": "0x266 900-100x9 0x9"},
    ]
    firing = {
        "PytestUtilizationFalling": 'repo="one doubled"',
        "PytestUnderfillRising": 'repo="underfilled"',
        "PytestDurationRising": 'repo="one doubled"',
        "PytestShardsMissing": 'repo="lost a shard"',
        "PytestRunHung": 'repo="hung"',
        "SlotscopeStoreFailing": 'instance="full"',
        "SlotscopeBacklogStuck": 'instance="stuck"',
    }
    expr = 'count by (alertname, repo, instance) (ALERTS{alertstate="firing"})'
    samples = [{"labels": f'{{alertname="{name}",{label}}}', "value": 1} for name, label in firing.items()]
    samples += [
        {"labels": f'{{alertname="SlotscopeDown",instance="{name}"}}', "value": 1} for name in ("never up", "was up")
    ]
    checks = [
        {"expr": expr, "eval_time": "23h", "exp_samples": samples},
        {"expr": expr, "eval_time": "21h30m", "exp_samples": samples[3:5]},
    ]
    tests = [{"interval": "5m", "input_series": series, "promql_expr_test": checks}]
    (tmp_path / "test.yml").write_text(
        json.dumps({"rule_files": [str(ROOT / "dashboards/alerts.yml")], "evaluation_interval": "5m", "tests": tests})
    )
    assert "SUCCESS" in succeed(PROMTOOL, "test", "rules", tmp_path / "test.yml")


def test_the_examples_are_valid(tmp_path):
    examples = ROOT / "examples"
    compose = succeed(
        TOOLS / "conda/bin/docker-compose",
        "-f",
        examples / "compose/compose.yml",
        "config",
        env={"SLOTSCOPE_TOKEN": "t", "SLOTSCOPE_READ_TOKEN": "r"},
    )
    stages = (examples / "compose/Dockerfile").read_text()
    assert all(
        f" AS {service['build']['target']}\n" in stages for service in yaml.safe_load(compose)["services"].values()
    )
    release = ROOT / ".github/workflows/release.yml"
    assert succeed(TOOLS / "conda/bin/actionlint", examples / "ci/github-actions.yml", release) == ""
    for file in (examples / "compose/prometheus.yml", ROOT / "dashboards/alerts.yml"):
        shutil.copy(file, tmp_path)
    config = tmp_path / "prometheus.yml"
    (tmp_path / "token").write_text("t")
    config.write_text(config.read_text().replace("/run/secrets/read_token", "token"))
    assert "8 rules found" in succeed(PROMTOOL, "check", "config", config)
    assert all(yaml.safe_load(file.read_text()) for file in examples.rglob("*.yml"))
    assert "underfilled" in succeed(ROOT / "target/debug/examples/utilization", examples / "skewed.jsonl")
