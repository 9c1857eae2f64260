"""On a clean run, our figures equal those of pytest-poolwatch running alongside."""

import json

import pytest
from harness import report

SLEEPS = """
    @pytest.mark.parametrize("length", [0.5, 0.1, 0.1, 0.05, 0.05, 0.05, 0.2])
    def test_sleep(length):
        time.sleep(length)
"""
COROUTINES = """
    @pytest.mark.asyncio_cooperative
    @pytest.mark.parametrize("n", range(7))
    async def test_sleep(n):
        await asyncio.sleep(0.1 + 0.04 * n)
"""


def shape(value):
    if isinstance(value, dict):
        return {f"{key}.{inner}" for key, member in value.items() for inner in shape(member)}
    return shape(value[0]) if isinstance(value, list) and value else {""}


@pytest.mark.parametrize(
    ("source", "theirs", "ours"),
    [(SLEEPS, [], []), (SLEEPS, ["-n3"], []), (COROUTINES, ["--max-asyncio-tasks=3"], ["--target=3"])],
    ids=["serial", "xdist", "cooperative"],
)
def test_figures_are_equal(suite, source, theirs, ours):
    suite.write(source)
    suite.run(*theirs, "--report-log=log.jsonl", "--poolwatch-json=theirs.json", cooperative=source is COROUTINES)
    want, got = json.loads((suite.folder / "theirs.json").read_text()), report(suite.folder / "log.jsonl", *ours)
    assert shape(want) <= shape(got)
    assert got["target"]["configured"] == want["target"]["configured"]
    for part in ("session", "summary"):
        for key, value in want[part].items():
            assert got[part][key] == pytest.approx(value, abs=2e-5), key
    for part in ("underfill_windows", "timeline", "tests"):
        for own, other in zip(got[part], want[part], strict=True):
            other.pop("phases", None)
            assert {key: own[key] for key in other} == pytest.approx(other, abs=2e-5)
