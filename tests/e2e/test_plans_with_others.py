"""Plans beside other plugins, under each version of xdist, and from a server."""

import json

import pytest
import yaml
from harness import ROOT, SLOTSCOPE, TOOLS, Server, run, succeed, with_plugins
from witness import together


@pytest.mark.parametrize("version", ["3.6.1", "3.8.0", "3.9.0"])
def test_groups_and_classes_stay_on_one_worker_under_each_xdist(witnessed, version):
    for name in "ab":
        witnessed.sleepers(f"test_{name}.py", 0.04, 0.04, 0.04, mark="@pytest.mark.xdist_group('mail')")
    witnessed.write(
        "test_c.py", "".join(f"class Test{name}:\n    test_1 = test_2 = lambda _: time.sleep(0.1)\n" for name in "ABC")
    )
    options = {"env": {"PYTHONPATH": str(TOOLS / f"xdist-{version}")}}
    for dist, kept in {"loadgroup": ("test_a", "test_b"), "loadscope": ("test_c.py::TestB",)}.items():
        learnt = witnessed.run("-n2", "-v", f"--dist={dist}", "--slotscope", **options)
        assert f"xdist-{version}" in learnt.output
        witnessed.plan("--shards=2")
        shards = witnessed.build(2, "-n2", "-vv", f"--dist={dist}", **options)
        assert together(shards) == learnt.tests and all("via PlanScheduling" in shard.output for shard in shards)
        lanes = [lane for shard in shards for lane in shard.lanes.values()]
        assert sum(any(test.startswith(kept) for test in lane) for lane in lanes) == 1
        assert witnessed.check().returncode == 0


def test_shards_that_shuffle_differently_run_each_test_once_and_cover_all(witnessed):
    (witnessed.folder / "shop.py").write_text("".join(f"def f{n}():\n    return {n}\n" for n in range(16)))
    # The names repeat across the files, and the order of the parameters follows the hash seed.
    source = """
        import shop
        @pytest.mark.parametrize("n", set(map(str, {})))
        def test_it(n):
            time.sleep(0.03)
            getattr(shop, "f" + n)()
    """
    witnessed.write("test_a.py", source.format("range(14)"))
    witnessed.write("test_b.py", source.format("range(14, 16)"))
    options = [
        with_plugins("randomly", "pytest_cov", PYTHONHASHSEED=str(n), COVERAGE_FILE=f".coverage.{n}") for n in range(3)
    ]
    expected = witnessed.run("--slotscope", **options[0]).tests
    witnessed.plan("--shards=2", "--workers=2")
    shards = [witnessed.shard(n, 2, "-n2", "--cov=shop", f"--randomly-seed={n}", **options[n]) for n in (1, 2)]
    assert together(shards) == expected and all(len(shard.tests) > 4 for shard in shards)
    succeed("coverage", "combine", cwd=witnessed.folder)
    succeed("coverage", "report", "--fail-under=100", cwd=witnessed.folder)


def test_a_worker_keeps_the_order_that_pytest_order_gave(witnessed):
    for name in "abcd":
        witnessed.write(
            f"test_{name}.py",
            "".join(f"@pytest.mark.order({9 - n})\ndef test_{n}(): time.sleep(0.01)\n" for n in range(4)),
        )
    options = with_plugins("pytest_order")
    witnessed.run("--slotscope", **options)
    witnessed.plan("--shards=2", "--workers=2", "--dist=loadfile")
    # One file has become so slow that the other worker would go back for its tests.
    slow = (witnessed.folder / "test_a.py").read_text().replace("0.01", "0.2")
    (witnessed.folder / "test_a.py").write_text(slow)
    for lane in witnessed.run("-n2", "--slotscope-plan=plan.json", **options).lanes.values():
        assert [test[-1] for test in lane] == sorted((test[-1] for test in lane), reverse=True)
    for shard in witnessed.build(2, "-n2", "--dist=loadfile", **options):
        for file in shard.imported:
            [lane] = [lane for lane in shard.lanes.values() if f"{file}::test_0" in lane]
            assert [test[-1] for test in lane if test.startswith(file)] == list("3210")


SETTINGS = """
    INSTALLED_APPS = ["django.contrib.contenttypes", "django.contrib.auth"]
    DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
"""
SEEDED = """
    @pytest.fixture(scope="session")
    def django_db_setup(django_db_setup, django_db_blocker):
        from django.contrib.auth.models import Group
        with django_db_blocker.unblock():
            Group.objects.create(name="seeded")
"""
DJANGO_TESTS = """
    @pytest.mark.django_db(transaction=True)
    @pytest.mark.parametrize("n", range(6))
    def test_empties_the_database(n): pass
    @pytest.mark.django_db
    @pytest.mark.parametrize("n", range(24))
    def test_needs_its_data(n):
        from django.contrib.auth.models import Group
        time.sleep(0.25 if os.environ.get("PYTEST_XDIST_WORKER") == "gw0" else 0.02)
        assert Group.objects.exists()
"""


