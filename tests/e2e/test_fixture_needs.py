"""A shared fixture is known by its definition and its value, however a test came by it."""

import pytest
from harness import predicted, report

SERVER = """
    @pytest.fixture(scope="session")
    def server(): time.sleep(0.8)
"""
ASKING = {
    "in a test": "def test_it(n, request): request.getfixturevalue('server')",
    "in a fixture": """def test_it(n, asks): pass
    @pytest.fixture
    def asks(request): request.getfixturevalue("server")""",
    "in a shared fixture": """def test_it(n, asks): pass
    @pytest.fixture(scope="session")
    def asks(request): request.getfixturevalue("server")""",
}


def duration(suite, workers, dist="load"):
    return predicted(suite.log, f"--workers={workers}", f"--dist={dist}")["duration_seconds"]


@pytest.mark.parametrize("how", ASKING)
def test_one_that_is_asked_for_at_run_time_is_paid_by_every_worker(suite, how):
    suite.write(SERVER + "    @pytest.mark.parametrize('n', range(8))\n    " + ASKING[how])
    suite.run("--slotscope")
    four = predicted(suite.log, "--workers=4", "--dist=load")
    assert four["duration_seconds"] == pytest.approx(0.8, abs=0.15) and four["utilization"] > 0.9


def test_two_of_one_name_stay_apart(suite):
    for folder, length in {"api": 0.6, "web": 0.3}.items():
        suite.write(SERVER.replace("0.8", str(length)), f"{folder}/conftest.py")
        suite.write("def test_it(server): pass", f"{folder}/test_{folder}.py")
    suite.run("--slotscope")
    figures = report(suite.log)
    assert [(each["name"], each["uses"]) for each in figures["fixtures"][:2]] == [
        ("server @ api", 1),
        ("server @ web", 1),
    ]
    assert "repeated_fixture" not in [finding["kind"] for finding in figures["findings"]]
    assert duration(suite, 1) == pytest.approx(0.9, abs=0.15)


def test_a_value_is_the_same_wherever_it_stands_in_a_tests_list(suite):
    suite.write("""
        @pytest.fixture(scope="session")
        def db(request): time.sleep({"secret-a": 0.6, "secret-b": 0.1}[request.param])
        @pytest.mark.parametrize("db", ["secret-a"], indirect=True, ids=["x"])
        def test_a(db): pass
        @pytest.mark.parametrize("db", ["secret-b"], indirect=True, ids=["x"])
        def test_b(db): pass
    """)
    suite.run("--slotscope")
    assert duration(suite, 1) == pytest.approx(0.7, abs=0.15)
    assert "secret" not in suite.log.read_text()


# pytest-forked itself fails under pytest 9.2; test_install.py runs this file under pytest 7.4 as well.
if pytest.version_tuple < (9,):

    def test_forking_pays_for_a_shared_fixture_in_each_test(suite):
        suite.write(
            SERVER.replace("0.8", "0.4")
            + "    @pytest.mark.parametrize('n', range(4))\n    def test_it(n, server): pass"
        )
        suite.run("--slotscope", "--forked")
        assert report(suite.log)["findings"][0]["remedy"].startswith("Forking repeats it")
        assert duration(suite, 2) == pytest.approx(0.85, abs=0.15)
