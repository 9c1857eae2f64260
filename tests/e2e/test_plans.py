"""Real pytest follows plans."""

import json
import re
import shutil

import pytest
from harness import SLOTSCOPE, report, run, succeed, with_pytest
from witness import together


@pytest.fixture
def planned(witnessed):
    """A plan for two shards, in which one file is split."""
    witnessed.sleepers("test_large.py", *[0.05] * 12)
    for name in "abcd":
        witnessed.sleepers(f"test_{name}.py", 0.01, 0.02)
    witnessed.all = witnessed.run("--slotscope").tests
    witnessed.plan("--shards=2", "--workers=2")
    return witnessed


def test_an_old_plan_runs_each_test_once_and_imports_only_its_shards_files(planned):
    planned.sleepers("test_large.py", *[0] * 15)
    planned.sleepers("test_new.py", 0, 0)
    (planned.folder / "test_a.py").unlink()
    planned.sleepers("test_renamed.py", 0.01, 0.02)
    planned.sleepers("test_b.py", 0)
    # One shard has more workers than was planned, and the other no xdist.
    shards = [planned.shard(1, 2, "-n3"), planned.shard(2, 2, "-p", "no:xdist")]
    assert together(shards) == planned.run().tests
    for shard in shards:
        # A file stays a shard's although the tests that it had there are gone.
        assert shard.imported - {"test_b.py"} == {test.split("::")[0] for test in shard.tests} - {"test_b.py"}
        assert "test_large.py" in shard.imported
    assert sum("test_new.py" in shard.imported for shard in shards) == 1
    assert re.search(r"pass whole build: 24 tests ran in 2 shards of plan \w{12}, none in two", planned.check().stdout)


@pytest.mark.parametrize("chosen", [["-k", "test_1"], ["test_a.py::test_0", "test_large.py::test_3", "test_c.py"]])
def test_shards_that_are_asked_for_some_tests_run_those_once(planned, chosen):
    assert together(planned.build(2, *chosen)) == planned.run(*chosen).tests
    assert planned.check().returncode == 0
    planned.shard(2, 2)
    assert "asked for different tests" in planned.check().stdout


def test_a_shard_without_the_cache_plugin_is_asked_for_the_same_tests(planned):
    planned.shard(1, 2)
    # The other has it turned off.
    command = [word for word in with_pytest() if word != "no:cacheprovider"]
    command.remove("-p")
    succeed(
        *command,
        "--slotscope-plan=plan.json",
        "--slotscope-shard=2/2",
        "--slotscope-log=logs/2.jsonl",
        cwd=planned.folder,
    )
    assert planned.check().returncode == 0


def test_a_long_test_no_longer_starts_late_with_no_other_step(witnessed):
    witnessed.sleepers("test_a.py", *[0.1] * 24, 2.4, 0)
    first = witnessed.run("-n2", "-v", "--slotscope-balance")
    assert "not balanced this time: there is no recording yet" in first.output
    before = report(witnessed.suite.log)
    second = witnessed.run("-n2", "--slotscope-balance")
    assert second.tests == first.tests and "Planning again" not in second.output
    [lane] = [lane for lane in second.lanes.values() if "test_a.py::test_24" in lane]
    assert len(lane) <= 3
    advice = before["advice"]["suggestions"][0]
    saved = before["session"]["duration_seconds"] - report(witnessed.suite.log)["session"]["duration_seconds"]
    assert advice["options"] == "--slotscope-balance"
    assert advice["low_saving_seconds"] <= saved <= advice["high_saving_seconds"]


def test_work_moves_as_the_run_drifts_and_the_summary_says_to_plan_again(witnessed):
    for name in "abcd":
        witnessed.sleepers(f"test_{name}.py", *[0.05] * 10)
    witnessed.run("-n2", "--slotscope")
    witnessed.plan("--shards=2")
    fresh = witnessed.shard(1, 2, "-n2")
    assert "Planning again" not in fresh.output
    grown = min(fresh.imported)
    witnessed.sleepers(grown, *[0.2] * 20)
    aged = witnessed.shard(1, 2, "-n2")
    assert all(sum(test.startswith(grown) for test in lane) >= 7 for lane in aged.lanes.values())
    assert re.search(r"This shard had \d+% more work than the plan expected. Planning again could save", aged.output)