def test_pytest_django_never_has_a_test_run_after_one_that_emptied_the_database(witnessed):
    witnessed.suite.write(SETTINGS, "settings.py")
    witnessed.write("test_a.py", "    pass" + SEEDED + DJANGO_TESTS)
    options = with_plugins("django", DJANGO_SETTINGS_MODULE="settings")
    expected = witnessed.run("--slotscope", **options).tests
    witnessed.plan("--workers=3")
    # gw0 falls far behind, so that the others would go back for its tests.
    assert witnessed.run("-n3", "--slotscope-plan=plan.json", **options).tests == expected


def test_a_suite_that_gevent_has_patched_follows_its_plan(witnessed):
    witnessed.suite.write("from gevent import monkey\nmonkey.patch_all()", "patched.py")
    witnessed.sleepers("test_a.py", 0.02, 0.02)
    expected = witnessed.run("--slotscope", **with_plugins("patched")).tests
    witnessed.plan("--shards=2")
    assert together(witnessed.build(2, **with_plugins("patched"))) == expected


def test_pytest_split_reads_our_durations_and_may_not_split_a_shard_again(witnessed):
    witnessed.sleepers("test_a.py", 0.4, 0.1, 0.1, 0.1, 0.1)
    options = with_plugins("pytest-split")
    witnessed.run("--slotscope", **options)
    witnessed.plan("--test-durations=.test_durations")
    first = witnessed.run("--splits=2", "--group=1", "--splitting-algorithm=least_duration", **options)
    assert list(first.tests) == ["test_a.py::test_0"]
    witnessed.shard(1, 2, "--splits=2", "--group=1", plan=None, status=pytest.ExitCode.USAGE_ERROR, **options)


def test_a_server_gives_the_plan_that_its_builds_of_the_main_branch_would(witnessed):
    for name in "abc":
        witnessed.sleepers(f"test_{name}.py", 0.02, 0.05)
    with Server(witnessed.folder, "--data-dir=data") as server:
        from_server = [SLOTSCOPE, "plan", f"--server={server.url}"]
        nothing = run(*from_server)
        assert nothing.returncode == 2 and "no such complete build on main or master" in nothing.stderr
        witnessed.build(2, plan=None)
        push = [SLOTSCOPE, "push", f"--server={server.url}", "--build=1", witnessed.folder / "logs"]
        succeed(*push, "--branch=main", "--suite=test")
        plan = succeed(*from_server)
        assert plan == succeed(SLOTSCOPE, "plan", witnessed.folder / "logs") and json.loads(plan)["shards"] == 2
        assert json.loads(server.get("/api/v1/builds"))["builds"][0]["plan"]

        witnessed.sleepers("test_d.py", 0.1)
        witnessed.build(2, plan=None)
        succeed(*push, "--branch=main", "--suite=other")
        assert "several suites (other, test)" in run(*from_server).stderr
        assert succeed(*from_server, "--suite=test") == plan
    assert run(*from_server, "--timeout=0.1").returncode == 3


def github_steps():
    jobs = yaml.safe_load((ROOT / "examples/ci/github-actions.yml").read_text())["jobs"]
    plan, test = (
        next(step["run"] for step in jobs[job]["steps"] if "slotscope" in step.get("run", ""))
        for job in ("plan", "test")
    )
    test = test.replace("${{ matrix.shard }}", "$CI_NODE_INDEX").replace("${{ needs.plan.outputs.option }}", "$option")
    return plan, test


def gitlab_steps():
    jobs = yaml.safe_load((ROOT / "examples/ci/gitlab-ci.yml").read_text())
    return jobs["plan"]["script"][-1], jobs["test"]["script"][-1]


@pytest.mark.parametrize("steps", [github_steps, gitlab_steps])
def test_the_ci_examples_split_by_hash_at_first_and_then_by_one_plan(witnessed, steps):
    for name in "abcde":
        witnessed.sleepers(f"test_{name}.py", 0.02, 0.05)
    (plan, test), folder = steps(), witnessed.folder
    (folder / "plan.env").touch()
    with Server(folder) as server:
        for build in ("1", "2"):
            env = {"SLOTSCOPE_URL": server.url, "GITHUB_OUTPUT": "plan.env", "CI_NODE_TOTAL": "4"}
            succeed("bash", "-ec", plan, cwd=folder, env=env)
            for shard in "1234":
                # Fewer workers only save time here.
                options = f"-p no:asyncio-cooperative --maxprocesses=1 --slotscope-log={build}/{shard}.jsonl"
                own = {**env, "CI_NODE_INDEX": shard, "PYTEST_ADDOPTS": options}
                succeed("bash", "-ec", f"source plan.env; {test}", cwd=folder, env=own)
            assert "10 tests ran in 4 shards" in succeed(SLOTSCOPE, "check", "--shards", folder / build)
            labels = ["--suite=test", "--branch=main", f"--build={build}"]
            succeed(SLOTSCOPE, "push", f"--server={server.url}", *labels, folder / build)
        second, first = (build["plan"] for build in json.loads(server.get("/api/v1/builds"))["builds"])
    assert first and second and first != second
