"""Beside other plugins, recording changes no result, and our counts are those of pytest's summary line."""

import re
from collections import Counter

import pytest
from harness import TOOLS, report

ONLY_NAMED_PLUGINS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(TOOLS / "plugins")}
OUR_WORDS = {"retried": "rerun", "error": "failed", "errors": "failed"}
USUAL = """
    def test_passes():
        "passes"
    @pytest.mark.parametrize("n", range(2))
    def test_with_parameters(n):
        "shares its description"
    def test_fails():
        "fails"
        assert False
    @pytest.mark.skip
    def test_skipped():
        "is skipped"
    @pytest.mark.xfail
    @pytest.mark.parametrize("n", range(2))
    def test_expected_to_fail(n):
        "fails at times"
        assert n
    @pytest.fixture
    def broken():
        raise OSError
    def test_errors(broken):
        "has a broken fixture"
"""
FLAKY = """
    {mark}
    def test_third_time(tries=[]):
        tries.append(1)
        time.sleep(0.1)
        assert len(tries) == 3
    {mark}
    def test_never(): assert False
"""
RENAME = """
    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(item, call):
        report = (yield).get_result()
        if call.when in {phases}:
            report.nodeid = item.function.__doc__
"""
# The entry points to load, more options, and more tests.
PLUGINS = {
    "rerunfailures": ("rerunfailures", "", FLAKY.format(mark="@pytest.mark.flaky(reruns=2)")),
    "retry": ("pytest-retry", "", FLAKY.format(mark="@pytest.mark.flaky(retries=2)")),
    "repeat": ("repeat", "--count=2", ""),
    "flakefinder": ("flakefinder", "--flake-finder --flake-runs=2", ""),
    "check": ("check", "", "    def test_soft(check): check.equal(1, 2); check.equal(2, 3)\n"),
    "assume": ("assume", "", "    def test_soft(): pytest.assume(False); pytest.assume(False)\n"),
    "timeout": ("timeout", "", "    @pytest.mark.timeout(0.2)\n    def test_hangs(): time.sleep(9)\n"),
    "asyncio": ("asyncio", "--asyncio-mode=auto", "    async def test_waits(): await asyncio.sleep(0)\n"),
    "dependency": ("dependency", "", "    @pytest.mark.dependency(depends=['absent'])\n    def test_needs(): pass\n"),
    "describe": ("pytest-describe", "", "    def describe_it():\n        def works(): pass\n"),
    "order": (
        "randomly pytest_order",
        "-p no:cacheprovider",
        "    @pytest.mark.order(0)\n    def test_first(): pass\n",
    ),
    "run-parallel": ("run-parallel", "--parallel-threads=2", ""),
    "pspec": ("pspec", "--pspec", ""),
    "testdox": ("testdox", "--force-testdox", ""),
    "spec": ("pytest_spec", "--spec", ""),
    "html": ("html html_fixtures metadata instafail pytest_cov", "--html=it.html --instafail --cov=.", ""),
}


def run(suite, plugins, *options, status=1):
    loading = [f"-p{name}" for name in ("slotscope", "pytest_reportlog", "xdist", *plugins.split())]
    return suite.run(*loading, *options, status=status, env=ONLY_NAMED_PLUGINS)


def summary_line(output):
    [line] = re.findall(r"^=* ?(\d+ \w+(?:, \d+ [\w ]+)*) in [\d.]+s", output, re.M)
    counts = Counter()
    for count, word in re.findall(r"(\d+) (\w+)", line):
        counts[OUR_WORDS.get(word, word)] += int(count) * (not word.startswith("warning"))
    return +counts


def assert_counts_agree(suite, plugins, *options):
    without = summary_line(run(suite, plugins, *options))
    output = run(suite, plugins, *options, "--slotscope", "--report-log=plain.jsonl")
    recorded, plain = report(suite.log), report(suite.folder / "plain.jsonl")
    assert summary_line(output) == without == recorded["summary"]["attempts"] == plain["summary"]["attempts"]
    assert recorded["complete"] and recorded["run_id"] == plain["run_id"] and "trouble" not in output
    return recorded


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
@pytest.mark.parametrize("name", PLUGINS)
def test_the_counts_are_pytests(suite, name, workers):
    plugins, options, tests = PLUGINS[name]
    suite.write(USUAL + tests)
    assert_counts_agree(suite, plugins, workers, *options.split())


@pytest.mark.parametrize("phases", [["setup", "call", "teardown"], ["call"], ["setup", "call"]], ids="+".join)
def test_renamed_reports_belong_to_their_tests(suite, phases):
    suite.write(USUAL)
    suite.write(RENAME.format(phases=phases), "conftest.py")
    recorded = assert_counts_agree(suite, "")
    assert recorded["target"]["configured"] == 1
    assert all(test["nodeid"].startswith("test_it.py::test_") for test in recorded["tests"])


def test_the_flaky_plugin_hides_reruns_from_pytest_but_not_from_us(suite):
    suite.write(USUAL + FLAKY.format(mark="@pytest.mark.flaky(max_runs=3)"))
    output = run(suite, "flaky", "--slotscope")
    assert report(suite.log)["summary"]["attempts"] == {**summary_line(output), "rerun": 4}


def test_the_last_try_under_pytest_retry_has_its_own_times(suite):
    suite.write("""
        @pytest.fixture(scope="module")
        def server(): time.sleep(0.2)
        @pytest.mark.flaky(retries=1, delay=0.2)
        def test_it(server, lengths=[0.1, 0.4]):
            time.sleep(lengths.pop())
            assert not lengths
    """)
    run(suite, "pytest-retry", "--slotscope", status=0)
    first, last = report(suite.log)["tests"]
    assert first["finished_at_seconds"] == last["started_at_seconds"]
    assert [first["wait_seconds"], last["wait_seconds"]] == pytest.approx([0.6, 0.1], abs=0.08)
    assert [first["duration_seconds"], last["duration_seconds"]] == pytest.approx([0.9, 0.35], abs=0.15)


def test_a_green_thread_leaves_the_profiler_running(suite):
    suite.write("from gevent import monkey; monkey.patch_all()", "conftest.py")
    suite.write("""
        import cProfile, pstats, threading
        def inner(): pass
        def test_it():
            with cProfile.Profile() as profile:
                thread = threading.Thread(target=int)
                thread.start()
                thread.join()
                inner()
            assert "inner" in [name for _, _, name in pstats.Stats(profile).stats]
    """)
    assert "pass idle ceiling" in run(suite, "", "--slotscope-strict", status=0)
