"""Recording changes no result, and what tests do to their process does not harm the recording.

This file needs only the packages of requirements-recorder.txt.
"""

import os
import signal
import sys

import pytest
from harness import Process, report, run, until, with_pytest

WARNS = "import warnings\ndef test_warns(): warnings.warn('old', DeprecationWarning)"
# Without these options pytest itself needs its descriptors.
UNCAPTURED = ["-s", "-p", "no:faulthandler", "-p", "no:logging"]


@pytest.fixture
def project(suite):
    """A suite that is red only under its own configuration, with room for a log outside it."""
    (suite.folder / "pytest.ini").unlink()
    suite.folder /= "project"
    suite.write(WARNS)
    (suite.folder / "pytest.ini").write_text("[pytest]\nfilterwarnings = error::DeprecationWarning:test_it\n")
    return suite


@pytest.mark.parametrize("way", ["command line", "variable", "file"][: 3 if pytest.version_tuple >= (8, 2) else 2])
def test_a_log_after_a_space_never_costs_the_configuration(project, way):
    (project.folder / "options").write_text("--slotscope-log\n../run.jsonl\n")
    arguments = {"command line": ["--slotscope-log", "../run.jsonl"], "variable": [], "file": ["@options"]}[way]
    env = {"PYTEST_ADDOPTS": "--slotscope-log ../run.jsonl" if way == "variable" else ""}
    project.run("-n2", *arguments, env=env, status=1)
    log = project.folder.parent / "run.jsonl"
    assert [(test["nodeid"], test["outcome"]) for test in report(log)["tests"]] == [
        ("test_it.py::test_warns", "failed")
    ]
    recorded = log.read_bytes()
    again = run(*with_pytest(*arguments), cwd=project.folder, env=env)
    assert again.returncode == 4 and "write --slotscope-log=../run.jsonl" in again.stderr
    assert log.read_bytes() == recorded


def test_a_log_after_a_space_may_exist_inside_the_project(project):
    for _ in range(2):
        assert "1 failed" in project.run("--slotscope-log", "out/run.jsonl", status=1)


MISCHIEF = {
    "descriptors closed and reused": """
        import tempfile
        files = []
        def test_mischief():
            os.closerange(3, 256)
            files.extend(tempfile.TemporaryFile() for _ in range(12))
        def test_the_files_are_untouched():
            time.sleep(0.02)
            assert [os.fstat(file.fileno()).st_size for file in files] == [0] * 12
    """,
    "descriptors used up, and a limit on file size": """
        import resource
        def test_mischief():
            resource.setrlimit(resource.RLIMIT_NOFILE, (0, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, -1))
        def test_mends_it():
            resource.setrlimit(resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
            resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
    """,
    "SIGCHLD ignored": """
        import signal
        def test_mischief(): signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    """,
    "a SIGCHLD handler": """
        import signal
        def test_mischief(): signal.signal(signal.SIGCHLD, lambda *_: os._exit(7))
    """,
    "modules patched for good": """
        import json, shutil, subprocess, sys, threading
        from unittest import mock
        def test_mischief():
            for name in "subprocess.run subprocess.Popen json.loads json.dumps os.fstat os.write os.pipe os.waitpid \\
                    os.posix_spawn os.pread threading.get_native_id time.perf_counter_ns resource.getrusage".split():
                mock.patch(name, side_effect=AssertionError(name)).start()
            sys.platform = "darwin"
    """,
    "the environment and the working folder gone": """
        import tempfile
        def test_mischief():
            for name in os.environ.keys() - {"PYTEST_CURRENT_TEST"}:
                del os.environ[name]
            os.environ["TOO_LONG_TO_PASS_ON"] = "x" * 200_000
            os.chdir(tempfile.mkdtemp())
            os.rmdir(os.getcwd())
    """,
    "the profiler looked at": """
        import sys, threading
        def test_mischief(): assert (threading.getprofile(), sys.getprofile()) == (None, None)
    """,
    "StopIteration": """
        @pytest.mark.xfail(raises=StopIteration, strict=True)
        def test_mischief(): next(iter([]))
    """,
    "the log's folder deleted": """
        import shutil
        def test_mischief(): shutil.rmtree("out", ignore_errors=True)
        def test_it_stays_away(): assert not os.path.exists("out")
    """,
    "the log deleted and its descriptor closed": """
        import shutil
        def test_mischief():
            shutil.rmtree("out", ignore_errors=True)
            os.closerange(3, 256)
    """,
    "the log replaced by a copy": """
        import shutil
        def test_mischief():
            os.rename("out", "stash")
            shutil.copytree("stash", "out")
    """,
    "the log read, and then wanted by a nested pytest": """
        import subprocess, sys
        def test_mischief():
            open("out/log.jsonl").close()
            subprocess.run([sys.executable, "-m", "pytest", "--slotscope-log=out/log.jsonl", "-k", "nothing"])
    """,
}