def test_without_a_plan_shards_split_by_hash_and_an_empty_one_passes(witnessed):
    witnessed.sleepers("test_a.py", 0, 0)
    for options in (["-n2"], []):
        shards = witnessed.build(3, *options, plan=None)
        assert sorted(len(shard.tests) for shard in shards) == [0, 0, 2]
        assert witnessed.check().returncode == 0
    witnessed.build(3, "-k", "misspelt", plan=None)
    assert "no shard found a test" in witnessed.check().stdout


def test_a_missing_damaged_or_mismatched_plan_stops_the_shard_before_any_test(planned):
    text = (planned.folder / "plan.json").read_text()
    (planned.folder / "cut.json").write_text(text[:-20])
    log = planned.suite.log.read_bytes()
    for options, reason in {
        "--slotscope-plan=absent.json --slotscope-shard=1/2": "cannot read the plan",
        "--slotscope-plan= --slotscope-shard=1/2": "need a value",
        "--slotscope-plan=cut.json --slotscope-shard=1/2": "damaged",
        "--slotscope-plan=slotscope.jsonl": "is not a plan",
        "--slotscope-plan=plan.json --slotscope-shard=1/3": "is for 2 shards, and not 3",
        "--slotscope-plan=plan.json --slotscope-shard=1/2 --dist=loadfile": "plan --dist loadfile",
        "--slotscope-shard=0/2": "K is from 1 to N",
        "--slotscope-shard=": "need a value",
    }.items():
        done = run(*with_pytest("-n2", *options.split()), cwd=planned.folder)
        assert done.returncode == pytest.ExitCode.USAGE_ERROR and reason in done.stderr, done.stdout + done.stderr
    assert planned.suite.log.read_bytes() == log


def test_shards_of_two_plans_fail_the_check(planned):
    planned.shard(1, 2)
    planned.plan("--shards=2", "--workers=1", "--dist=loadfile")
    planned.shard(2, 2)
    assert planned.check().returncode == 1 and "had different plans" in planned.check().stdout


CRASHES = """
    @pytest.mark.parametrize("n", range(30))
    def test_it(n):
        time.sleep(0.01)
        if n in (3, 4, 28) and os.environ.get("CRASH") and not os.path.exists(f"crashed-{n}"):
            open(f"crashed-{n}", "w").close()
            os._exit(1)
"""


@pytest.mark.parametrize("options", ["--dist=load", "--dist=loadfile", "--reruns=1"])
def test_a_crashed_workers_tests_are_dealt_again(witnessed, options):
    witnessed.write("test_a.py", CRASHES)
    expected = witnessed.run("--slotscope").tests
    is_rerun = "reruns" in options
    expected.update(f"test_a.py::test_it[{n}]" for n in (3, 4, 28) if is_rerun)
    seen = witnessed.run("-n2", "--slotscope-balance", options, env={"CRASH": "1"}, status=int(not is_rerun))
    assert seen.tests == expected
    assert ("30 passed, 3 rerun" if is_rerun else "3 failed, 27 passed") in seen.output


def test_reruns_stay_and_exitfirst_still_stops(witnessed):
    witnessed.write("test_a.py", "def test_fails(): time.sleep(0.05); assert not os.environ.get('FAIL')")
    witnessed.sleepers("test_b.py", *[0.05] * 60)
    witnessed.run("-n2", "--slotscope")
    witnessed.plan()
    options = {"env": {"FAIL": "1"}}
    rerun = witnessed.run("-n2", "--slotscope-plan=plan.json", "--reruns=2", status=1, **options)
    assert "1 failed, 60 passed, 2 rerun" in rerun.output and "simulating the run as it was" in rerun.output
    stopped = witnessed.run("-n2", "--slotscope-plan=plan.json", "-x", status=2, **options)
    assert len(stopped.tests) < 20 and not report(witnessed.suite.log)["complete"]


def test_doctests_are_dealt_like_other_tests(witnessed):
    example = ">>> import time; time.sleep(0.05)"
    for name in "abc":
        witnessed.write(f"lib_{name}.py", "".join(f"def f{n}():\n    '{example}'\n" for n in range(3)))
        (witnessed.folder / f"{name}.rst").write_text(example + "\n")
    options = ["-n2", "--doctest-modules", "--doctest-glob=*.rst"]
    expected = witnessed.run(*options, "--slotscope").tests
    witnessed.plan("--shards=2")
    shards = witnessed.build(2, *options)
    assert together(shards) == expected and len(expected) == 12 and all(shard.tests for shard in shards)


