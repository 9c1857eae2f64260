"""The pytest plugin, in real runs. This file needs only the packages of requirements-recorder.txt."""

import os
import signal
import sys
import time
from pathlib import Path

import pytest
from harness import SLOTSCOPE, Process, report, run, succeed, until, with_pytest

SLEEPS = """
    @pytest.mark.parametrize("n", range({}))
    def test_sleep(n):
        time.sleep(0.2)
"""


def about(seconds):
    """A sleep ends late on a busy machine, but never early."""
    return pytest.approx(seconds + 0.09, abs=0.1)


def by_name(log):
    return {test["nodeid"].split("::")[-1]: test for test in report(log)["tests"]}


def samplers(process):
    def command(path):
        try:
            return path.read_bytes()
        except OSError:
            return b""

    return [path for path in Path("/proc").glob("[0-9]*/cmdline") if f"sample\0{process}\0".encode() in command(path)]


def test_it_is_inert_unless_asked_and_the_ini_file_can_ask(suite):
    suite.write("def test_it(request): assert not request.config.pluginmanager.has_plugin('slotscope-recorder')")
    assert "slotscope" not in suite.run() and not suite.log.exists()
    suite.write("def test_it(): pass")
    output = suite.run(
        "-o",
        "slotscope=true",
        "--junitxml=junit.xml",
        env={"PATH": "/usr/bin", "GITHUB_ACTIONS": "1", "GITHUB_JOB": "unit"},
    )
    assert output.index("1 passed") < output.index("Utilization")
    assert report(suite.log)["labels"]["suite"] == "unit"
    assert "counters" not in (suite.folder / "junit.xml").read_text()


@pytest.mark.parametrize("options", [[], ["-n2"]])
def test_the_figures_equal_a_reportlogs(suite, options):
    suite.write(SLEEPS.format(4) + "    def test_fails():\n        print('SECRET')\n        assert 'SECRET' == 0\n")
    suite.run(*options, "--slotscope", "--report-log=plain.jsonl", status=1)
    ours, plain = report(suite.log), report(suite.folder / "plain.jsonl")
    assert ours["run_id"] == plain["run_id"] and ours["target"]["source"] == "recorded"
    assert 0 < ours["session"]["startup_seconds"] < 30 and "SECRET" not in suite.log.read_text()
    assert ours["session"]["duration_seconds"] == pytest.approx(plain["session"]["duration_seconds"], abs=0.02)
    for key, value in plain["summary"].items():
        assert value is None or ours["summary"][key] == pytest.approx(value, abs=0.04), key


def test_idle_workers_count(suite):
    suite.write(SLEEPS.format(3))
    suite.run("-n6", "--slotscope")
    figures = report(suite.log)
    assert figures["target"]["configured"] == 6 and 0.3 < figures["summary"]["concurrency_utilization"] <= 0.5


def test_tests_that_exitfirst_never_reached_stay_queued(suite):
    suite.write("    def test_fails(): assert False\n" + SLEEPS.format(5))
    suite.run("-x", "--slotscope", status=1)
    figures = report(suite.log)
    assert (figures["session"]["collected_tests"], figures["timeline"][-1]["queued_tests"], figures["complete"]) == (
        6,
        5,
        False,
    )


def test_a_crash_keeps_its_real_length(suite):
    suite.write("    def test_crash():\n        time.sleep(0.5)\n        os._exit(3)\n" + SLEEPS.format(1))
    suite.run("-n2", "--slotscope", status=1)
    crash = by_name(suite.log)["test_crash"]
    assert (crash["outcome"], crash["duration_seconds"]) == ("crashed", about(0.5))
    assert report(suite.log)["target"]["configured"] == 2


@pytest.mark.parametrize("options", [[], ["-n2"]])
def test_a_hang_ended_by_sigkill_keeps_its_length_and_leaves_no_sampler(suite, options):
    suite.write("""
        @pytest.fixture
        def stuck():
            time.sleep(0.7)
            open("ready", "w").close()
            time.sleep(60)
        def test_quick(): pass
        def test_hangs(stuck): pass
    """)
    with Process(suite.folder, *with_pytest("--slotscope", *options), start_new_session=True) as running:
        until((suite.folder / "ready").exists)
        assert samplers(running.process.pid)
        os.killpg(running.process.pid, signal.SIGKILL)
        until(lambda: not samplers(running.process.pid), 3)
    hang = by_name(suite.log)["test_hangs"]
    assert (hang["outcome"], hang["duration_seconds"]) == ("unfinished", pytest.approx(0.8, abs=0.25))
    assert run(SLOTSCOPE, "check", suite.log).returncode == 2