@pytest.mark.parametrize("name", MISCHIEF)
def test_the_results_the_log_and_the_gate_outlast_mischief(suite, name):
    suite.write(MISCHIEF[name] + "    def test_waits(): time.sleep(0.5)\n")
    options = [*UNCAPTURED, "--slotscope-log=out/log.jsonl", "--slotscope-strict", "--slotscope-idle-ceiling=0.3"]
    output = suite.run(*options, status=1)
    assert "was breached" in output and "trouble" not in output and "Recorded in" in output
    figures = report(suite.folder / "out/log.jsonl")
    assert figures["summary"]["attempts"].keys() <= {"passed", "xfailed"}
    assert (figures["complete"], figures["exit_status"], figures["repairs"]["garbled_lines"]) == (True, 1, 0)
    assert [offender["name"] for offender in figures["over_idle_ceiling"]] == ["test_it.py::test_waits"]


def test_the_sampler_outlasts_closed_descriptors(suite):
    suite.write("""
        import subprocess, sys
        def test_closes(): os.closerange(3, 256)
        def test_works_in_a_process_that_lives_on():
            work = "import time\\nwhile time.process_time() < 0.5: pass\\nprint(flush=True); input()"
            subprocess.Popen([sys.executable, "-c", work], stdin=-1, stdout=-1).stdout.readline()
    """)
    suite.run(*UNCAPTURED, "--slotscope-strict", "--slotscope-idle-ceiling=0.2")


def test_a_log_that_a_test_emptied_gets_no_end(suite):
    suite.write("def test_empties(): open('slotscope.jsonl', 'w')\ndef test_after(): pass")
    assert "something emptied it" in suite.run("--slotscope")
    assert "SessionFinish" not in suite.log.read_text()


def test_a_deleted_log_comes_back_after_a_kill(suite):
    suite.write("""
        import shutil
        def test_hangs():
            shutil.rmtree("out")
            open("ready", "w").close()
            time.sleep(60)
    """)
    log = suite.folder / "out/log.jsonl"
    with Process(suite.folder, *with_pytest(f"--slotscope-log={log}"), start_new_session=True) as running:
        until((suite.folder / "ready").exists)
        os.killpg(running.process.pid, signal.SIGKILL)
        until(lambda: "Died" in log.read_text())
    assert report(log)["summary"]["attempts"] == {"unfinished": 1}


def test_a_child_that_outlives_the_run_does_not_hold_the_log(suite):
    suite.write("""
        def test_forks():
            if os.fork() == 0:
                os.closerange(0, 3)
                time.sleep(5)
                os._exit(0)
    """)
    for _ in range(2):
        suite.run(*UNCAPTURED, "--slotscope")
    assert list(suite.folder.glob("*.jsonl")) == [suite.log]


@pytest.mark.parametrize("option", ["--setup-plan", "--setup-only", "--collect-only", "--fixtures"])
def test_a_dry_run_leaves_the_last_log(suite, option):
    suite.write("def test_it(): pass")
    suite.log.write_text("the last real log")
    suite.run("--slotscope-strict", option)
    assert suite.log.read_text() == "the last real log"


@pytest.mark.parametrize("value", ["0.2", '"0.2"'])
def test_the_ceiling_may_be_a_number_in_toml(suite, value):
    suite.write("def test_it(): time.sleep(0.4)")
    (suite.folder / "pytest.ini").unlink()
    table = "tool.pytest" if pytest.version_tuple >= (9,) else "tool.pytest.ini_options"
    (suite.folder / "pyproject.toml").write_text(f"[{table}]\nslotscope_idle_ceiling = {value}\n")
    assert "was breached" in suite.run("--slotscope-strict", status=1)


@pytest.mark.parametrize("encoding", ["cp1252", "ascii", "cp437"])
def test_the_summary_is_readable_in_any_encoding(suite, encoding):
    suite.write("def test_時(): time.sleep(0.3)")
    command = [sys.executable, "-m", "pytest", "-p", "no:asyncio-cooperative", "--slotscope-idle-ceiling=0.1"]
    output = run(*command, cwd=suite.folder, env={"PYTHONIOENCODING": encoding}, encoding=encoding).stdout
    assert "\n  Utilization" in output and "\\u25" not in output and "test_\\u6642" in output


@pytest.mark.parametrize(
    ("hook", "status"),
    [
        ("def pytest_sessionfinish(): pytest.exit('leak', returncode=7)", 7),
        ("def pytest_sessionfinish(): raise OSError", 1),
        ("def pytest_unconfigure(): raise OSError", 1),
        ("def pytest_unconfigure(): os._exit(0)", 0),
    ],
)
def test_the_log_has_the_status_of_a_pytest_that_fails_late(suite, hook, status):
    suite.write("def test_it(): pass")
    suite.write(hook, "conftest.py")
    suite.run("--slotscope", status=status)
    assert report(suite.log)["exit_status"] == status


def test_a_file_that_is_no_log_is_not_overwritten(suite):
    suite.write("def test_it(): pass")
    suite.run("--slotscope-log", "test_it.py", status=4)
    for _ in range(2):
        assert "1 passed" in suite.run("--slotscope-log=run.log")