def test_collecting_alone_lists_the_shard_and_keeps_the_log(planned):
    log = planned.suite.log.read_bytes()
    outputs = [planned.run("--co", "--slotscope-plan=plan.json", f"--slotscope-shard={k}/2").output for k in (1, 2)]
    assert sorted(line for line in "".join(outputs).splitlines() if "::" in line) == sorted(planned.all)
    assert planned.suite.log.read_bytes() == log


def test_a_projects_own_scheduler_stays(planned):
    scheduler = """
        from xdist.scheduler import LoadScopeScheduling
        class AllTogether(LoadScopeScheduling):
            def _split_scope(self, nodeid): return "all"
        def pytest_xdist_make_scheduler(config, log): return AllTogether(config, log)
    """
    planned.suite.write(scheduler, "together.py")
    seen = planned.run("-n2", "-p", "together", "--slotscope-balance")
    assert len(seen.lanes) == 1 and "not balanced, since AllTogether deals" in seen.output


def test_a_test_meets_no_child_process_and_may_delete_the_plan(planned):
    source = """
        def test_alone():
            if os.path.exists("plan.json"): os.remove("plan.json")
            with pytest.raises(ChildProcessError): os.waitpid(-1, os.WNOHANG)
    """
    planned.write("test_a.py", source)
    text = (planned.folder / "plan.json").read_text()
    for options in ([], ["-n2"]):
        (planned.folder / "plan.json").write_text(text)
        seen = planned.shard(json.loads(text)["tests"]["test_a.py"]["shard"], 2, *options)
        assert seen.tests["test_a.py::test_alone"] == 1


def test_the_time_to_collect_each_file_is_learnt(witnessed):
    for name in "abcd":
        witnessed.write(f"test_{name}.py", "time.sleep(0.25)\ndef test_it(): time.sleep(0.05)")
    witnessed.run("-n1", "--slotscope")
    outlook = json.loads(succeed(SLOTSCOPE, "plan", "--shards=4", "--format=json", witnessed.suite.log))
    assert outlook["today"]["startup_seconds"] - outlook["plan"]["startup_seconds"] == pytest.approx(0.75, abs=0.15)


def test_values_that_pytest_only_numbers_are_not_split_since_machines_may_order_them_differently(witnessed):
    source = """
        @pytest.mark.parametrize("case", [(word,) for word in os.environ["WORDS"]])
        def test_it(case):
            time.sleep(0.05)
            open("cases.txt", "a").write(case[0])
        def test_other(): time.sleep(0.05)
        def test_another(): time.sleep(0.05)
    """
    witnessed.write("test_a.py", source)
    witnessed.run("--slotscope", env={"WORDS": "abcdef"})
    witnessed.plan("--shards=2")
    (witnessed.folder / "cases.txt").unlink()
    shards = [witnessed.shard(number, 2, env={"WORDS": words}) for number, words in ((1, "abcdefg"), (2, "gfedcba"))]
    assert sorted((witnessed.folder / "cases.txt").read_text()) == list("abcdefg")
    assert all(shard.tests for shard in shards)


def test_shards_may_have_their_checkouts_in_different_places(planned, tmp_path_factory):
    planned.shard(1, 2)
    elsewhere = shutil.copytree(planned.folder, tmp_path_factory.mktemp("elsewhere") / "checkout")
    options = ["--slotscope-plan=plan.json", "--slotscope-shard=2/2", f"--slotscope-log={planned.folder}/logs/2.jsonl"]
    succeed(*with_pytest(*options), cwd=elsewhere)
    assert planned.check().returncode == 0


@pytest.mark.parametrize("difference", [["--ignore-glob=*_c.py", "-n2"], ["-opython_files=test_a.py"]])
def test_shards_that_find_different_files_fail_the_check(planned, difference):
    planned.shard(1, 2)
    planned.shard(2, 2, *difference)
    assert planned.check().returncode == 1 and "found different test files" in planned.check().stdout