def test_each_rerun_is_an_attempt(suite):
    suite.write("def test_flaky(tries=[]):\n    time.sleep(0.2)\n    tries.append(1)\n    assert len(tries) == 3")
    suite.run("--slotscope", "--reruns=2", "--reruns-delay=0.2")
    figures = report(suite.log)
    assert [test["outcome"] for test in figures["tests"]] == ["rerun", "rerun", "passed"] and figures["complete"]
    assert figures["tests"][-1]["wait_seconds"] == about(0.2)
    assert [window["cause"] for window in figures["underfill_windows"]] == []


# pytest-forked itself fails under pytest 9.2; test_install.py runs this file under pytest 7.4 as well.
@pytest.mark.parametrize("options", [[], ["--forked"]][: 2 if pytest.version_tuple < (9,) else 1])
def test_forking_tests_see_only_their_own_children(suite, options):
    suite.write("""
        def test_forks():
            if os.fork() == 0:
                time.sleep(0.3)
                os._exit(0)
            os.wait()
            with pytest.raises(ChildProcessError):
                os.wait()
        def test_after():
            time.sleep(0.2)
    """)
    suite.run("--slotscope", *options)
    # Under pytest-forked on a crowded CPU, up to a quarter of a wait can be missed.
    waits = [test["wait_seconds"] for test in report(suite.log)["tests"]]
    assert waits == [pytest.approx(0.3, abs=0.1), pytest.approx(0.27, abs=0.12)]


def test_cooperative_tests_have_their_limit_and_no_wait(suite):
    suite.write("""
        @pytest.mark.asyncio_cooperative
        @pytest.mark.parametrize("n", range(3))
        async def test_io(n):
            await asyncio.sleep(0.3)
    """)
    suite.run("--slotscope", "--max-asyncio-tasks=4", cooperative=True)
    figures = report(suite.log)
    assert (figures["target"]["configured"], figures["summary"]["peak_active_tests"]) == (4, 3)
    assert [(test["duration_seconds"], test["wait_seconds"]) for test in figures["tests"]] == [(about(0.3), None)] * 3
    suite.write(SLEEPS.format(1))
    suite.run("--slotscope", cooperative=True)
    assert report(suite.log)["target"]["configured"] == 1


@pytest.mark.parametrize(
    "conftest",
    [
        "import freezegun; freezegun.freeze_time('2001-02-03').start()",
        "import time_machine; time_machine.travel(981158400, tick=False).start()",
        "@pytest.fixture(scope='session', autouse=True)\ndef fake(fs_session): pass",
        "from pyfakefs.fake_filesystem_unittest import Patcher\ndef pytest_collection_finish(): Patcher().setUp()",
    ],
    ids=["freezegun", "time-machine", "pyfakefs", "pyfakefs-never-stopped"],
)
def test_a_faked_world_changes_nothing(suite, conftest):
    suite.write(conftest, "conftest.py")
    suite.write(SLEEPS.format(2))
    output = suite.run("--slotscope", "--slotscope-strict")
    figures = report(suite.log)
    assert "Utilization" in output and "Warning" not in output
    assert [(test["duration_seconds"], test["wait_seconds"]) for test in figures["tests"]] == [
        (about(0.2), about(0.2))
    ] * 2
    assert figures["session"]["finish_timestamp_seconds"] == pytest.approx(suite.log.stat().st_mtime, abs=5)


def test_the_ceiling_judges_tests_and_fixtures_and_only_strict_fails(suite):
    source = """
        @pytest.fixture(scope="module")
        def server():
            time.sleep(0.4)
            yield
            time.sleep(0.3)
        def test_uses_server(server): pass
        def test_waits(): time.sleep(0.5)
        @pytest.mark.slow
        def test_marked(): time.sleep(0.3)
    """
    suite.write(source, "slow/test_it.py")
    suite.run("--slotscope-idle-ceiling=0.2")
    offenders = [offender["name"] for offender in report(suite.log)["over_idle_ceiling"]]
    assert offenders == [
        "slow/test_it.py::test_waits",
        "fixture server (module setup)",
        "fixture server (module teardown)",
    ]
    assert by_name(suite.log)["test_uses_server"]["wait_seconds"] < 0.05
    strict = ["--slotscope-strict", "--slotscope-idle-ceiling=0.2", "-k", "not waits"]
    assert "was breached" in suite.run(*strict, status=1)
    assert "pass idle ceiling" in suite.run(*strict, "-o", "slotscope_exempt_fixtures=server")


