"""Following the advice saves what it says."""

import pytest
from harness import predicted, report, with_plugins


def test_a_skewed_suite_gets_faster_by_the_predicted_amount(suite):
    for name, length in {"a": 0.6, "b": 0.1, "c": 0.1, "d": 0.1}.items():
        suite.write(f"@pytest.mark.parametrize('n', range(8))\ndef test_it(n): time.sleep({length})", f"test_{name}.py")
    suite.run("-n4", "--dist=loadfile", "--report-log=before.jsonl")
    before = report(suite.folder / "before.jsonl")
    advice = before["advice"]["suggestions"][0]
    suite.run("-n4", *advice["options"].split(), "--report-log=after.jsonl")
    saved = before["session"]["duration_seconds"] - report(suite.folder / "after.jsonl")["session"]["duration_seconds"]
    assert 2 < advice["low_saving_seconds"] <= saved <= advice["high_saving_seconds"]


SETTINGS = """
    INSTALLED_APPS = ["shop"]
    DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
"""
MIGRATION = """
    from django.db import migrations
    class Migration(migrations.Migration):
        operations = [migrations.RunPython(lambda *_: time.sleep(2))]
"""


def test_each_worker_is_known_to_migrate_djangos_database(suite):
    suite.write(SETTINGS, "settings.py")
    for name in ("shop/__init__.py", "shop/models.py", "shop/migrations/__init__.py"):
        suite.write("", name)
    suite.write(MIGRATION, "shop/migrations/0001_slow.py")
    suite.write("@pytest.mark.django_db\n@pytest.mark.parametrize('n', range(16))\ndef test_it(n): time.sleep(0.1)")
    options = with_plugins("django", DJANGO_SETTINGS_MODULE="settings")
    # The real run comes first, so that Django's files are read from the disk before the one that predicts it.
    suite.run("--slotscope", "-n4", **options)
    real = report(suite.log)
    suite.run("--slotscope", **options)
    said = predicted(suite.log, "--workers=4", "--dist=load")
    assert said["duration_seconds"] == pytest.approx(real["session"]["duration_seconds"], rel=0.35)
    assert said["utilization"] > 0.9 and said["replay_error"] < 0.1


def test_a_run_under_load_is_never_told_to_use_load(suite):
    tests = "@pytest.mark.parametrize('n', range({}))\ndef test_{}(n): time.sleep({})\n"
    suite.write(tests.format(6, "long", 0.6) + tests.format(90, "short", 0.02))
    output = suite.run("--slotscope", "-n4", "--dist=load")
    figures = report(suite.log)
    [stranded] = [finding for finding in figures["findings"] if finding["kind"] == "stranded"]
    assert stranded["remedy"].startswith(f"Use {figures['advice']['suggestions'][0]['options']}.")
    assert "--dist load" not in output