@pytest.mark.parametrize("log", ["test_it.py/log.jsonl", "/dev/full"])
def test_trouble_is_a_warning_unless_the_gate_is_strict(suite, log):
    suite.write("def test_it(): pass")
    assert "Warning: slotscope had trouble" in suite.run(f"--slotscope-log={log}", "-W", "error")
    assert "cannot be judged" in suite.run(f"--slotscope-log={log}", "--slotscope-strict", status=1)


@pytest.mark.parametrize(
    ("schedstat", "queued"),
    [("5 70 2\n", 70), ("0 70 1\n", 70), ("0 0 0\n", None), ("5 x", None), ("", None), (None, None)],
)
def test_canned_schedstat(tmp_path, schedstat, queued):
    import threading

    from slotscope.runqueue import RunQueue

    if schedstat is not None:
        (tmp_path / str(threading.get_native_id())).mkdir()
        (tmp_path / f"{threading.get_native_id()}/schedstat").write_text(schedstat)
    queue = RunQueue(str(tmp_path))
    assert queue.read(0) == (queued and (queued, queued))
    queue.close()


def test_a_mocked_json_sees_no_call_of_ours(suite):
    suite.write("""
        import json
        from unittest import mock
        @pytest.fixture
        def dumps():
            with mock.patch("json.dumps") as fake:
                yield fake
        def test_it(dumps): dumps.assert_not_called()
    """)
    suite.run("--slotscope")
    assert report(suite.log)["repairs"]["garbled_lines"] == 0


def test_a_nested_pytest_gets_a_log_of_its_own(suite):
    suite.write("def test_inner(): pass", "inner.py")
    suite.write(
        f"import subprocess\ndef test_outer(): subprocess.run({with_pytest('--slotscope', 'inner.py')}, check=True)"
    )
    suite.run("--slotscope")
    [inner] = suite.folder.glob("slotscope.*.jsonl")
    assert [list(by_name(log)) for log in (suite.log, inner)] == [["test_outer"], ["test_inner"]]


def test_late_finalizers_and_package_fixtures_are_each_their_own_cost(suite):
    for package in "ab":
        suite.write("", f"{package}/__init__.py")
        source = """
            @pytest.fixture(scope="package")
            def make(request):
                return lambda: request.addfinalizer(lambda: time.sleep(0.3))
        """
        suite.write(source, f"{package}/conftest.py")
        suite.write("def test_uses(make): make()\ndef test_innocent(): pass", f"{package}/test_it.py")
    suite.run("--slotscope-idle-ceiling=0.2")
    offenders = sorted(offender["name"] for offender in report(suite.log)["over_idle_ceiling"])
    assert [name.split("::")[1] for name in offenders] == ["make (package teardown)"] * 2


def test_what_a_shell_did_before_it_became_pytest_is_not_start_up(suite):
    suite.write("def test_it(): pass")
    began = time.monotonic()
    assert run("sh", "-c", 'sleep 3; exec "$@"', "sh", *with_pytest("--slotscope"), cwd=suite.folder).returncode == 0
    assert 0.05 < report(suite.log)["session"]["startup_seconds"] < time.monotonic() - began - 3


def test_a_test_that_is_due_on_every_worker_must_run_on_each(suite):
    suite.write("""
        def test_crashes_once(worker_id): worker_id == os.environ.get("VICTIM") and os._exit(1)
        def test_after(): pass
    """)
    options = ["-n2", "--dist=each", "--max-worker-restart=0", "--slotscope"]
    for victim, status in [("nobody", 0), ("gw1", 1)]:
        suite.run(*options, env={"VICTIM": victim}, status=status)
        assert report(suite.log)["complete"] == (status == 0)


@pytest.mark.parametrize(
    "conftest",
    [
        "def pytest_sessionfinish(): time.sleep(1)",
        "def pytest_unconfigure(): time.sleep(1)",
        "import atexit; atexit.register(time.sleep, 1)",
        "import threading\ndef pytest_unconfigure(): threading.Timer(1, int).start()",
    ],
)
def test_wall_time_lasts_until_the_process_ends(suite, conftest):
    suite.write(conftest, "conftest.py")
    suite.write("def test_it(): pass")
    began = time.monotonic()
    suite.run("--slotscope")
    took, size, found = time.monotonic() - began, suite.log.stat().st_size, report(suite.log)
    assert 0.8 < found["session"]["wrap_up_seconds"] < found["session"]["wall_seconds"] < took + 0.02
    assert "wrap_up" in [finding["kind"] for finding in found["findings"]]
    time.sleep(0.2)
    assert suite.log.stat().st_size == size


def test_a_pytest_that_hangs_at_exit_keeps_out_of_the_next_runs_log(suite):
    suite.write("import atexit\ndef test_it(): 'HANG' in os.environ and atexit.register(time.sleep, 60)")
    with Process(suite.folder, *with_pytest("--slotscope"), env={"HANG": "1"}):
        until(
            lambda: b"SessionFinish" in suite.log.read_bytes() and report(suite.log)["session"]["wrap_up_seconds"] > 1
        )
        suite.run("--slotscope")
        second = suite.log.read_bytes()
        time.sleep(0.5)
        assert suite.log.read_bytes() == second and len(list(suite.folder.glob("*.jsonl"))) == 1


def test_what_a_program_does_after_pytest_main_is_no_wrap_up(suite):
    suite.write("def pytest_unconfigure(): time.sleep(0.5)", "conftest.py")
    suite.write("def test_it(): pass")
    program = "import pytest, time; pytest.main(['-pno:asyncio-cooperative', '--slotscope']); time.sleep(2)"
    succeed(sys.executable, "-c", program, cwd=suite.folder)
    assert 0.5 < report(suite.log)["session"]["wrap_up_seconds"] < 2


def test_labels_are_recorded_and_a_bad_one_stops_pytest_before_the_last_log_is_lost(suite):
    suite.write("def test_it(): pass")
    suite.run("--slotscope-label=variant=pg 17", "--slotscope-label", "shard=2/4", env={"TOX_ENV_NAME": "py313"})
    for bad in ("run_id=1", "no value"):
        suite.run(f"--slotscope-label={bad}", status=4)
    found = report(suite.log)
    assert found["labels"] == {"suite": "pytest", "variant": "pg 17", "shard": "2/4"}
    assert found["session"]["expected_shards"] == 4


def test_start_up_is_split_into_imports_and_collection(suite):
    suite.write("time.sleep(0.7)", "conftest.py")
    suite.write("def test_it(): pass", "test_quick.py")
    slow = """
        time.sleep(0.25)
        def pytest_generate_tests(): time.sleep(0.25)
        class TestIt:
            def test_it(self): pass
    """
    suite.write(slow, "test_slow.py")
    for options in ([], ["-n2"]):
        suite.run("--slotscope", *options)
        parts = report(suite.log)["startup"]
        assert parts["imports_seconds"] > 0.7 and 0.5 < parts["collection_seconds"] < 1.1
        assert parts["slowest_files"][0]["path"] == "test_slow.py" and parts["slowest_files"][0]["seconds"] > 0.5


def test_time_between_tests_is_split(suite):
    hook = """
        @pytest.hookimpl(hookwrapper=True)
        def pytest_runtest_protocol():
            yield
            time.sleep(0.2)
            end = time.thread_time() + 0.1
            while time.thread_time() < end: pass
    """
    suite.write(hook, "conftest.py")
    suite.write("@pytest.mark.parametrize('n', range(4))\ndef test_it(n): pass")
    suite.run("--slotscope")
    figures = report(suite.log)
    between = figures["between_tests"]
    assert [between["cpu_seconds"], between["wait_seconds"]] == pytest.approx([0.3, 0.6], abs=0.1)
    assert {window["cause"] for window in figures["underfill_windows"]} == {"between_tests"}


def test_a_test_held_behind_a_hung_one_is_stranded(suite):
    suite.write("""
        def test_hangs():
            time.sleep(2)
            os._exit(1)
        @pytest.mark.parametrize("n", range(3))
        def test_quick(n): pass
    """)
    suite.run("--slotscope", "-n2", "--dist=load", status=1)
    figures = report(suite.log)
    assert figures["verdict"]["kind"] == "crashed"
    assert {window["cause"] for window in figures["underfill_windows"]} in ({"stranded"}, {"stranded", "late_worker"})
